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

use std::time::Duration;

use trimtab_api::{Container, Pod, RestartPolicy};

pub(super) use self::report::report;
pub(super) use self::state::Checkpoint;
pub(super) use self::status::{PodProgress, progress};
pub(super) use self::worker::Worker;
use super::update::{DesiredState, PodUpdate, seconds};

/// The part that a container plays in its pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Init,
    Sidecar,
    Main,
}

/// Every container of a pod, in the order in which they start.
fn containers(pod: &Pod) -> impl Iterator<Item = (&Container, Role)> {
    let early = pod
        .spec
        .init_containers
        .iter()
        .map(|container| match container.restart_policy {
            Some(RestartPolicy::Always) => (container, Role::Sidecar),
            _ => (container, Role::Init),
        });
    early.chain(
        pod.spec
            .containers
            .iter()
            .map(|container| (container, Role::Main)),
    )
}

fn grace_period(pod: &Pod) -> Duration {
    seconds(pod.spec.termination_grace_period_seconds.unwrap_or(30))
}

/// The longest that stopping a pod can take if nothing fails. Each container may get two seconds
/// beyond the grace period.
pub(super) fn time_to_stop(pod: &Pod) -> Duration {
    containers(pod).fold(grace_period(pod), |time, _| {
        time.saturating_add(Duration::from_secs(2))
    })
}
