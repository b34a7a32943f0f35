//! What `derive(Controller)` calls to build a controller's fields.

use std::any::{Any, TypeId, type_name};
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::queue::{Cause, Queue};
use super::{Attempts, Capability, ControllerSpec, FieldOptions, Host, Recorder};
use crate::backend::Filter;
use crate::cache::{Cache, Dependents, Informer, Notice, Subscription, Synced};
use crate::client::{Client, Grant, Query};
use crate::env::Task;
use crate::resource::{Key, Resource};
use crate::{Error, Result};

/// The values of `given` fields, by type.
#[derive(Clone, Default)]
pub(crate) struct Givens(BTreeMap<TypeId, Arc<dyn Any + Send + Sync>>);

impl Givens {
    pub(crate) fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.insert(TypeId::of::<T>(), Arc::new(value));
    }

    /// The other's values win.
    pub(crate) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(crate) fn get<T: 'static>(&self) -> Option<&T> {
        self.0.get(&TypeId::of::<T>())?.downcast_ref()
    }
}

type RetryFn<R> = fn(&R, &Error, &Attempts) -> bool;

/// The parts of one controller, for the kind `R`, while it is built.
#[expect(missing_debug_implementations, reason = "only expansions name it")]
pub struct Wiring<'a, R> {
    pub(super) host: &'a Host,
    pub(super) parts: Parts<R>,
}

pub(super) struct Parts<R> {
    pub(super) spec: ControllerSpec,
    pub(super) name: Arc<str>,
    pub(super) primary: Arc<Informer<R>>,
    pub(super) queue: Arc<Queue<Key>>,
    pub(super) recorder: Recorder,
    pub(super) caches: Vec<Arc<dyn Synced>>,
    pub(super) dependents: Vec<Arc<Dependents>>,
    pub(super) subscriptions: Arc<Mutex<Vec<Subscription>>>,
    pub(super) tasks: Arc<Mutex<Vec<Task>>>,
    pub(super) only: fn(&R) -> bool,
    pub(super) priority: fn(&R) -> i32,
    pub(super) retry_if: RetryFn<R>,
}

fn informer<K: Resource>(host: &Host, labels: &str, fields: &str) -> Result<Arc<Informer<K>>> {
    let kind = K::kind();
    let filter = Query::all().labels(labels).fields(fields).into_filter(&kind)?;
    Ok(host.caches.informer(&kind, Filter { metadata_only: K::METADATA_ONLY, ..filter }))
}

impl<'a, R: Resource> Wiring<'a, R> {
    pub(super) fn new(host: &'a Host, spec: ControllerSpec) -> Result<Self> {
        let primary = informer::<R>(host, spec.labels, spec.fields)?;
        let parts = Parts {
            name: spec.name.into(),
            queue: Arc::new(Queue::new(spec.pacing, spec.resync, host.metrics.of(spec.name))),
            recorder: Recorder::new(host.events.clone(), spec.name),
            caches: vec![primary.clone()],
            dependents: Vec::new(),
            subscriptions: Arc::default(),
            tasks: Arc::default(),
            only: |_| true,
            priority: |_| 0,
            retry_if: |_, _, _| true,
            primary,
            spec,
        };
        Ok(Self { host, parts })
    }

    /// `#[controller(only = f)]`: other objects are not handled.
    pub fn only(&mut self, only: fn(&R) -> bool) {
        self.parts.only = only;
    }

    /// `#[controller(priority = f)]`: higher goes first.
    pub fn priority(&mut self, priority: fn(&R) -> i32) {
        self.parts.priority = priority;
    }

    /// `#[controller(retry(policy = f))]`.
    pub fn retry_if(&mut self, policy: RetryFn<R>) {
        self.parts.retry_if = policy;
    }

    /// A field whose type is a capability.
    pub fn field<F: Capability<R>>(&mut self, options: &FieldOptions) -> Result<F> {
        F::wire(self, options)
    }

    /// A `#[controller(given)]` field.
    pub fn given<T: Clone + 'static>(&mut self, field: &str) -> Result<T> {
        self.host.givens.get().cloned().ok_or_else(|| {
            let wanted = type_name::<T>();
            Error::fatal(format!("its field `{field}` needs a {wanted}: pass one to App::given"))
        })
    }

    /// `#[controller(wakes = f)]`: a change wakes the keys that `f` gives for the states before and after it.
    pub fn wakes<K: Resource, I: IntoIterator<Item = Key>>(
        &mut self,
        field: &impl AsRef<Cache<K>>,
        keys_for: impl Fn(&K, &Cache<R>) -> I + Send + Sync + 'static,
    ) {
        let dependents = Dependents::new(self.parts.name.clone());
        let primary = Cache::new(self.parts.primary.clone(), dependents, Arc::default());
        self.wake_on(&field.as_ref().informer, move |notice| {
            let states = notice.change.into_iter().flat_map(|change| change.states());
            states.flat_map(|object| keys_for(object, &primary)).collect()
        });
    }

    pub(super) fn wake_on<K: Resource>(
        &mut self,
        informer: &Informer<K>,
        keys_for: impl Fn(&Notice<'_, K>) -> Vec<Key> + Send + Sync + 'static,
    ) {
        let (queue, kind) = (self.parts.queue.clone(), R::kind());
        let subscription = informer.subscribe(move |notice| {
            let mut keys = keys_for(notice);
            keys.dedup();
            for key in keys {
                queue.wake(&crate::client::scoped(&kind, &key), Cause { revision: notice.revision, priority: None });
            }
        });
        self.parts.subscriptions.lock().push(subscription);
    }

    pub(super) fn cache<K: Resource>(&mut self, options: &FieldOptions) -> Result<Cache<K>> {
        let informer = informer::<K>(self.host, options.labels, options.fields)?;
        let dependents = Dependents::new(self.parts.name.clone());
        self.parts.caches.push(informer.clone());
        self.parts.dependents.push(dependents.clone());
        let readers = dependents.clone();
        self.wake_on(&informer, move |notice| readers.readers_of(notice.key));
        Ok(Cache::new(informer, dependents, self.parts.subscriptions.clone()))
    }

    pub(super) fn client<K: Resource>(&self, allowed: Vec<&'static str>) -> Client<K> {
        self.host.caches.cluster().client().granted(Grant { manager: self.parts.spec.name.to_owned(), allowed })
    }
}
