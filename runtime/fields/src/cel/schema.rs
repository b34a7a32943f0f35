//! What a schema says of how CEL sees a value.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::ratchet::Correlated;
use crate::schema::type_name;

pub(super) struct Schema {
    pub(super) scalar: Scalar,
    /// Its `type`, which an error shows in place of the value.
    pub(super) type_name: &'static str,
    pub(super) properties: BTreeMap<String, Schema>,
    /// A list's items, or a map's values.
    inner: Option<Box<Schema>>,
    /// It has `additionalProperties`, so its keys are not escaped.
    pub(super) is_map: bool,
    pub(super) is_embedded_resource: bool,
    pub(super) list_type: ListType,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scalar {
    Plain,
    Double,
    Bytes,
    Date,
    Timestamp,
    Duration,
}

pub(super) enum ListType {
    Atomic,
    Set,
    Map(Vec<String>),
}

pub(super) static UNKNOWN: Schema = Schema {
    scalar: Scalar::Plain,
    type_name: "",
    properties: BTreeMap::new(),
    inner: None,
    is_map: false,
    is_embedded_resource: false,
    list_type: ListType::Atomic,
};

impl Schema {
    pub(super) fn new(schema: &Value) -> Self {
        let properties = schema["properties"].as_object().into_iter().flatten();
        let inner = [&schema["items"], &schema["additionalProperties"]]
            .into_iter()
            .find(|inner| inner.is_object());
        let keys = schema["x-kubernetes-list-map-keys"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        Self {
            scalar: match schema["format"].as_str() {
                _ if schema["x-kubernetes-int-or-string"] == true => Scalar::Plain,
                _ if schema["type"] == "number" => Scalar::Double,
                Some("byte") => Scalar::Bytes,
                Some("date") => Scalar::Date,
                Some("date-time") => Scalar::Timestamp,
                Some("duration") => Scalar::Duration,
                _ => Scalar::Plain,
            },
            type_name: type_name(schema),
            properties: properties
                .map(|(name, property)| (name.clone(), Self::new(property)))
                .collect(),
            inner: inner.map(|inner| Box::new(Self::new(inner))),
            is_map: schema
                .get("additionalProperties")
                .is_some_and(|values| *values != false),
            is_embedded_resource: schema["x-kubernetes-embedded-resource"] == true,
            list_type: match schema["x-kubernetes-list-type"].as_str() {
                Some("set") => ListType::Set,
                Some("map") => ListType::Map(keys.map(str::to_owned).collect()),
                _ => ListType::Atomic,
            },
        }
    }

    pub(super) fn inner(&self) -> &Self {
        self.inner.as_deref().unwrap_or(&UNKNOWN)
    }

    pub(super) fn child(&self, key: &str) -> &Self {
        self.properties.get(key).unwrap_or_else(|| self.inner())
    }

    /// The key and value that a rule means by a name. A field such as `a-b` is written
    /// `a__dash__b`.
    pub(super) fn field<'a>(
        &self,
        object: &'a serde_json::Map<String, Value>,
        name: &str,
    ) -> Option<(&'a String, &'a Value)> {
        if self.is_map || !name.contains("__") {
            return object.get_key_value(name);
        }
        let keyword = name
            .strip_prefix("__")
            .and_then(|rest| rest.strip_suffix("__"));
        let keyword = keyword.filter(|word| is_keyword(word)).map(str::to_owned);
        // Stored rules may also write one underscore as two.
        let spellings = [
            keyword.unwrap_or_else(|| unescape(name, "__")),
            name.to_owned(),
            unescape(name, "_"),
        ];
        let declared = spellings
            .iter()
            .find(|spelling| self.properties.contains_key(*spelling));
        declared
            .or_else(|| spellings.iter().find(|it| object.contains_key(*it)))
            .and_then(|it| object.get_key_value(it))
    }
}

impl Correlated for Schema {
    fn part(&self, name: &str) -> Option<&Self> {
        Some(self.child(name))
    }

    fn keyed_items(&self) -> Option<(&[String], &Self)> {
        match &self.list_type {
            ListType::Map(keys) => Some((keys, self.inner())),
            _ => None,
        }
    }
}

const KEYWORDS: &str = "true false null in as break const continue else for function if import let loop package namespace return var void while";

pub(super) fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|known| known == word)
}

fn unescape(mut name: &str, two_underscores: &str) -> String {
    let escapes = [
        ("underscores__", "__"),
        ("dot__", "."),
        ("dash__", "-"),
        ("slash__", "/"),
    ];
    let mut plain = String::new();
    while let Some((before, after)) = name.split_once("__") {
        let (escape, meant) = escapes
            .into_iter()
            .find(|it| after.starts_with(it.0))
            .unwrap_or(("", two_underscores));
        plain.extend([before, meant]);
        name = &after[escape.len()..];
    }
    plain + name
}
