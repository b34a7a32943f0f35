//! The rules of the kinds that keep a number of pods from a template.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use trimtab::resource::{Hooks, ViolationKind, Violations};

use super::edit::{Json, count_change, keeps_spec};
use super::field::{Field, NOT_NEGATIVE};
use super::labels;
use super::pod::{check_template, default_template};
use super::ratchet::judge;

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
        if !keeps_spec(object, old) {
            self.defaults(object);
        }
        match self {
            Self::ReplicationController => inherit_labels(object),
            Self::ReplicaSet => {}
            // Its annotations are copied to its ReplicaSets, so they are part of what is desired.
            Self::Deployment => count_change(object, old, "annotations"),
        }
    }

    fn validate(&self, object: &Value, old: Option<&Value>, violations: &mut Violations) {
        let defaults = |object: &mut Value| self.defaults(object);
        judge(object, old, violations, defaults, |object, old| {
            if !keeps_spec(object.value, old) {
                self.check_spec(object.get("spec"), old);
            }
            let own = if *self == Self::Deployment {
                "updatedReplicas"
            } else {
                "fullyLabeledReplicas"
            };
            check_counts(object.get("status"), &[own]);
            old.inspect(|old| check_collisions(object.get("status"), &old["status"]));
        });
    }
}

impl WorkloadRules {
    fn defaults(&self, object: &mut Value) {
        object.within("spec", |spec| {
            spec.fill("replicas", 1);
            spec.edit("template", default_template);
            match self {
                Self::ReplicationController => {
                    spec.fill("selector", spec["template"]["metadata"]["labels"].clone())
                }
                Self::ReplicaSet => {}
                Self::Deployment => default_rollout(spec),
            }
        });
    }

    fn check_spec(&self, spec: Field, old: Option<&Value>) {
        spec.get("replicas").in_range(NOT_NEGATIVE);
        spec.get("minReadySeconds").in_range(NOT_NEGATIVE);
        spec.needs(&["selector", "template"]);
        if *self == Self::ReplicationController {
            return spec.with("template", |template| {
                check_template(template);
                check_label_map(spec);
            });
        }
        if check_label_selector(spec, self.name()) {
            spec.with("template", check_template);
        }
        old.inspect(|old| spec.get("selector").immutable(&old["spec"]["selector"]));
        if *self == Self::Deployment {
            check_rollout(spec);
        }
    }
}

/// An object without labels gets those of its template.
pub(super) fn inherit_labels(object: &mut Value) {
    let labels = object["spec"]["template"]["metadata"]["labels"].clone();
    object.edit("metadata", |metadata| metadata.fill("labels", labels));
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

/// Gives whether the selector could be read. If not, Kubernetes says nothing of the template.
pub(super) fn check_label_selector(spec: Field, kind: &str) -> bool {
    let selector = spec.get("selector");
    labels::selector(selector);
    check_selection(spec, kind);
    let is_readable = selector.value.is_null() || labels::compile(selector.value).is_some();
    selector.must(is_readable, "invalid label selector");
    is_readable
}

/// The selector must choose the template's pods, and not all others too.
pub(super) fn check_selection(spec: Field, kind: &str) {
    let selector = spec.get("selector");
    if spec.has("selector") && !selector.has("matchLabels") && !selector.has("matchExpressions") {
        selector.invalid(format_args!("empty selector is invalid for {kind}"));
    }
    check_match(spec);
}

pub(super) fn check_match(spec: Field) {
    let own =
        BTreeMap::deserialize(&spec.value["template"]["metadata"]["labels"]).unwrap_or_default();
    if !spec.has("selector")
        || labels::compile(&spec.value["selector"]).is_some_and(|it| !it.matches(&own))
    {
        report_mismatch(spec);
    }
}

fn check_rollout(spec: Field) {
    spec.get("revisionHistoryLimit").in_range(NOT_NEGATIVE);
    let deadline = spec.get("progressDeadlineSeconds");
    deadline.in_range(NOT_NEGATIVE).must(
        deadline.number() > spec.get("minReadySeconds").number(),
        "must be greater than minReadySeconds",
    );
    let strategy = spec.get("strategy");
    spec.child_with("strategy", &strategy.value["type"])
        .one_of(&["Recreate", "RollingUpdate"]);
    strategy.with("rollingUpdate", |bounds| {
        match strategy.get("type").text() {
            "Recreate" => {
                bounds.forbidden("may not be specified when strategy `type` is 'Recreate'")
            }
            "RollingUpdate" => check_bounds(bounds),
            _ => {}
        }
    });
}

/// Checks a number or a percentage, and gives its figure. One that cannot be read counts as 0.
pub(super) fn share(share: Field, most_percent: i64) -> i64 {
    let Some(text) = share.value.as_str() else {
        return share.in_range(NOT_NEGATIVE).number();
    };
    let digits = text
        .strip_suffix('%')
        .filter(|it| it.bytes().all(|byte| byte.is_ascii_digit()));
    let percent = digits.and_then(|digits| digits.parse::<i64>().ok());
    share.must(
        percent.is_some(),
        "must be a number or a percentage, such as 1 or \"25%\"",
    );
    if percent > Some(most_percent) {
        share.invalid(format_args!("must not be greater than {most_percent}%"));
    }
    percent.or(text.parse().ok()).unwrap_or(0)
}

/// `maxSurge` and `maxUnavailable`.
pub(crate) fn check_bounds(bounds: Field) {
    let unavailable = bounds.get("maxUnavailable");
    let sizes = (
        share(unavailable, 100),
        share(bounds.get("maxSurge"), i64::MAX),
    );
    unavailable.must(
        sizes != (0, 0) || !bounds.has("maxSurge"),
        "may not be 0 when maxSurge is 0",
    );
}

pub(super) fn check_collisions(status: Field, old: &Value) {
    if status.value["collisionCount"].as_i64() < old["collisionCount"].as_i64() {
        status
            .get("collisionCount")
            .invalid("cannot be decremented");
    }
}

/// `own` are the counts of some of the replicas that only this kind has.
pub(super) fn check_counts(status: Field, own: &[&'static str]) {
    let parts = own
        .iter()
        .copied()
        .chain(["readyReplicas", "availableReplicas"]);
    for name in parts.clone().chain([
        "replicas",
        "unavailableReplicas",
        "observedGeneration",
        "collisionCount",
    ]) {
        status.get(name).in_range(NOT_NEGATIVE);
    }
    for (part, whole) in parts
        .map(|part| (part, "replicas"))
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
