//! Reads the JSON of stored objects, whatever its shape.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use trimtab_core::resource::{LabelSelector, Quantity, Selector};

pub(crate) trait Json {
    /// The string, or `""`.
    fn text(&self) -> &str;
    /// The items, or none.
    fn list(&self) -> &[Value];
    fn texts(&self) -> impl Iterator<Item = &str> + Clone {
        self.list().iter().map(Json::text)
    }
    fn entries(&self) -> impl Iterator<Item = (&str, &Value)>;
    fn quantity(&self) -> Option<Quantity> {
        self.text().parse().ok()
    }
    /// Whether this list has the text, or `*`.
    fn covers(&self, wanted: &str) -> bool {
        self.texts().any(|each| each == "*" || each == wanted)
    }
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn list(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.as_str(), value))
    }
}

/// A label selector, of which an absent one selects everything. It is `None` if it is invalid.
pub(crate) fn selector(selector: &Value) -> Option<Selector> {
    Option::<LabelSelector>::deserialize(selector)
        .ok()?
        .unwrap_or_default()
        .compile()
        .ok()
}

pub(crate) fn labels(object: &Value) -> BTreeMap<String, String> {
    BTreeMap::deserialize(&object["metadata"]["labels"]).unwrap_or_default()
}

/// Adds an item to the list in a field, which need not be there yet.
pub(crate) fn push(parent: &mut Value, field: &str, item: Value) {
    if let Value::Object(fields) = parent {
        match fields.get_mut(field) {
            Some(Value::Array(items)) => items.push(item),
            _ => drop(fields.insert(field.to_owned(), vec![item].into())),
        }
    }
}
