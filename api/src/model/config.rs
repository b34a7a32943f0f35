//! Data for pods to read.

use std::collections::BTreeMap;

use trimtab::{ObjectMeta, Resource};

use super::ByteString;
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
        let data = data
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        Self {
            metadata: ObjectMeta::named(name),
            data,
            ..Self::default()
        }
    }
}

impl Secret {
    /// An opaque one with these keys and values.
    pub fn new(
        name: impl Into<String>,
        data: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<u8>>)>,
    ) -> Self {
        let data = data
            .into_iter()
            .map(|(key, value)| (key.into(), ByteString(value.into())))
            .collect();
        Self {
            metadata: ObjectMeta::named(name),
            data,
            ..Self::default()
        }
    }
}
