//! The labels and the selector that tie a Job's pods to it alone.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::rules::edit::Json;
use crate::rules::field::Field;
use crate::rules::labels;
use crate::rules::workload::check_match;

const UID: &str = "batch.kubernetes.io/controller-uid";

fn generated(job: &Value) -> BTreeMap<String, String> {
    let all = [
        (UID, "uid"),
        ("controller-uid", "uid"),
        ("batch.kubernetes.io/job-name", "name"),
        ("job-name", "name"),
    ];
    all.map(|(key, field)| (key.to_owned(), job["metadata"][field].text().to_owned()))
        .into()
}

/// A label that the author has set stays, and is then refused if it is wrong.
pub(super) fn generate(job: &mut Value) {
    if job["spec"]["manualSelector"] == true {
        return;
    }
    let (labels, uid) = (generated(job), job["metadata"]["uid"].clone());
    let fill = |own: &mut Value| {
        labels
            .into_iter()
            .for_each(|(key, value)| own.fill(&key, value))
    };
    job.within("spec", |spec| {
        spec.within("selector", |selector| {
            selector.within("matchLabels", |all| all.fill(UID, uid))
        });
        spec.within("template", |template| {
            template.within("metadata", |metadata| metadata.within("labels", fill))
        });
    });
}

pub(super) fn check(spec: Field) {
    labels::selector(spec.get("selector").needed());
    check_match(spec);
}

pub(super) fn check_generated(job: Field, old: Option<&Value>) {
    let spec = job.get("spec");
    let selector = spec.get("selector");
    if spec.value["manualSelector"] == true || !spec.has("selector") {
        return;
    }
    let mut wanted = generated(job.value);
    // Jobs from before Kubernetes 1.27 lack the labels with a prefix.
    if old.is_some_and(|old| old["spec"]["template"]["metadata"]["labels"][UID].is_null()) {
        wanted.retain(|key, _| !key.contains('/'));
    }
    for (key, value) in &wanted {
        has_label(
            spec.get("template").get("metadata").get("labels").key(key),
            value,
        );
    }
    if labels::compile(selector.value).is_some_and(|it| !it.matches(&wanted)) {
        selector.invalid("`selector` not auto-generated");
    }
}

fn has_label(label: Field, wanted: &str) {
    match label.value.as_str() {
        None => label.required(format_args!("must be '{wanted}'")),
        Some(found) if found != wanted => label.invalid(format_args!("must be '{wanted}'")),
        Some(_) => {}
    }
}
