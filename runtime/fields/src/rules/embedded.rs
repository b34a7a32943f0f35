//! The `apiVersion`, `kind` and `metadata` of a resource inside another.

use serde_json::{Map, Value};
use trimtab_core::resource::ViolationKind;
use trimtab_core::resource::names::{check_dns_label, check_label_key, check_label_value};

use super::MAX_VIOLATIONS;
use crate::budget::{Budget, Exhausted};
use crate::normalize::least_size;
use crate::wording::{NOT_A_KIND, NOT_A_WORD, is_word, shown};

/// Each with its path below the resource.
type Faults = Vec<(&'static str, ViolationKind, String)>;

pub(super) fn faults(
    resource: &Map<String, Value>,
    budget: &mut Budget,
) -> Result<Faults, Exhausted> {
    let mut faults = Faults::new();
    for field in ["apiVersion", "kind"] {
        let Some(value) = resource.get(field) else {
            faults.push((field, ViolationKind::Required, String::new()));
            continue;
        };
        let why = match value.as_str() {
            None => "must be a string".to_owned(),
            Some("") => "must not be empty".to_owned(),
            Some(kind) if field == "kind" && !is_word(&kind.to_lowercase()) => {
                format!("{NOT_A_KIND}{NOT_A_WORD}")
            }
            Some(version) if version.matches('/').count() > 1 => {
                format!("unexpected GroupVersion string: {version}")
            }
            Some(_) => continue,
        };
        faults.push((
            field,
            ViolationKind::Invalid,
            format!("{}: {why}", shown(value)),
        ));
    }
    if let Some(metadata) = resource.get("metadata") {
        budget.spend(least_size(metadata) / 2)?;
        check_metadata(metadata, &mut faults);
    }
    Ok(faults)
}

fn check_metadata(metadata: &Value, faults: &mut Faults) {
    let mut check = |field, text: &str, verdict: Result<(), &str>| {
        if let Some(rule) = verdict.err().filter(|_| faults.len() < MAX_VIOLATIONS) {
            faults.push((
                field,
                ViolationKind::Invalid,
                format!("{}: {rule}", shown(&text.into())),
            ));
        }
    };
    let pairs = |field: &str| metadata[field].as_object().into_iter().flatten();
    if let Some(name) = metadata["name"].as_str() {
        check("metadata.name", name, check_path_segment(name));
    }
    if let Some(namespace) = metadata["namespace"].as_str().filter(|it| !it.is_empty()) {
        check("metadata.namespace", namespace, check_dns_label(namespace));
    }
    for (key, value) in pairs("labels") {
        let value = value.as_str().unwrap_or_default();
        check("metadata.labels", key, check_label_key(key));
        check("metadata.labels", value, check_label_value(value));
    }
    for (key, _) in pairs("annotations") {
        check(
            "metadata.annotations",
            key,
            check_label_key(&key.to_lowercase()),
        );
    }
    for name in metadata["finalizers"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
    {
        check("metadata.finalizers", name, check_label_key(name));
    }
}

fn check_path_segment(name: &str) -> Result<(), &'static str> {
    match name {
        "." => Err("may not be '.'"),
        ".." => Err("may not be '..'"),
        _ if name.contains('/') => Err("may not contain '/'"),
        _ if name.contains('%') => Err("may not contain '%'"),
        _ => Ok(()),
    }
}
