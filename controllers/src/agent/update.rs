//! What the sources tell a pod's worker.

use std::sync::Arc;
use std::time::Duration;

use trimtab_api::Pod;

/// What the sources want of a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DesiredState {
    /// No source has reported it yet: what runs is left alone, and nothing is started.
    Hold,
    Run,
    /// The agent is stopping. The next one starts the pod again, as its restart policy allows.
    Suspend,
    /// It is being deleted, with this grace period.
    Delete(Duration),
    /// It is gone from its source: stop it and forget it.
    Remove,
}

/// What a pod's worker is told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct PodUpdate {
    pub(super) pod: Arc<Pod>,
    pub(super) desired: DesiredState,
    /// The object in the API that shows its status: the pod itself, or its mirror.
    pub(super) api_pod: Option<Arc<Pod>>,
}

/// A count of seconds from the API, where a negative one is none.
pub(super) fn seconds(count: impl Into<i64>) -> Duration {
    Duration::from_secs(count.into().max(0).unsigned_abs())
}
