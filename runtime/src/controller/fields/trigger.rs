//! Waking keys from outside: a poller, a timer, a channel.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::{Capability, FieldOptions};
use crate::Result;
use crate::cache::Informer;
use crate::controller::queue::{Cause, Queue};
use crate::controller::{Access, Wiring};
use crate::env::{self, Task};
use crate::resource::{Key, Resource};

/// Wakes keys of the kind that the controller handles. It is cheap to clone.
pub struct Trigger<K> {
    queue: Arc<Queue<Key>>,
    objects: Arc<Informer<K>>,
    tasks: Weak<Mutex<Vec<Task>>>,
}

impl<K> std::fmt::Debug for Trigger<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Trigger").field("kind", &self.objects.kind).finish_non_exhaustive()
    }
}

impl<K> Clone for Trigger<K> {
    fn clone(&self) -> Self {
        Self { queue: self.queue.clone(), objects: self.objects.clone(), tasks: self.tasks.clone() }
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
        self.queue.wake(&crate::client::scoped(&self.objects.kind, &key.into()), Cause::default());
    }

    /// Asks for a pass of every key.
    pub fn wake_all(&self) {
        self.objects.list(None).iter().for_each(|object| self.wake(object.key()));
    }

    /// Runs a task until the controller stops or loses its leadership.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(tasks) = self.tasks.upgrade() {
            let mut tasks = tasks.lock();
            if tasks.len() == tasks.capacity() {
                tasks.retain(|task| !task.is_finished());
            }
            tasks.push(env::spawn(task));
        }
    }

    /// Follows a source that has no watch. Now and after each period, `fetch` replaces the content of `into`, and
    /// each key whose value appeared, changed or went is woken. A failed fetch changes nothing.
    pub fn poll<T, F>(&self, period: Duration, into: &Polled<T>, mut fetch: impl FnMut() -> F + Send + 'static)
    where
        T: PartialEq + Send + 'static,
        F: Future<Output = Result<BTreeMap<Key, T>>> + Send,
    {
        let (trigger, into) = (self.clone(), into.clone());
        self.spawn(async move {
            loop {
                match fetch().await {
                    Ok(new) => {
                        let mut held = into.0.lock();
                        let old = std::mem::replace(&mut *held, new);
                        let changed = old.keys().chain(held.keys()).filter(|key| old.get(*key) != held.get(*key));
                        changed.for_each(|key| trigger.wake(key));
                    }
                    Err(error) => tracing::warn!("a poll for {} failed: {error}", trigger.objects.kind),
                }
                tokio::time::sleep(period).await;
            }
        });
    }
}

impl<R: Resource> Capability<R> for Trigger<R> {
    fn access(_: &FieldOptions) -> Vec<Access> {
        Vec::new()
    }

    fn wire(wiring: &mut Wiring<'_, R>, _: &FieldOptions) -> Result<Self> {
        let parts = &wiring.parts;
        Ok(Self { queue: parts.queue.clone(), objects: parts.primary.clone(), tasks: Arc::downgrade(&parts.tasks) })
    }
}
