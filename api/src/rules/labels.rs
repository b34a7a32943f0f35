//! Labels and selectors inside a spec.

use serde::Deserialize;
use serde_json::Value;
use trimtab::resource::{LabelSelector, Selector, ViolationKind};

use super::field::Field;
use super::formats::{label_key, label_value};

const ANNOTATIONS_LIMIT: usize = 256 << 10;
const SET_OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];

pub(crate) fn labels(labels: Field) {
    for (key, value) in labels.entries() {
        labels.format_of(key, label_key);
        labels.format_of(value.text(), label_value);
    }
}

pub(super) fn annotations(annotations: Field) {
    let mut size = 0;
    for (key, value) in annotations.entries() {
        annotations.format_of(&key.to_ascii_lowercase(), label_key);
        value.must(value.value.is_string(), "must be a string");
        size += key.len() + value.text().len();
    }
    if size > ANNOTATIONS_LIMIT {
        annotations.report(
            ViolationKind::TooLong,
            format_args!("may not be more than {ANNOTATIONS_LIMIT} bytes"),
        );
    }
}

pub(super) fn selector(selector: Field) {
    labels(selector.get("matchLabels"));
    selector.each("matchExpressions", requirement);
}

/// `None` if it is not valid.
pub(super) fn compile(selector: &Value) -> Option<Selector> {
    LabelSelector::deserialize(selector).ok()?.compile().ok()
}

fn requirement(requirement: Field) {
    key_and_operator(requirement, &SET_OPERATORS);
    requirement.each("values", |value| _ = value.format(label_value));
}

pub(super) fn key_and_operator(requirement: Field, operators: &[&str]) {
    requirement.get("key").always(label_key);
    let (operator, values) = (requirement.get("operator"), requirement.get("values"));
    match operator.text() {
        other if !operators.contains(&other) => operator.invalid(format_args!(
            "not a valid selector operator: use one of {}",
            operators.join(", ")
        )),
        "In" | "NotIn" => _ = values.needed(),
        "Gt" | "Lt" if values.items().count() != 1 => {
            values.required("must be one value for Gt and Lt")
        }
        "Gt" | "Lt" => {}
        _ => _ = values.forbidden_if(true, "may not be set for Exists and DoesNotExist"),
    }
}
