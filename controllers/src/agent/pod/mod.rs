//! One pod on the node: its state, the pure decisions about it, and the task that carries them out.

mod monitor;
mod plan;
mod probe;
mod report;
mod state;
mod status;
#[cfg(test)]
mod tests;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use trimtab_api::{Container, Pod, RestartPolicy};

pub(super) use self::report::report;
pub(super) use self::state::Checkpoint;
pub(super) use self::status::{Progress, progress};
pub(super) use self::worker::Worker;

/// What the sources want of a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wish {
    /// No source has vouched for it yet: what runs is left alone, and nothing is started.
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
pub(super) struct Order {
    pub(super) pod: Arc<Pod>,
    pub(super) wish: Wish,
    /// The object in the API that shows its status: the pod itself, or its mirror.
    pub(super) shown_as: Option<Arc<Pod>>,
}

/// The part that a container plays in its pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Init,
    Sidecar,
    Main,
}

/// Every container of a pod, in the order in which they start.
fn containers(pod: &Pod) -> impl Iterator<Item = (&Container, Role)> {
    let early = pod.spec.init_containers.iter().map(|container| match container.restart_policy {
        Some(RestartPolicy::Always) => (container, Role::Sidecar),
        _ => (container, Role::Init),
    });
    early.chain(pod.spec.containers.iter().map(|container| (container, Role::Main)))
}

pub(super) fn seconds(count: impl Into<i64>) -> Duration {
    Duration::from_secs(count.into().max(0).unsigned_abs())
}

fn grace_period(pod: &Pod) -> Duration {
    seconds(pod.spec.termination_grace_period_seconds.unwrap_or(30))
}

/// The longest that stopping a pod can take if nothing is amiss. Each container may get two seconds beyond the grace
/// period.
pub(super) fn time_to_stop(pod: &Pod) -> Duration {
    containers(pod).fold(grace_period(pod), |time, _| time.saturating_add(Duration::from_secs(2)))
}
