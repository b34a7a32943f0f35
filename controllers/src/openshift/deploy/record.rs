//! What a deployment records in the labels and annotations of its ReplicationController.

use std::sync::Arc;

use trimtab::prelude::*;
use trimtab_api::ReplicationController;
use trimtab_api::openshift::DeploymentConfig;

use crate::openshift::names;

pub(crate) const CONFIG_NAME: &str = "openshift.io/deployment-config.name";
pub(crate) const VERSION: &str = "openshift.io/deployment-config.latest-version";
pub(crate) const PHASE: &str = "openshift.io/deployment.phase";
pub(crate) const REASON: &str = "openshift.io/deployment.status-reason";
pub(crate) const ENCODED_CONFIG: &str = "openshift.io/encoded-deployment-config";
pub(crate) const TARGET: &str = "kubectl.kubernetes.io/desired-replicas";
pub(crate) const DEPLOYER_NAME: &str = "openshift.io/deployer-pod.name";
pub(crate) const CANCELLED: &str = "openshift.io/deployment.cancelled";
pub(crate) const DEPLOYMENT_NAME: &str = "openshift.io/deployment.name";
pub(crate) const DEPLOYER_FOR: &str = "openshift.io/deployer-pod-for.name";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    New,
    Pending,
    Running,
    Complete,
    Failed,
}

pub(crate) trait DeploymentAnnotations {
    /// `None` if it is not a deployment.
    fn phase(&self) -> Option<Phase>;
    fn version(&self) -> i64;
    fn target(&self) -> i32;
    fn is_cancelled(&self) -> bool;
    /// The config as it was when this was made.
    fn config(&self) -> Result<DeploymentConfig>;
    fn note(&mut self, key: &str, value: impl Into<String>);

    fn is_in_flight(&self) -> bool {
        self.phase().is_some_and(|phase| phase < Phase::Complete)
    }

    /// Phases only move forward, and the last two are final.
    fn advance(&mut self, phase: Phase) {
        if self.is_in_flight() && self.phase() < Some(phase) {
            self.note(PHASE, format!("{phase:?}"));
        }
    }
}

impl DeploymentAnnotations for ReplicationController {
    fn phase(&self) -> Option<Phase> {
        Some(match self.annotation(PHASE)? {
            "New" => Phase::New,
            "Pending" => Phase::Pending,
            "Running" => Phase::Running,
            "Complete" => Phase::Complete,
            "Failed" => Phase::Failed,
            _ => return None,
        })
    }

    fn version(&self) -> i64 {
        self.annotation(VERSION)
            .and_then(|text| text.parse().ok())
            .unwrap_or(0)
    }

    fn target(&self) -> i32 {
        self.annotation(TARGET)
            .and_then(|text| text.parse().ok())
            .unwrap_or(self.spec.replicas)
            .max(0)
    }

    fn is_cancelled(&self) -> bool {
        self.annotation(CANCELLED) == Some("true")
    }

    fn config(&self) -> Result<DeploymentConfig> {
        let undecodable = |error| {
            Error::fatal(format!(
                "the annotation {ENCODED_CONFIG} of {} is no config: {error}",
                self.key()
            ))
        };
        let mut config: DeploymentConfig =
            serde_json::from_str(self.annotation(ENCODED_CONFIG).unwrap_or_default())
                .map_err(undecodable)?;
        config.fill_defaults();
        Ok(config)
    }

    fn note(&mut self, key: &str, value: impl Into<String>) {
        self.metadata
            .annotations
            .insert(key.to_owned(), value.into());
    }
}

/// A deployment's name is also the value of labels, and must leave room in the names of its
/// deployer and hooks.
pub(crate) fn latest_key(config: &DeploymentConfig) -> Key {
    let suffix = format!("-{}", config.status.latest_version);
    config
        .key()
        .sibling(&names::fitted(config.name(), &suffix, names::LABEL_LIMIT))
}

pub(crate) fn deployer_key(deployment: &ReplicationController) -> Key {
    deployment
        .key()
        .sibling(&format!("{}-deploy", deployment.name()))
}

/// Whether two deployments are versions of one config, and not of two that had the same name.
pub(crate) fn are_siblings(one: &ReplicationController, other: &ReplicationController) -> bool {
    let owner = |deployment: &ReplicationController| {
        deployment
            .meta()
            .controller()
            .map(|owner| owner.uid.clone())
    };
    one.uid() != other.uid()
        && one.label(CONFIG_NAME) == other.label(CONFIG_NAME)
        && owner(one) == owner(other)
}

pub(crate) fn newest_complete(
    deployments: &[Arc<ReplicationController>],
) -> Option<&Arc<ReplicationController>> {
    deployments
        .iter()
        .filter(|each| each.phase() == Some(Phase::Complete))
        .max_by_key(|each| each.version())
}
