//! What a simulated node does next with a pod.

use std::time::Duration;

use trimtab::Time;
use trimtab_api::{
    Container, ContainerState, ContainerStatus, ContainerTerminated, Pod, PodPhase, PodStatus,
    RestartPolicy,
};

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
    /// Nothing happens before the pod changes, its task ends or its deadline comes.
    Wait {
        deadline: Option<Duration>,
    },
    /// The pod has ended.
    Nothing,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Report {
    Running,
    Succeeded,
    Failed {
        reason: &'static str,
        message: String,
    },
}

/// `task` is `None` for a pod whose image has no task.
pub(super) fn next_step(pod: &Pod, task: Option<TaskState>, now: Time) -> Step {
    if pod.metadata.deletion_timestamp.is_some() {
        return Step::Remove;
    }
    if pod.status.phase.has_ended() {
        return Step::Nothing;
    }
    if pod.status.phase != PodPhase::Running {
        return Step::Report(Report::Running);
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
    match (task, pod.spec.restart_policy) {
        (Some(TaskState::Running), _) | (None, RestartPolicy::Always) => Step::Wait { deadline },
        (Some(TaskState::NotStarted), _) | (Some(TaskState::Ended(_)), RestartPolicy::Always) => {
            Step::StartTask
        }
        (None | Some(TaskState::Ended(Ok(()))), _) => Step::Report(Report::Succeeded),
        (Some(TaskState::Ended(Err(_))), RestartPolicy::OnFailure) => Step::StartTask,
        (Some(TaskState::Ended(Err(message))), _) => Step::Report(Report::Failed {
            reason: "Error",
            message,
        }),
    }
}

impl Report {
    pub(super) fn write(&self, pod: &Pod, status: &mut PodStatus, now: Time) {
        // The edit is made again after a conflict, and phases only move forward.
        if status.phase.has_ended() {
            return;
        }
        let now = now.whole_seconds();
        let started = *status.start_time.get_or_insert(now);
        let ended = |exit_code, reason: &str, message: &str| {
            ContainerState::terminated(ContainerTerminated {
                exit_code,
                reason: reason.to_owned(),
                message: message.to_owned(),
                started_at: Some(started),
                finished_at: Some(now),
                ..ContainerTerminated::default()
            })
        };
        let (phase, state, why_not_ready) = match self {
            Self::Running => (PodPhase::Running, ContainerState::running(started), ""),
            Self::Succeeded => (
                PodPhase::Succeeded,
                ended(0, "Completed", ""),
                "PodCompleted",
            ),
            Self::Failed { reason, message } => {
                (status.reason, status.message) = ((*reason).to_owned(), message.clone());
                (PodPhase::Failed, ended(1, reason, message), "PodFailed")
            }
        };
        status.phase = phase;
        status.set_condition("Initialized", true, "", "");
        for condition in ["ContainersReady", "Ready"] {
            status.set_condition(condition, phase == PodPhase::Running, why_not_ready, "");
        }
        status.container_statuses = pod
            .spec
            .containers
            .iter()
            .map(|each| container_status(each, &state))
            .collect();
        let init_status = |each: &Container| match each.restart_policy {
            Some(RestartPolicy::Always) => container_status(each, &state),
            _ => ContainerStatus {
                ready: true,
                ..container_status(each, &ended(0, "Completed", ""))
            },
        };
        status.init_container_statuses = pod.spec.init_containers.iter().map(init_status).collect();
    }
}

fn container_status(container: &Container, state: &ContainerState) -> ContainerStatus {
    let runs = state.running.is_some();
    ContainerStatus {
        name: container.name.clone(),
        image: container.image.clone(),
        state: state.clone(),
        ready: runs,
        started: Some(runs),
        ..ContainerStatus::default()
    }
}
