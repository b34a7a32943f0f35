//! The cells of endpoints and ingresses.

use std::collections::BTreeSet;

use super::{abridged, or_none};
use crate::{EndpointSlice, EndpointSubset, Endpoints, Ingress, IngressClass};

const SHOWN: usize = 3;

pub(crate) fn endpoints(endpoints: &Endpoints) -> String {
    if endpoints.subsets.is_empty() {
        return or_none("");
    }
    let count = |subset: &EndpointSubset| subset.addresses.len() * subset.ports.len().max(1);
    let subsets = endpoints.subsets.iter();
    abridged(
        subsets.clone().flat_map(ready_addresses),
        SHOWN,
        subsets.map(count).sum(),
    )
}

/// Each address with each port, or alone if there is none.
fn ready_addresses(subset: &EndpointSubset) -> impl Iterator<Item = String> {
    (0..subset.ports.len().max(1)).flat_map(move |place| {
        subset.addresses.iter().map(
            move |address| match (&address.ip, subset.ports.get(place)) {
                (ip, None) => ip.clone(),
                (ip, Some(port)) if ip.contains(':') => format!("[{ip}]:{}", port.port),
                (ip, Some(port)) => format!("{ip}:{}", port.port),
            },
        )
    })
}

fn or_unset(items: impl Iterator<Item = String> + Clone) -> String {
    match items.clone().count() {
        0 => "<unset>".to_owned(),
        total => abridged(items, SHOWN, total),
    }
}

pub(crate) fn slice_ports(slice: &EndpointSlice) -> String {
    or_unset(slice.ports.iter().map(|port| {
        port.port
            .map_or_else(|| port.name.clone(), |number| number.to_string())
    }))
}

pub(crate) fn slice_addresses(slice: &EndpointSlice) -> String {
    or_unset(
        slice
            .endpoints
            .iter()
            .flat_map(|endpoint| endpoint.addresses.iter().cloned()),
    )
}

pub(crate) fn hosts(ingress: &Ingress) -> String {
    let rules = &ingress.spec.rules;
    let mut named = rules
        .iter()
        .enumerate()
        .filter(|(_, rule)| !rule.host.is_empty());
    let first: Vec<_> = named.by_ref().take(SHOWN).collect();
    // Once a rule follows the last shown, kubectl counts those without a host too.
    let total = match first.get(SHOWN - 1) {
        Some((place, _)) if place + 1 < rules.len() => rules.len(),
        _ if first.is_empty() => return "*".to_owned(),
        _ => first.len(),
    };
    abridged(
        first.iter().map(|(_, rule)| rule.host.clone()),
        SHOWN,
        total,
    )
}

pub(crate) fn balancers(ingress: &Ingress) -> String {
    let all = ingress.status.load_balancer.ingress.iter();
    let addresses: BTreeSet<&str> = all
        .filter_map(|it| {
            [&*it.ip, &*it.hostname]
                .into_iter()
                .find(|text| !text.is_empty())
        })
        .collect();
    Vec::from_iter(addresses).join(",")
}

pub(crate) fn parameters(class: &IngressClass) -> String {
    let Some(object) = &class.spec.parameters else {
        return or_none("");
    };
    match &object.api_group {
        Some(group) => format!("{}.{group}/{}", object.kind, object.name),
        None => format!("{}/{}", object.kind, object.name),
    }
}
