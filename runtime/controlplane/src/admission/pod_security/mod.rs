//! The PodSecurity plug-in: holds pods to the level that their namespace's labels name.

mod standards;

use serde_json::Value;
use trimtab_admission::{Attributes, metadata};
use trimtab_core::backend::{ApiResult, Document};
use trimtab_core::resource::{Violation, ViolationKind};
use trimtab_core::{ApiError, Key};
use trimtab_store::registry::Registry;

use self::standards::Level;
use crate::json::Json;

const PREFIX: &str = "pod-security.kubernetes.io/";

pub(super) fn check(registry: &Registry, attributes: &mut Attributes) -> ApiResult<()> {
    let (Some(object), old) = (&attributes.object, attributes.old.as_ref()) else {
        return Ok(());
    };
    let at = match attributes.kind().id() {
        "namespaces" => return check_labels(attributes, object, old),
        "pods" => "",
        "podtemplates" => "/template",
        "cronjobs.batch" => "/spec/jobTemplate/spec/template",
        "replicationcontrollers"
        | "replicasets.apps"
        | "deployments.apps"
        | "statefulsets.apps"
        | "daemonsets.apps"
        | "jobs.batch" => "/spec/template",
        _ => return Ok(()),
    };
    let Some(namespace) = registry.peek_at(
        "namespaces",
        &Key::cluster(metadata::text(object, "namespace")),
    ) else {
        return Ok(());
    };
    let enforced = policy(&namespace, "pod-security.kubernetes.io/enforce");
    let warned = policy(&namespace, "pod-security.kubernetes.io/warn").or(enforced);
    let Some((pod, warned)) = object.pointer(at).zip(warned) else {
        return Ok(());
    };
    if at.is_empty() && old.is_some_and(|old| images(old).eq(images(pod))) {
        return Ok(());
    }
    let breach = |(level, version): (Level, &str)| {
        let minor = version
            .strip_prefix("v1.")
            .and_then(|minor| minor.parse().ok())
            .unwrap_or(u32::MAX);
        let faults = standards::faults(pod, level, minor);
        (!faults.is_empty()).then(|| {
            format!(
                "PodSecurity \"{}:{version}\": {}",
                level.as_str(),
                faults.join(", ")
            )
        })
    };
    if let Some(breach) = enforced.filter(|_| at.is_empty()).and_then(breach) {
        return Err(attributes.forbidden(format!("violates {breach}")));
    }
    let warning = breach(warned).map(|breach| format!("would violate {breach}"));
    attributes.request.warnings.extend(warning);
    Ok(())
}

/// Of what the levels judge, an update can change nothing, but a new image is judged anew.
fn images(pod: &Value) -> impl Iterator<Item = &Value> {
    standards::containers(&pod["spec"]).map(|container| &container["image"])
}

/// A level that is not known counts as the strictest.
fn policy<'a>(namespace: &'a Document, label: &str) -> Option<(Level, &'a str)> {
    let level = Level::parse(namespace.label(label)?).unwrap_or(Level::Restricted);
    Some((
        level,
        namespace
            .label(&format!("{label}-version"))
            .unwrap_or("latest"),
    ))
}

fn check_labels(attributes: &Attributes, namespace: &Value, old: Option<&Value>) -> ApiResult<()> {
    let is_version = |text: &str| {
        text == "latest"
            || text
                .strip_prefix("v1.")
                .is_some_and(|minor| minor.parse::<u32>().is_ok())
    };
    let labels = namespace["metadata"]["labels"].entries();
    let changed = labels
        .filter(|(key, value)| old.is_none_or(|old| old["metadata"]["labels"][key] != **value));
    let violations = changed.filter_map(|(key, value)| {
        let rule = match key.strip_prefix(PREFIX)? {
            "enforce" | "warn" | "audit" if Level::parse(value.text()).is_none() => {
                "must be one of privileged, baseline, restricted"
            }
            "enforce-version" | "warn-version" | "audit-version" if !is_version(value.text()) => {
                "must be \"latest\" or \"v1.x\""
            }
            _ => return None,
        };
        Some(Violation::new(
            ViolationKind::Invalid,
            format!("metadata.labels[{key}]"),
            format!("{value}: {rule}"),
        ))
    });
    match violations.collect::<Vec<_>>() {
        none if none.is_empty() => Ok(()),
        violations => Err(ApiError::invalid(
            attributes.kind(),
            attributes.key().name(),
            violations,
        )),
    }
}
