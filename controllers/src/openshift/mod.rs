//! The controllers of OpenShift: deployment configs, builds, image import and the allocation of
//! user ids.

mod allocation;
mod build;
mod deploy;
mod deployer;
mod import;
mod names;
mod namespace;
mod references;
#[cfg(test)]
mod tests;

use std::time::Duration;

use trimtab::{ApiError, ApiReason, Bundle};
use trimtab_api::{ContainerTerminated, Pod, PodPhase};

/// The OpenShift kinds and their controllers, with their flags and the `deployer` command.
///
/// Add it after [`builtins`](crate::builtins). `uid-allocation` and `origin-namespace` change every
/// namespace, so they run only when `--controllers` names them. On Kubernetes that goes for all of
/// them.
pub fn openshift() -> Bundle {
    Bundle::new()
        .kinds(trimtab_api::openshift::kinds())
        .with(references::bundle())
        .with(deploy::bundle())
        .with(deployer::bundle())
        .with(build::bundle())
        .with(import::bundle())
        .with(allocation::settings())
        .stands_in_for_kubernetes()
        .on_request(
            Bundle::new()
                .controller::<allocation::Allocation>()
                .controller::<namespace::OriginFinalizer>(),
        )
}

/// Whether a node made the pod. It can give one any name, labels and status, so those say nothing
/// of a rollout or build.
fn is_mirror(pod: &Pod) -> bool {
    pod.metadata
        .annotations
        .contains_key(crate::node_lifecycle::MIRROR_ANNOTATION)
}

/// Whether a create found its name taken.
fn is_taken<T>(created: &Result<T, ApiError>) -> bool {
    created
        .as_ref()
        .is_err_and(|error| error.is(ApiReason::AlreadyExists))
}

/// It is no error if the object that was to be changed has gone.
fn unless_gone<T>(written: Result<T, ApiError>) -> Result<(), ApiError> {
    written.map(drop).or_else(|error| {
        if error.is(ApiReason::NotFound) {
            Ok(())
        } else {
            Err(error)
        }
    })
}

fn seconds(count: i64) -> Duration {
    // A year is as good as for ever, and cannot overflow a clock.
    Duration::from_secs(count.clamp(0, 365 * 86_400).unsigned_abs())
}

/// Why a pod that runs once has failed, if it has.
fn failure_of(pod: &Pod) -> Option<String> {
    let ends = pod
        .status
        .container_statuses
        .iter()
        .filter_map(|status| status.state.terminated.as_deref());
    let describe = |end: &ContainerTerminated| match end.message.trim() {
        "" => format!("exit code {}", end.exit_code),
        message => message.to_owned(),
    };
    let exit = ends
        .into_iter()
        .find(|end| end.exit_code != 0)
        .map(describe);
    let stated = [&pod.status.message, &pod.status.reason]
        .into_iter()
        .find(|text| !text.is_empty())
        .cloned();
    match pod.status.phase {
        PodPhase::Failed => stated
            .or(exit)
            .or_else(|| Some("no reason was given".to_owned())),
        PodPhase::Succeeded => exit,
        _ => None,
    }
}
