//! Between JSON and a resource's Rust type: decoding, and hooks that are typed functions.

use std::fmt;

use serde::de::{self, DeserializeOwned, Deserializer, Visitor};
use serde_json::Value;

use super::difference::carry_change;
use super::{Hooks, Resource, Violation, ViolationKind, Violations};

/// Decodes, or names the field that does not fit.
pub fn decode<T: DeserializeOwned>(json: &Value) -> Result<T, Violation> {
    // Tracking the path costs time, so it waits for a failure.
    T::deserialize(json)
        .or_else(|_| serde_path_to_error::deserialize(json))
        .map_err(|error| {
            let (path, message) = (error.path().to_string(), error.inner().to_string());
            match message
                .strip_prefix("missing field `")
                .and_then(|rest| rest.strip_suffix('`'))
            {
                Some(name) if path == "." => {
                    Violation::new(ViolationKind::Required, name, "add this field")
                }
                Some(name) => Violation::new(
                    ViolationKind::Required,
                    format!("{path}.{name}"),
                    "add this field",
                ),
                None => Violation::new(ViolationKind::Invalid, path, message),
            }
        })
}

/// Removes the fields that an `Option` wrote as null, at every depth.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Reads an `apiVersion` or a `kind` without allocating, and refuses another type's.
pub fn expect_text<'de, D: Deserializer<'de>>(
    deserializer: D,
    expected: &'static str,
) -> Result<(), D::Error> {
    struct Expect(&'static str);

    impl Visitor<'_> for Expect {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "{:?}", self.0)
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
            if text == self.0 || text.is_empty() {
                Ok(())
            } else {
                Err(E::invalid_value(de::Unexpected::Str(text), &self))
            }
        }
    }

    deserializer.deserialize_str(Expect(expected))
}

/// `#[resource(default = ..)]`. An object that does not decode is left for the kind's check to
/// refuse.
pub struct Defaults<K>(pub(crate) fn(&mut K));

impl<K: Resource> Hooks for Defaults<K> {
    fn name(&self) -> &str {
        "default"
    }

    fn prepare(&self, object: &mut Value, _: Option<&Value>) {
        let Ok(mut typed) = K::deserialize(&*object) else {
            return;
        };
        let before = serde_json::to_value(&typed);
        (self.0)(&mut typed);
        if let (Ok(before), Ok(after)) = (before, serde_json::to_value(&typed)) {
            carry_change(object, &before, after);
        }
    }
}

/// `#[resource(validate = ..)]`.
pub(crate) struct Validation<K>(pub(crate) fn(&K, Option<&K>, &mut Violations));

impl<K: Resource> Hooks for Validation<K> {
    fn name(&self) -> &str {
        "validate"
    }

    fn validate(&self, object: &Value, old: Option<&Value>, violations: &mut Violations) {
        if let Ok(object) = K::deserialize(object) {
            (self.0)(
                &object,
                old.and_then(|old| K::deserialize(old).ok()).as_ref(),
                violations,
            );
        }
    }
}
