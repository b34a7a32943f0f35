//! ReplicationController.

use std::collections::BTreeMap;

use trimtab::convert::Convert;
use trimtab::resource::Rest;
use trimtab::{Result, data};

use super::manifest::DesiredState;
use super::metadata::{Metadata, TemplateMetadata};
use crate::model as hub;

/// Keeps a number of like pods.
#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::ReplicationController, version = "v1beta1", flat, lenient, before_up = Self::settle)]
pub(crate) struct ReplicationController {
    #[serde(flatten)]
    metadata: Metadata,
    #[convert(path = spec)]
    desired_state: Desired,
    #[convert(path = status)]
    current_state: Current,
}

impl ReplicationController {
    fn settle(&mut self) -> Result<()> {
        let Desired {
            replica_selector,
            pod_template,
            ..
        } = &mut self.desired_state;
        if replica_selector.is_empty() {
            replica_selector.clone_from(&pod_template.metadata.labels);
        }
        self.metadata.default_labels(&pod_template.metadata.labels);
        Ok(())
    }
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::ReplicationControllerSpec, lacks(min_ready_seconds, rest))]
struct Desired {
    #[field(default = 0)]
    replicas: i32,
    #[convert(path = selector)]
    replica_selector: BTreeMap<String, String>,
    #[convert(path = template)]
    pod_template: PodTemplate,
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::PodTemplateSpec, lacks(rest))]
struct PodTemplate {
    #[serde(flatten)]
    metadata: TemplateMetadata,
    #[convert(path = spec)]
    desired_state: DesiredState,
    #[convert(path = spec.node_selector)]
    node_selector: BTreeMap<String, String>,
    #[convert(path = spec.service_account_name)]
    service_account: String,
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::ReplicaStatus)]
#[convert(lacks(
    observed_generation,
    fully_labeled_replicas,
    ready_replicas,
    available_replicas,
    conditions,
    rest
))]
struct Current {
    #[field(default = 0)]
    replicas: i32,
    /// Ignored.
    #[convert(hub_lacks)]
    replica_selector: Option<Rest>,
    /// Ignored.
    #[convert(hub_lacks)]
    pod_template: Option<Rest>,
}
