//! What `derive(Controller)` calls to build a controller's fields.

use std::any::type_name;
use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use trimtab_core::backend::{ApiReason, ApiResult, Filter};
use trimtab_core::env::Task;
use trimtab_core::resource::{Condition, Conditions, HasStatus, Key, Resource};
use trimtab_core::{Error, Result, env};

use super::history::History;
use super::queue::{Cause, Queue, Source};
use super::retry_controller::RECONCILE_ERROR;
use super::strays::Strays;
use super::{Access, Attempts, ControllerSpec, Host, Recorder};
use crate::cache::{Cache, Dependents, Informers, Notification, Reach, Subscription, Synced};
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
    /// For `Cache` and `Owned`: the cluster may lack the kind.
    pub optional: bool,
    /// For `Owned`: children are marked with a label, and so may be anywhere.
    pub remote: bool,
    /// For `Owned`: `adopt = false`.
    pub never_adopts: bool,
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
type Cleanup<R> =
    Box<dyn for<'a> Fn(&'a R) -> BoxFuture<'a, ApiResult<Option<String>>> + Send + Sync>;
/// Takes the error of a pass, if it had one.
type SetCondition<R> =
    Box<dyn for<'a> Fn(&'a R, Option<String>) -> BoxFuture<'a, ApiResult<()>> + Send + Sync>;

/// The parts of one controller, for the kind `R`, while it is built.
#[expect(missing_debug_implementations, reason = "only expansions name it")]
pub struct Wiring<'a, R> {
    pub(super) host: &'a Host,
    pub(super) parts: Parts<R>,
}

pub(super) struct Parts<R> {
    pub(super) spec: ControllerSpec,
    pub(super) name: Arc<str>,
    pub(super) primary: Arc<Informers<R>>,
    pub(super) strays: Option<Arc<Strays<R>>>,
    pub(super) history: Arc<History>,
    /// Each deletes one kind of remote children, and names one that is still there.
    pub(super) cleanups: Vec<Cleanup<R>>,
    pub(super) condition: Option<SetCondition<R>>,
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

fn informers<K: Resource>(
    host: &Host,
    labels: &str,
    fields: &str,
    reach: Reach,
) -> Result<Arc<Informers<K>>> {
    let kind = K::kind();
    let filter = Query::all()
        .labels(labels)
        .fields(fields)
        .into_filter(&kind)?;
    Ok(host.caches.informers(
        &kind,
        &Filter {
            metadata_only: K::METADATA_ONLY,
            ..filter
        },
        reach,
    ))
}

impl<'a, R: Resource> Wiring<'a, R> {
    pub(super) fn new(host: &'a Host, spec: ControllerSpec) -> Result<Self> {
        let primary = informers::<R>(host, spec.labels, spec.fields, Reach::default())?;
        let strays = Strays::of(host, &spec);
        let parts = Parts {
            name: spec.name.into(),
            queue: Arc::new(Queue::new(
                spec.pacing,
                spec.resync,
                host.metrics.of(spec.name),
            )),
            recorder: Recorder::new(host.events.clone(), spec.name),
            caches: primary
                .synced()
                .chain(strays.iter().flat_map(|strays| strays.all.synced()))
                .collect(),
            strays,
            history: Arc::default(),
            cleanups: Vec::new(),
            condition: None,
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

    /// `#[controller(condition = "..")]`.
    pub fn condition(
        &mut self,
        r#type: &'static str,
        conditions: fn(&mut R::Status) -> &mut Conditions,
    ) where
        R: HasStatus,
    {
        let client = self.client::<R>(vec!["status"]);
        self.parts.condition = Some(Box::new(move |object, error| {
            let condition = match error {
                Some(message) => {
                    Condition::new(r#type, false, RECONCILE_ERROR).with_message(message)
                }
                None => Condition::new(r#type, true, "Reconciled"),
            };
            let (client, condition) = (client.clone(), condition.observing(object));
            Box::pin(async move {
                match client
                    .update_status(object, |status| conditions(status).set(condition.clone()))
                    .await
                {
                    Err(error) if !error.is(ApiReason::NotFound) => Err(error),
                    _ => Ok(()),
                }
            })
        }));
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
        let primary = Cache::new(self.parts.primary.clone(), None, Arc::default());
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
        informer: &Informers<K>,
        keys_for: impl Fn(&Notification<'_, K>) -> Vec<Key> + Send + Sync + 'static,
    ) {
        let (queue, kind, changed) = (self.parts.queue.clone(), R::kind(), K::kind());
        let subscription = informer.subscribe_later(move |notification| {
            let mut keys = keys_for(notification);
            keys.dedup();
            for key in keys {
                queue.wake(
                    &kind.scoped(&key),
                    Cause {
                        source: Source::Change(changed.clone(), notification.key.clone()),
                        revision: notification.revision,
                        priority: None,
                    },
                );
            }
        });
        self.parts.subscriptions.lock().extend(subscription);
    }

    pub(super) fn cache<K: Resource>(&mut self, options: &FieldOptions) -> Result<Cache<K>> {
        let reach = Reach {
            is_cluster_wide: options.remote,
            is_optional: options.optional,
        };
        let informer = informers::<K>(self.host, options.labels, options.fields, reach)?;
        if options.optional {
            self.wake_all_when_served(&informer);
        }
        let dependents = Dependents::new(self.parts.name.clone());
        self.parts.caches.extend(informer.synced());
        self.parts.dependents.push(dependents.clone());
        let (readers, read) = (dependents.clone(), informer.clone());
        self.wake_on(&informer, move |notification| {
            readers.readers_of(notification, &read)
        });
        Ok(Cache::new(
            informer,
            Some(dependents),
            self.parts.subscriptions.clone(),
        ))
    }

    fn wake_all_when_served<K: Resource>(&self, informer: &Informers<K>) {
        for mut changes in informer.served_changes() {
            let (queue, primary) = (self.parts.queue.clone(), self.parts.primary.clone());
            let cause = Cause {
                source: Source::Served(K::kind()),
                ..Cause::default()
            };
            self.parts.tasks.lock().push(env::spawn(async move {
                while changes.changed().await.is_ok() {
                    primary
                        .list(None)
                        .iter()
                        .for_each(|object| queue.wake(&object.key(), cause.clone()));
                }
            }));
        }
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
