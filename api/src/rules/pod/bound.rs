//! Keeps a pod's BoundPod in step with it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use trimtab::convert::FromHub;
use trimtab::resource::Transaction;
use trimtab::{ApiError, ApiReason, Key, Resource};

use super::node_of;
use crate::rules::edit::{Json, keeps_spec};
use crate::{BoundPod, Container, EnvVar, Pod, PodSpec, Service};

pub(super) fn follow(
    pod: Option<&Value>,
    old: Option<&Value>,
    transaction: &mut dyn Transaction,
) -> Result<(), ApiError> {
    let Some((latest, node)) = pod.or(old).and_then(|latest| Some((latest, node_of(latest)?))) else { return Ok(()) };
    if pod.is_some_and(|pod| keeps_spec(pod, old)) {
        return Ok(());
    }
    let key = Key::new(latest["metadata"]["namespace"].text(), latest["metadata"]["name"].text());
    let (kind, folder) = (BoundPod::kind(), format!("nodes/{node}/boundpods"));
    let bound = pod.map(|pod| project(pod, transaction.companion(&kind, &folder, &key), transaction)).transpose();
    let failure = |error| ApiError::new(ApiReason::Internal, format!("pod {key} has no form as a bound pod: {error}"));
    transaction.set_companion(&kind, &folder, &key, bound.map_err(failure)?);
    Ok(())
}

fn containers(spec: &mut PodSpec) -> impl Iterator<Item = &mut Container> {
    spec.init_containers.iter_mut().chain(&mut spec.containers)
}

fn project(pod: &Value, earlier: Option<Value>, transaction: &dyn Transaction) -> trimtab::Result<Value> {
    let mut bound = BoundPod::down(&Pod::deserialize(pod)?)?;
    if let Some(earlier) = earlier {
        // A pod's own variables cannot change, and those of services stay as they were when it was bound.
        let mut earlier = BoundPod::deserialize(earlier)?;
        containers(&mut bound.spec)
            .zip(containers(&mut earlier.spec))
            .for_each(|(new, old)| new.env.clone_from(&old.env));
    } else {
        let services = visible_services(&bound, transaction);
        let variables: Vec<_> = services.iter().flat_map(|(name, service)| variables(name, &service["spec"])).collect();
        containers(&mut bound.spec).for_each(|container| add_variables(container, &variables));
    }
    Ok(serde_json::to_value(bound)?)
}

fn add_variables(container: &mut Container, variables: &[EnvVar]) {
    let mut names: BTreeSet<&str> = container.env.iter().map(|own| own.name.as_str()).collect();
    let added: Vec<_> = variables.iter().filter(|variable| names.insert(&variable.name)).cloned().collect();
    container.env.extend(added);
}

fn visible_services(pod: &BoundPod, transaction: &dyn Transaction) -> BTreeMap<String, Arc<Value>> {
    let kind = Service::kind();
    let api = transaction.get(&kind, &Key::new("default", "kubernetes"));
    let links =
        (pod.spec.enable_service_links != Some(false)).then(|| transaction.list(&kind, &pod.metadata.namespace));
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
