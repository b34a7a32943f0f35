//! Requests and limits.

use std::collections::BTreeMap;

use serde_json::Value;
use trimtab::resource::{Quantity, ViolationKind};

use super::containers;
use crate::rules::edit::Json;
use crate::rules::field::Field;
use crate::rules::formats::label_key;

const COMPUTE: [&str; 2] = ["cpu", "memory"];

fn amount(value: &Value) -> Option<Quantity> {
    value.as_str()?.parse().ok()
}

/// Rounds a list of resources up to thousandths.
pub(crate) fn round(list: &mut Value) {
    let values = list
        .as_object_mut()
        .into_iter()
        .flat_map(|list| list.values_mut());
    // The canonical form of anything finer has one of these.
    for value in values.filter(|value| value.text().contains(['u', 'n', '-'])) {
        if let Some(exact) = amount(value) {
            *value = exact.round_to_millis().to_string().into();
        }
    }
}

pub(super) fn round_requirements(resources: &mut Value) {
    resources.edit("limits", round);
    resources.edit("requests", round);
}

/// A limit without a request is also the request.
pub(super) fn request_limits(resources: &mut Value) {
    for (name, limit) in resources["limits"]
        .as_object()
        .cloned()
        .into_iter()
        .flatten()
    {
        resources.within("requests", |requests| requests.fill(&name, limit));
    }
}

/// A pod with limits of its own requests what its containers do, or else those limits.
pub(super) fn default_pod_requests(spec: &mut Value) {
    if spec["resources"]["limits"].is_null() {
        return;
    }
    let requests = containers_requests(spec);
    for (name, total) in COMPUTE.map(|name| (name, requests.get(name).map(Quantity::to_string))) {
        if let Some(total) = total {
            spec.edit("resources", |own| {
                own.within("requests", |requests| requests.fill(name, total))
            });
        }
    }
    spec.edit("resources", request_limits);
}

/// A container's `requests` or `limits`.
fn amounts<'a>(
    container: &'a Value,
    side: &str,
) -> impl Iterator<Item = (&'a str, Quantity)> + use<'a> {
    let list = container["resources"][side]
        .as_object()
        .into_iter()
        .flatten();
    list.filter_map(|(name, value)| Some((name.as_str(), amount(value)?)))
}

/// The most that the containers ever request together, of each resource that any of them requests.
fn containers_requests(spec: &Value) -> BTreeMap<&str, Quantity> {
    let init = spec["initContainers"]
        .list()
        .iter()
        .map(|each| (each, each["restartPolicy"] == "Always"));
    let (mut running, mut peaks) = (
        BTreeMap::<_, Quantity>::new(),
        BTreeMap::<_, Quantity>::new(),
    );
    for (container, keeps_running) in
        init.chain(spec["containers"].list().iter().map(|each| (each, true)))
    {
        for (name, request) in amounts(container, "requests") {
            let (running, peak) = (
                running.entry(name).or_default(),
                peaks.entry(name).or_default(),
            );
            let together = *running + request;
            *peak = together.max(*peak);
            if keeps_running {
                *running = together;
            }
        }
    }
    peaks
}

pub(super) fn qos_class(spec: &Value) -> &'static str {
    let own = spec
        .get("resources")
        .filter(|own| COMPUTE.iter().any(|name| !own["requests"][name].is_null()));
    let of_containers = containers(spec)
        .filter(|_| own.is_none())
        .map(|container| &container["resources"]);
    let (mut asks, mut is_exact) = (false, true);
    for resources in own.into_iter().chain(of_containers) {
        for name in COMPUTE {
            let [request, limit] = ["requests", "limits"]
                .map(|side| amount(&resources[side][name]).unwrap_or_default());
            asks |= !request.is_zero() || !limit.is_zero();
            is_exact &= request == limit && !limit.is_zero();
        }
    }
    match (asks, is_exact) {
        (false, _) => "BestEffort",
        (true, false) => "Burstable",
        (true, true) => "Guaranteed",
    }
}

fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

fn page_size(name: &str) -> Option<&str> {
    name.strip_prefix("hugepages-")
}

/// Whether a resource cannot be overcommitted.
pub(crate) fn is_exclusive(name: &str) -> bool {
    is_extended(name) || page_size(name).is_some()
}

pub(super) fn check_list(list: Field) {
    for (name, value) in list.entries() {
        if !COMPUTE.contains(&name) {
            value.format_of(name, resource_name);
        }
        let nanos = value.quantity().unwrap_or_default().nanos();
        value.must(nanos >= 0, "must be greater than or equal to 0");
        value.must(
            !is_extended(name) || nanos % 1_000_000_000 == 0,
            "must be an integer",
        );
        if let Some(page) = page_size(name) {
            let page = page.parse().map_or(0, Quantity::nanos);
            value.must(
                page > 0 && nanos % page == 0,
                "must be a multiple of the page size",
            );
        }
    }
}

pub(crate) fn resource_name(name: &str) -> Result<(), &'static str> {
    label_key(name)?;
    let is_standard =
        COMPUTE.contains(&name) || name == "ephemeral-storage" || page_size(name).is_some();
    match is_standard || (name.contains('/') && !name.starts_with("requests.")) {
        true => Ok(()),
        false => {
            Err("must be cpu, memory, ephemeral-storage, hugepages-SIZE or a name with a domain")
        }
    }
}

pub(super) fn check(resources: Field) {
    let (limits, requests) = (resources.get("limits"), resources.get("requests"));
    check_list(limits);
    check_list(requests);
    for (name, request) in requests.entries() {
        let must_equal = is_exclusive(name);
        let rule = match limits.key(name).quantity() {
            None if must_equal => {
                limits.report(
                    ViolationKind::Required,
                    format_args!("{name} cannot be overcommitted: give it a limit"),
                );
                continue;
            }
            Some(limit) if must_equal && request.quantity() != Some(limit) => "equal to",
            Some(limit) if request.quantity() > Some(limit) => "less than or equal to",
            _ => continue,
        };
        requests.invalid(format_args!(
            "{}: must be {rule} {name} limit of {}",
            request.value,
            limits.key(name).text()
        ));
    }
    let names = || {
        limits
            .entries()
            .chain(requests.entries())
            .map(|entry| entry.0)
    };
    let only_pages = names().any(|name| page_size(name).is_some())
        && !names().any(|name| COMPUTE.contains(&name));
    resources.forbidden_if(only_pages, "huge pages need cpu or memory too");
}

pub(super) fn check_pod_level(own: Field, spec: &Value) {
    check(own);
    for side in ["limits", "requests"] {
        for (name, value) in own.get(side).entries() {
            value.must(
                COMPUTE.contains(&name) || page_size(name).is_some(),
                "a pod has only cpu, memory and huge pages",
            );
        }
    }
    let requests = containers_requests(spec);
    for (name, request) in own.get("requests").entries() {
        request.must(
            request.quantity() >= requests.get(name).copied(),
            "must cover the containers' requests",
        );
    }
    let mut highest = BTreeMap::<_, Quantity>::new();
    for (name, limit) in spec["containers"]
        .list()
        .iter()
        .flat_map(|each| amounts(each, "limits"))
    {
        highest
            .entry(name)
            .and_modify(|known| *known = limit.max(*known))
            .or_insert(limit);
    }
    for (name, limit) in own.get("limits").entries() {
        limit.must(
            limit.quantity() >= highest.get(name).copied(),
            "must be at least each container's limit",
        );
    }
}
