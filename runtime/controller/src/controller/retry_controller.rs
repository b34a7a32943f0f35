//! The loop around an author's controller: its finalizer, its guards, and its retry policy.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tracing::Instrument;
use trimtab_core::backend::{Action, ApiError, ApiReason, ApiResult, Patch, Write};
use trimtab_core::error::{Severity, panic_text};
use trimtab_core::resource::{Key, Meta, Object};
use trimtab_core::{Error, Result};

use super::outcome::Progress;
use super::queue::PassResult;
use super::recorder::MESSAGE_BYTES;
use super::report::{ControllerReport, Wanted};
use super::wiring::Parts;
use super::workers::{Workers, until_listed};
use super::{Handle, Host, Outcome, Pending, Runnable, Wiring};

use crate::cache::Missing;
use crate::client::Cluster;
use crate::client::pass::{OwnWrites, Pass};

/// The reason of the event, and of the condition, that tell of a pass that keeps failing.
pub(super) const RECONCILE_ERROR: &str = "ReconcileError";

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
        parts.follow_own_kind();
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
        let span = tracing::info_span!("pass", controller = self.parts.spec.name, %key, otel.status_code = tracing::field::Empty);
        let (source, started) = (self.parts.queue.source(&key), tokio::time::Instant::now());
        let pass_result = pass
            .scope(self.reconcile(&key))
            .instrument(span.clone())
            .await;
        if matches!(pass_result, PassResult::Retry(_) | PassResult::GaveUp(_)) {
            span.record("otel.status_code", "ERROR");
        }
        drop(span);
        // Past the limit they are ended, and the caches of their kinds list again.
        let _ = tokio::time::timeout(self.parts.spec.timeout, pass.dropped.finish()).await;
        let trace = std::mem::take(&mut *pass.trace.lock());
        self.parts
            .history
            .record(&key, &pass_result, source, started.elapsed(), trace);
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
            None if self.parts.has_stray(key) => match Box::pin(self.fetch(key)).await {
                Ok(object) => object,
                Err(error) if error.is(ApiReason::NotFound) => return PassResult::Gone,
                Err(error) => return PassResult::Retry(error.to_string()),
            },
            None => return PassResult::Gone,
            Some(Err(fault)) => return PassResult::Ended(Outcome::waiting(fault)),
            Some(Ok(object)) => object,
        };
        let attempt = async {
            let outcome = match self.attempt(object.clone()).await {
                Err(error) if error.downcast_ref::<Missing>().is_some() => {
                    Some(Outcome::waiting(error.to_string()))
                }
                outcome => outcome?,
            };
            if let Some(set) = self.parts.condition.as_ref().filter(|_| outcome.is_some()) {
                set(&object, None).await?;
            }
            Ok(outcome)
        };
        match self.guarded(attempt).await {
            Ok(Some(outcome)) => PassResult::Ended(outcome),
            Ok(None) => PassResult::Gone,
            Err(error) => Box::pin(self.after_failure(key, &object, error)).await,
        }
    }

    async fn fetch(&self, key: &Key) -> ApiResult<Arc<C::Resource>> {
        let document = self.cluster.fetch(&self.parts.spec.kind, key).await?;
        match document.is_deleting() {
            true => self.cluster.decode(&document),
            false => Err(ApiError::not_found(document.kind(), key)),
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
                    for cleanup in &self.parts.cleanups {
                        if let Some(left) = cleanup(&object).await? {
                            return Ok(Some(Outcome::waiting(format!("{left} is still there"))));
                        }
                    }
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
            .map_or(!self.parts.has_stray(key), |current| {
                current.uid() != object.uid()
            })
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
            if self.parts.queue.take_warning(key) {
                self.tell_user(object, RECONCILE_ERROR, &error).await;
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
        self.tell_user(object, "GaveUp", &error).await;
        self.parts.queue.metrics.give_ups.inc();
        PassResult::GaveUp(error.to_string())
    }

    async fn tell_user(&self, object: &C::Resource, reason: &str, error: &Error) {
        let mut message = error.to_string();
        message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
        self.parts.recorder.warning(object, reason, &message);
        if let Some(set) = &self.parts.condition
            && let Err(error) = self
                .guarded(async { Ok(set(object, Some(message)).await?) })
                .await
        {
            tracing::warn!("cannot put the error in the status: {error}");
        }
    }

    /// Turns a panic or a hang of the author's code into an error.
    async fn guarded<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let (limit, metrics) = (self.parts.spec.timeout, &self.parts.queue.metrics);
        match tokio::time::timeout(limit, AssertUnwindSafe(work).catch_unwind()).await {
            Ok(Ok(result)) => result,
            Ok(Err(panic)) => {
                metrics.panics.inc();
                metrics
                    .first_panic
                    .get_or_init(|| format!("{}: {}", self.parts.spec.name, panic_text(&*panic)));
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

pub(super) fn holds(finalizer: Option<&str>, object: &impl Object) -> bool {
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

    fn report(&self, wanted: Option<&Wanted>) -> Option<ControllerReport> {
        let Parts {
            spec,
            queue,
            primary,
            history,
            only,
            ..
        } = &self.parts;
        if wanted.is_some_and(|wanted| !wanted.is_of(&spec.kind)) {
            return None;
        }
        let standings = queue.standings();
        let asked = wanted.map(|wanted| {
            let handled = primary.list(None).into_iter().filter(|object| only(object));
            let keys = handled
                .map(|object| object.key())
                .chain(standings.keys().cloned());
            Vec::from_iter(BTreeSet::from_iter(keys.filter(|key| wanted.matches(key))))
        });
        Some(ControllerReport::new(
            spec.name, &spec.kind, &standings, history, asked,
        ))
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
