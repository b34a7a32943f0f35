//! The computed cells of `kubectl get pods`.

use super::{Container, ContainerStatus, ContainerTerminated, Pod, RestartPolicy};

fn sidecars(pod: &Pod) -> impl Iterator<Item = &Container> {
    pod.spec
        .init_containers
        .iter()
        .filter(|container| container.restart_policy == Some(RestartPolicy::Always))
}

fn is_sidecar(pod: &Pod, status: &ContainerStatus) -> bool {
    sidecars(pod).any(|sidecar| sidecar.name == status.name)
}

fn lasting_statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let sidecars = pod
        .status
        .init_container_statuses
        .iter()
        .filter(|status| is_sidecar(pod, status));
    sidecars.chain(&pod.status.container_statuses)
}

pub(super) fn ready(pod: &Pod) -> String {
    let ready = lasting_statuses(pod).filter(|status| status.ready).count();
    format!(
        "{ready}/{}",
        pod.spec.containers.len() + sidecars(pod).count()
    )
}

pub(super) fn restarts(pod: &Pod) -> String {
    let count = |status: &ContainerStatus| i64::from(status.restart_count);
    let total: i64 = match initializing(pod) {
        Some(_) => pod.status.init_container_statuses.iter().map(count).sum(),
        None => lasting_statuses(pod).map(count).sum(),
    };
    total.to_string()
}

pub(super) fn status(pod: &Pod) -> String {
    if pod.metadata.deletion_timestamp.is_some() && !pod.status.phase.has_ended() {
        return "Terminating".to_owned();
    }
    initializing(pod)
        .or_else(|| not_running(pod))
        .unwrap_or_else(|| {
            let gated = pod
                .status
                .conditions
                .iter()
                .map(|condition| &condition.reason)
                .find(|why| *why == "SchedulingGated");
            let reason = gated.unwrap_or(&pod.status.reason);
            if reason.is_empty() {
                pod.status.phase.to_string()
            } else {
                reason.clone()
            }
        })
}

/// The state of the first init container that the pod still waits for.
fn initializing(pod: &Pod) -> Option<String> {
    let is_through = |status: &ContainerStatus| {
        status
            .state
            .terminated
            .as_ref()
            .is_some_and(|end| end.exit_code == 0)
            || (is_sidecar(pod, status)
                && (status.started == Some(true) || pod.status.phase.has_ended()))
    };
    let (done, status) = pod
        .status
        .init_container_statuses
        .iter()
        .enumerate()
        .find(|entry| !is_through(entry.1))?;
    let reason = stopped(status).filter(|reason| reason != "PodInitializing");
    Some(format!(
        "Init:{}",
        reason.unwrap_or_else(|| format!("{done}/{}", pod.spec.init_containers.len()))
    ))
}

fn not_running(pod: &Pod) -> Option<String> {
    let statuses = &pod.status.container_statuses;
    let reason = statuses
        .iter()
        .filter_map(stopped)
        .min_by_key(|reason| reason == "Completed")?;
    if reason == "Completed" && statuses.iter().any(|status| status.state.running.is_some()) {
        return Some(
            if pod.is_ready() {
                "Running"
            } else {
                "NotReady"
            }
            .to_owned(),
        );
    }
    Some(reason)
}

fn stopped(status: &ContainerStatus) -> Option<String> {
    let waiting = status
        .state
        .waiting
        .as_ref()
        .map(|waiting| waiting.reason.clone());
    waiting
        .filter(|reason| !reason.is_empty())
        .or_else(|| status.state.terminated.as_deref().map(end))
}

fn end(end: &ContainerTerminated) -> String {
    match (end.reason.as_str(), end.signal) {
        ("", 0) => format!("ExitCode:{}", end.exit_code),
        ("", signal) => format!("Signal:{signal}"),
        (reason, _) => reason.to_owned(),
    }
}

pub(super) fn readiness_gates(pod: &Pod) -> String {
    let gates = &pod.spec.readiness_gates;
    let conditions = gates
        .iter()
        .filter_map(|gate| pod.status.condition(&gate.condition_type));
    let open = conditions
        .filter(|condition| condition.status == true.into())
        .count();
    if gates.is_empty() {
        super::or_none("")
    } else {
        format!("{open}/{}", gates.len())
    }
}
