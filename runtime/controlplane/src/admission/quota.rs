//! The ResourceQuota plug-in: charges a new object to its namespace's quotas.
//!
//! It goes by a quota's status, which a controller or a test must write.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trimtab_admission::Attributes;
use trimtab_core::backend::{Action, ApiReason, ApiResult, Backend, Document, Patch, Write};
use trimtab_core::resource::Quantity;
use trimtab_store::registry::Registry;

use super::limit_ranger::total;
use crate::json::Json;

type Usage = BTreeMap<String, Quantity>;

/// The kinds that are also counted under their bare plural.
const COUNTED: &str =
    "configmaps persistentvolumeclaims pods replicationcontrollers resourcequotas secrets services";
const COMPUTE: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

pub(super) fn covering(registry: &Registry, attributes: &Attributes) -> Vec<Document> {
    let is_new =
        attributes.old.is_none() && attributes.is_whole() && attributes.kind().is_namespaced();
    let Some(object) = attributes.object.as_ref().filter(|_| is_new) else {
        return Vec::new();
    };
    let mut quotas = registry.peek_all("resourcequotas", Some(attributes.key().namespace()));
    quotas.retain(|quota| {
        let quota = quota.shared_value();
        !quota["status"]["hard"].is_null()
            && is_in_scope(&quota["spec"], attributes.kind().id(), object)
    });
    quotas
}

pub(super) async fn charge(registry: &Registry, attributes: &Attributes<'_>) -> ApiResult<()> {
    let Some(object) = &attributes.object else {
        return Ok(());
    };
    let (usage, mut charged) = (usage(attributes.kind().id(), object), Vec::new());
    'again: loop {
        let mut writes = Vec::new();
        for quota in covering(registry, attributes)
            .into_iter()
            .filter(|quota| !charged.contains(quota.key()))
        {
            let used = used_after(
                &quota.shared_value(),
                attributes.kind().id(),
                object,
                &usage,
            )
            .map_err(|why| attributes.forbidden(why))?;
            if !used.is_empty() && !attributes.request.write.dry_run {
                let patch = json!({ "metadata": { "resourceVersion": quota.revision().to_string() }, "status": { "used": used } });
                writes.push(Write {
                    subresource: Some("status".to_owned()),
                    ..Write::new(
                        quota.kind(),
                        quota.key().clone(),
                        Action::Patch(Patch::Merge(patch)),
                    )
                });
            }
        }
        for write in writes {
            let key = write.key.clone();
            match registry.write(write).await {
                // Another write has just been charged.
                Err(error) if error.is(ApiReason::Conflict) => continue 'again,
                written => written.map(|_| charged.push(key))?,
            }
        }
        return Ok(());
    }
}

/// The amounts of `status.used` that change, or the refusal.
fn used_after(quota: &Value, id: &str, object: &Value, usage: &Usage) -> Result<Usage, String> {
    let (name, status) = (quota["metadata"]["name"].text(), &quota["status"]);
    if id == "pods" {
        let unstated: Vec<_> = status["hard"]
            .entries()
            .filter_map(|(resource, _)| unstated(resource, object))
            .collect();
        if !unstated.is_empty() {
            return Err(format!(
                "failed quota: {name}: must specify {}",
                unstated.join("; ")
            ));
        }
    }
    let (mut after, mut exceeded) = (Usage::new(), Vec::new());
    for (resource, hard) in status["hard"].entries() {
        let Some((wanted, hard)) = usage.get(resource).zip(hard.quantity()) else {
            continue;
        };
        let used = status["used"][resource]
            .quantity()
            .ok_or_else(|| format!("status unknown for quota: {name}, resources: {resource}"))?;
        if !wanted.is_zero() && used + *wanted > hard {
            exceeded.push([*wanted, used, hard].map(|amount| format!("{resource}={amount}")));
        }
        after.insert(resource.to_owned(), used + *wanted);
    }
    let [requested, used, limited] = [0, 1, 2]
        .map(|at| Vec::from_iter(exceeded.iter().map(|amounts| amounts[at].as_str())).join(","));
    match exceeded.is_empty() {
        true => Ok(after),
        false => Err(format!(
            "exceeded quota: {name}, requested: {requested}, used: {used}, limited: {limited}"
        )),
    }
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainers", "containers"]
        .into_iter()
        .flat_map(|list| pod["spec"][list].list())
}

/// A quota of CPU or memory makes each container state its own.
fn unstated(resource: &str, pod: &Value) -> Option<String> {
    let (side, name) = resource.split_once('.').unwrap_or(("requests", resource));
    let lacking = containers(pod).filter(|container| {
        matches!(name, "cpu" | "memory") && container["resources"][side][name].is_null()
    });
    let names: Vec<_> = lacking.map(|container| container["name"].text()).collect();
    (!names.is_empty()).then(|| format!("{resource} for: {}", names.join(",")))
}

fn usage(id: &str, object: &Value) -> Usage {
    let (one, spec) = (Quantity::from(1), &object["spec"]);
    let mut usage = Usage::from([(format!("count/{id}"), one)]);
    usage.extend(
        COUNTED
            .split(' ')
            .find(|counted| *counted == id)
            .map(|id| (id.to_owned(), one)),
    );
    match id {
        "pods" => {
            for side in ["requests", "limits"] {
                for (name, amount) in total(spec, side) {
                    let amount = amount + spec["overhead"][name].quantity().unwrap_or_default();
                    usage.insert(format!("{side}.{name}"), amount);
                    if side == "requests"
                        && (COMPUTE.contains(&name) || name.starts_with("hugepages-"))
                    {
                        usage.insert(name.to_owned(), amount);
                    }
                }
            }
        }
        "persistentvolumeclaims" => {
            let size = spec["resources"]["requests"]["storage"]
                .quantity()
                .unwrap_or_default();
            usage.insert("requests.storage".to_owned(), size);
            if let Some(class) = spec["storageClassName"].as_str() {
                let of_class = |name| format!("{class}.storageclass.storage.k8s.io/{name}");
                usage.extend([(of_class("requests.storage"), size), (of_class(id), one)]);
            }
        }
        "services" if matches!(spec["type"].text(), "NodePort" | "LoadBalancer") => {
            let allocates = spec["allocateLoadBalancerNodePorts"] != false;
            let ports = spec["ports"]
                .list()
                .iter()
                .filter(|port| allocates || !port["nodePort"].is_null());
            usage.insert("services.nodeports".to_owned(), ports.map(|_| one).sum());
            usage.extend(
                (spec["type"] == "LoadBalancer")
                    .then(|| ("services.loadbalancers".to_owned(), one)),
            );
        }
        _ => {}
    }
    usage
}

fn is_in_scope(quota: &Value, id: &str, object: &Value) -> bool {
    let named = quota["scopes"]
        .texts()
        .map(|name| json!({ "scopeName": name, "operator": "Exists" }));
    let mut scopes = named.chain(
        quota["scopeSelector"]["matchExpressions"]
            .list()
            .iter()
            .cloned(),
    );
    let spec = &object["spec"];
    let is_best_effort = || {
        let states = |container: &Value| {
            container["resources"]
                .entries()
                .any(|(_, side)| !side["cpu"].is_null() || !side["memory"].is_null())
        };
        !containers(object).any(states)
    };
    scopes.all(|scope| {
        let class = spec["priorityClassName"].text();
        id == "pods"
            && match (scope["scopeName"].text(), scope["operator"].text()) {
                ("Terminating", _) => !spec["activeDeadlineSeconds"].is_null(),
                ("NotTerminating", _) => spec["activeDeadlineSeconds"].is_null(),
                ("BestEffort", _) => is_best_effort(),
                ("NotBestEffort", _) => !is_best_effort(),
                ("PriorityClass", "Exists") => !class.is_empty(),
                ("PriorityClass", "DoesNotExist") => class.is_empty(),
                ("PriorityClass", operator) => {
                    scope["values"].texts().any(|value| value == class) == (operator == "In")
                }
                _ => false,
            }
    })
}
