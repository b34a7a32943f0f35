//! The variables through which a pod finds services.
//!
//! A stored BoundPod has only a reference to a snapshot of the services, and each reader gets the
//! variables in its place. The reference is itself a variable, the last of the first container,
//! because every release keeps the variables of a BoundPod when its pod changes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use trimtab::resource::{Hooks, Transaction};
use trimtab::{Key, Resource};

use crate::Service;
use crate::rules::edit::Json;

const REFERENCE: &str = "TRIMTAB_SERVICES";
/// Every pod sees this service.
const API_SERVICE: &str = "default/kubernetes";
const LISTS: [&str; 2] = ["initContainers", "containers"];

pub(super) fn refer(bound: &mut Value, transaction: &mut dyn Transaction) {
    if let Some(reference) =
        transaction.snapshot(bound, &Service::kind(), &[API_SERVICE.into()], excerpt)
    {
        add_reference(bound, &reference);
    }
}

fn add_reference(bound: &mut Value, reference: &str) {
    if let Some(first) = containers_mut(bound, "containers").first_mut() {
        first.append("env", variable(REFERENCE, reference));
    }
}

fn remove_reference(bound: &mut Value, reference: &str) {
    let Some(first) = containers_mut(bound, "containers").first_mut() else {
        return;
    };
    let Some(Value::Array(mut env)) = first.unset("env") else {
        return;
    };
    env.pop_if(|last| last["value"] == reference);
    first.set("env", (!env.is_empty()).then_some(env));
}

fn containers_mut<'a>(bound: &'a mut Value, list: &str) -> &'a mut [Value] {
    bound
        .get_mut("spec")
        .map_or(&mut [], |spec| spec.list_mut(list))
}

/// All that the variables of a service are made of, or `None` if it has no address.
fn excerpt(service: &Value) -> Option<Value> {
    let address = Some(service["spec"]["clusterIP"].text())
        .filter(|address| !matches!(*address, "" | "None"))?;
    let port = |port: &Value| json!({ "name": port["name"], "port": port["port"], "protocol": port["protocol"] });
    Some(
        json!({ "clusterIP": address, "ports": service["spec"]["ports"].list().iter().map(port).collect::<Value>() }),
    )
}

pub(crate) struct BoundPodRules;

impl Hooks for BoundPodRules {
    fn name(&self) -> &str {
        "service-links"
    }

    fn expand(&self, bound: &mut Value, reference: &str, excerpts: &BTreeMap<&str, &Value>) {
        remove_reference(bound, reference);
        let variables = visible_variables(bound, excerpts);
        for list in LISTS {
            for (index, container) in containers_mut(bound, list).iter_mut().enumerate() {
                let prefix = piece_prefix(list, index);
                let pieces = excerpts
                    .range(prefix.as_str()..)
                    .take_while(|(key, _)| key.starts_with(&prefix));
                pieces
                    .flat_map(|(_, piece)| piece.list())
                    .for_each(|own| container.append("env", own.clone()));
                add_variables(container, &variables);
            }
        }
    }

    /// A BoundPod that holds the variables themselves gives up each container's, in pieces.
    fn contract(&self, bound: &mut Value, reference: &str) -> BTreeMap<String, Value> {
        const VARIABLES_IN_A_PIECE: usize = 256;
        let mut pieces = BTreeMap::new();
        for list in LISTS {
            for (index, container) in containers_mut(bound, list).iter_mut().enumerate() {
                let env = container.unset("env").unwrap_or_default();
                for (number, piece) in env.list().chunks(VARIABLES_IN_A_PIECE).enumerate() {
                    pieces.insert(
                        format!("{}{number:08}", piece_prefix(list, index)),
                        piece.into(),
                    );
                }
            }
        }
        add_reference(bound, reference);
        pieces
    }
}

/// No key of a service starts so.
fn piece_prefix(list: &str, index: usize) -> String {
    format!("{list}[{index}]#")
}

/// In the order of the services' names. A service of the pod's namespace hides the API's of the
/// same name.
fn visible_variables(bound: &Value, excerpts: &BTreeMap<&str, &Value>) -> Vec<Value> {
    let (namespace, has_links) = (
        bound["metadata"]["namespace"].text(),
        bound["spec"]["enableServiceLinks"] != false,
    );
    let all = excerpts
        .iter()
        .filter(|_| has_links)
        .map(|(key, spec)| (Key::from(*key), *spec));
    let api = excerpts
        .get(API_SERVICE)
        .map(|spec| (Key::from(API_SERVICE), *spec));
    let visible = api
        .into_iter()
        .chain(all.filter(|(key, _)| key.namespace() == namespace));
    let by_name: BTreeMap<_, _> = visible
        .map(|(key, spec)| (key.name().to_owned(), spec))
        .collect();
    by_name
        .iter()
        .flat_map(|(name, spec)| variables(name, spec))
        .collect()
}

fn add_variables(container: &mut Value, variables: &[Value]) {
    let mut names: BTreeSet<&str> = container["env"]
        .list()
        .iter()
        .map(|own| own["name"].text())
        .collect();
    let added: Vec<_> = variables
        .iter()
        .filter(|variable| names.insert(variable["name"].text()))
        .collect();
    added
        .into_iter()
        .for_each(|variable| container.append("env", variable.clone()));
}

fn variable(name: &str, value: &str) -> Value {
    json!({ "name": name, "value": value })
}

fn variables(service: &str, spec: &Value) -> Vec<Value> {
    let shout = |name: &str| name.to_ascii_uppercase().replace('-', "_");
    let (prefix, address, ports) = (
        shout(service),
        spec["clusterIP"].text(),
        spec["ports"].list(),
    );
    let mut variables = Vec::new();
    let mut add = |suffix: &str, value: String| {
        variables.push(variable(&format!("{prefix}_{suffix}"), &value))
    };
    add("SERVICE_HOST", address.to_owned());
    if let Some(first) = ports.first() {
        add("SERVICE_PORT", first["port"].to_string());
    }
    for port in ports.iter().filter(|port| port["name"].is_string()) {
        add(
            &format!("SERVICE_PORT_{}", shout(port["name"].text())),
            port["port"].to_string(),
        );
    }
    for (index, port) in ports.iter().enumerate() {
        let (number, protocol) = (&port["port"], port["protocol"].text());
        let (stem, scheme) = (
            format!("PORT_{number}_{protocol}"),
            protocol.to_ascii_lowercase(),
        );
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
