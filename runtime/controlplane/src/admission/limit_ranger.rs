//! The LimitRanger plug-in: a namespace's default amounts, and its bounds.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trimtab_admission::{Attributes, metadata};
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::Quantity;
use trimtab_fields::merge_patch;
use trimtab_store::registry::Registry;

use crate::json::Json;

type Amounts<'a> = BTreeMap<&'a str, Quantity>;

/// The items of the LimitRanges in an object's namespace.
fn limits(registry: &Registry, object: &Value) -> Vec<Value> {
    let ranges = registry.peek_all("limitranges", Some(metadata::text(object, "namespace")));
    ranges
        .iter()
        .flat_map(|range| range.shared_value()["spec"]["limits"].list().to_vec())
        .collect()
}

/// A pod's amounts cannot change, so only a new one is filled in and checked.
fn new_pod<'a>(attributes: &'a Attributes) -> Option<&'a Value> {
    attributes
        .object
        .as_ref()
        .filter(|_| attributes.old.is_none())
}

pub(super) fn fill(registry: &Registry, attributes: &mut Attributes) -> ApiResult<()> {
    let Some(pod) = new_pod(attributes) else {
        return Ok(());
    };
    let limits = limits(registry, pod);
    if limits.is_empty() {
        return Ok(());
    }
    let (mut pod, mut notes) = (pod.clone(), Vec::new());
    for (list, called) in [
        ("containers", "container"),
        ("initContainers", "init container"),
    ] {
        for container in pod
            .pointer_mut(&format!("/spec/{list}"))
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            for (source, target, word) in [
                ("defaultRequest", "requests", "request"),
                ("default", "limits", "limit"),
            ] {
                let mut names = Vec::new();
                for (name, amount) in limits
                    .iter()
                    .filter(|limit| limit["type"] == "Container")
                    .flat_map(|limit| limit[source].entries())
                {
                    if container["resources"][target][name].is_null() {
                        merge_patch(
                            container,
                            &json!({ "resources": { target: { name: amount } } }),
                        );
                        names.push(name);
                    }
                }
                notes.extend((!names.is_empty()).then(|| {
                    format!(
                        "{} {word} for {called} {}",
                        names.join(", "),
                        container["name"].text()
                    )
                }));
            }
        }
    }
    if notes.is_empty() {
        return Ok(());
    }
    let note = format!("LimitRanger plugin set: {}", notes.join("; "));
    merge_patch(
        &mut pod,
        &json!({ "metadata": { "annotations": { "kubernetes.io/limit-ranger": note } } }),
    );
    attributes.replace_object(pod)
}

fn amounts(list: &Value) -> Amounts<'_> {
    list.entries()
        .filter_map(|(name, amount)| Some((name, amount.quantity()?)))
        .collect()
}

/// What a pod takes at most, with its sidecars beside each later init container.
pub(super) fn total<'a>(spec: &'a Value, side: &str) -> Amounts<'a> {
    let add = |all: &mut Amounts<'a>, container: &'a Value| {
        amounts(&container["resources"][side])
            .into_iter()
            .for_each(|(name, amount)| *all.entry(name).or_default() += amount);
    };
    let (mut running, mut peak) = (Amounts::new(), Amounts::new());
    let mut reach = |moment: &Amounts<'a>| {
        for (name, amount) in moment {
            peak.entry(name)
                .and_modify(|most| *most = (*most).max(*amount))
                .or_insert(*amount);
        }
    };
    for container in spec["initContainers"].list() {
        let mut moment = running.clone();
        add(&mut moment, container);
        reach(&moment);
        if container["restartPolicy"] == "Always" {
            running = moment;
        }
    }
    spec["containers"]
        .list()
        .iter()
        .for_each(|container| add(&mut running, container));
    reach(&running);
    peak.extend(amounts(&spec["resources"][side]));
    peak
}

pub(super) fn check_pod(registry: &Registry, attributes: &Attributes) -> ApiResult<()> {
    let Some(pod) = new_pod(attributes) else {
        return Ok(());
    };
    let (spec, mut faults) = (&pod["spec"], Vec::new());
    for limit in limits(registry, pod) {
        match limit["type"].text() {
            "Pod" => check(
                &limit,
                &total(spec, "requests"),
                &total(spec, "limits"),
                &mut faults,
            ),
            "Container" => {
                for resources in spec["containers"]
                    .list()
                    .iter()
                    .chain(spec["initContainers"].list())
                    .map(|container| &container["resources"])
                {
                    check(
                        &limit,
                        &amounts(&resources["requests"]),
                        &amounts(&resources["limits"]),
                        &mut faults,
                    );
                }
            }
            _ => {}
        }
    }
    verdict(attributes, faults)
}

pub(super) fn check_claim(registry: &Registry, attributes: &Attributes) -> ApiResult<()> {
    let asks_anew = |claim: &&Value| {
        attributes
            .old
            .as_ref()
            .is_none_or(|old| old["spec"]["resources"] != claim["spec"]["resources"])
    };
    let Some(claim) = attributes.object.as_ref().filter(asks_anew) else {
        return Ok(());
    };
    let (requests, mut faults) = (amounts(&claim["spec"]["resources"]["requests"]), Vec::new());
    for limit in limits(registry, claim)
        .iter()
        .filter(|limit| limit["type"] == "PersistentVolumeClaim")
    {
        check(limit, &requests, &Amounts::new(), &mut faults);
    }
    verdict(attributes, faults)
}

fn check(limit: &Value, requests: &Amounts, limits: &Amounts, faults: &mut Vec<String>) {
    let of = limit["type"].text();
    for (name, least) in amounts(&limit["min"]) {
        let rule = format!("minimum {name} usage per {of} is {least}");
        faults.extend(match (requests.get(name), limits.get(name)) {
            (None, _) => Some(format!("{rule}.  No request is specified")),
            (Some(request), _) if *request < least => {
                Some(format!("{rule}, but request is {request}"))
            }
            (_, Some(limit)) if *limit < least => Some(format!("{rule}, but limit is {limit}")),
            _ => None,
        });
    }
    for (name, most) in amounts(&limit["max"]) {
        let rule = format!("maximum {name} usage per {of} is {most}");
        faults.extend(match (requests.get(name), limits.get(name)) {
            (_, None) if of != "PersistentVolumeClaim" => {
                Some(format!("{rule}.  No limit is specified"))
            }
            (_, Some(limit)) if *limit > most => Some(format!("{rule}, but limit is {limit}")),
            (Some(request), _) if *request > most => {
                Some(format!("{rule}, but request is {request}"))
            }
            _ => None,
        });
    }
    for (name, most) in amounts(&limit["maxLimitRequestRatio"]) {
        let rule = format!("{name} max limit to request ratio per {of} is {most}");
        let given = |all: &Amounts| {
            all.get(name)
                .filter(|amount| !amount.is_zero())
                .map(|amount| amount.nanos() as f64)
        };
        faults.extend(match (given(requests), given(limits)) {
            (None, _) => Some(format!(
                "{rule}, but no request is specified or request is 0"
            )),
            (_, None) => Some(format!("{rule}, but no limit is specified or limit is 0")),
            (Some(request), Some(limit)) => (limit / request > most.nanos() as f64 / 1e9)
                .then(|| format!("{rule}, but provided ratio is {:.6}", limit / request)),
        });
    }
}

fn verdict(attributes: &Attributes, mut faults: Vec<String>) -> ApiResult<()> {
    faults.dedup();
    match &faults[..] {
        [] => Ok(()),
        [only] => Err(attributes.forbidden(only)),
        all => Err(attributes.forbidden(format!("[{}]", all.join(", ")))),
    }
}
