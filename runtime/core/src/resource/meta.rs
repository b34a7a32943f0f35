//! The metadata that every object has.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Time, sealed};

/// The finalizers by which a deleted owner waits for its dependents to go, or to be released.
pub const FOREGROUND: &str = "foregroundDeletion";
pub const ORPHAN: &str = "orphan";
/// The bytes of all annotations of an object.
pub const ANNOTATIONS_LIMIT: usize = 256 << 10;
/// How deep an object may nest. serde_json reads back 128 levels, and `managedFields` and lists of objects add some.
pub const MAX_DEPTH: usize = 100;

/// The metadata of an object. Text that is absent is empty.
///
/// It leaves out `managedFields`, which updates keep all the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ObjectMeta {
    /// Unique within the kind and namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The start of a name that the server completes when `name` is empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub generate_name: String,
    /// Empty for a kind without namespaces.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Tells this object from an earlier or later one of the same name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// Changes with every write.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource_version: String,
    /// Counts the changes of what is desired.
    #[serde(skip_serializing_if = "super::json::is_default")]
    pub generation: i64,
    /// When the object was created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub creation_timestamp: Option<Time>,
    /// Set once deletion has begun.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<Time>,
    /// The seconds that a graceful deletion was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_grace_period_seconds: Option<i64>,
    /// What selectors match.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Notes that selectors do not see.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// The object is collected once all of these are gone.
    #[serde(
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "without_spare_room"
    )]
    pub owner_references: Vec<OwnerReference>,
    /// A deleted object stays until this is empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
}

/// A list grows to four at its first item, and most cached objects have one owner.
fn without_spare_room<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<OwnerReference>, D::Error> {
    Box::<[OwnerReference]>::deserialize(deserializer).map(Vec::from)
}

impl ObjectMeta {
    /// Metadata with only a name.
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// Sets the namespace.
    #[must_use]
    pub fn in_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = namespace.into();
        self
    }

    /// Adds a label.
    #[must_use]
    pub fn with_label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }
}

/// Names an owner, which is in the same namespace or in none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct OwnerReference {
    /// The owner's group and version.
    pub api_version: String,
    /// The owner's kind.
    pub kind: String,
    /// The owner's name.
    pub name: String,
    /// The owner's uid. An object of that name with another uid is not the owner.
    pub uid: String,
    /// Whether this owner manages the object. At most one does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub controller: bool,
    /// Whether a foreground deletion of the owner waits for the object.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub block_owner_deletion: bool,
}

/// Reads metadata, whichever type holds it. Text that is absent is empty.
pub trait Meta: sealed::Sealed {
    /// The name.
    fn name(&self) -> &str;
    /// The namespace.
    fn namespace(&self) -> &str;
    /// The uid.
    fn uid(&self) -> &str;
    /// The resource version.
    fn resource_version(&self) -> &str;
    /// The generation.
    fn generation(&self) -> i64;
    /// When the object was created.
    fn created(&self) -> Option<Time>;
    /// Whether deletion has begun.
    fn is_deleting(&self) -> bool;
    /// The labels.
    fn labels(&self) -> &BTreeMap<String, String>;
    /// The annotations.
    fn annotations(&self) -> &BTreeMap<String, String>;
    /// The finalizers.
    fn finalizers(&self) -> &[String];
    /// The owners.
    fn owners(&self) -> Cow<'_, [OwnerReference]>;

    /// The owner that manages the object.
    fn controller(&self) -> Option<Cow<'_, OwnerReference>> {
        match self.owners() {
            Cow::Borrowed(owners) => owners
                .iter()
                .find(|owner| owner.controller)
                .map(Cow::Borrowed),
            Cow::Owned(owners) => owners
                .into_iter()
                .find(|owner| owner.controller)
                .map(Cow::Owned),
        }
    }
}

impl sealed::Sealed for ObjectMeta {}

impl Meta for ObjectMeta {
    fn name(&self) -> &str {
        &self.name
    }

    fn namespace(&self) -> &str {
        &self.namespace
    }

    fn uid(&self) -> &str {
        &self.uid
    }

    fn resource_version(&self) -> &str {
        &self.resource_version
    }

    fn generation(&self) -> i64 {
        self.generation
    }

    fn created(&self) -> Option<Time> {
        self.creation_timestamp
    }

    fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    fn labels(&self) -> &BTreeMap<String, String> {
        &self.labels
    }

    fn annotations(&self) -> &BTreeMap<String, String> {
        &self.annotations
    }

    fn finalizers(&self) -> &[String] {
        &self.finalizers
    }

    fn owners(&self) -> Cow<'_, [OwnerReference]> {
        Cow::Borrowed(&self.owner_references)
    }
}
