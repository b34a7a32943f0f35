//! What may change in the spec of a stored Job.

use serde_json::Value;

use super::{is_indexed, selector};
use crate::rules::edit::{Json, keeps_spec};
use crate::rules::field::Field;

pub(super) fn check(job: Field, old: &Value) {
    if keeps_spec(job.value, Some(old)) {
        return;
    }
    selector::check_generated(job, Some(old));
    let (spec, has_started, old) = (
        job.get("spec"),
        !old["status"]["startTime"].is_null(),
        &old["spec"],
    );
    for name in [
        "selector",
        "completionMode",
        "podFailurePolicy",
        "backoffLimitPerIndex",
        "managedBy",
        "successPolicy",
    ] {
        spec.get(name).immutable(&old[name]);
    }
    let completions = spec.get("completions");
    if !is_indexed(spec.value) {
        completions.immutable(&old["completions"]);
    } else if *completions.value != old["completions"] {
        completions.must(
            *completions.value == spec.value["parallelism"],
            "can only be modified in tandem with spec.parallelism",
        );
    }
    let template = spec.get("template");
    let may_move = old["suspend"] == true && !has_started;
    if !may_move || without_placement(template.value) != without_placement(&old["template"]) {
        template.immutable(&old["template"]);
    }
}

/// A queue decides where a job runs while it holds it back.
fn without_placement(template: &Value) -> Value {
    let mut template = template.clone();
    template.within("metadata", |metadata| {
        metadata.unset("labels");
        metadata.unset("annotations");
    });
    template.within("spec", |spec| {
        for name in ["nodeSelector", "tolerations", "schedulingGates"] {
            spec.unset(name);
        }
        spec.within("affinity", |affinity| _ = affinity.unset("nodeAffinity"));
    });
    template
}
