//! A metric in the flat form that the annotations of v1 have.

use serde_json::{Value, json};

use crate::rules::edit::Json;

/// The fields of one source: each one's name in v1, and its path in v2.
type Fields = &'static [(&'static str, &'static [&'static str])];

/// The metrics of a spec, or of a status.
pub(super) struct Side {
    sources: [(&'static str, Fields); 5],
    /// The sources and fields for which v1 writes a zero that v2 leaves out.
    zeros: &'static [(&'static str, &'static str)],
    has_targets: bool,
}

const NAME: (&str, &[&str]) = ("metricName", &["metric", "name"]);
const SELECTOR: (&str, &[&str]) = ("selector", &["metric", "selector"]);
const EXTERNAL_SELECTOR: (&str, &[&str]) = ("metricSelector", &["metric", "selector"]);
const OBJECT: (&str, &[&str]) = ("target", &["describedObject"]);

const WANTED_USE: Fields = &[
    ("name", &["name"]),
    ("container", &["container"]),
    (
        "targetAverageUtilization",
        &["target", "averageUtilization"],
    ),
    ("targetAverageValue", &["target", "averageValue"]),
];

const CURRENT_USE: Fields = &[
    ("name", &["name"]),
    ("container", &["container"]),
    (
        "currentAverageUtilization",
        &["current", "averageUtilization"],
    ),
    ("currentAverageValue", &["current", "averageValue"]),
];

pub(super) const WANTED: Side = Side {
    sources: [
        ("resource", WANTED_USE),
        ("containerResource", WANTED_USE),
        (
            "pods",
            &[
                NAME,
                SELECTOR,
                ("targetAverageValue", &["target", "averageValue"]),
            ],
        ),
        (
            "object",
            &[
                NAME,
                SELECTOR,
                OBJECT,
                ("targetValue", &["target", "value"]),
                ("averageValue", &["target", "averageValue"]),
            ],
        ),
        (
            "external",
            &[
                NAME,
                EXTERNAL_SELECTOR,
                ("targetValue", &["target", "value"]),
                ("targetAverageValue", &["target", "averageValue"]),
            ],
        ),
    ],
    zeros: &[("pods", "targetAverageValue"), ("object", "targetValue")],
    has_targets: true,
};

pub(super) const CURRENT: Side = Side {
    sources: [
        ("resource", CURRENT_USE),
        ("containerResource", CURRENT_USE),
        (
            "pods",
            &[
                NAME,
                SELECTOR,
                ("currentAverageValue", &["current", "averageValue"]),
            ],
        ),
        (
            "object",
            &[
                NAME,
                SELECTOR,
                OBJECT,
                ("currentValue", &["current", "value"]),
                ("averageValue", &["current", "averageValue"]),
            ],
        ),
        (
            "external",
            &[
                NAME,
                EXTERNAL_SELECTOR,
                ("currentValue", &["current", "value"]),
                ("currentAverageValue", &["current", "averageValue"]),
            ],
        ),
    ],
    zeros: &[
        ("resource", "currentAverageValue"),
        ("containerResource", "currentAverageValue"),
        ("pods", "currentAverageValue"),
        ("object", "currentValue"),
        ("external", "currentValue"),
    ],
    has_targets: false,
};

impl Side {
    pub(super) fn down(&self, metric: &Value) -> Value {
        let mut flat = json!({ "type": metric["type"] });
        for (source, fields) in self.sources.iter().filter(|it| metric[it.0].is_object()) {
            for (name, path) in *fields {
                let value = path
                    .iter()
                    .fold(&metric[source], |value, step| &value[step]);
                flat.within(source, |flat| flat.set(name, value.clone()));
            }
        }
        for (source, name) in self.zeros {
            flat.edit(source, |flat| flat.fill(name, "0"));
        }
        flat
    }

    pub(super) fn up(&self, flat: &Value) -> Value {
        let mut metric = json!({ "type": flat["type"].text() });
        for (source, fields) in self.sources.iter().filter(|it| flat[it.0].is_object()) {
            metric.within(source, |nested| {
                for (name, path) in *fields {
                    set_at(nested, path, flat[source][name].clone());
                }
                if self.has_targets {
                    nested.within("target", |target| name_type(source, target));
                }
            });
        }
        metric
    }
}

fn set_at(object: &mut Value, path: &[&str], value: Value) {
    match path {
        [] => {}
        [name] => object.set(name, value),
        [name, deeper @ ..] => object.within(name, |inner| set_at(inner, deeper, value)),
    }
}

/// v1 has no type of target: it follows from the values.
fn name_type(source: &str, target: &mut Value) {
    let has = |name: &str| !target[name].is_null();
    let type_ = match source {
        "object" if !has("averageValue") => "Value",
        "external" if has("value") => "Value",
        _ if has("averageUtilization") => "Utilization",
        _ => "AverageValue",
    };
    // That zero only stands in for a value that is absent, and v2 would refuse it.
    if type_ == "AverageValue" && target["value"] == "0" {
        target.unset("value");
    }
    target.set("type", type_);
}
