//! The validation of a Job's spec, apart from its selector.

use super::{is_indexed, policies};
use crate::rules::field::{Field, NOT_NEGATIVE};
use crate::rules::formats::prefixed_path;
use crate::rules::pod::check_any_template;

/// Beyond these, the lists of indexes in the status could grow too large.
const MANY_INDEXES: i64 = 100_000;
const WITH_MANY_INDEXES: i64 = 10_000;

pub(super) fn check(spec: Field) {
    for name in [
        "parallelism",
        "completions",
        "activeDeadlineSeconds",
        "backoffLimit",
        "ttlSecondsAfterFinished",
        "backoffLimitPerIndex",
        "maxFailedIndexes",
    ] {
        spec.get(name).in_range(NOT_NEGATIVE);
    }
    if spec.has("maxFailedIndexes") && !spec.has("backoffLimitPerIndex") {
        spec.get("backoffLimitPerIndex")
            .required("when maxFailedIndexes is specified");
    }
    spec.with("managedBy", |name| {
        _ = name.needed().format(prefixed_path).at_most(63)
    });
    let mode = spec
        .get("completionMode")
        .if_set_one_of(&["NonIndexed", "Indexed"]);
    if is_indexed(spec.value) {
        indexed(spec);
    } else if mode.value.is_null() || mode.text() == "NonIndexed" {
        for name in ["backoffLimitPerIndex", "maxFailedIndexes"] {
            spec.get(name)
                .must(false, "requires indexed completion mode");
        }
    }
    policies::check(spec);
    check_any_template(spec.get("template"));
    restart_policy(spec);
}

fn indexed(spec: Field) {
    let (completions, max_failed) = (spec.get("completions"), spec.get("maxFailedIndexes"));
    if !spec.has("completions") {
        completions.required("when completion mode is Indexed");
    } else if max_failed.number() > completions.number() {
        max_failed.must(false, "must be less than or equal to completions");
    }
    let is_large = completions.number() > MANY_INDEXES && spec.has("backoffLimitPerIndex");
    if is_large && !spec.has("maxFailedIndexes") {
        max_failed.required(format_args!(
            "must be specified when completions is above {MANY_INDEXES}"
        ));
    }
    let most = if is_large {
        WITH_MANY_INDEXES
    } else {
        MANY_INDEXES
    };
    for count in [spec.get("parallelism"), max_failed] {
        if count.number() > most {
            count.invalid(format_args!(
                "must be less than or equal to {most} for this indexed job"
            ));
        }
    }
}

fn restart_policy(spec: Field) {
    let template = spec.get("template");
    let pod = template.get("spec");
    let policy = pod.get("restartPolicy");
    match policy.text() {
        "Always" => policy.required(r#"valid values: "OnFailure", "Never""#),
        "OnFailure" if spec.has("podFailurePolicy") => {
            policy.invalid(r#"only "Never" is supported when podFailurePolicy is specified"#)
        }
        _ => {}
    }
}
