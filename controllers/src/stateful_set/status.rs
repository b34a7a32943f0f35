//! What a StatefulSet reports.

use std::sync::Arc;

use trimtab::{Meta, Object};
use trimtab_api::{Pod, PodPhase, StatefulSet, StatefulSetStatus, UpdateStrategyType};

use crate::workloads::availability::Availability;
use crate::workloads::number;
use crate::workloads::revisions::REVISION_LABEL;

pub(super) fn is_running_and_ready(pod: &Pod) -> bool {
    pod.status.phase == PodPhase::Running && pod.is_ready()
}

/// `current` and `update` name revisions. A rollout that is complete makes them the same.
pub(super) fn report(
    set: &StatefulSet,
    pods: &[Arc<Pod>],
    current: &str,
    update: &str,
    availability: Availability,
) -> StatefulSetStatus {
    let count =
        |counts: &dyn Fn(&Pod) -> bool| number(pods.iter().filter(|pod| counts(pod)).count());
    let of_revision = |name: &str| {
        count(&|pod| !pod.metadata.is_deleting() && pod.label(REVISION_LABEL) == Some(name))
    };
    let (ready_replicas, updated_replicas) = (count(&is_running_and_ready), of_revision(update));
    let is_rolled_out = set.spec.update_strategy.type_ == UpdateStrategyType::RollingUpdate
        && updated_replicas.min(ready_replicas) >= set.spec.replicas;
    let current = if is_rolled_out { update } else { current };
    StatefulSetStatus {
        observed_generation: set.metadata.generation,
        replicas: number(pods.len()),
        ready_replicas,
        available_replicas: count(&|pod| is_running_and_ready(pod) && availability.holds(pod)),
        current_replicas: of_revision(current),
        updated_replicas,
        current_revision: current.to_owned(),
        update_revision: update.to_owned(),
        collision_count: set.status.collision_count.or(Some(0)),
        ..set.status.clone()
    }
}
