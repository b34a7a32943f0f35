//! The loop around an author's controller: its finalizer, its guards, and its retry policy.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tracing::Instrument;
use trimtab_core::backend::{Action, ApiReason, Patch, Write};
use trimtab_core::error::{Severity, panic_text};
use trimtab_core::resource::{Key, Meta, Object};
use trimtab_core::{Error, Result};

use super::outcome::Progress;
use super::queue::{Cause, PassResult};
use super::wiring::Parts;
use super::workers::{Workers, until_listed};
use super::{Handle, Host, Outcome, Pending, Runnable, Wiring};
use crate::cache::{Change, Notification};
use crate::client::Cluster;
use crate::client::pass::{OwnWrites, Pass};

pub(super) struct RetryController<C: Handle> {
    controller: C,
    cluster: Cluster,
    parts: Parts<C::Resource>,
    started: std::sync::atomic::AtomicBool,
}

impl<C: Handle> RetryController<C> {
    pub(super) fn build(host: &Host) -> Result<Arc<dyn Runnable>> {
        let spec = C::spec();
        let context = format!("cannot start the controller {}", spec.name);
        let mut wiring = Wiring::new(host, spec).map_err(|error| error.context(&context))?;
        let controller = C::wire(&mut wiring).map_err(|error| error.context(&context))?;
        let (parts, cluster) = (wiring.parts, host.caches.cluster().clone());
        let (queue, only, priority) = (parts.queue.clone(), parts.only, parts.priority);
        let (dependents, finalizer) = (parts.dependents.clone(), parts.spec.finalizer);
        let subscription =
            parts
                .primary
                .subscribe(move |notification: &Notification<'_, C::Resource>| {
                    let wanted = notification
                        .change
                        .and_then(Change::after)
                        .filter(|new| only(new) || holds(finalizer, &***new));
                    if wanted.is_some() || notification.change.is_none() {
                        queue.wake(
                            notification.key,
                            Cause {
                                revision: notification.revision,
                                priority: wanted.map(|new| priority(new)),
                            },
                        );
                    } else {
                        queue.forget(notification.key);
                        dependents
                            .iter()
                            .for_each(|dependents| dependents.forget(notification.key));
                    }
                });
        parts.subscriptions.lock().push(subscription);
        Ok(Arc::new(Self {
            controller,
            cluster,
            parts,
            started: false.into(),
        }))
    }

    async fn start(&self) {
        loop {
            until_listed(&self.parts.caches).await;
            match self.guarded(self.controller.start()).await {
                Ok(()) => {
                    return self
                        .started
                        .store(true, std::sync::atomic::Ordering::SeqCst);
                }
                Err(error) => {
                    tracing::error!(controller = self.parts.spec.name, "cannot start: {error}")
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn pass(self: Arc<Self>, key: Key) -> (PassResult, OwnWrites) {
        let pass = Pass::new(self.parts.name.clone(), key.clone());
        let span = tracing::info_span!("pass", controller = self.parts.spec.name, %key);
        let pass_result = pass.scope(self.reconcile(&key)).instrument(span).await;
        // Past the limit they are ended, and the caches of their kinds list again.
        let _ = tokio::time::timeout(self.parts.spec.timeout, pass.dropped.finish()).await;
        (pass_result, std::mem::take(&mut pass.writes.lock()))
    }

    /// Rare paths are boxed, here and in `attempt`: each pass allocates and moves a future as large
    /// as its largest.
    async fn reconcile(&self, key: &Key) -> PassResult {
        self.parts
            .dependents
            .iter()
            .for_each(|dependents| dependents.forget(key));
        let object = match self.parts.primary.newest(key) {
            None => return PassResult::Gone,
            Some(Err(fault)) => return PassResult::Ended(Outcome::waiting(fault)),
            Some(Ok(object)) => object,
        };
        match self.guarded(self.attempt(object.clone())).await {
            Ok(Some(outcome)) => PassResult::Ended(outcome),
            Ok(None) => PassResult::Gone,
            Err(error) => Box::pin(self.after_failure(key, &object, error)).await,
        }
    }

    /// `None` if the object is not this controller's to handle.
    async fn attempt(&self, mut object: Arc<C::Resource>) -> Result<Option<Outcome>> {
        let finalizer = self.parts.spec.finalizer;
        let held = holds(finalizer, &*object);
        if !object.meta().is_deleting() {
            if !(self.parts.only)(&object) {
                return Ok(None);
            }
            if let Some(finalizer) = finalizer.filter(|_| !held) {
                let Some(holding) = Box::pin(self.set_finalizer(&object, finalizer, true)).await?
                else {
                    return Ok(None);
                };
                object = holding;
            }
        }
        if !object.meta().is_deleting() {
            return self.controller.handle(&object).await.map(Some);
        }
        match finalizer {
            None if (self.parts.only)(&object) => self.controller.finalize(&object).await.map(Some),
            Some(finalizer) if holds(Some(finalizer), &*object) => {
                let outcome = self.controller.finalize(&object).await?;
                if outcome.progress == Progress::Done {
                    Box::pin(self.set_finalizer(&object, finalizer, false)).await?;
                }
                Ok(Some(outcome))
            }
            _ => Ok(None),
        }
    }

    /// Adds or removes only this controller's entry, on the newest state. `None` if the object is
    /// gone.
    async fn set_finalizer(
        &self,
        object: &Arc<C::Resource>,
        ours: &str,
        held: bool,
    ) -> Result<Option<Arc<C::Resource>>> {
        let (kind, key, mut current) = (&self.parts.spec.kind, object.key(), object.clone());
        loop {
            if holds(Some(ours), &*current) == held || (held && current.meta().is_deleting()) {
                return Ok(Some(current));
            }
            let others = current
                .meta()
                .finalizers()
                .iter()
                .map(String::as_str)
                .filter(|name| *name != ours);
            let finalizers: Value = others.chain(held.then_some(ours)).collect();
            let version = current.meta().resource_version();
            let patch =
                json!({ "metadata": { "resourceVersion": version, "finalizers": finalizers } });
            let answer = match self
                .cluster
                .write(Write::new(
                    kind,
                    key.clone(),
                    Action::Patch(Patch::Merge(patch)),
                ))
                .await
            {
                Ok(_) if !held => return Ok(None),
                Ok(written) => Ok(written.document),
                Err(error) if error.is(ApiReason::Conflict) => {
                    self.cluster.fetch(kind, &key).await.map(Some)
                }
                Err(error) => Err(error),
            };
            current = match answer {
                Ok(Some(document)) if document.uid() == object.uid() => {
                    self.cluster.decode(&document)?
                }
                Err(error) if !error.is(ApiReason::NotFound) => {
                    return Err(Error::from(error).context("finalizer"));
                }
                _ => return Ok(None),
            };
            tokio::task::consume_budget().await;
        }
    }

    async fn after_failure(&self, key: &Key, object: &C::Resource, error: Error) -> PassResult {
        // Losing a race with a deletion is no failure.
        if self
            .parts
            .primary
            .get(key)
            .is_none_or(|current| current.uid() != object.uid())
        {
            return PassResult::Gone;
        }
        let attempts = self.parts.queue.attempts(key);
        let policy_allows = || {
            self.parts.spec.retry.allows(&attempts)
                && (self.parts.retry_if)(object, &error, &attempts)
        };
        let retries = match error.severity() {
            Severity::Transient => true,
            Severity::Fatal => false,
            Severity::Ordinary => {
                std::panic::catch_unwind(AssertUnwindSafe(policy_allows)).unwrap_or(true)
            }
        };
        if retries {
            let lost_a_race = error
                .downcast_ref::<trimtab_core::ApiError>()
                .is_some_and(|error| {
                    matches!(
                        error.reason(),
                        ApiReason::Conflict | ApiReason::NotFound | ApiReason::AlreadyExists
                    )
                });
            if attempts.retries < 3 && (lost_a_race || error.severity() == Severity::Transient) {
                tracing::debug!("will retry: {error}");
            } else {
                tracing::warn!(retries = attempts.retries, "will retry: {error}");
            }
            return PassResult::Retry(error.to_string());
        }
        if let Err(second) = self.guarded(self.controller.gave_up(object, &error)).await {
            tracing::warn!(
                "will retry, because giving up failed too: {second}; the first error: {error}"
            );
            return PassResult::Retry(second.to_string());
        }
        tracing::error!(retries = attempts.retries, "gave up: {error}");
        self.parts
            .recorder
            .warning(object, "GaveUp", error.to_string());
        self.parts.queue.metrics.give_ups.inc();
        PassResult::GaveUp(error.to_string())
    }

    /// Turns a panic or a hang of the author's code into an error.
    async fn guarded<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let (limit, metrics) = (self.parts.spec.timeout, &self.parts.queue.metrics);
        match tokio::time::timeout(limit, AssertUnwindSafe(work).catch_unwind()).await {
            Ok(Ok(result)) => result,
            Ok(Err(panic)) => {
                metrics.panics.inc();
                Err(Error::new(format!(
                    "the pass panicked: {}",
                    panic_text(&*panic)
                )))
            }
            Err(_) => {
                metrics.timeouts.inc();
                Err(Error::new(format!(
                    "the pass did not end within {limit:?}, which #[controller(timeout)] sets"
                )))
            }
        }
    }
}

fn holds(finalizer: Option<&str>, object: &impl Object) -> bool {
    finalizer.is_some_and(|ours| object.meta().finalizers().iter().any(|name| name == ours))
}

impl<C: Handle> Runnable for RetryController<C> {
    fn run(self: Arc<Self>, stop: Arc<Notify>) -> futures::future::BoxFuture<'static, ()> {
        Box::pin(async move {
            tokio::select! {
                biased;
                () = stop.notified() => return,
                () = self.start() => {}
            }
            let (queue, caches) = (self.parts.queue.clone(), self.parts.caches.clone());
            let workers = Workers {
                queue,
                caches,
                limit: self.parts.spec.workers.max(1),
                stop,
            };
            workers.run(|key| Box::pin(self.clone().pass(key))).await;
        })
    }

    fn activity(&self) -> (usize, u64) {
        let (unsettled, wakes) = self.parts.queue.activity();
        (
            unsettled + usize::from(!self.started.load(std::sync::atomic::Ordering::SeqCst)),
            wakes,
        )
    }

    fn pending(&self) -> Vec<Pending> {
        let (controller, kind) = (self.parts.spec.name, &self.parts.spec.kind);
        let keys = self.parts.queue.pending().into_iter();
        keys.map(|(key, state, reason)| Pending {
            controller,
            kind: kind.clone(),
            key,
            state,
            reason,
        })
        .collect()
    }

    fn measure(&self) {
        self.parts.queue.measure();
    }
}

impl<C: Handle> Drop for RetryController<C> {
    fn drop(&mut self) {
        // Observers and pollers may hold clones of the fields that hold them.
        let held = (
            std::mem::take(&mut *self.parts.subscriptions.lock()),
            std::mem::take(&mut *self.parts.tasks.lock()),
        );
        drop(held);
    }
}
