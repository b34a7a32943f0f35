//! The rules of the kinds that keep a number of pods from a template.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use trimtab::resource::{Hooks, IntOrString, LabelSelector, ViolationKind, Violations};

use super::edit::{Json, keeps_spec};
use super::field::{Field, NOT_NEGATIVE, inspect};
use super::labels;
use super::pod::{check_template, default_template};

#[derive(PartialEq)]
pub(crate) enum WorkloadRules {
    ReplicationController,
    ReplicaSet,
    Deployment,
}

impl Hooks for WorkloadRules {
    fn name(&self) -> &str {
        match self {
            Self::ReplicationController => "replicationcontroller",
            Self::ReplicaSet => "replicaset",
            Self::Deployment => "deployment",
        }
    }

    fn prepare(&self, object: &mut Value, old: Option<&Value>) {
        object.within("spec", |spec| {
            spec.fill("replicas", 1);
            spec.edit("template", default_template);
        });
        match self {
            Self::ReplicationController => inherit_labels(object),
            Self::ReplicaSet => {}
            Self::Deployment => {
                object.within("spec", default_rollout);
                old.inspect(|old| count_annotation_change(object, old));
            }
        }
    }

    fn validate(&self, object: &Value, old: Option<&Value>, violations: &mut Violations) {
        inspect(object, violations, |object| {
            if !keeps_spec(object.value, old) {
                self.check_spec(object.get("spec"), old);
            }
            check_counts(object.get("status"));
        });
    }
}

impl WorkloadRules {
    fn check_spec(&self, spec: Field, old: Option<&Value>) {
        spec.get("replicas").in_range(NOT_NEGATIVE);
        spec.get("minReadySeconds").in_range(NOT_NEGATIVE);
        spec.needs(&["selector", "template"]);
        spec.with("template", check_template);
        if *self == Self::ReplicationController {
            return check_label_map(spec);
        }
        spec.with("selector", |_| check_label_selector(spec));
        old.inspect(|old| spec.get("selector").immutable(&old["spec"]["selector"]));
        if *self == Self::Deployment {
            check_rollout(spec);
        }
    }
}

fn inherit_labels(controller: &mut Value) {
    let labels = controller["spec"]["template"]["metadata"]["labels"].clone();
    controller.edit("spec", |spec| spec.fill("selector", labels.clone()));
    controller.edit("metadata", |metadata| metadata.fill("labels", labels));
}

fn default_rollout(spec: &mut Value) {
    spec.fill("revisionHistoryLimit", 10);
    spec.fill("progressDeadlineSeconds", 600);
    spec.within("strategy", |strategy| {
        strategy.fill("type", "RollingUpdate");
        if strategy["type"] == "RollingUpdate" {
            strategy.within("rollingUpdate", |bounds| {
                bounds.fill("maxSurge", "25%");
                bounds.fill("maxUnavailable", "25%");
            });
        }
    });
}

/// A Deployment's annotations are copied to its ReplicaSets, so they are part of what is desired.
fn count_annotation_change(deployment: &mut Value, old: &Value) {
    if deployment["metadata"]["annotations"] != old["metadata"]["annotations"] {
        let next = old["metadata"]["generation"]
            .as_i64()
            .unwrap_or(0)
            .saturating_add(1);
        deployment.edit("metadata", |metadata| metadata.set("generation", next));
    }
}

fn report_mismatch(spec: Field) {
    spec.get("template")
        .get("metadata")
        .get("labels")
        .invalid("`selector` does not match template `labels`");
}

/// A selector that is a map of labels must choose the template's pods.
pub(crate) fn check_label_map(spec: Field) {
    let own = &spec.value["template"]["metadata"]["labels"];
    if spec
        .get("selector")
        .entries()
        .any(|(key, value)| own[key] != *value.value)
    {
        report_mismatch(spec);
    }
}

fn check_label_selector(spec: Field) {
    let field = spec.get("selector");
    labels::selector(field);
    let Some(selector) = LabelSelector::deserialize(field.value)
        .ok()
        .and_then(|it| it.compile().ok())
    else {
        return;
    };
    field.must(!selector.is_empty(), "must not be empty");
    if !selector.matches(
        &BTreeMap::deserialize(&spec.value["template"]["metadata"]["labels"]).unwrap_or_default(),
    ) {
        report_mismatch(spec);
    }
}

fn check_rollout(spec: Field) {
    spec.get("revisionHistoryLimit").in_range(NOT_NEGATIVE);
    let deadline = spec.get("progressDeadlineSeconds");
    deadline.must(
        deadline.number() > spec.get("minReadySeconds").number(),
        "must be greater than minReadySeconds",
    );
    let strategy = spec.get("strategy");
    let is_recreate = strategy
        .get("type")
        .one_of(&["Recreate", "RollingUpdate"])
        .text()
        == "Recreate";
    strategy.with("rollingUpdate", |bounds| {
        check_bounds(bounds.forbidden_if(is_recreate, "Recreate has no bounds"))
    });
}

/// `maxSurge` and `maxUnavailable`.
pub(crate) fn check_bounds(bounds: Field) {
    let size = |bound: Field| {
        let size = IntOrString::deserialize(bound.value)
            .ok()
            .and_then(|bound| bound.of_rounded_up(100));
        bound.must(
            size >= Some(0),
            "must be a number or a percentage, such as 1 or \"25%\", and not negative",
        );
        size
    };
    let unavailable = bounds.get("maxUnavailable");
    let sizes = (size(unavailable), size(bounds.get("maxSurge")));
    unavailable.must(
        sizes != (Some(0), Some(0)),
        "may not be 0 when maxSurge is 0",
    );
    unavailable.must(
        unavailable.value.is_number() || sizes.0 <= Some(100),
        "must not be greater than 100%",
    );
}

fn check_counts(status: Field) {
    let parts = [
        "fullyLabeledReplicas",
        "updatedReplicas",
        "readyReplicas",
        "availableReplicas",
    ];
    for name in parts.into_iter().chain([
        "replicas",
        "unavailableReplicas",
        "observedGeneration",
        "collisionCount",
    ]) {
        status.get(name).in_range(NOT_NEGATIVE);
    }
    for (part, whole) in parts
        .map(|part| (part, "replicas"))
        .into_iter()
        .chain([("availableReplicas", "readyReplicas")])
    {
        if status.get(part).number() > status.get(whole).number() {
            status.get(part).report(
                ViolationKind::Invalid,
                format_args!("cannot be greater than status.{whole}"),
            );
        }
    }
}
