//! The status that a simulated node gives a pod.

use trimtab::Time;
use trimtab_api::{
    Container, ContainerState, ContainerStatus, ContainerTerminated, Pod, PodPhase, PodStatus,
    RestartPolicy,
};

/// Tells the readiness that a behavior withholds from one that a test has written itself.
const HELD_BACK: &str = "trimtab.dev/simulate keeps the containers from being ready";
const BACK_OFF: &str = "CrashLoopBackOff";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Report {
    Running {
        ready: bool,
    },
    /// The containers were restarted, exited again with this code, and wait for the next restart.
    Crashed(i32),
    /// The containers exited with this code, and are not restarted.
    Exited(i32),
    Failed {
        reason: &'static str,
        message: String,
    },
}

pub(super) fn is_held_back(pod: &Pod) -> bool {
    let ready = pod.status.condition("Ready");
    ready.is_some_and(|ready| ready.message == HELD_BACK)
}

/// For containers that wait for a restart: their restarts so far, and when they last exited.
pub(super) fn last_crash(pod: &Pod) -> Option<(i32, Time)> {
    let first = pod.status.container_statuses.first()?;
    let exit = first.last_state.terminated.as_ref()?;
    (first.state.waiting.is_some() && is_held_back(pod))
        .then_some((first.restart_count, exit.finished_at?))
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
        let exited = |code| ended(code, if code == 0 { "Completed" } else { "Error" }, "");
        let (running, held_back) = (
            ContainerState::running(started),
            ("ContainersNotReady", HELD_BACK),
        );
        let (phase, state, (reason, message)) = match self {
            Self::Running { ready: true } => (PodPhase::Running, running.clone(), ("", "")),
            Self::Running { ready: false } => (PodPhase::Running, running.clone(), held_back),
            Self::Crashed(_) => {
                let waiting =
                    ContainerState::waiting(BACK_OFF, "back-off restarting the container");
                (PodPhase::Running, waiting, held_back)
            }
            Self::Exited(0) => (PodPhase::Succeeded, exited(0), ("PodCompleted", "")),
            Self::Exited(code) => (PodPhase::Failed, exited(*code), ("PodFailed", "")),
            Self::Failed { reason, message } => {
                (status.reason, status.message) = ((*reason).to_owned(), message.clone());
                (
                    PodPhase::Failed,
                    ended(1, reason, message),
                    ("PodFailed", ""),
                )
            }
        };
        let ready = *self == Self::Running { ready: true };
        status.phase = phase;
        status.set_condition("Initialized", true, "", "");
        for condition in ["ContainersReady", "Ready"] {
            status.set_condition(condition, ready, reason, message);
        }

        let earlier = std::mem::take(&mut status.container_statuses);
        let main_status = |container: &Container| {
            let mut new = container_status(container, &state, ready);
            let mut restarts = false;
            if let Some(old) = earlier.iter().find(|old| old.name == container.name) {
                (new.restart_count, new.last_state) = (old.restart_count, old.last_state.clone());
                restarts = old
                    .state
                    .waiting
                    .as_ref()
                    .is_some_and(|it| it.reason == BACK_OFF)
                    && !matches!(self, Self::Failed { .. });
            }
            if let Self::Crashed(code) = self {
                (new.last_state, restarts) = (exited(*code), true);
            }
            new.restart_count = new.restart_count.saturating_add(restarts.into());
            new
        };
        status.container_statuses = pod.spec.containers.iter().map(main_status).collect();
        let init_status = |each: &Container| match each.restart_policy {
            Some(RestartPolicy::Always) if phase.has_ended() => {
                container_status(each, &state, false)
            }
            Some(RestartPolicy::Always) => container_status(each, &running, true),
            _ => container_status(each, &exited(0), true),
        };
        status.init_container_statuses = pod.spec.init_containers.iter().map(init_status).collect();
    }
}

fn container_status(container: &Container, state: &ContainerState, ready: bool) -> ContainerStatus {
    ContainerStatus {
        name: container.name.clone(),
        image: container.image.clone(),
        state: state.clone(),
        ready,
        started: Some(state.running.is_some()),
        ..ContainerStatus::default()
    }
}
