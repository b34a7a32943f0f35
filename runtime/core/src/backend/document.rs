//! One state of one object, as JSON that all its readers share.

use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::compression::{Dictionaries, Json};
use super::head::{Head, RawMetadata};
use super::{ApiError, ApiReason, ApiResult, Revision, lookup, stored, versions};
use crate::resource::{Key, Kind, OwnerReference, json};

/// An object's JSON, with `apiVersion`, `kind` and `resourceVersion`. It is cheap to clone.
#[derive(Clone)]
pub struct Document(Arc<Inner>);

struct Inner {
    kind: Kind,
    json: Json,
    key: Key,
    revision: Revision,
    head: Head,
    /// Why the JSON is not in the kind's version.
    fault: Option<ApiError>,
    fields: OnceLock<Box<Field>>,
    derived: OnceLock<Box<Derived>>,
}

impl Inner {
    fn new(kind: &Kind, json: Bytes, key: Key, revision: Revision, head: Head) -> Self {
        let (kind, (fields, derived)) = (kind.clone(), Default::default());
        Self {
            kind,
            json: Json::Plain(json),
            key,
            revision,
            head,
            fault: None,
            fields,
            derived,
        }
    }
}

/// The text of a selectable field that was asked for, and those of others.
struct Field {
    position: usize,
    text: Box<str>,
    next: OnceLock<Box<Field>>,
}

/// What is worked out from the JSON for the first reader that asks. Most objects never need it.
#[derive(Default)]
struct Derived {
    value: OnceLock<Arc<Value>>,
    versions: Mutex<Vec<(Box<str>, Bytes)>>,
    /// It is here so that the many documents without one stay small.
    expansion: OnceLock<Expansion>,
    /// What the store holds, if that needs migration.
    unmigrated: OnceLock<Bytes>,
}

/// Adds what an object shares with others, and so does not hold itself. The result is made anew for
/// each reader.
type Expansion = Arc<dyn Fn(&mut Value) + Send + Sync>;

impl Document {
    /// Reads JSON whose metadata has the name, namespace and resourceVersion.
    pub fn from_json(kind: &Kind, json: Bytes) -> ApiResult<Self> {
        #[derive(Deserialize)]
        struct Outer<'a> {
            #[serde(borrow)]
            metadata: RawMetadata<'a>,
        }
        let malformed = |error| malformed(kind, &error);
        let Outer { metadata } = serde_json::from_slice(&json).map_err(malformed)?;
        let key = Key::new(&metadata.namespace, &metadata.name);
        let revision = metadata.resource_version.parse().unwrap_or(0);
        let head = metadata.head().map_err(malformed)?;
        Ok(Self(Arc::new(Inner::new(kind, json, key, revision, head))))
    }

    /// Reads what a store holds, in any of the kind's versions. Of the hub version it parses only
    /// the metadata.
    pub fn from_stored(kind: &Kind, key: Key, revision: Revision, value: &[u8]) -> ApiResult<Self> {
        let malformed = |error| malformed(kind, &error);
        let converted;
        let mut hub = value;
        if stored::metadata_offset(kind, hub).is_none() {
            let object = json::parse(value).map_err(malformed)?;
            let version = object["apiVersion"].as_str().unwrap_or_default().to_owned();
            converted = stored::encode(&versions::to_hub(kind, &version, object)?);
            hub = &converted;
        }
        let foreign = || {
            ApiError::new(
                ApiReason::Internal,
                format!("what is stored as {kind} {key} is not one"),
            )
        };
        let offset = stored::metadata_offset(kind, hub).ok_or_else(foreign)?;
        let metadata =
            RawMetadata::deserialize(&mut serde_json::Deserializer::from_slice(&hub[offset..]));
        let head = metadata.and_then(RawMetadata::head).map_err(malformed)?;
        let json = stored::with_revision(hub, offset, revision);
        let document = Self(Arc::new(Inner::new(kind, json, key, revision, head)));
        if !stored::is_in(value, versions::storage(kind)) {
            document
                .derived()
                .unmigrated
                .get_or_init(|| Bytes::copy_from_slice(value));
        }
        Ok(document)
    }

    /// A stored object's state as of a later revision, which is how a deletion shows it.
    pub fn at(&self, revision: Revision) -> Self {
        let later = Self::from_stored(
            self.kind(),
            self.key().clone(),
            revision,
            &self.stored_json(),
        );
        let later = later.map(|later| match self.unmigrated() {
            Some(stored) => later.read_from(stored),
            None => later,
        });
        match (later, self.expansion()) {
            (Ok(later), Some(expansion)) => later.expanded_by(expansion.clone()),
            (Ok(later), None) => later,
            (Err(_), _) => self.clone(),
        }
    }

    /// Makes a new document hold its JSON compressed, if that is much like a sibling's.
    pub fn compressed(mut self, dictionaries: &mut Dictionaries) -> Self {
        if let Some(inner) = Arc::get_mut(&mut self.0) {
            dictionaries.compress(&inner.kind, &inner.key, &mut inner.json);
        }
        self
    }

    /// Whether each read of its JSON makes a copy.
    pub fn is_compressed(&self) -> bool {
        matches!(self.0.json, Json::Compressed { .. })
    }

    /// It is the same for its clones, and no other document has it while one of those lives.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Makes a new document show its readers more than is stored.
    pub fn expanded_by(self, expansion: Expansion) -> Self {
        self.derived().expansion.get_or_init(|| expansion);
        self
    }

    fn expansion(&self) -> Option<&Expansion> {
        self.0.derived.get()?.expansion.get()
    }

    /// Whether its JSON is made for each reader, and may be far larger than [`Document::size`].
    pub fn is_expanded(&self) -> bool {
        self.expansion().is_some()
    }

    /// The object for a reader whose type has another version than the hub's.
    pub fn seen_as(self, kind: &Kind) -> ApiResult<Self> {
        match kind.api_version() == self.kind().api_version() {
            true => Ok(self),
            false => Self::from_json(kind, self.json_in(kind.api_version())?),
        }
    }

    /// Marks a new document whose JSON could not be converted: only its metadata can be read.
    pub fn unreadable(mut self, why: ApiError) -> Self {
        if let Some(inner) = Arc::get_mut(&mut self.0) {
            inner.fault = Some(why);
        }
        self
    }

    /// What the store holds, if that is in another version than the kind's storage version, or is
    /// from before a change of its schema.
    pub fn unmigrated(&self) -> Option<&Bytes> {
        self.0.derived.get()?.unmigrated.get()
    }

    /// Makes a new document remember what the store holds in its place.
    pub fn read_from(self, stored: &[u8]) -> Self {
        self.derived()
            .unmigrated
            .get_or_init(|| Bytes::copy_from_slice(stored));
        self
    }

    pub fn needs_migration(&self) -> bool {
        self.unmigrated().is_some()
    }

    fn derived(&self) -> &Derived {
        self.0.derived.get_or_init(Box::default)
    }

    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub fn key(&self) -> &Key {
        &self.0.key
    }

    pub fn uid(&self) -> &str {
        &self.0.head.uid
    }

    pub fn revision(&self) -> Revision {
        self.0.revision
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.0
            .head
            .labels
            .iter()
            .find(|(name, _)| **name == *key)
            .map(|(_, value)| &**value)
    }

    pub fn owners(&self) -> &[OwnerReference] {
        &self.0.head.owners
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.0
            .head
            .finalizers
            .iter()
            .any(|finalizer| **finalizer == *name)
    }

    pub fn is_deleting(&self) -> bool {
        self.0.head.is_deleting
    }

    /// The text of a selectable field; empty if it is absent.
    pub fn field(&self, path: &str) -> &str {
        let selectable = &self.0.kind.spec().selectable;
        match (path, selectable.iter().position(|known| known == path)) {
            ("metadata.name", _) => self.key().name(),
            ("metadata.namespace", _) => self.key().namespace(),
            (_, None) => "",
            (_, Some(position)) => self.selectable(position, path),
        }
    }

    fn selectable(&self, position: usize, path: &str) -> &str {
        let read = || Field {
            position,
            text: lookup::text_at(&self.stored_json(), path).into(),
            next: OnceLock::new(),
        };
        let mut field = self.0.fields.get_or_init(|| Box::new(read()));
        while field.position != position {
            field = field.next.get_or_init(|| Box::new(read()));
        }
        &field.text
    }

    pub fn json(&self) -> Bytes {
        let expanded = self.is_expanded().then(|| self.value().ok()).flatten();
        expanded.map_or_else(|| self.stored_json(), |object| object.to_string().into())
    }

    /// The JSON without what an expansion adds.
    pub fn stored_json(&self) -> Bytes {
        self.0.json.bytes()
    }

    /// The bytes of [`Document::stored_json`].
    pub fn size(&self) -> usize {
        self.0.json.len()
    }

    /// The JSON in any version of the kind. It is converted once for all who ask.
    pub fn json_in(&self, api_version: &str) -> ApiResult<Bytes> {
        if api_version == self.kind().api_version() {
            return Ok(self.json());
        }
        let mut made = self.derived().versions.lock();
        if let Some((_, json)) = made.iter().find(|(version, _)| **version == *api_version) {
            return Ok(json.clone());
        }
        let json =
            Bytes::from(versions::from_hub(self.kind(), api_version, self.value()?)?.to_string());
        if !self.is_expanded() {
            made.push((api_version.into(), json.clone()));
        }
        Ok(json)
    }

    /// The object, parsed once and then kept, for the few that are read again and again.
    pub fn shared_value(&self) -> Arc<Value> {
        self.derived()
            .value
            .get_or_init(|| Arc::new(self.value().unwrap_or_default()))
            .clone()
    }

    pub fn value(&self) -> ApiResult<Value> {
        if let Some(fault) = &self.0.fault {
            return Err(fault.clone());
        }
        let mut object =
            json::parse(&self.stored_json()).map_err(|error| self.undecodable("", &error))?;
        if let Some(expand) = self.expansion() {
            expand(&mut object);
        }
        Ok(object)
    }

    /// A failure names the object and the field.
    pub fn decode<T: DeserializeOwned>(&self) -> ApiResult<T> {
        if let Some(fault) = &self.0.fault {
            return Err(fault.clone());
        }
        // Checking the encoding at once is faster than for each string.
        let json = self.json();
        let text = str::from_utf8(&json).map_err(|error| self.undecodable("", &error))?;
        serde_json::from_str(text).map_err(|error| {
            // Tracking the path is slow, so it is done only to explain a failure. It reads a tree,
            // as validation does, since each other source would compile every type's decoder once
            // more.
            let tree = json::parse(&json).ok();
            match tree.and_then(|tree| serde_path_to_error::deserialize::<_, T>(&tree).err()) {
                Some(tracked) => {
                    self.undecodable(&format!(" at {}", tracked.path()), tracked.inner())
                }
                None => self.undecodable("", &error),
            }
        })
    }

    fn undecodable(&self, place: &str, cause: &dyn fmt::Display) -> ApiError {
        let message = format!(
            "{} {} cannot be decoded{place}: {cause}",
            self.kind(),
            self.key()
        );
        ApiError::new(ApiReason::Internal, message).about(self.kind(), self.key().name())
    }
}

fn malformed(kind: &Kind, error: &serde_json::Error) -> ApiError {
    ApiError::new(
        ApiReason::Internal,
        format!("malformed metadata in {kind}: {error}"),
    )
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}@{}", self.kind(), self.key(), self.revision())
    }
}
