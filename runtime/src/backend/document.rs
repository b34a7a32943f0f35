//! One state of one object, as JSON that all its readers share.

use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ApiError, ApiReason, ApiResult, Revision};
use crate::resource::{FieldSelector, Key, Kind, OwnerReference};

/// An object's JSON, with `apiVersion`, `kind` and `resourceVersion`. It is cheap to clone.
#[derive(Clone)]
pub(crate) struct Document(Arc<Inner>);

struct Inner {
    kind: Kind,
    json: Bytes,
    key: Key,
    revision: Revision,
    head: Head,
    /// The values of the kind's selectable fields, in their order.
    fields: OnceLock<Box<[Box<str>]>>,
}

/// What selectors and the collector read of every object without decoding it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    uid: Box<str>,
    #[serde(deserialize_with = "pairs")]
    labels: Pairs,
    owner_references: Box<[OwnerReference]>,
    finalizers: Box<[Box<str>]>,
    deletion_timestamp: Option<serde::de::IgnoredAny>,
}

type Pairs = Box<[(Box<str>, Box<str>)]>;

fn pairs<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Pairs, D::Error> {
    Ok(std::collections::BTreeMap::deserialize(deserializer)?.into_iter().collect())
}

impl Document {
    /// Reads JSON whose metadata has the name, namespace and resourceVersion.
    pub(crate) fn from_json(kind: &Kind, json: Bytes) -> ApiResult<Self> {
        #[derive(Deserialize)]
        struct Outer<'a> {
            #[serde(borrow)]
            metadata: &'a serde_json::value::RawValue,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Identity {
            name: String,
            namespace: String,
            resource_version: String,
        }
        let malformed = |error| ApiError::new(ApiReason::Internal, format!("malformed metadata in {kind}: {error}"));
        let metadata = serde_json::from_slice::<Outer>(&json).map_err(malformed)?.metadata.get();
        let identity: Identity = serde_json::from_str(metadata).map_err(malformed)?;
        let head = serde_json::from_str(metadata).map_err(malformed)?;
        let key = Key::new(&identity.namespace, &identity.name);
        let revision = identity.resource_version.parse().unwrap_or(0);
        Ok(Self(Arc::new(Inner { kind: kind.clone(), json, key, revision, head, fields: OnceLock::new() })))
    }

    pub(crate) fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub(crate) fn key(&self) -> &Key {
        &self.0.key
    }

    pub(crate) fn uid(&self) -> &str {
        &self.0.head.uid
    }

    pub(crate) fn revision(&self) -> Revision {
        self.0.revision
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.0.head.labels.iter().find(|(name, _)| **name == *key).map(|(_, value)| &**value)
    }

    pub(crate) fn owners(&self) -> &[OwnerReference] {
        &self.0.head.owner_references
    }

    pub(crate) fn has_finalizer(&self, name: &str) -> bool {
        self.0.head.finalizers.iter().any(|finalizer| **finalizer == *name)
    }

    pub(crate) fn is_deleting(&self) -> bool {
        self.0.head.deletion_timestamp.is_some()
    }

    /// The text of a selectable field; empty if it is absent.
    pub(crate) fn field(&self, path: &str) -> &str {
        let selectable = &self.0.kind.spec().selectable;
        match (path, selectable.iter().position(|known| known == path)) {
            ("metadata.name", _) => self.key().name(),
            ("metadata.namespace", _) => self.key().namespace(),
            (_, None) => "",
            (_, Some(index)) => &self.0.fields.get_or_init(|| {
                let object = self.value().unwrap_or_default();
                selectable.iter().map(|path| FieldSelector::text_at(&object, path).into()).collect()
            })[index],
        }
    }

    pub(crate) fn json(&self) -> Bytes {
        self.0.json.clone()
    }

    pub(crate) fn value(&self) -> ApiResult<Value> {
        self.decode()
    }

    /// A failure names the object and the field.
    pub(crate) fn decode<T: DeserializeOwned>(&self) -> ApiResult<T> {
        let json = self.json();
        serde_json::from_slice(&json).map_err(|error| {
            // Tracking the path is slow, so it is done only to explain a failure.
            let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(&json));
            let path = tracked.err().map(|error| error.path().to_string()).unwrap_or_default();
            let message = format!("{} {} cannot be decoded at {path}: {error}", self.kind(), self.key());
            ApiError::new(ApiReason::Internal, message).about(self.kind(), self.key().name())
        })
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}@{}", self.kind(), self.key(), self.revision())
    }
}
