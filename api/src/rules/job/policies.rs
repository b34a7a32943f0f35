//! The validation of what makes a Job fail, succeed or replace a pod.

use std::collections::BTreeSet;

use super::{indexes, is_indexed};
use crate::rules::edit::Json;
use crate::rules::field::{Field, NOT_NEGATIVE};
use crate::rules::formats::label_key;
use crate::rules::pod::containers;

const MOST_RULES: usize = 20;

pub(super) fn check(spec: Field) {
    let replacements: &[&str] = if spec.has("podFailurePolicy") {
        &["Failed"]
    } else {
        &["Failed", "TerminatingOrFailed"]
    };
    spec.get("podReplacementPolicy").if_set_one_of(replacements);
    spec.with("podFailurePolicy", |policy| {
        let names = containers(&spec.value["template"]["spec"])
            .map(|it| it["name"].text())
            .collect();
        for rule in policy.get("rules").at_most(MOST_RULES).items() {
            failure_rule(rule, spec.has("backoffLimitPerIndex"), &names);
        }
    });
    spec.with("successPolicy", |policy| {
        if !is_indexed(spec.value) {
            return policy.invalid("requires indexed completion mode");
        }
        for rule in policy.get("rules").needed().at_most(MOST_RULES).items() {
            success_rule(rule, spec.get("completions").number());
        }
    });
}

fn failure_rule(rule: Field, is_per_index: bool, containers: &BTreeSet<&str>) {
    let action = rule.get("action");
    action
        .needed()
        .one_of(&["Count", "FailIndex", "FailJob", "Ignore"]);
    action.must(
        is_per_index || action.text() != "FailIndex",
        "requires the backoffLimitPerIndex to be set",
    );
    rule.with("onExitCodes", |codes| exit_codes(codes, containers));
    for pattern in rule.get("onPodConditions").at_most(MOST_RULES).items() {
        pattern.get("type").always(label_key);
        pattern.get("status").one_of(&["False", "True", "Unknown"]);
    }
    match (rule.has("onExitCodes"), rule.has("onPodConditions")) {
        (true, true) => {
            rule.invalid("specifying both OnExitCodes and OnPodConditions is not supported")
        }
        (false, false) => {
            rule.invalid("specifying one of OnExitCodes and OnPodConditions is required")
        }
        _ => {}
    }
}

fn exit_codes(codes: Field, containers: &BTreeSet<&str>) {
    let is_in = codes
        .get("operator")
        .needed()
        .one_of(&["In", "NotIn"])
        .text()
        == "In";
    let name = codes.get("containerName");
    name.must(
        containers.contains(name.text()),
        "must be one of the container or initContainer names in the pod template",
    );
    let values = codes.get("values").at_most(255);
    if values.is_empty() {
        values.invalid("at least one value is required");
    }
    let mut seen = BTreeSet::new();
    for code in values.items() {
        code.must(
            !is_in || code.number() != 0,
            "must not be 0 for the In operator",
        );
        code.distinct(&mut seen, code.number());
    }
    values.must(
        values.items().map(Field::number).is_sorted(),
        "must be ordered",
    );
}

fn success_rule(rule: Field, completions: i64) {
    if !rule.has("succeededCount") && !rule.has("succeededIndexes") {
        rule.required("at least one of succeededCount or succeededIndexes must be specified");
    }
    let mut most = completions;
    rule.with("succeededIndexes", |list| {
        let spans = indexes::check(list.at_most(64 << 10), completions);
        most = spans.iter().map(|(first, last)| last - first + 1).sum();
    });
    let count = rule.get("succeededCount").in_range(NOT_NEGATIVE);
    if rule.has("succeededCount") && count.number() > most.min(completions) {
        count.invalid(format_args!(
            "must be less than or equal to {most}, the number of indexes"
        ));
    }
}
