//! Recording events.

use std::sync::Arc;

use trimtab_core::env;
use trimtab_core::env::Task;
use trimtab_core::resource::Resource;

use super::Runnable;
use super::events::{EventSink, Occurrence};
use crate::Cluster;

/// Longer messages are cut, as Kubernetes does.
pub(super) const MESSAGE_BYTES: usize = 1024;

/// Records events. That never blocks or fails, and a repeat only raises the count of the earlier
/// event.
#[derive(Clone)]
pub struct Recorder {
    sink: Arc<EventSink>,
    component: &'static str,
    /// What stores the events, unless a manager does.
    _task: Option<Arc<Task>>,
}

impl std::fmt::Debug for Recorder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recorder")
            .field("component", &self.component)
            .finish_non_exhaustive()
    }
}

impl Recorder {
    pub(super) fn new(sink: Arc<EventSink>, component: &'static str) -> Self {
        Self {
            sink,
            component,
            _task: None,
        }
    }

    /// The same, with another source for its events.
    pub(super) fn for_component(self, component: &'static str) -> Self {
        Self { component, ..self }
    }

    /// A recorder for code outside any controller. Events that are not stored when its last clone
    /// is dropped are lost.
    pub fn standalone(cluster: &Cluster, component: &'static str) -> Self {
        let sink = EventSink::new(cluster.clone());
        Self {
            _task: Some(Arc::new(env::spawn(sink.clone().run(Arc::default())))),
            sink,
            component,
        }
    }

    /// Records something expected. The reason is one word in upper camel case, such as `Scheduled`.
    pub fn normal(&self, object: &impl Resource, reason: &str, message: impl Into<String>) {
        self.record(object, "Normal", reason, message.into());
    }

    /// Records something that went wrong.
    pub fn warning(&self, object: &impl Resource, reason: &str, message: impl Into<String>) {
        self.record(object, "Warning", reason, message.into());
    }

    fn record<K: Resource>(
        &self,
        object: &K,
        severity: &'static str,
        reason: &str,
        mut message: String,
    ) {
        message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
        let (uid, key, component) = (object.uid().to_owned(), object.key(), self.component);
        tracing::debug!(%key, reason, "event: {message}");
        self.sink.record(
            K::kind(),
            Occurrence {
                uid,
                key,
                component,
                severity,
                reason: reason.to_owned(),
                message,
            },
        );
    }
}
