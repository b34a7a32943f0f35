//! The states that a Job may be in and pass between, whoever its controller is.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{indexes, is_indexed};
use crate::rules::edit::Json;
use crate::rules::field::{Field, NOT_NEGATIVE};

const MET: &str = "SuccessCriteriaMet";

fn has_condition(status: &Value, type_: &str, value: &str) -> bool {
    let mut conditions = status["conditions"].list().iter();
    conditions.any(|condition| condition["type"] == type_ && condition["status"] == value)
}

fn holds(status: &Value, type_: &str) -> bool {
    has_condition(status, type_, "True")
}

pub(super) fn check(job: Field, old: &Value) {
    let (status, spec, old) = (job.get("status"), &job.value["spec"], &old["status"]);
    counts(status, spec, old);
    conditions(status, old);
    times(status, spec, old);
    index_lists(status, spec);
    if holds(status.value, "Complete") || holds(status.value, "Failed") {
        finished(status, spec);
    }
}

fn counts(status: Field, spec: &Value, old: &Value) {
    for name in ["active", "succeeded", "failed", "ready", "terminating"] {
        status.get(name).in_range(NOT_NEGATIVE);
    }
    let ready = status.get("ready");
    ready.must(
        ready.number() <= status.get("active").number(),
        "cannot set more ready pods than active",
    );
    // Such a job may be scaled down, and then forgets its higher indexes.
    let may_shrink = is_indexed(spec) && spec["completions"] == spec["parallelism"];
    let (uncounted, mut seen) = (status.get("uncountedTerminatedPods"), BTreeSet::new());
    for name in ["succeeded", "failed"] {
        if status.get(name).number() < old[name].as_i64().unwrap_or(0)
            && !(may_shrink && name == "succeeded")
        {
            status
                .get(name)
                .invalid(format_args!("cannot decrease the {name} counter"));
        }
        uncounted.each(name, |uid| match uid.text() {
            "" => uid.invalid("must not be empty"),
            text => uid.distinct(&mut seen, text.to_owned()),
        });
    }
}

fn conditions(status: Field, old: &Value) {
    let (conditions, now) = (status.get("conditions"), |type_| holds(status.value, type_));
    for success in ["Complete", MET] {
        for failure in ["Failed", "FailureTarget"]
            .into_iter()
            .filter(|it| now(success) && now(it))
        {
            conditions.invalid(format_args!(
                "cannot set {success}=True and {failure}=true conditions"
            ));
        }
    }
    for (end, omen) in [("Failed", "FailureTarget"), ("Complete", MET)] {
        if now(end) && !now(omen) {
            conditions.invalid(format_args!(
                "cannot set {end}=True condition without the {omen}=true condition"
            ));
        }
        for type_ in [end, omen]
            .into_iter()
            .filter(|it| holds(old, it) && !now(it))
        {
            conditions.invalid(format_args!(
                "cannot disable the terminal {type_}=True condition"
            ));
        }
    }
}

fn times(status: Field, spec: &Value, old: &Value) {
    let (start, end) = (status.get("startTime"), status.get("completionTime"));
    let is_complete = holds(status.value, "Complete");
    if is_complete && end.is_empty() {
        end.required("completionTime is required for Complete jobs");
    }
    end.must(
        is_complete,
        "cannot set completionTime when there is no Complete=True condition",
    );
    // Stored times have one form, in which they sort as text.
    end.must(
        end.text() >= start.text(),
        "must be equal to or after `startTime`",
    );
    if !old["completionTime"].is_null() {
        end.must(*end.value == old["completionTime"], "field is immutable");
    }
    let is_resumed = holds(old, "Suspended") && has_condition(status.value, "Suspended", "False");
    if !old["startTime"].is_null()
        && *start.value != old["startTime"]
        && spec["suspend"] != true
        && !is_resumed
    {
        start.required("startTime cannot be removed for unsuspended job");
    }
}

fn index_lists(status: Field, spec: &Value) {
    let (completed, failed) = (status.get("completedIndexes"), status.get("failedIndexes"));
    completed.must(
        is_indexed(spec),
        "cannot set non-empty completedIndexes when non-indexed completion mode",
    );
    failed.must(
        !spec["backoffLimitPerIndex"].is_null(),
        "cannot set non-null failedIndexes when backoffLimitPerIndex is null",
    );
    if let Some(count) = spec["completions"].as_i64() {
        let overlap = indexes::overlap(
            &indexes::check(completed, count),
            &indexes::check(failed, count),
        );
        failed.must(!overlap, "failedIndexes and completedIndexes overlap");
    }
}

fn finished(status: Field, spec: &Value) {
    for name in ["active", "terminating"] {
        if status.get(name).number() > 0 {
            status
                .get(name)
                .invalid(format_args!("{name}>0 is invalid for finished job"));
        }
    }
    // A suspended job with nothing to do ends without a start.
    let is_idle = spec["suspend"] == true && spec["completions"] == 0;
    if !status.has("startTime") && !is_idle {
        status
            .get("startTime")
            .required("startTime is required for finished job");
    }
    let uncounted = status.get("uncountedTerminatedPods");
    uncounted.must(
        !uncounted.has("succeeded") && !uncounted.has("failed"),
        "must be empty for finished job",
    );
}
