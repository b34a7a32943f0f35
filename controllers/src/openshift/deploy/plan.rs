//! What a config needs of its deployments.

use std::cmp::Reverse;
use std::sync::Arc;

use trimtab::prelude::*;
use trimtab_api::ReplicationController;
use trimtab_api::openshift::{DeploymentConfig, DeploymentConfigStatus};

use super::record::{self, DeploymentAnnotations, Phase};
use crate::openshift::names;

type Deployment = Arc<ReplicationController>;

#[derive(Debug, PartialEq)]
pub(super) enum Action<'a> {
    Cancel(&'a Deployment),
    /// Make the deployment of the latest version.
    Create,
    /// That must wait for this one to end.
    WaitFor(&'a Deployment),
    Scale(&'a Deployment, i32),
    Delete(&'a Deployment),
}

pub(super) fn plan<'a>(
    config: &DeploymentConfig,
    deployments: &'a [Deployment],
) -> Vec<Action<'a>> {
    let version = config.status.latest_version;
    let mut newest_first: Vec<_> = deployments.iter().collect();
    newest_first.sort_by_key(|each| Reverse(each.version()));
    let in_flight: Vec<_> = newest_first
        .iter()
        .copied()
        .filter(|each| each.is_in_flight())
        .collect();
    let superseded = in_flight.iter().skip(1).filter(|each| !each.is_cancelled());
    let mut actions: Vec<_> = superseded.map(|each| Action::Cancel(each)).collect();
    let is_missing = version > 0
        && !config.spec.paused
        && !deployments.iter().any(|each| each.version() == version);
    match in_flight.first() {
        Some(older) if is_missing => actions.push(Action::WaitFor(older)),
        Some(_) => {}
        None if is_missing => actions.push(Action::Create),
        None => actions.extend(at_rest(
            config,
            &newest_first,
            record::newest_complete(deployments),
        )),
    }
    actions
}

/// Between rollouts, the last good deployment has all the pods, and the history has its limit.
fn at_rest<'a>(
    config: &DeploymentConfig,
    newest_first: &[&'a Deployment],
    active: Option<&Deployment>,
) -> Vec<Action<'a>> {
    let mut room = config.spec.revision_history_limit;
    let decide = |each: &&'a Deployment| {
        let is_active = active.is_some_and(|active| active.uid() == each.uid());
        let is_history = !is_active && each.version() < config.status.latest_version;
        room = room.saturating_sub(is_history.into());
        let size = if is_active { resting_size(config) } else { 0 };
        if each.spec.replicas != size {
            return Some(Action::Scale(each, size));
        }
        (is_history && room < 0 && each.status.replicas == 0).then_some(Action::Delete(each))
    };
    newest_first.iter().filter_map(decide).collect()
}

fn resting_size(config: &DeploymentConfig) -> i32 {
    if config.spec.test {
        0
    } else {
        config.spec.replicas
    }
}

/// The deployment of a config's latest version.
pub(super) fn deployment(config: &DeploymentConfig) -> Result<ReplicationController> {
    let key = record::latest_key(config);
    let (name, version) = (key.name(), config.status.latest_version.to_string());
    let (label, config) = (names::label_value(config.name()), snapshot(config));
    let own_labels = [("deploymentconfig", label.as_str()), ("deployment", name)]
        .map(|(key, value)| (key.into(), value.into()));
    let shared = [
        (record::CONFIG_NAME, config.name()),
        (record::VERSION, &version),
    ];

    let mut deployment = ReplicationController::new(name, 0, config.spec.template.clone());
    deployment.metadata.labels = config.metadata.labels.clone();
    deployment
        .metadata
        .labels
        .insert(record::CONFIG_NAME.to_owned(), label);
    shared
        .iter()
        .for_each(|(key, value)| deployment.note(key, *value));
    deployment.note(record::PHASE, format!("{:?}", Phase::New));
    deployment.note(record::TARGET, config.spec.replicas.to_string());
    deployment.note(
        record::ENCODED_CONFIG,
        serde_json::to_string(&config).map_err(Error::fatal)?,
    );

    let spec = &mut deployment.spec;
    spec.min_ready_seconds = config.spec.min_ready_seconds;
    spec.selector = config
        .spec
        .selector
        .clone()
        .into_iter()
        .chain(own_labels.clone())
        .collect();
    spec.template.metadata.labels.extend(own_labels);
    let of_pods = shared.into_iter().chain([(record::DEPLOYMENT_NAME, name)]);
    spec.template
        .metadata
        .annotations
        .extend(of_pods.map(|(key, value)| (key.to_owned(), value.to_owned())));
    Ok(deployment)
}

/// The config without what says nothing of this version, such as kubectl's copy of it, which would
/// double its size.
fn snapshot(config: &DeploymentConfig) -> DeploymentConfig {
    let mut metadata = ObjectMeta::named(config.name()).in_namespace(config.namespace());
    metadata.labels = config.metadata.labels.clone();
    let (latest_version, details) = (config.status.latest_version, config.status.details.clone());
    let status = DeploymentConfigStatus {
        latest_version,
        details,
        ..Default::default()
    };
    let mut snapshot = DeploymentConfig {
        metadata,
        spec: config.spec.clone(),
        status,
    };
    snapshot.fill_defaults();
    snapshot
}

/// Writes the counts and conditions, and leaves the version to the triggers.
pub(super) fn report(
    config: &DeploymentConfig,
    deployments: &[Deployment],
    status: &mut DeploymentConfigStatus,
) {
    let total =
        |count: fn(&Deployment) -> i32| deployments.iter().map(count).fold(0, i32::saturating_add);
    let latest = latest(config, deployments);
    status.observed_generation = config.metadata.generation;
    status.replicas = total(|each| each.status.replicas);
    status.ready_replicas = total(|each| each.status.ready_replicas);
    status.available_replicas = total(|each| each.status.available_replicas);
    status.unavailable_replicas = resting_size(config)
        .saturating_sub(status.available_replicas)
        .max(0);
    status.updated_replicas = latest.map_or(0, |latest| latest.status.replicas);
    let is_available =
        status.unavailable_replicas == 0 && record::newest_complete(deployments).is_some();
    let reason = if is_available {
        "MinimumReplicasAvailable"
    } else {
        "MinimumReplicasUnavailable"
    };
    status
        .conditions
        .set(Condition::new("Available", is_available, reason));
    if let Some(latest) = latest {
        let (progresses, reason) = match latest.phase() {
            Some(Phase::Complete) => (true, "NewReplicationControllerAvailable"),
            Some(Phase::Failed) if latest.is_cancelled() => (false, "RolloutCancelled"),
            Some(Phase::Failed) => (false, "RolloutFailed"),
            _ => (true, "ReplicationControllerUpdated"),
        };
        status
            .conditions
            .set(Condition::new("Progressing", progresses, reason).with_message(describe(latest)));
    }
}

fn latest<'a>(config: &DeploymentConfig, deployments: &'a [Deployment]) -> Option<&'a Deployment> {
    deployments
        .iter()
        .find(|each| each.version() == config.status.latest_version)
}

fn describe(deployment: &Deployment) -> String {
    let (name, phase) = (
        deployment.name(),
        deployment
            .annotation(record::PHASE)
            .unwrap_or("without a phase"),
    );
    match deployment
        .annotation(record::REASON)
        .filter(|_| deployment.phase() == Some(Phase::Failed))
    {
        Some(reason) => format!("deployment {name} failed: {reason}"),
        None => format!("deployment {name} is {phase}"),
    }
}

pub(super) fn outcome(config: &DeploymentConfig, deployments: &[Deployment]) -> Outcome {
    match latest(config, deployments) {
        Some(latest) if latest.phase() != Some(Phase::Complete) => {
            Outcome::waiting(describe(latest))
        }
        _ => Outcome::done(),
    }
}
