//! What `derive(Controller)` calls to build a controller's fields.

use std::any::type_name;
use std::sync::Arc;

use parking_lot::Mutex;
use trimtab_core::backend::Filter;
use trimtab_core::env::Task;
use trimtab_core::resource::{Key, Resource};
use trimtab_core::{Error, Result};

use super::queue::{Cause, Queue};
use super::{Access, Attempts, ControllerSpec, Host, Recorder};
use crate::cache::{Cache, Dependents, Informer, Notification, Subscription, Synced};
use crate::client::{Client, Permissions, Query};

/// The attributes of one field. Empty means that it was not given.
#[derive(Clone, Copy, Debug, Default)]
pub struct FieldOptions {
    /// A label selector, for `Cache` and `Owned`.
    pub labels: &'static str,
    /// A field selector, for `Cache` and `Owned`.
    pub fields: &'static str,
    /// For `Client` and `Owned`: of get, list, watch, create, update, apply and delete.
    pub verbs: &'static [&'static str],
    /// For `Client`: those that it may write, such as `status` or `binding`.
    pub subresources: &'static [&'static str],
    /// For `Recorder`: the source of its events, if not the controller's name.
    pub component: &'static str,
}

/// The type of a field of a controller that handles `R`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a type that a controller of `{R}` can be given by the runtime",
    note = "use Cache<K>, Owned<K>, Client<K>, StatusWriter<K>, Recorder or Trigger<{R}>",
    note = "or mark the field #[controller(given)] to pass it to App::given, or #[controller(default)]"
)]
pub trait Capability<R: Resource>: Sized {
    /// What it may do.
    fn access(options: &FieldOptions) -> Vec<Access>;

    /// Builds it.
    fn wire(wiring: &mut Wiring<'_, R>, options: &FieldOptions) -> Result<Self>;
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
    let filter = Query::all()
        .labels(labels)
        .fields(fields)
        .into_filter(&kind)?;
    Ok(host.caches.informer(
        &kind,
        Filter {
            metadata_only: K::METADATA_ONLY,
            ..filter
        },
    ))
}

impl<'a, R: Resource> Wiring<'a, R> {
    pub(super) fn new(host: &'a Host, spec: ControllerSpec) -> Result<Self> {
        let primary = informer::<R>(host, spec.labels, spec.fields)?;
        let parts = Parts {
            name: spec.name.into(),
            queue: Arc::new(Queue::new(
                spec.pacing,
                spec.resync,
                host.metrics.of(spec.name),
            )),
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
            Error::fatal(format!(
                "its field `{field}` needs a {wanted}: pass one to App::given"
            ))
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
        self.wake_on(&field.as_ref().informer, move |notification| {
            let states = notification
                .change
                .into_iter()
                .flat_map(|change| change.states());
            states
                .flat_map(|object| keys_for(object, &primary))
                .collect()
        });
    }

    pub(super) fn wake_on<K: Resource>(
        &mut self,
        informer: &Informer<K>,
        keys_for: impl Fn(&Notification<'_, K>) -> Vec<Key> + Send + Sync + 'static,
    ) {
        let (queue, kind) = (self.parts.queue.clone(), R::kind());
        let subscription = informer.subscribe(move |notification| {
            let mut keys = keys_for(notification);
            keys.dedup();
            for key in keys {
                queue.wake(
                    &kind.scoped(&key),
                    Cause {
                        revision: notification.revision,
                        priority: None,
                    },
                );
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
        self.wake_on(&informer, move |notification| {
            readers.readers_of(notification.key)
        });
        Ok(Cache::new(
            informer,
            dependents,
            self.parts.subscriptions.clone(),
        ))
    }

    pub(super) fn client<K: Resource>(&self, allowed: Vec<&'static str>) -> Client<K> {
        self.host
            .caches
            .cluster()
            .client()
            .with_permissions(Permissions {
                manager: self.parts.spec.name,
                allowed,
            })
    }
}
