//! The handle that all clients and caches of a process share.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use trimtab_core::backend::{
    Action, ApiError, ApiReason, ApiResult, Backend, Document, Effect, Revision, Write, Written,
};
use trimtab_core::resource::typed::drop_nulls;
use trimtab_core::resource::{ByteStream, Key, Kind, Object, Serving, StreamRequest};
use trimtab_fields::Shape;

use super::dropped::DroppedWrites;
use super::pass::{self, Pass};
use super::trace;

/// A place where objects live: a store or a Kubernetes cluster. It is cheap to clone.
#[derive(Clone)]
pub struct Cluster {
    inner: Arc<Inner>,
    /// Those of no pass. They hold `inner`, so they cannot be part of it.
    dropped: Arc<DroppedWrites>,
}

impl std::fmt::Debug for Cluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cluster")
            .field("namespaces", &self.inner.namespaces)
            .finish_non_exhaustive()
    }
}

struct Inner {
    backend: Arc<dyn Backend>,
    /// In the order of keys.
    namespaces: Vec<String>,
    listeners: RwLock<BTreeMap<String, Listeners>>,
    /// By the kind's id and version.
    shapes: Mutex<BTreeMap<(String, String), Option<Shape>>>,
    /// What serves streams, on a store.
    servings: OnceLock<Vec<Serving>>,
}

type Listeners = Arc<[Weak<dyn WriteListener>]>;

/// What this process learned about an object without the watch.
pub enum Observation<'a> {
    Exists(&'a Document),
    Removed {
        key: &'a Key,
        uid: Option<&'a str>,
        last: Option<&'a Document>,
    },
    /// A write may or may not have happened.
    Unknown,
}

/// An object as a cache holds it.
pub struct Cached<T: ?Sized> {
    pub object: Arc<T>,
    pub revision: Revision,
    /// The stored JSON has no status, whatever default the decoded object shows.
    pub(crate) lacks_status: bool,
}

/// A cache, as writers see it. Telling it of each write is what lets a pass read its own writes.
pub trait WriteListener: Send + Sync {
    fn learn(&self, observation: &Observation<'_>);

    fn cached(&self, key: &Key, wanted: TypeId) -> Option<Cached<dyn Any + Send + Sync>>;
}

impl Cluster {
    /// With namespaces, the caches of namespaced kinds hold only those.
    #[doc(hidden)]
    pub fn new(backend: Arc<dyn Backend>, namespaces: impl IntoIterator<Item = String>) -> Self {
        let mut namespaces = Vec::from_iter(namespaces);
        namespaces.sort_by_key(|namespace| Key::new(namespace, ""));
        namespaces.dedup();
        Self {
            inner: Arc::new(Inner {
                backend,
                namespaces,
                shapes: Mutex::default(),
                servings: OnceLock::new(),
                listeners: RwLock::default(),
            }),
            dropped: Arc::default(),
        }
    }

    /// Finds a kind that is known only at run time, such as
    /// `("cert-manager.io/v1", "Certificate")`.
    pub async fn discover(&self, api_version: &str, name: &str) -> Result<Kind, ApiError> {
        let missing = || {
            ApiError::new(
                ApiReason::NotFound,
                format!("no kind {name:?} is served in {api_version:?}"),
            )
        };
        self.inner
            .backend
            .discover(api_version, name)
            .await?
            .ok_or_else(missing)
    }

    #[doc(hidden)]
    pub fn backend(&self) -> &Arc<dyn Backend> {
        &self.inner.backend
    }

    /// The namespaces in which a kind is watched. `None` stands for all.
    #[doc(hidden)]
    pub fn namespaces_of(&self, kind: &Kind) -> Vec<Option<String>> {
        match &self.inner.namespaces[..] {
            some @ [_, ..] if kind.is_namespaced() => some.iter().cloned().map(Some).collect(),
            _ => vec![None],
        }
    }

    /// Has these answer for the subresources that stream, unless the backend is Kubernetes.
    #[doc(hidden)]
    pub fn serve(&self, servings: &[Arc<Serving>]) {
        if self.inner.backend.kinds().is_some() {
            self.inner
                .servings
                .get_or_init(|| servings.iter().map(|serving| (**serving).clone()).collect());
        }
    }

    pub(super) async fn open_stream(
        &self,
        kind: &Kind,
        key: Key,
        subresource: &'static str,
        query: Vec<(String, String)>,
        upload: Option<ByteStream>,
    ) -> ApiResult<ByteStream> {
        trace::note_sent("open", kind, Some(subresource), &key);
        let serving = Serving::merged(kind, self.inner.servings.get().map_or(&[], Vec::as_slice));
        let mut request = StreamRequest::new(key, Value::Null, query, upload);
        match serving
            .streams
            .iter()
            .find(|(name, _)| *name == subresource)
        {
            Some((_, open)) => {
                request.object = self.inner.backend.get(kind, &request.key).await?.value()?;
                open(request).await
            }
            None => {
                self.inner
                    .backend
                    .open_stream(kind, subresource, request)
                    .await
            }
        }
    }

    /// It is `None` if the kind's schema cannot be made.
    pub(crate) fn shape(&self, kind: &Kind) -> Option<Shape> {
        let id = (kind.id().to_owned(), kind.version().to_owned());
        self.inner
            .shapes
            .lock()
            .entry(id)
            .or_insert_with(|| Shape::of(kind).ok())
            .clone()
    }

    /// Removes the nulls that mean an absent field, and says whether others are left.
    pub(super) fn drop_unset(&self, kind: &Kind, object: &mut Value) -> bool {
        if !has_null_field(object) {
            return false;
        }
        match self.shape(kind) {
            Some(shape) => shape.drop_unset(object),
            None => drop_nulls(object),
        }
        has_null_field(object)
    }

    pub(crate) fn listen(&self, kind: &Kind, listener: Weak<dyn WriteListener>) {
        let mut all = self.inner.listeners.write();
        let listeners = all.entry(kind.id().to_owned()).or_default();
        *listeners = listeners
            .iter()
            .filter(|old| old.strong_count() > 0)
            .cloned()
            .chain([listener])
            .collect();
    }

    /// The newest state of an object in any cache of its type.
    pub(crate) fn cached<K: Object>(&self, kind: &Kind, key: &Key) -> Option<Cached<K>> {
        let all = self
            .inner
            .listeners(kind)
            .filter_map(|listener| listener.cached(key, TypeId::of::<K>()));
        let Cached {
            object,
            revision,
            lacks_status,
        } = all.max_by_key(|cached| cached.revision)?;
        Some(Cached {
            object: object.downcast().ok()?,
            revision,
            lacks_status,
        })
    }

    /// Decodes a document, unless a cache has done so already.
    pub(crate) fn decode<K: Object>(&self, document: &Document) -> ApiResult<Arc<K>> {
        match self.cached(document.kind(), document.key()) {
            Some(cached) if cached.revision == document.revision() => Ok(cached.object),
            _ => document.decode().map(Arc::new),
        }
    }

    /// Reads past the caches, and brings them up to date for this object.
    pub(crate) async fn fetch(&self, kind: &Kind, key: &Key) -> ApiResult<Document> {
        let resets = self.inner.backend.resets();
        let document = self.inner.backend.get(kind, key).await?;
        if self.inner.backend.resets() == resets {
            self.inner.tell(kind, &Observation::Exists(&document));
        }
        Ok(document)
    }

    /// Makes a write. When it returns, the caches show it. If it is dropped, it finishes all the
    /// same.
    #[doc(hidden)]
    pub async fn write(&self, write: Write) -> ApiResult<Written> {
        if write.dry_run {
            return self.inner.backend.write(write).await;
        }
        trace::note_write(&write);
        let pass = pass::current();
        let write = self
            .inner
            .clone()
            .write(write, pass.as_ref().map_or_else(Weak::new, Arc::downgrade));
        pass.as_ref()
            .map_or(&*self.dropped, |pass| &pass.dropped)
            .see_through(Box::pin(write))
            .await
    }
}

fn has_null_field(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields
            .values()
            .any(|field| field.is_null() || has_null_field(field)),
        Value::Array(items) => items.iter().any(has_null_field),
        _ => false,
    }
}

impl Inner {
    fn listeners(&self, kind: &Kind) -> impl Iterator<Item = Arc<dyn WriteListener>> + use<> {
        let listeners = self
            .listeners
            .read()
            .get(kind.id())
            .cloned()
            .unwrap_or_default();
        (0..listeners.len()).filter_map(move |index| listeners[index].upgrade())
    }

    fn tell(&self, kind: &Kind, observation: &Observation<'_>) {
        self.listeners(kind)
            .for_each(|listener| listener.learn(observation));
    }

    async fn write(self: Arc<Self>, write: Write, pass: Weak<Pass>) -> ApiResult<Written> {
        let (kind, key) = (write.kind.clone(), write.key.clone());
        let is_status = write.subresource.as_deref() == Some("status");
        let deleted_uid = match &write.action {
            Action::Delete(options) => options.uid.clone(),
            _ => None,
        };
        let mut in_flight = InFlight {
            cluster: &self,
            kind: &kind,
            answered: false,
        };
        let resets = self.backend.resets();
        let result = self.backend.write(write).await;
        // The answer may be from before a restore, so the caches must not learn it.
        if self.backend.resets() != resets {
            return result;
        }
        in_flight.answered = !result
            .as_ref()
            .is_err_and(|error| error.is(ApiReason::OutcomeUnknown));
        match &result {
            Ok(Written {
                effect: Effect::Removed,
                document,
                ..
            }) => {
                let uid = document
                    .as_ref()
                    .map(Document::uid)
                    .or(deleted_uid.as_deref());
                self.tell(
                    &kind,
                    &Observation::Removed {
                        key: &key,
                        uid,
                        last: document.as_ref(),
                    },
                );
            }
            Ok(Written {
                document: Some(document),
                ..
            }) => self.tell(&kind, &Observation::Exists(document)),
            Err(error) if error.is(ApiReason::NotFound) && deleted_uid.is_some() => {
                self.tell(
                    &kind,
                    &Observation::Removed {
                        key: &key,
                        uid: deleted_uid.as_deref(),
                        last: None,
                    },
                );
            }
            _ => {}
        }
        if let Ok(Written {
            document: Some(document),
            effect,
            ..
        }) = &result
            && *effect != Effect::Unchanged
            && let Some(pass) = pass.upgrade()
        {
            pass.note_write(document.revision(), is_status);
        }
        result
    }
}

/// A write that is ended before its answer, as when the controllers are aborted, has an unknown
/// outcome too.
struct InFlight<'a> {
    cluster: &'a Inner,
    kind: &'a Kind,
    answered: bool,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if !self.answered {
            self.cluster.tell(self.kind, &Observation::Unknown);
        }
    }
}
