//! The fields of an object that its Rust type does not model.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use super::json;

/// The fields that a type does not model, so that decoding and then encoding loses nothing.
///
/// Give a struct a field `#[serde(flatten)] rest: Rest`. It holds compact JSON, which clones share,
/// so reading from it is slower than reading a field.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Rest(Option<Arc<str>>);

impl Rest {
    /// Whether it holds no field.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The field of this JSON name.
    pub fn get(&self, name: &str) -> Option<Value> {
        self.fields().remove(name)
    }

    /// All fields, by their JSON names.
    pub fn fields(&self) -> BTreeMap<String, Value> {
        self.0
            .iter()
            .flat_map(|text| json::parse_map(text.as_bytes()))
            .flatten()
            .collect()
    }
}

impl fmt::Debug for Rest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_deref().unwrap_or("{}"))
    }
}

impl Serialize for Rest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.fields().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Rest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = json::map(deserializer)?;
        if fields.is_empty() {
            return Ok(Self(None));
        }
        // Equality compares the text.
        fields.sort_keys();
        fields.values_mut().for_each(Value::sort_all_objects);
        Ok(Self(Some(
            serde_json::to_string(&fields)
                .map_err(de::Error::custom)?
                .into(),
        )))
    }
}

impl JsonSchema for Rest {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Rest".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Known {
        name: String,
        #[serde(flatten)]
        rest: Rest,
    }

    #[test]
    fn carries_what_is_not_modelled_in_any_order() {
        let read = |text| serde_json::from_str::<Known>(text).unwrap();
        let known = read(r#"{"b":{"y":[1],"x":null},"name":"n","a":0}"#);
        assert_eq!(
            serde_json::to_value(&known).unwrap(),
            json!({"name": "n", "a": 0, "b": {"x": null, "y": [1]}})
        );
        assert_eq!(known, read(r#"{"a":0,"b":{"x":null,"y":[1]},"name":"n"}"#));
        assert_eq!(
            (known.rest.get("a"), known.rest.get("name")),
            (Some(json!(0)), None)
        );
        assert!(read(r#"{"name":"n"}"#).rest.is_empty());
    }
}
