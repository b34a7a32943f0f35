//! A cache, as a controller holds it.

use std::any::TypeId;
use std::sync::Arc;

use parking_lot::Mutex;
use trimtab_core::resource::{Key, Meta, Object, Selector};

use super::{Change, Dependents, Informers, Subscription};
use crate::client::trace::{self, Read};

/// Reads a kind from memory. It shows every write that this process has made.
///
/// Reading is enough to be woken: the key whose pass reads is handled again when an object enters or leaves
/// what it read, or changes there. [`Cache::peek`] and [`Cache::peeking`] read without that.
///
/// As a controller's field it asks for get, list and watch. `#[controller(labels = "..", fields = "..")]` narrows it.
///
/// ```
/// # use trimtab::prelude::*;
/// # #[derive(Resource, Clone, Debug, Default)]
/// # #[resource(group = "example.com", version = "v1")]
/// # struct Note { metadata: ObjectMeta, text: String }
/// # use trimtab::kinds::Lease;
/// #[derive(Controller)]
/// #[controller(resource = Note)]
/// struct Notes {
///     leases: Cache<Lease>,
/// }
///
/// impl Handle for Notes {
///     async fn handle(&self, note: &Note) -> Result<Outcome> {
///         // Asking is enough for this note to be handled again when the lease appears.
///         Ok(match self.leases.get(note.key()) {
///             Some(_) => Outcome::done(),
///             None => Outcome::waiting("it has no lease"),
///         })
///     }
/// }
/// ```
pub struct Cache<K> {
    pub(crate) informer: Arc<Informers<K>>,
    /// `None` if reads wake nothing.
    dependents: Option<Arc<Dependents>>,
    observers: Arc<Mutex<Vec<Subscription>>>,
}

impl<K> std::fmt::Debug for Cache<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cache")
            .field("kind", &self.informer.kind)
            .finish_non_exhaustive()
    }
}

impl<K> Clone for Cache<K> {
    fn clone(&self) -> Self {
        Self {
            informer: self.informer.clone(),
            dependents: self.dependents.clone(),
            observers: self.observers.clone(),
        }
    }
}

impl<K: Object> Cache<K> {
    pub(crate) fn new(
        informer: Arc<Informers<K>>,
        dependents: Option<Arc<Dependents>>,
        observers: Arc<Mutex<Vec<Subscription>>>,
    ) -> Self {
        Self {
            informer,
            dependents,
            observers,
        }
    }

    /// An object. The key whose pass calls this is woken when that object appears, changes or goes.
    pub fn get(&self, key: impl Into<Key>) -> Option<Arc<K>> {
        let key = self.scoped(key.into());
        self.note(|| Read::Object(key.clone()));
        self.informer.get(&key)
    }

    /// Like [`Cache::get`], for an object that the pass cannot do without. With `?`, a missing one ends the pass as
    /// [`Outcome::waiting`](crate::Outcome::waiting) does, and names it.
    pub fn require(&self, key: impl Into<Key>) -> trimtab_core::Result<Arc<K>> {
        let key = key.into();
        let missing = || {
            Missing(format!(
                "there is no {} {}",
                self.informer.kind.name(),
                key.name()
            ))
            .into()
        };
        self.get(&key).ok_or_else(missing)
    }

    /// Like [`Cache::get`], without being woken later.
    pub fn peek(&self, key: impl Into<Key>) -> Option<Arc<K>> {
        self.informer.get(&self.scoped(key.into()))
    }

    /// The same cache, whose reads wake nothing: `self.pods.peeking().list()`.
    #[must_use]
    pub fn peeking(&self) -> Self {
        Self::new(self.informer.clone(), None, self.observers.clone())
    }

    /// Whether the cluster has this kind. It is false only for a field that is marked `optional`, whose
    /// controller handles every key again when that changes.
    pub fn is_served(&self) -> bool {
        self.informer.is_served()
    }

    /// Every object, in key order.
    pub fn list(&self) -> Vec<Arc<K>> {
        self.note(|| Read::All);
        self.informer.list(None)
    }

    /// The objects of a namespace, in name order.
    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        self.note(|| Read::Selected(namespace.to_owned(), Selector::default()));
        self.informer.list(Some(namespace))
    }

    /// The objects of a namespace that a selector matches, in name order. A cluster-scoped kind ignores the namespace.
    pub fn select(&self, namespace: &str, selector: &Selector) -> Vec<Arc<K>> {
        let namespace = if self.informer.kind.is_namespaced() {
            namespace
        } else {
            ""
        };
        self.note(|| Read::Selected(namespace.to_owned(), selector.clone()));
        let labels = |object: &K| -> Vec<String> {
            object
                .meta()
                .labels()
                .iter()
                .map(|(key, value)| format!("{} {key}={value}", object.namespace()))
                .collect()
        };
        let mut candidates = match selector.required_labels().next() {
            Some((key, value)) => self
                .informer
                .by(labels, &format!("{namespace} {key}={value}")),
            None => self.informer.list(Some(namespace)),
        };
        candidates.retain(|object| selector.matches(object.meta().labels()));
        candidates
    }

    /// The objects for which `index` gives this value, in key order.
    ///
    /// `index` is a pure function, or a closure that captures nothing. The index is built at its first use and kept
    /// current from then on.
    pub fn by<F, I>(&self, index: F, value: &str) -> Vec<Arc<K>>
    where
        F: Fn(&K) -> I + Send + Sync + 'static,
        I: IntoIterator<Item: Into<String>>,
    {
        self.note(|| Read::Indexed(TypeId::of::<F>(), value.to_owned()));
        self.informer.by(index, value)
    }

    /// Calls `observer` for all that is there, then for each change, in order, until the controller stops.
    ///
    /// It runs after the cache has changed and before any key is woken. It must be quick, and may read caches.
    pub fn observe(&self, observer: impl Fn(Change<'_, K>) + Send + Sync + 'static) {
        let subscription = self.informer.subscribe_later(move |notification| {
            notification.change.into_iter().for_each(&observer)
        });
        self.informer.replay();
        self.observers.lock().extend(subscription);
    }

    fn note(&self, read: impl Fn() -> Read) {
        if let Some(dependents) = &self.dependents {
            dependents.note_read(&read);
            trace::note_read(&self.informer.kind, read);
        }
    }

    fn scoped(&self, key: Key) -> Key {
        self.informer.kind.scoped(&key)
    }
}

/// The error of [`Cache::require`].
#[derive(Debug)]
pub(crate) struct Missing(String);

impl std::fmt::Display for Missing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Missing {}

impl<K> AsRef<Cache<K>> for Cache<K> {
    fn as_ref(&self) -> &Self {
        self
    }
}
