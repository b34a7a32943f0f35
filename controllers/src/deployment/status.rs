//! What a Deployment reports.

use std::time::Duration;

use trimtab::Time;
use trimtab_api::{ConditionStatus, Deployment, DeploymentCondition, DeploymentStatus, ReplicaSet};

use super::history::History;
use super::plan::{bounds, count, measure};
use crate::replication::REPLICA_FAILURE;

const AVAILABLE: &str = "Available";
const PROGRESSING: &str = "Progressing";
const COMPLETE: &str = "NewReplicaSetAvailable";
const UNDER_WAY: &str = "ReplicaSetUpdated";
const TIMED_OUT: &str = "ProgressDeadlineExceeded";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum RolloutProgress {
    Complete,
    Paused,
    /// With the time left until the progress deadline, if one applies.
    UnderWay(Option<Duration>),
    TimedOut,
}

pub(super) fn report(
    deployment: &Deployment,
    history: &History,
    now: Time,
) -> (DeploymentStatus, RolloutProgress) {
    let total = |of: fn(&ReplicaSet) -> i32| {
        history
            .all()
            .map(|set| of(set))
            .fold(0, i32::saturating_add)
    };
    let available_replicas = total(|set| set.status.available_replicas);
    let mut status = DeploymentStatus {
        observed_generation: deployment.metadata.generation,
        replicas: total(|set| set.status.replicas),
        updated_replicas: history
            .current
            .as_ref()
            .map_or(0, |set| set.status.replicas),
        ready_replicas: total(|set| set.status.ready_replicas),
        available_replicas,
        unavailable_replicas: total(|set| set.spec.replicas)
            .saturating_sub(available_replicas)
            .max(0),
        ..deployment.status.clone()
    };
    let stamp = now.whole_seconds();
    let (holds, reason, message) = if count(available_replicas) >= bounds(deployment).floor {
        (
            ConditionStatus::True,
            "MinimumReplicasAvailable",
            "Enough pods are available.",
        )
    } else {
        (
            ConditionStatus::False,
            "MinimumReplicasUnavailable",
            "Too few pods are available.",
        )
    };
    set_condition(&mut status, AVAILABLE, holds, reason, message, stamp);
    let progress = track_progress(deployment, history, &mut status, now);
    match history
        .all()
        .flat_map(|set| &set.status.conditions)
        .find(|each| each.type_ == REPLICA_FAILURE)
    {
        Some(failure) => {
            set_condition(
                &mut status,
                REPLICA_FAILURE,
                failure.status,
                &failure.reason,
                &failure.message,
                stamp,
            );
        }
        None => status
            .conditions
            .retain(|each| each.type_ != REPLICA_FAILURE),
    }
    (status, progress)
}

/// The deadline runs from the `lastUpdateTime` of the `Progressing` condition, so it outlives a
/// restart.
fn track_progress(
    deployment: &Deployment,
    history: &History,
    status: &mut DeploymentStatus,
    now: Time,
) -> RolloutProgress {
    let (spec, before) = (&deployment.spec, &deployment.status);
    let set = history
        .current
        .as_ref()
        .map_or("The new ReplicaSet".to_owned(), |set| {
            format!("ReplicaSet {:?}", set.metadata.name)
        });
    // A condition about another set is of an earlier rollout.
    let earlier = before
        .condition(PROGRESSING)
        .filter(|earlier| earlier.message.starts_with(&set));
    let was = |reason: &str| earlier.is_some_and(|earlier| earlier.reason == reason);
    let (complete, advanced) = (
        is_complete(deployment, history, status),
        has_advanced(before, status),
    );
    let all_updated = status.replicas == status.updated_replicas;
    let deadline = Duration::from_secs(count(spec.progress_deadline_seconds).into());
    let stamp = now.whole_seconds();
    let mut mark = |holds, reason, message: &str| {
        set_condition(status, PROGRESSING, holds, reason, message, stamp)
    };

    if spec.paused {
        mark(
            ConditionStatus::Unknown,
            "DeploymentPaused",
            "The Deployment is paused.",
        );
        return if complete {
            RolloutProgress::Complete
        } else {
            RolloutProgress::Paused
        };
    }
    if complete {
        mark(
            ConditionStatus::True,
            COMPLETE,
            &format!("{set} is rolled out."),
        );
        return RolloutProgress::Complete;
    }
    if was(COMPLETE) && all_updated {
        // Scaling, or the loss of a pod, is no rollout.
        return RolloutProgress::UnderWay(None);
    }
    let stalled = earlier.filter(|_| !advanced && (was(UNDER_WAY) || was(TIMED_OUT)));
    let since = stalled
        .and_then(|earlier| earlier.last_update_time)
        .unwrap_or(stamp);
    if stalled.is_some() && (was(TIMED_OUT) || now >= since + deadline) {
        mark(
            ConditionStatus::False,
            TIMED_OUT,
            &format!("{set} made no progress within the deadline."),
        );
        return RolloutProgress::TimedOut;
    }
    mark(
        ConditionStatus::True,
        UNDER_WAY,
        &format!("{set} is rolling out."),
    );
    for condition in status
        .conditions
        .iter_mut()
        .filter(|each| each.type_ == PROGRESSING)
    {
        condition.last_update_time = Some(since);
    }
    RolloutProgress::UnderWay(Some((since + deadline).since(now)))
}

fn is_complete(deployment: &Deployment, history: &History, status: &DeploymentStatus) -> bool {
    let wanted = deployment.spec.replicas;
    [
        status.replicas,
        status.updated_replicas,
        status.available_replicas,
    ] == [wanted; 3]
        && history
            .current
            .as_ref()
            .is_some_and(|set| set.spec.replicas == wanted && !measure(set, 0).stale)
        && history.old.iter().all(|set| measure(set, 0).is_empty())
}

fn has_advanced(before: &DeploymentStatus, now: &DeploymentStatus) -> bool {
    let old_pods =
        |status: &DeploymentStatus| status.replicas.saturating_sub(status.updated_replicas);
    now.updated_replicas > before.updated_replicas
        || old_pods(now) < old_pods(before)
        || now.ready_replicas > before.ready_replicas
        || now.available_replicas > before.available_replicas
}

/// Leaves the times alone where nothing changed.
fn set_condition(
    status: &mut DeploymentStatus,
    type_: &str,
    holds: ConditionStatus,
    reason: &str,
    message: &str,
    now: Time,
) {
    if status.condition(type_).is_none() {
        let last_transition_time = Some(now);
        status.conditions.push(DeploymentCondition {
            type_: type_.to_owned(),
            last_transition_time,
            ..Default::default()
        });
    }
    for condition in status
        .conditions
        .iter_mut()
        .filter(|each| each.type_ == type_)
    {
        if condition.status != holds {
            condition.last_transition_time = Some(now);
        }
        if (
            condition.status,
            condition.reason.as_str(),
            condition.message.as_str(),
        ) != (holds, reason, message)
        {
            (condition.status, condition.reason, condition.message) =
                (holds, reason.to_owned(), message.to_owned());
            condition.last_update_time = Some(now);
        }
    }
}
