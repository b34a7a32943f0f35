//! The rules of the metadata that every kind has.

use serde_json::Value;
use trimtab_core::resource::meta::{ANNOTATIONS_LIMIT, FOREGROUND, ORPHAN};
use trimtab_core::resource::{Kind, Violation, ViolationKind, Violations, names};

use crate::metadata::{finalizers, is_deleting, items, text};

fn pairs(map: &Value) -> impl Iterator<Item = (&str, &str)> {
    map.as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default()))
}

/// Checks the values of the metadata, whose types the kind's shape has checked. What is unchanged
/// is skipped.
pub(super) fn validate(
    kind: &Kind,
    object: &Value,
    old: Option<&Value>,
    violations: &mut Violations,
) {
    let changed = |field| {
        let value = &object["metadata"][field];
        (!value.is_null() && old.is_none_or(|old| old["metadata"][field] != *value))
            .then_some(value)
    };
    if old.is_none() {
        validate_names(kind, object, violations);
    }
    for (key, value) in changed("labels").into_iter().flat_map(pairs) {
        report(
            "metadata.labels",
            key,
            names::check_label_key(key),
            violations,
        );
        report(
            "metadata.labels",
            value,
            names::check_label_value(value),
            violations,
        );
    }
    if let Some(annotations) = changed("annotations") {
        validate_annotations(annotations, violations);
    }
    if let Some(owners) = changed("ownerReferences") {
        validate_owners(owners, violations);
    }
    if changed("finalizers").is_some() {
        validate_finalizers(object, old, violations);
    }
}

fn report(field: &str, value: &str, verdict: Result<(), &str>, violations: &mut Violations) {
    if let Err(rule) = verdict {
        violations.invalid(
            field,
            format!("{:?}: {rule}", &value[..value.floor_char_boundary(320)]),
        );
    }
}

fn validate_names(kind: &Kind, object: &Value, violations: &mut Violations) {
    let prefix = text(object, "generateName");
    if !prefix.is_empty() {
        let completed = prefix
            .strip_suffix('-')
            .map_or(prefix.to_owned(), |start| format!("{start}a"));
        report(
            "metadata.generateName",
            prefix,
            kind.check_name(&completed),
            violations,
        );
    }
    match text(object, "name") {
        "" => violations.required("metadata.name", "name or generateName is required"),
        name => report("metadata.name", name, kind.check_name(name), violations),
    }
    match text(object, "namespace") {
        "" if kind.is_namespaced() => {
            violations.required("metadata.namespace", "this kind lives in namespaces")
        }
        "" => {}
        namespace => report(
            "metadata.namespace",
            namespace,
            names::check_dns_label(namespace),
            violations,
        ),
    }
}

fn validate_annotations(annotations: &Value, violations: &mut Violations) {
    let mut size = 0;
    for (key, value) in pairs(annotations) {
        report(
            "metadata.annotations",
            key,
            names::check_label_key(&key.to_ascii_lowercase()),
            violations,
        );
        size += key.len() + value.len();
    }
    if size > ANNOTATIONS_LIMIT {
        let message = format!("may not be more than {ANNOTATIONS_LIMIT} bytes, and has {size}");
        violations.push(Violation::new(
            ViolationKind::TooLong,
            "metadata.annotations",
            message,
        ));
    }
}

fn validate_owners(owners: &Value, violations: &mut Violations) {
    for owner in items(owners) {
        for field in ["apiVersion", "kind", "name", "uid"] {
            if owner[field].as_str().is_none_or(str::is_empty) {
                violations.invalid(
                    format!("metadata.ownerReferences.{field}"),
                    "must not be empty",
                );
            }
        }
    }
    if items(owners)
        .iter()
        .filter(|owner| owner["controller"] == true)
        .count()
        > 1
    {
        violations.invalid(
            "metadata.ownerReferences",
            "only one reference can have controller set to true",
        );
    }
}

fn validate_finalizers(object: &Value, old: Option<&Value>, violations: &mut Violations) {
    const FIELD: &str = "metadata.finalizers";
    finalizers(object)
        .for_each(|name| report(FIELD, name, names::check_label_key(name), violations));
    if [ORPHAN, FOREGROUND]
        .into_iter()
        .all(|policy| finalizers(object).any(|name| name == policy))
    {
        violations.invalid(
            FIELD,
            format!("{ORPHAN} and {FOREGROUND} cannot both be set"),
        );
    }
    if let Some(old) = old.filter(|old| is_deleting(old)) {
        let known: std::collections::BTreeSet<_> = finalizers(old).collect();
        if let Some(added) = finalizers(object).find(|name| !known.contains(name)) {
            violations.forbidden(
                FIELD,
                format!("no new finalizers can be added to a deleted object, found {added:?}"),
            );
        }
    }
}
