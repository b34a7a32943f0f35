//! Objects of kinds that are known only at run time.

use std::fmt;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use trimtab_core::resource::{HasStatus, Kind, Object, ObjectMeta, Resource};

use super::{Client, Cluster};

/// An object of any kind, with all but its metadata as JSON.
///
/// [`Cluster::dynamic`] gives a client for such objects. A controller needs its kinds from their
/// types, so there write `Dynamic<S>`, where `S` is a [`KindSource`].
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Dynamic<S = ()> {
    /// Its metadata.
    #[serde(default)]
    pub metadata: ObjectMeta,
    /// Its other fields, `apiVersion` and `kind` among them.
    #[serde(flatten, deserialize_with = "trimtab_core::resource::json::map")]
    pub fields: Map<String, Value>,
    #[serde(skip)]
    source: PhantomData<fn() -> S>,
}

/// Says which kind a `Dynamic<Self>` is, for instance from the environment or a file.
pub trait KindSource: 'static {
    /// The kind. It is asked for often and must not change, so keep it in a `OnceLock`.
    fn kind() -> Kind;
}

impl<S> Dynamic<S> {
    /// An object with nothing but its type and metadata.
    pub fn new(kind: &Kind, metadata: ObjectMeta) -> Self {
        let fields = [("apiVersion", kind.api_version()), ("kind", kind.name())];
        let fields = fields
            .into_iter()
            .map(|(name, text)| (name.to_owned(), text.into()))
            .collect();
        Self {
            metadata,
            fields,
            source: PhantomData,
        }
    }

    /// The value at a dotted path such as `spec.size`, which is null if there is none.
    pub fn at(&self, path: &str) -> &Value {
        let mut steps = path.split('.');
        let first = steps.next().and_then(|name| self.fields.get(name));
        steps.fold(first.unwrap_or(&Value::Null), |value, name| &value[name])
    }
}

impl<S> Clone for Dynamic<S> {
    fn clone(&self) -> Self {
        Self {
            metadata: self.metadata.clone(),
            fields: self.fields.clone(),
            source: PhantomData,
        }
    }
}

impl<S> fmt::Debug for Dynamic<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dynamic")
            .field("metadata", &self.metadata)
            .field("fields", &self.fields)
            .finish()
    }
}

impl<S: 'static> Object for Dynamic<S> {
    type Meta = ObjectMeta;

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }
}

impl<S: KindSource> Resource for Dynamic<S> {
    fn kind() -> Kind {
        S::kind()
    }
}

impl<S: KindSource> HasStatus for Dynamic<S> {
    type Status = Value;

    fn status_mut(&mut self) -> &mut Value {
        self.fields
            .entry("status")
            .or_insert_with(|| Map::new().into())
    }
}

impl Cluster {
    /// A client for a kind that has no Rust type, such as one from [`Cluster::discover`].
    pub fn dynamic(&self, kind: &Kind) -> Client<Dynamic> {
        Client::new(self.clone(), kind.clone())
    }
}
