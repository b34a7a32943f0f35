//! Keeps a pod's BoundPod in step with it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Map, Value, json};
use trimtab::resource::Transaction;
use trimtab::{Key, Resource};

use super::node_of;
use crate::rules::edit::{Json, keeps_spec};
use crate::{BoundPod, EnvVar, Service};

pub(super) fn follow(pod: Option<&Value>, old: Option<&Value>, transaction: &mut dyn Transaction) {
    let Some((latest, node)) = pod.or(old).and_then(|latest| Some((latest, node_of(latest)?))) else { return };
    if pod.is_some_and(|pod| keeps_spec(pod, old)) {
        return;
    }
    let key = Key::new(latest["metadata"]["namespace"].text(), latest["metadata"]["name"].text());
    let (kind, folder) = (BoundPod::kind(), format!("nodes/{node}/boundpods"));
    let bound = pod.map(|pod| project(pod, transaction.companion(&kind, &key), transaction));
    transaction.set_companion(&kind, &folder, &key, bound);
}

/// What `BoundPod::down` gives, without the decoding and encoding that would cost each bind a third more.
fn project(pod: &Value, earlier: Option<Value>, transaction: &dyn Transaction) -> Value {
    let mut bound = Value::Object(Map::new());
    bound.set("spec", pod["spec"].clone());
    for field in ["name", "namespace", "uid", "creationTimestamp"] {
        bound.within("metadata", |metadata| metadata.set(field, pod["metadata"][field].clone()));
    }
    let services = if earlier.is_none() { visible_services(pod, transaction) } else { BTreeMap::new() };
    let variables: Vec<_> = services.iter().flat_map(|(name, service)| variables(name, &service["spec"])).collect();
    for list in ["initContainers", "containers"] {
        for (index, container) in bound["spec"].list_mut(list).iter_mut().enumerate() {
            match &earlier {
                // A pod's own variables cannot change, and those of services stay as they were when it was bound.
                Some(earlier) => container.set("env", earlier["spec"][list][index]["env"].clone()),
                None => add_variables(container, &variables),
            }
        }
    }
    bound
}

fn add_variables(container: &mut Value, variables: &[EnvVar]) {
    let mut names: BTreeSet<&str> = container["env"].list().iter().map(|own| own["name"].text()).collect();
    let added: Vec<_> = variables.iter().filter(|variable| names.insert(&variable.name)).collect();
    added.into_iter().for_each(|variable| container.append("env", json!(variable)));
}

fn visible_services(pod: &Value, transaction: &dyn Transaction) -> BTreeMap<String, Arc<Value>> {
    let kind = Service::kind();
    let api = transaction.get(&kind, &Key::new("default", "kubernetes"));
    let links = (pod["spec"]["enableServiceLinks"] != false)
        .then(|| transaction.list(&kind, pod["metadata"]["namespace"].text()));
    let services = api.into_iter().chain(links.into_iter().flatten());
    let reachable = services.filter(|service| !matches!(service["spec"]["clusterIP"].text(), "" | "None"));
    reachable.map(|service| (service["metadata"]["name"].text().to_owned(), service)).collect()
}

fn variables(service: &str, spec: &Value) -> Vec<EnvVar> {
    let shout = |name: &str| name.to_ascii_uppercase().replace('-', "_");
    let (prefix, address, ports) = (shout(service), spec["clusterIP"].text(), spec["ports"].list());
    let mut variables = Vec::new();
    let mut add = |suffix: &str, value: String| variables.push(EnvVar::new(format!("{prefix}_{suffix}"), value));
    add("SERVICE_HOST", address.to_owned());
    if let Some(first) = ports.first() {
        add("SERVICE_PORT", first["port"].to_string());
    }
    for port in ports.iter().filter(|port| port["name"].is_string()) {
        add(&format!("SERVICE_PORT_{}", shout(port["name"].text())), port["port"].to_string());
    }
    for (index, port) in ports.iter().enumerate() {
        let (number, protocol) = (&port["port"], port["protocol"].text());
        let (stem, scheme) = (format!("PORT_{number}_{protocol}"), protocol.to_ascii_lowercase());
        let url = format!("{scheme}://{address}:{number}");
        if index == 0 {
            add("PORT", url.clone());
        }
        add(&stem, url);
        add(&format!("{stem}_PROTO"), scheme);
        add(&format!("{stem}_PORT"), number.to_string());
        add(&format!("{stem}_ADDR"), address.to_owned());
    }
    variables
}
