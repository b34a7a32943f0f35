//! A pod's state, in the words of the API.

use trimtab::Time;
use trimtab_api::{
    ConditionStatus, Container, ContainerState, ContainerStatus, ContainerTerminated, IpAddress,
    Pod, PodPhase, PodStatus,
};

use super::plan::PodSnapshot;
use super::{DesiredState, Role, containers};
use crate::agent::runtime::{Run, Termination};

pub(in crate::agent) const BACK_OFF: &str = "CrashLoopBackOff";
const CREATING: &str = "ContainerCreating";
const INITIALIZING: &str = "PodInitializing";

impl PodSnapshot<'_> {
    /// The part of the status that the node decides, without the readiness that gates add.
    pub(super) fn status(self, pod_ip: &str, host_ip: &str) -> PodStatus {
        let addresses = |ip: &str| {
            (!ip.is_empty()).then(|| IpAddress {
                ip: ip.to_owned(),
                ..IpAddress::default()
            })
        };
        let mut status = PodStatus {
            observed_generation: self.pod.metadata.generation,
            phase: self.phase(),
            start_time: Some(self.state.started.whole_seconds()),
            pod_ip: pod_ip.to_owned(),
            pod_ips: addresses(pod_ip).into_iter().collect(),
            host_ip: host_ip.to_owned(),
            host_ips: addresses(host_ip).into_iter().collect(),
            ..PodStatus::default()
        };
        let mut unready = Vec::new();
        for (container, role) in containers(self.pod) {
            let each = self.container_status(container, role);
            if role != Role::Init && !each.ready {
                unready.push(container.name.as_str());
            }
            let list = if role == Role::Main {
                &mut status.container_statuses
            } else {
                &mut status.init_container_statuses
            };
            list.push(each);
        }
        if self.state.past_deadline {
            status.reason = "DeadlineExceeded".to_owned();
            status.message = "The pod ran for longer than its activeDeadlineSeconds".to_owned();
        }
        self.add_conditions(&mut status, &unready);
        status
    }

    fn phase(self) -> PodPhase {
        match self.terminal_phase() {
            Some(phase) if self.state.is_idle() => phase,
            _ if self
                .pod
                .spec
                .containers
                .iter()
                .any(|container| self.record(container).run.is_none()) =>
            {
                PodPhase::Pending
            }
            _ => PodPhase::Running,
        }
    }

    fn add_conditions(self, status: &mut PodStatus, unready: &[&str]) {
        match self
            .awaited()
            .and_then(|index| containers(self.pod).nth(index))
        {
            None => status.set_condition("Initialized", true, "", ""),
            Some((init, _)) => {
                let message = format!("containers with incomplete status: [{}]", init.name);
                status.set_condition("Initialized", false, "ContainersNotInitialized", &message);
            }
        }
        let (reason, message) = match status.phase {
            PodPhase::Succeeded => ("PodCompleted", String::new()),
            PodPhase::Failed => ("PodFailed", String::new()),
            _ if unready.is_empty() => ("", String::new()),
            _ => (
                "ContainersNotReady",
                format!("containers with unready status: [{}]", unready.join(" ")),
            ),
        };
        for condition in ["ContainersReady", "Ready"] {
            status.set_condition(condition, reason.is_empty(), reason, &message);
        }
        status
            .conditions
            .iter_mut()
            .for_each(|condition| condition.last_transition_time = None);
    }

    fn container_status(self, container: &Container, role: Role) -> ContainerStatus {
        let record = self.record(container);
        let state_of = |run: Option<&Run>| run.map(run_state).unwrap_or_default();
        let (state, last_state) = match self.why_waiting(container, role) {
            Some(waiting) => (waiting, state_of(record.run.as_ref())),
            None => (
                state_of(record.run.as_ref()),
                state_of(record.previous.as_ref()),
            ),
        };
        let is_serving = record.ready && record.stopping.is_none() && !record.unhealthy;
        ContainerStatus {
            name: container.name.clone(),
            state,
            last_state,
            ready: if role == Role::Init {
                record.has_succeeded()
            } else {
                is_serving
            },
            started: Some(record.started),
            restart_count: record
                .run
                .as_ref()
                .map_or(0, |run| i32::try_from(run.attempt).unwrap_or(i32::MAX)),
            image: record
                .run
                .as_ref()
                .map_or(&container.image, |run| &run.image)
                .clone(),
            container_id: record
                .run
                .as_ref()
                .map(|run| run.id.clone())
                .unwrap_or_default(),
            ..ContainerStatus::default()
        }
    }

    fn why_waiting(self, container: &Container, role: Role) -> Option<ContainerState> {
        let record = self.record(container);
        // The next agent may have what this one lacks.
        if let Some(start_backoff) = record
            .start_backoff
            .as_ref()
            .filter(|_| self.desired != DesiredState::Suspend)
        {
            return Some(ContainerState::waiting(
                start_backoff.error.reason,
                &start_backoff.error.message,
            ));
        }
        if record.run.is_none() {
            return Some(ContainerState::waiting(
                if self.awaited().is_some() {
                    INITIALIZING
                } else {
                    CREATING
                },
                "",
            ));
        }
        let (exit, due) = record.exit().zip(self.restart_at(container))?;
        (self.desired == DesiredState::Run
            && self.terminal_phase().is_none()
            && self.restarts(container, role))
        .then(|| {
            let (code, wait) = (exit.how.code(), due.since(exit.at).as_secs());
            ContainerState::waiting(
                BACK_OFF,
                format!("it exited with {code}, and starts again after {wait}s"),
            )
        })
    }
}

fn run_state(run: &Run) -> ContainerState {
    let Some(exit) = run.exit else {
        return ContainerState::running(run.started.whole_seconds());
    };
    let (reason, message) = match exit.how {
        Termination::Code(0) => ("Completed", ""),
        Termination::Unknown => (
            "ContainerStatusUnknown",
            "the node lost sight of it, and does not know how it ended",
        ),
        _ => ("Error", ""),
    };
    ContainerState::terminated(ContainerTerminated {
        exit_code: exit.how.code(),
        signal: if let Termination::Signal(signal) = exit.how {
            signal
        } else {
            0
        },
        reason: reason.to_owned(),
        message: message.to_owned(),
        started_at: Some(run.started.whole_seconds()),
        finished_at: Some(exit.at.whole_seconds()),
        container_id: run.id.clone(),
        ..ContainerTerminated::default()
    })
}

/// Writes what the node decides into a stored status, and keeps what others wrote. An ended pod
/// stays as it is.
pub(super) fn merge(own: &PodStatus, pod: &Pod, stored: &mut PodStatus) {
    if stored.phase.has_ended() {
        return;
    }
    let is_open = |gate: &&String| {
        stored
            .condition(gate)
            .is_some_and(|gate| gate.status == ConditionStatus::True)
    };
    let closed_gate = pod
        .spec
        .readiness_gates
        .iter()
        .map(|gate| &gate.condition_type)
        .find(|gate| !is_open(gate));
    let old = std::mem::replace(stored, own.clone());
    (stored.conditions, stored.qos_class, stored.rest) = (old.conditions, old.qos_class, old.rest);
    for condition in &own.conditions {
        let holds = condition.status == ConditionStatus::True;
        match closed_gate.filter(|_| holds && condition.type_ == "Ready") {
            Some(gate) => {
                let message = format!("the condition {gate:?} of a readiness gate does not hold");
                stored.set_condition("Ready", false, "ReadinessGatesNotReady", &message);
            }
            None => stored.set_condition(
                &condition.type_,
                holds,
                &condition.reason,
                &condition.message,
            ),
        }
    }
}

/// How far a pod is from where its node can bring it.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::agent) enum PodProgress {
    Done,
    Busy(&'static str),
    Stuck(String),
}

/// Crashes and missing ConfigMaps count as part of starting, up to these limits.
const EARLY_RESTARTS: i32 = 2;
const EARLY: std::time::Duration = std::time::Duration::from_secs(5);

pub(in crate::agent) fn progress(pod: &Pod, now: Time) -> PodProgress {
    if pod.status.phase.has_ended() {
        return PodProgress::Done;
    }
    if pod.metadata.deletion_timestamp.is_some() {
        return PodProgress::Busy("it is stopping");
    }
    let is_early = pod
        .status
        .start_time
        .is_none_or(|started| now.since(started) < EARLY);
    let stuck = pod
        .status
        .init_container_statuses
        .iter()
        .chain(&pod.status.container_statuses)
        .find_map(|status| {
            let waiting = status.state.waiting.as_ref()?;
            let may_pass = match waiting.reason.as_str() {
                CREATING | INITIALIZING => true,
                BACK_OFF => status.restart_count < EARLY_RESTARTS,
                reason => reason == crate::agent::runtime::StartError::CONFIG && is_early,
            };
            (!may_pass).then(|| {
                format!(
                    "container {}: {}: {}",
                    status.name, waiting.reason, waiting.message
                )
            })
        });
    let gated = pod
        .status
        .condition("Ready")
        .filter(|ready| ready.reason == "ReadinessGatesNotReady");
    match stuck.or(gated.map(|ready| ready.message.clone())) {
        Some(reason) => PodProgress::Stuck(reason),
        None if !pod.is_ready() => PodProgress::Busy("it is starting"),
        None if pod.spec.restart_policy == trimtab_api::RestartPolicy::Always => PodProgress::Done,
        None => PodProgress::Busy("it is running to completion"),
    }
}
