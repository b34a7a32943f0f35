//! One state of one object, as JSON that all its readers share.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{ApiError, ApiReason, ApiResult, Revision, stored, versions};
use crate::resource::{Key, Kind, OwnerReference};

/// An object's JSON, with `apiVersion`, `kind` and `resourceVersion`. It is cheap to clone.
#[derive(Clone)]
pub(crate) struct Document(Arc<Inner>);

struct Inner {
    kind: Kind,
    json: Bytes,
    key: Key,
    revision: Revision,
    head: Head,
    /// Whether a store has it in another version than the kind's storage version.
    needs_migration: bool,
    /// Why the JSON is not in the kind's version.
    fault: Option<ApiError>,
    derived: OnceLock<Box<Derived>>,
}

/// What is worked out from the JSON for the first reader that asks. Most objects never need it.
struct Derived {
    /// The values of the kind's selectable fields, in their order.
    fields: Box<[OnceLock<Box<str>>]>,
    value: OnceLock<Arc<Value>>,
    versions: Mutex<Vec<(Box<str>, Bytes)>>,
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
    Ok(BTreeMap::deserialize(deserializer)?.into_iter().collect())
}

impl Document {
    /// Reads JSON whose metadata has the name, namespace and resourceVersion.
    pub(crate) fn from_json(kind: &Kind, json: Bytes) -> ApiResult<Self> {
        #[derive(Deserialize)]
        struct Outer<'a> {
            #[serde(borrow)]
            metadata: &'a RawValue,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Identity {
            name: String,
            namespace: String,
            resource_version: String,
        }
        let malformed = |error| malformed(kind, &error);
        let metadata = serde_json::from_slice::<Outer>(&json).map_err(malformed)?.metadata.get();
        let identity: Identity = serde_json::from_str(metadata).map_err(malformed)?;
        let head = serde_json::from_str(metadata).map_err(malformed)?;
        let key = Key::new(&identity.namespace, &identity.name);
        let revision = identity.resource_version.parse().unwrap_or(0);
        let (kind, derived) = (kind.clone(), OnceLock::new());
        Ok(Self(Arc::new(Inner { kind, json, key, revision, head, needs_migration: false, fault: None, derived })))
    }

    /// Reads what a store holds, in any of the kind's versions. Of the hub version it parses only the metadata.
    pub(crate) fn from_stored(kind: &Kind, key: Key, revision: Revision, value: &[u8]) -> ApiResult<Self> {
        let malformed = |error| malformed(kind, &error);
        let needs_migration = !stored::is_in(value, versions::storage(kind));
        let converted;
        let mut hub = value;
        if stored::metadata_offset(kind, hub).is_none() {
            let object: Value = serde_json::from_slice(value).map_err(malformed)?;
            let version = object["apiVersion"].as_str().unwrap_or_default().to_owned();
            converted = stored::encode(&versions::to_hub(kind, &version, object)?);
            hub = &converted;
        }
        let foreign = || ApiError::new(ApiReason::Internal, format!("what is stored as {kind} {key} is not one"));
        let offset = stored::metadata_offset(kind, hub).ok_or_else(foreign)?;
        let head = Head::deserialize(&mut serde_json::Deserializer::from_slice(&hub[offset..])).map_err(malformed)?;
        let (kind, json) = (kind.clone(), stored::with_revision(hub, offset, revision));
        Ok(Self(Arc::new(Inner {
            kind,
            json,
            key,
            revision,
            head,
            needs_migration,
            fault: None,
            derived: OnceLock::new(),
        })))
    }

    /// A stored object's state as of a later revision, which is how a deletion shows it.
    pub(crate) fn at(&self, revision: Revision) -> Self {
        Self::from_stored(self.kind(), self.key().clone(), revision, &self.0.json).unwrap_or_else(|_| self.clone())
    }

    /// The object for a reader whose type has another version than the hub's.
    pub(crate) fn seen_as(self, kind: &Kind) -> ApiResult<Self> {
        match kind.api_version() == self.kind().api_version() {
            true => Ok(self),
            false => Self::from_json(kind, self.json_in(kind.api_version())?),
        }
    }

    /// Marks a new document whose JSON could not be converted: only its metadata can be read.
    #[cfg(feature = "kubernetes")]
    pub(crate) fn unreadable(mut self, why: ApiError) -> Self {
        if let Some(inner) = Arc::get_mut(&mut self.0) {
            inner.fault = Some(why);
        }
        self
    }

    pub(crate) fn needs_migration(&self) -> bool {
        self.0.needs_migration
    }

    fn derived(&self) -> &Derived {
        self.0.derived.get_or_init(|| {
            let fields = self.kind().spec().selectable.iter().map(|_| OnceLock::new()).collect();
            Box::new(Derived { fields, value: OnceLock::new(), versions: Mutex::default() })
        })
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
            (_, Some(index)) => self.derived().fields[index].get_or_init(|| text_at(&self.0.json, path).into()),
        }
    }

    pub(crate) fn json(&self) -> Bytes {
        self.0.json.clone()
    }

    /// The bytes of the JSON.
    pub(crate) fn size(&self) -> usize {
        self.0.json.len()
    }

    /// The JSON in any version of the kind. It is converted once for all who ask.
    pub(crate) fn json_in(&self, api_version: &str) -> ApiResult<Bytes> {
        if api_version == self.kind().api_version() {
            return Ok(self.json());
        }
        let mut made = self.derived().versions.lock();
        if let Some((_, json)) = made.iter().find(|(version, _)| **version == *api_version) {
            return Ok(json.clone());
        }
        let json = Bytes::from(versions::from_hub(self.kind(), api_version, self.value()?)?.to_string());
        made.push((api_version.into(), json.clone()));
        Ok(json)
    }

    /// The object, parsed once and then kept, for the few that are read again and again.
    pub(crate) fn shared_value(&self) -> Arc<Value> {
        self.derived().value.get_or_init(|| Arc::new(self.value().unwrap_or_default())).clone()
    }

    pub(crate) fn value(&self) -> ApiResult<Value> {
        self.decode()
    }

    /// A failure names the object and the field.
    pub(crate) fn decode<T: DeserializeOwned>(&self) -> ApiResult<T> {
        if let Some(fault) = &self.0.fault {
            return Err(fault.clone());
        }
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

fn malformed(kind: &Kind, error: &serde_json::Error) -> ApiError {
    ApiError::new(ApiReason::Internal, format!("malformed metadata in {kind}: {error}"))
}

/// The text by which a selector sees the field at a dotted path. It skips over the rest of the JSON.
fn text_at(json: &[u8], path: &str) -> String {
    let field = path.split('.').try_fold(json, |object, step| {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(object).ok()?;
        fields.get(step).map(|field| field.get().as_bytes())
    });
    match field.and_then(|field| serde_json::from_slice(field).ok()) {
        Some(Value::String(text)) => text,
        Some(Value::Null) | None => String::new(),
        Some(other) => other.to_string(),
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}@{}", self.kind(), self.key(), self.revision())
    }
}
