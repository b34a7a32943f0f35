//! The true state of a run, as invariants see it.

use std::any::{Any, TypeId, type_name};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use trimtab_core::backend::{Backend, Document, ListOptions, Revision};
use trimtab_core::resource::{Key, Kind, Resource};
use trimtab_store::registry::Registry;

type Shared = Arc<dyn Any + Send + Sync>;

/// What the store and the fakes hold at this moment, whatever the controllers' caches show.
pub struct State {
    registry: Registry,
    decoded: Mutex<BTreeMap<(TypeId, Key), (Revision, Shared)>>,
    pub(super) fakes: Mutex<Vec<Shared>>,
}

impl std::fmt::Debug for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("State").finish_non_exhaustive()
    }
}

impl State {
    pub(super) fn new(registry: Registry) -> Self {
        Self {
            registry,
            decoded: Mutex::default(),
            fakes: Mutex::default(),
        }
    }

    /// Every object of a kind, in key order.
    pub fn list<K: Resource>(&self) -> Vec<Arc<K>> {
        self.documents(&K::kind())
            .iter()
            .filter_map(|document| self.decode(document))
            .collect()
    }

    /// One object.
    pub fn get<K: Resource>(&self, key: impl Into<Key>) -> Option<Arc<K>> {
        self.decode(&self.document(&K::kind(), &K::kind().scoped(&key.into()))?)
    }

    /// A copy of the state of the fake of this type; the default if there is no such fake.
    pub fn fake<S: Clone + Default + Send + 'static>(&self) -> S {
        let fakes = self.fakes.lock();
        fakes
            .iter()
            .find_map(|fake| fake.downcast_ref::<Mutex<S>>())
            .map(|state| state.lock().clone())
            .unwrap_or_default()
    }

    // A registry on the memory store answers reads without waiting.
    pub(super) fn documents(&self, kind: &Kind) -> Vec<Document> {
        let page = self
            .registry
            .list(kind, ListOptions::default())
            .now_or_never();
        page.and_then(Result::ok)
            .map(|page| page.items)
            .unwrap_or_default()
    }

    pub(super) fn document(&self, kind: &Kind, key: &Key) -> Option<Document> {
        self.registry.get(kind, key).now_or_never()?.ok()
    }

    fn decode<K: Resource>(&self, document: &Document) -> Option<Arc<K>> {
        let (mut decoded, id) = (
            self.decoded.lock(),
            (TypeId::of::<K>(), document.key().clone()),
        );
        if let Some((_, object)) = decoded
            .get(&id)
            .filter(|(revision, _)| *revision == document.revision())
        {
            return object.clone().downcast().ok();
        }
        let object = document
            .decode::<K>()
            .inspect_err(|error| tracing::warn!("{}: {error}", type_name::<K>()));
        let object = Arc::new(object.ok()?);
        decoded.insert(id, (document.revision(), object.clone()));
        Some(object)
    }
}

pub(super) type Check = Box<dyn FnMut(&State) -> Result<(), String> + Send>;

pub(super) struct Invariant {
    pub(super) name: String,
    pub(super) holds: Check,
}

impl Invariant {
    pub(super) fn check(&mut self, state: &State) -> Result<(), String> {
        let verdict = catch_unwind(AssertUnwindSafe(|| (self.holds)(state)));
        let verdict = verdict
            .unwrap_or_else(|panic| Err(trimtab_core::error::panic_text(&*panic).to_owned()));
        verdict.map_err(|why| format!("the invariant {:?} is broken: {why}", self.name))
    }
}
