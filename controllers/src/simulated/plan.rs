//! What a simulated node does next with a pod.

use std::time::Duration;

use trimtab::Time;
use trimtab_api::{Pod, PodPhase, RestartPolicy};

use super::behavior::PodBehavior;
use super::report::{Report, is_held_back, last_crash};

const FIRST_BACKOFF: Duration = Duration::from_secs(10);
const MAX_BACKOFF: Duration = Duration::from_secs(300);

/// The state of the task that stands in for a pod's program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum TaskState {
    NotStarted,
    Running,
    Ended(Result<(), String>),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// There is no process to wait for.
    Remove,
    Report(Report),
    StartTask,
    /// Nothing happens before the pod changes, its task ends or this time has passed.
    Wait {
        deadline: Option<Duration>,
    },
    /// The pod has ended.
    Nothing,
}

/// `task` is `None` for a pod whose image has no task, or that has a behavior.
pub(super) fn next_step(
    pod: &Pod,
    behavior: Option<PodBehavior>,
    task: Option<TaskState>,
    now: Time,
) -> Step {
    if pod.metadata.deletion_timestamp.is_some() {
        return Step::Remove;
    }
    if pod.status.phase.has_ended() {
        return Step::Nothing;
    }
    // A pod that is to fail must never look ready, or a rollout would go on.
    let is_to_be_ready = matches!(behavior, None | Some(PodBehavior::Run));
    if pod.status.phase != PodPhase::Running {
        return Step::Report(Report::Running {
            ready: is_to_be_ready,
        });
    }
    let allowed = pod
        .spec
        .active_deadline_seconds
        .map(|seconds| Duration::from_secs(seconds.unsigned_abs()));
    let deadline = allowed
        .zip(pod.status.start_time)
        .map(|(allowed, started)| (started + allowed).since(now));
    if deadline == Some(Duration::ZERO) {
        let message = "The pod ran for longer than its activeDeadlineSeconds".to_owned();
        return Step::Report(Report::Failed {
            reason: "DeadlineExceeded",
            message,
        });
    }
    if let Some(PodBehavior::Exit(code)) = behavior {
        return after_exit(pod, code, deadline, now);
    }
    if is_held_back(pod) == is_to_be_ready || last_crash(pod).is_some() {
        return Step::Report(Report::Running {
            ready: is_to_be_ready,
        });
    }
    if behavior.is_some() {
        return Step::Wait { deadline };
    }
    match (task, pod.spec.restart_policy) {
        (Some(TaskState::Running), _) | (None, RestartPolicy::Always) => Step::Wait { deadline },
        (Some(TaskState::NotStarted), _) | (Some(TaskState::Ended(_)), RestartPolicy::Always) => {
            Step::StartTask
        }
        (None | Some(TaskState::Ended(Ok(()))), _) => Step::Report(Report::Exited(0)),
        (Some(TaskState::Ended(Err(_))), RestartPolicy::OnFailure) => Step::StartTask,
        (Some(TaskState::Ended(Err(message))), _) => Step::Report(Report::Failed {
            reason: "Error",
            message,
        }),
    }
}

/// The containers end as soon as they start, so only the restart policy decides.
fn after_exit(pod: &Pod, code: i32, deadline: Option<Duration>, now: Time) -> Step {
    let restart_in = last_crash(pod).map_or(Duration::ZERO, |(restarts, at)| {
        let doublings = restarts.saturating_sub(1).clamp(0, 8).unsigned_abs();
        (at + (FIRST_BACKOFF * (1 << doublings)).min(MAX_BACKOFF)).since(now)
    });
    match (pod.spec.restart_policy, code) {
        (RestartPolicy::Never, _) | (RestartPolicy::OnFailure, 0) => {
            Step::Report(Report::Exited(code))
        }
        _ if restart_in.is_zero() => Step::Report(Report::Crashed(code)),
        _ => Step::Wait {
            deadline: Some(deadline.map_or(restart_in, |left| left.min(restart_in))),
        },
    }
}
