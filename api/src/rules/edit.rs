//! Reads and changes JSON without panicking, whatever its shape.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

pub(crate) trait Json {
    /// The string, or `""`.
    fn text(&self) -> &str;
    /// The items, or none.
    fn list(&self) -> &[Value];
    fn list_mut(&mut self, name: &str) -> &mut [Value];
    /// Runs `edit` on a field that is there.
    fn edit(&mut self, name: &str, edit: impl FnOnce(&mut Value));
    /// Runs `edit` on a field, which is made an empty object if it is absent.
    fn within(&mut self, name: &str, edit: impl FnOnce(&mut Value));
    /// Sets a field; null removes it.
    fn set(&mut self, name: &str, value: impl Into<Value>);
    /// Sets a field that is absent.
    fn fill(&mut self, name: &str, value: impl Into<Value>);
    /// Sets a text that is absent or empty.
    fn fill_text(&mut self, name: &str, text: &str);
    fn unset(&mut self, name: &str) -> Option<Value>;
    /// Appends to a list, which is made if it is absent.
    fn append(&mut self, name: &str, item: Value);
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn list(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn list_mut(&mut self, name: &str) -> &mut [Value] {
        self.get_mut(name)
            .and_then(Value::as_array_mut)
            .map_or(&mut [], Vec::as_mut_slice)
    }

    fn edit(&mut self, name: &str, edit: impl FnOnce(&mut Value)) {
        if let Some(value) = self.get_mut(name) {
            edit(value);
        }
    }

    fn within(&mut self, name: &str, edit: impl FnOnce(&mut Value)) {
        self.fill(name, Map::new());
        self.edit(name, edit);
    }

    fn set(&mut self, name: &str, value: impl Into<Value>) {
        match (self.as_object_mut(), value.into()) {
            (Some(fields), Value::Null) => drop(fields.remove(name)),
            (Some(fields), value) => drop(fields.insert(name.to_owned(), value)),
            (None, _) => {}
        }
    }

    fn fill(&mut self, name: &str, value: impl Into<Value>) {
        if self[name].is_null() {
            self.set(name, value);
        }
    }

    fn fill_text(&mut self, name: &str, text: &str) {
        if self[name].text().is_empty() {
            self.set(name, text);
        }
    }

    fn unset(&mut self, name: &str) -> Option<Value> {
        self.as_object_mut()?.remove(name)
    }

    fn append(&mut self, name: &str, item: Value) {
        match self.get_mut(name) {
            Some(Value::Array(items)) => items.push(item),
            _ => self.set(name, vec![item]),
        }
    }
}

/// The first item of each name.
pub(crate) type ByName<'a> = BTreeMap<&'a str, &'a Value>;

pub(crate) fn by_name(list: &Value) -> ByName<'_> {
    list.list()
        .iter()
        .rev()
        .map(|item| (item["name"].text(), item))
        .collect()
}

/// Whether a write leaves the spec as it was. It is then neither defaulted nor judged again.
pub(crate) fn keeps_spec(object: &Value, old: Option<&Value>) -> bool {
    old.is_some_and(|old| old["spec"] == object["spec"])
}

/// Raises the generation if a field of the metadata has changed.
pub(super) fn count_change(object: &mut Value, old: Option<&Value>, field: &str) {
    if let Some(old) = old.filter(|old| old["metadata"][field] != object["metadata"][field]) {
        let next = old["metadata"]["generation"]
            .as_i64()
            .unwrap_or(0)
            .saturating_add(1);
        object.edit("metadata", |metadata| metadata.set("generation", next));
    }
}
