//! Waking keys from outside: a poller, a timer, a channel.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use trimtab_core::env::Task;
use trimtab_core::error::panic_text;
use trimtab_core::resource::{Key, Resource};
use trimtab_core::{Result, env};

use super::{Capability, FieldOptions};
use crate::cache::Informers;
use crate::controller::queue::{Cause, Queue};
use crate::controller::{Access, Wiring};

/// Wakes keys of the kind that the controller handles. It is cheap to clone.
pub struct Trigger<K> {
    controller: &'static str,
    queue: Arc<Queue<Key>>,
    objects: Arc<Informers<K>>,
    tasks: Weak<Mutex<Vec<Task>>>,
}

impl<K> std::fmt::Debug for Trigger<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Trigger")
            .field("kind", &self.objects.kind)
            .finish_non_exhaustive()
    }
}

impl<K> Clone for Trigger<K> {
    fn clone(&self) -> Self {
        Self {
            controller: self.controller,
            queue: self.queue.clone(),
            objects: self.objects.clone(),
            tasks: self.tasks.clone(),
        }
    }
}

/// The last answer of a poller.
pub struct Polled<T>(Arc<Mutex<BTreeMap<Key, T>>>);

impl<T> std::fmt::Debug for Polled<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Polled").finish_non_exhaustive()
    }
}

impl<T> Clone for Polled<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Polled<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone> Polled<T> {
    /// What the last successful fetch gave for a key.
    pub fn get(&self, key: &Key) -> Option<T> {
        self.0.lock().get(key).cloned()
    }
}

impl<K: Resource> Trigger<K> {
    /// Asks for a pass of one key.
    pub fn wake(&self, key: impl Into<Key>) {
        self.queue
            .wake(&self.objects.kind.scoped(&key.into()), Cause::default());
    }

    /// Asks for a pass of every key.
    pub fn wake_all(&self) {
        self.objects
            .list(None)
            .iter()
            .for_each(|object| self.wake(object.key()));
    }

    /// Runs a task until the controller stops or loses its leadership. A panic ends the task, and
    /// is logged and counted as that of a pass is.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(tasks) = self.tasks.upgrade() {
            let mut tasks = tasks.lock();
            if tasks.len() == tasks.capacity() {
                tasks.retain(|task| !task.is_finished());
            }
            let trigger = self.clone();
            tasks.push(env::spawn(async move {
                trigger
                    .report_panic("a task panicked and has ended", task)
                    .await
            }));
        }
    }

    /// Follows a source that has no watch. Now and after each period, `fetch` replaces the content
    /// of `into`, and each key whose value appeared, changed or went is woken. A fetch that fails
    /// or panics changes nothing, and the next one follows as usual.
    pub fn poll<T, F>(
        &self,
        period: Duration,
        into: &Polled<T>,
        mut fetch: impl FnMut() -> F + Send + 'static,
    ) where
        T: PartialEq + Send + 'static,
        F: Future<Output = Result<BTreeMap<Key, T>>> + Send,
    {
        let (trigger, into) = (self.clone(), into.clone());
        self.spawn(async move {
            loop {
                let round = async {
                    match fetch().await {
                        Ok(new) => trigger.replace(&into, new),
                        Err(error) => {
                            let (controller, kind) = (trigger.controller, &trigger.objects.kind);
                            tracing::warn!(controller, "a poll for {kind} failed: {error}");
                        }
                    }
                };
                trigger
                    .report_panic("a poll panicked and will be tried again", round)
                    .await;
                tokio::time::sleep(period).await;
            }
        });
    }

    fn replace<T: PartialEq>(&self, polled: &Polled<T>, new: BTreeMap<Key, T>) {
        let mut held = polled.0.lock();
        // Woken first, so that a comparison that panics loses no change. The lock keeps passes from
        // the old answer.
        held.keys()
            .chain(new.keys())
            .filter(|key| held.get(*key) != new.get(*key))
            .for_each(|key| self.wake(key));
        *held = new;
    }

    async fn report_panic(&self, consequence: &str, work: impl Future<Output = ()>) {
        if let Err(panic) = AssertUnwindSafe(work).catch_unwind().await {
            self.queue.metrics.panics.inc();
            tracing::error!(
                controller = self.controller,
                "{consequence}: {}",
                panic_text(&*panic)
            );
        }
    }
}

impl<R: Resource> Capability<R> for Trigger<R> {
    fn access(_: &FieldOptions) -> Vec<Access> {
        Vec::new()
    }

    fn wire(wiring: &mut Wiring<'_, R>, _: &FieldOptions) -> Result<Self> {
        let parts = &wiring.parts;
        Ok(Self {
            controller: parts.spec.name,
            queue: parts.queue.clone(),
            objects: parts.primary.clone(),
            tasks: Arc::downgrade(&parts.tasks),
        })
    }
}
