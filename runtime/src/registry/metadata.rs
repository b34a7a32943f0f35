//! The part of an object that every kind has: how to edit it, and its rules.

use serde_json::{Map, Value};

pub(super) use crate::resource::meta::{ANNOTATIONS_LIMIT, FOREGROUND, ORPHAN};
use crate::resource::{Key, Kind, Violation, ViolationKind, Violations, names};

/// What only the registry sets.
pub(super) const SYSTEM_FIELDS: [&str; 7] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "selfLink",
];

/// A text field of the metadata, or `""`.
pub(super) fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

pub(super) fn key(object: &Value) -> Key {
    Key::new(text(object, "namespace"), text(object, "name"))
}

/// Sets a field of a JSON object, or with `None` removes it.
pub(super) fn set_field(object: &mut Value, field: &str, value: Option<Value>) {
    let Value::Object(fields) = object else { return };
    match (fields.get_mut(field), value) {
        (Some(slot), Some(value)) => *slot = value,
        (None, Some(value)) => drop(fields.insert(field.to_owned(), value)),
        (Some(_), None) => drop(fields.remove(field)),
        (None, None) => {}
    }
}

/// Sets a field of the metadata, or with `None` removes it.
pub(super) fn set(object: &mut Value, field: &str, value: Option<Value>) {
    if object["metadata"].is_null() {
        set_field(object, "metadata", Some(Map::new().into()));
    }
    if let Some(metadata) = object.get_mut("metadata") {
        set_field(metadata, field, value);
    }
}

/// Gives an object the type and key of where it is stored.
pub(super) fn identify(object: &mut Value, kind: &Kind, key: &Key) {
    for (field, wanted) in [("apiVersion", kind.api_version()), ("kind", kind.name())] {
        if object[field] != wanted {
            set_field(object, field, Some(wanted.into()));
        }
    }
    for (field, wanted) in [("name", key.name()), ("namespace", key.namespace())] {
        if text(object, field) != wanted {
            set(object, field, (!wanted.is_empty()).then(|| wanted.into()));
        }
    }
}

pub(super) fn finalizers(object: &Value) -> impl Iterator<Item = &str> {
    items(&object["metadata"]["finalizers"]).iter().map(|name| name.as_str().unwrap_or_default())
}

pub(super) fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub(super) fn raise_generation(object: &mut Value, old: &Value) {
    if let Some(generation) = old["metadata"]["generation"].as_i64() {
        set(object, "generation", Some(generation.saturating_add(1).into()));
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn pairs(map: &Value) -> impl Iterator<Item = (&str, &str)> {
    map.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default()))
}

/// Checks the values of the metadata, whose types the kind's shape has checked. What is unchanged is skipped.
pub(super) fn validate(kind: &Kind, object: &Value, old: Option<&Value>, violations: &mut Violations) {
    let changed = |field| {
        let value = &object["metadata"][field];
        (!value.is_null() && old.is_none_or(|old| old["metadata"][field] != *value)).then_some(value)
    };
    if old.is_none() {
        validate_names(kind, object, violations);
    }
    for (key, value) in changed("labels").into_iter().flat_map(pairs) {
        report("metadata.labels", key, names::check_label_key(key), violations);
        report("metadata.labels", value, names::check_label_value(value), violations);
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
        violations.invalid(field, format!("{:?}: {rule}", &value[..value.floor_char_boundary(320)]));
    }
}

fn validate_names(kind: &Kind, object: &Value, violations: &mut Violations) {
    let prefix = text(object, "generateName");
    if !prefix.is_empty() {
        let completed = prefix.strip_suffix('-').map_or(prefix.to_owned(), |start| format!("{start}a"));
        report("metadata.generateName", prefix, names::check_dns_subdomain(&completed), violations);
    }
    match text(object, "name") {
        "" => violations.required("metadata.name", "name or generateName is required"),
        name => report("metadata.name", name, names::check_dns_subdomain(name), violations),
    }
    match text(object, "namespace") {
        "" if kind.is_namespaced() => violations.required("metadata.namespace", "this kind lives in namespaces"),
        "" => {}
        namespace => report("metadata.namespace", namespace, names::check_dns_label(namespace), violations),
    }
}

fn validate_annotations(annotations: &Value, violations: &mut Violations) {
    let mut size = 0;
    for (key, value) in pairs(annotations) {
        report("metadata.annotations", key, names::check_label_key(&key.to_ascii_lowercase()), violations);
        size += key.len() + value.len();
    }
    if size > ANNOTATIONS_LIMIT {
        let message = format!("may not be more than {ANNOTATIONS_LIMIT} bytes, and has {size}");
        violations.push(Violation::new(ViolationKind::TooLong, "metadata.annotations", message));
    }
}

fn validate_owners(owners: &Value, violations: &mut Violations) {
    for owner in items(owners) {
        for field in ["apiVersion", "kind", "name", "uid"] {
            if owner[field].as_str().is_none_or(str::is_empty) {
                violations.invalid(format!("metadata.ownerReferences.{field}"), "must not be empty");
            }
        }
    }
    if items(owners).iter().filter(|owner| owner["controller"] == true).count() > 1 {
        violations.invalid("metadata.ownerReferences", "only one reference can have controller set to true");
    }
}

fn validate_finalizers(object: &Value, old: Option<&Value>, violations: &mut Violations) {
    const FIELD: &str = "metadata.finalizers";
    finalizers(object).for_each(|name| report(FIELD, name, names::check_label_key(name), violations));
    if [ORPHAN, FOREGROUND].into_iter().all(|policy| finalizers(object).any(|name| name == policy)) {
        violations.invalid(FIELD, format!("{ORPHAN} and {FOREGROUND} cannot both be set"));
    }
    if let Some(old) = old.filter(|old| is_deleting(old)) {
        let known: std::collections::BTreeSet<_> = finalizers(old).collect();
        if let Some(added) = finalizers(object).find(|name| !known.contains(name)) {
            violations.forbidden(FIELD, format!("no new finalizers can be added to a deleted object, found {added:?}"));
        }
    }
}
