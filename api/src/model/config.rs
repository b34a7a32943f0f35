//! Data for pods to read.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use trimtab::{ObjectMeta, Resource};

use crate::rules;

/// Settings for pods to read.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "", version = "v1", builtin, short = "cm")]
#[resource(hooks = rules::ConfigMapRules)]
#[resource(column(name = "Data", with = |it| it.data.len() + it.binary_data.len(), type = "integer"))]
pub struct ConfigMap {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// Text by key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub data: BTreeMap<String, String>,
    /// Bytes by key. No key is also in `data`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub binary_data: BTreeMap<String, ByteString>,
    /// Once true, the data cannot be changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub immutable: Option<bool>,
}

/// Passwords, keys and the like, for pods to read.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "", version = "v1", builtin, selectable(type_))]
#[resource(hooks = rules::SecretRules)]
#[resource(column(name = "Type", with = |it| &it.type_))]
#[resource(column(name = "Data", with = |it| it.data.len(), type = "integer"))]
pub struct Secret {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// Says which keys it must have; `Opaque` by default.
    #[serde(default, rename = "type", skip_serializing_if = "String::is_empty")]
    pub type_: String,
    /// Bytes by key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub data: BTreeMap<String, ByteString>,
    /// Text that the server moves into `data`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub string_data: BTreeMap<String, String>,
    /// Once true, the data cannot be changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub immutable: Option<bool>,
}

impl ConfigMap {
    /// One with these keys and texts.
    pub fn new(
        name: impl Into<String>,
        data: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let data = data.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        Self { metadata: ObjectMeta::named(name), data, ..Self::default() }
    }
}

impl Secret {
    /// An opaque one with these keys and values.
    pub fn new(
        name: impl Into<String>,
        data: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<u8>>)>,
    ) -> Self {
        let data = data.into_iter().map(|(key, value)| (key.into(), ByteString(value.into()))).collect();
        Self { metadata: ObjectMeta::named(name), data, ..Self::default() }
    }
}

/// Bytes that JSON holds as base64. `Debug` shows only their number, so that a log gives no secret away.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ByteString(pub Vec<u8>);

impl ByteString {
    /// Reads base64, in which line breaks do not count.
    pub(crate) fn decode(text: &str) -> Option<Self> {
        BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok().map(Self)
    }
}

impl fmt::Debug for ByteString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes>", self.0.len())
    }
}

impl Serialize for ByteString {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for ByteString {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::decode(&String::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("the value is not base64"))
    }
}

impl JsonSchema for ByteString {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "ByteString".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "byte" })
    }
}
