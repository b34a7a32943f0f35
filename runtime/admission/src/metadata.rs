//! Reads and edits the metadata in an object's JSON.

use serde_json::{Map, Value};
use trimtab_core::resource::{Key, Kind};

/// A text field of the metadata, or `""`.
pub fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

pub fn key(object: &Value) -> Key {
    Key::new(text(object, "namespace"), text(object, "name"))
}

/// Sets a field of a JSON object, or with `None` removes it.
pub(crate) fn set_field(object: &mut Value, field: &str, value: Option<Value>) {
    let Value::Object(fields) = object else {
        return;
    };
    match (fields.get_mut(field), value) {
        (Some(slot), Some(value)) => *slot = value,
        (None, Some(value)) => drop(fields.insert(field.to_owned(), value)),
        (Some(_), None) => drop(fields.remove(field)),
        (None, None) => {}
    }
}

/// Sets a field of the metadata, or with `None` removes it.
pub fn set(object: &mut Value, field: &str, value: Option<Value>) {
    if object["metadata"].is_null() {
        set_field(object, "metadata", Some(Map::new().into()));
    }
    if let Some(metadata) = object.get_mut("metadata") {
        set_field(metadata, field, value);
    }
}

/// Gives an object the type and key of where it is stored.
pub fn identify(object: &mut Value, kind: &Kind, key: &Key) {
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

pub(crate) fn finalizers(object: &Value) -> impl Iterator<Item = &str> {
    items(&object["metadata"]["finalizers"])
        .iter()
        .map(|name| name.as_str().unwrap_or_default())
}

pub(crate) fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub(crate) fn raise_generation(object: &mut Value, old: &Value) {
    if let Some(generation) = old["metadata"]["generation"].as_i64() {
        set(
            object,
            "generation",
            Some(generation.saturating_add(1).into()),
        );
    }
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
