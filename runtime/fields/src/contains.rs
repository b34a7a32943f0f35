//! Whether an object still holds what was applied to it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};

use super::Shape;
use super::node::{ANY, Form, Identity, List, Node, Scalar, Zero, is_zero};
use super::normalize::{canonical_time, quantity};
use super::nulls::is_free_form;

impl Shape {
    /// Whether `object` has all that `desired` sets. What the server or another writer added does
    /// not count.
    pub fn contains(&self, object: &Value, desired: &Value) -> bool {
        let (root, Some(live), Some(desired)) =
            (&self.0.root, object.as_object(), desired.as_object())
        else {
            return false;
        };
        let is_secret = matches!(root.form, Form::V1(v1) if v1.name == "core.Secret");
        desired.iter().all(|(key, value)| match key.as_str() {
            "status" if self.0.kind.spec().has_status => true,
            "stringData" if is_secret => holds_encoded(&object["data"], value),
            _ => holds_entry(root, live, key, value),
        })
    }
}

/// A Secret's `stringData` is stored in its `data`.
fn holds_encoded(data: &Value, plain: &Value) -> bool {
    let holds = |key: &str, text: &str| data[key] == BASE64_STANDARD.encode(text);
    plain
        .as_object()
        .into_iter()
        .flatten()
        .all(|(key, text)| text.as_str().is_some_and(|text| holds(key, text)))
}

fn holds_entry(parent: &Node, live: &Map<String, Value>, key: &str, desired: &Value) -> bool {
    let node = parent.child(key);
    match live.get(key) {
        live if desired.is_null() && is_free_form(parent, key) => live.is_some_and(Value::is_null),
        // The server drops a null, and may then fill in a default.
        _ if desired.is_null() => true,
        Some(live) => holds(node, live, desired),
        None => {
            is_zero(desired)
                && parent
                    .field(key)
                    .is_some_and(|field| field.zero == Zero::Omitted)
        }
    }
}

fn holds(node: &Node, live: &Value, desired: &Value) -> bool {
    match (live, desired) {
        (Value::Object(live), Value::Object(desired)) => {
            let is_atomic_map = !node.is_granular()
                && node
                    .object()
                    .is_some_and(|object| object.fields().is_empty());
            (!is_atomic_map || live.len() == desired.len())
                && desired
                    .iter()
                    .all(|(key, value)| holds_entry(node, live, key, value))
        }
        (Value::Array(live), Value::Array(desired)) => match node.associative() {
            Some(list) => holds_items(list, live, desired),
            None => {
                let item = node.list().map_or(&ANY, |list| &list.item);
                live.len() == desired.len()
                    && live
                        .iter()
                        .zip(desired)
                        .all(|(live, desired)| holds(item, live, desired))
            }
        },
        _ if live == desired => true,
        _ => match node.form {
            Form::Scalar(Scalar::Quantity) => {
                quantity(desired).is_some_and(|desired| quantity(live) == Some(desired))
            }
            Form::Scalar(time @ (Scalar::Time | Scalar::MicroTime)) => {
                canonical_time(time, desired).is_some_and(|desired| *live == desired)
            }
            _ => (live.is_f64() || desired.is_f64()) && live.as_f64() == desired.as_f64(),
        },
    }
}

/// An apply also restores the order of its items, which matters for such lists as `env`.
fn holds_items(list: &List, live: &[Value], desired: &[Value]) -> bool {
    let is_same = |a: &Value, b: &Value| match &list.identity {
        Identity::Keys(keys) => keys.iter().all(|key| key.of(a) == key.of(b)),
        _ => a == b,
    };
    let mut live = live.iter();
    desired.iter().all(|item| {
        live.find(|found| is_same(found, item))
            .is_some_and(|found| holds(&list.item, found, item))
    })
}
