//! What a Binding does to its pod.

use serde_json::{Value, json};
use trimtab::resource::Violations;
use trimtab::{ApiError, ApiReason, Resource, Time};

use super::node_of;
use crate::Binding;
use crate::rules::edit::Json;
use crate::rules::field::inspect;
use crate::rules::{formats, labels};

pub(super) fn bind(binding: &Value, pod: &mut Value) -> Result<(), ApiError> {
    for (key, value) in binding["metadata"]["annotations"]
        .as_object()
        .into_iter()
        .flatten()
    {
        pod.within("metadata", |metadata| {
            metadata.within("annotations", |all| all.set(key, value.clone()))
        });
    }
    check(binding, pod)?;
    if let Some(why) = obstacle(pod) {
        return Err(ApiError::new(
            ApiReason::Conflict,
            format!("pod {} {why}", pod["metadata"]["name"].text()),
        ));
    }
    pod.within("spec", |spec| {
        spec.set("nodeName", binding["target"]["name"].clone())
    });
    pod.within("status", mark_scheduled);
    Ok(())
}

fn check(binding: &Value, pod: &Value) -> Result<(), ApiError> {
    let mut violations = Violations::default();
    inspect(binding, &mut violations, |binding| {
        let target = binding.get("target");
        target.get("kind").one_of(&["Node", "Minion"]);
        let name = target.get("name");
        name.needed()
            .format(formats::dns_subdomain)
            .must(name.value.is_string(), "must be a string");
    });
    if !binding["metadata"]["annotations"].is_null() {
        inspect(pod, &mut violations, |pod| {
            labels::annotations(pod.get("metadata").get("annotations"))
        });
    }
    if violations.is_empty() {
        return Ok(());
    }
    Err(ApiError::invalid(
        &Binding::kind(),
        pod["metadata"]["name"].text(),
        violations.into_vec(),
    ))
}

fn obstacle(pod: &Value) -> Option<String> {
    if !pod["metadata"]["deletionTimestamp"].is_null() {
        Some("is being deleted, so it cannot be bound".to_owned())
    } else if !pod["spec"]["schedulingGates"].list().is_empty() {
        Some("has scheduling gates: remove them first".to_owned())
    } else {
        node_of(pod).map(|node| format!("is already assigned to node {node:?}"))
    }
}

fn mark_scheduled(status: &mut Value) {
    let now = Time::now().to_string();
    let scheduled = json!({ "type": "PodScheduled", "status": "True", "lastProbeTime": null, "lastTransitionTime": now });
    match status
        .list_mut("conditions")
        .iter_mut()
        .find(|condition| condition["type"] == "PodScheduled")
    {
        Some(condition) => *condition = scheduled,
        None => status.append("conditions", scheduled),
    }
    status.unset("nominatedNodeName");
}
