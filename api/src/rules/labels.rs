//! Labels and selectors inside a spec.

use trimtab::resource::ViolationKind;

use super::field::Field;
use super::formats::{label_key, label_value};

const ANNOTATIONS_LIMIT: usize = 256 << 10;
pub(super) const SET_OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];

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
    selector.each("matchExpressions", |each| requirement(each, &SET_OPERATORS));
}

pub(super) fn requirement(requirement: Field, operators: &[&str]) {
    requirement.get("key").needed().format(label_key);
    let values = requirement.get("values");
    match requirement
        .get("operator")
        .needed()
        .one_of(operators)
        .text()
    {
        "In" | "NotIn" => values.needed(),
        "Gt" | "Lt" => values.needed().must(
            values.items().count() == 1,
            "must be one value for Gt and Lt",
        ),
        _ => values.forbidden_if(true, "may not be set for Exists and DoesNotExist"),
    };
    for value in values.items() {
        value.format(label_value);
    }
}
