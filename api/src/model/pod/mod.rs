//! Pods and their templates.

mod columns;
mod container;
mod placement;
mod status;
mod volume;

use std::collections::BTreeMap;

pub use container::*;
pub use placement::*;
pub use status::*;
use trimtab::resource::Rest;
use trimtab::{ObjectMeta, Resource};
pub use volume::*;

use super::declare::{is_unset, parts, words};
use super::{ConditionStatus, LocalObjectReference, ResourceList, ResourceRequirements};
use crate::columns::or_none;
use crate::rules;

/// Containers that run together on one node.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "", version = "v1", builtin, short = "po", category = "all")]
#[resource(hooks = rules::PodRules)]
#[resource(selectable(spec.node_name, spec.restart_policy, spec.scheduler_name, spec.service_account_name))]
#[resource(selectable(spec.host_network, status.phase, status.pod_ip, status.nominated_node_name))]
#[resource(column(name = "Ready", with = columns::ready))]
#[resource(column(name = "Status", with = columns::status))]
#[resource(column(name = "Restarts", with = columns::restarts))]
#[resource(column(name = "IP", with = |it| or_none(&it.status.pod_ip), wide))]
#[resource(column(name = "Node", with = |it| or_none(&it.spec.node_name), wide))]
#[resource(column(name = "Nominated Node", with = |it| or_none(&it.status.nominated_node_name), wide))]
#[resource(column(name = "Readiness Gates", with = columns::readiness_gates, wide))]
#[resource(also(crate::v1beta1::Pod))]
pub struct Pod {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// What is to run.
    #[serde(default)]
    pub spec: PodSpec,
    /// What has become of it.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub status: PodStatus,
}

parts! {
    /// What a pod is to run, and where it may.
    pub struct PodSpec as "core.PodSpec" {
        /// They run in order before the containers.
        init_containers: Vec<Container>,
        /// At least one.
        containers: Vec<Container>,
        /// What its containers may mount.
        volumes: Vec<Volume>,
        /// When a container that ended starts again.
        restart_policy: RestartPolicy = RestartPolicy::Always,
        /// The time between SIGTERM and SIGKILL; 30 by default.
        termination_grace_period_seconds: Option<i64>,
        /// It fails this long after its start.
        active_deadline_seconds: Option<i64>,
        /// How it resolves names.
        dns_policy: Option<DnsPolicy>,
        /// Whether it uses the node's network.
        host_network: bool,
        /// Whether its containers get variables for the services of its namespace; true by default.
        enable_service_links: Option<bool>,
        /// The identity of its processes.
        service_account_name: String,
        /// The Secrets with which its images are pulled.
        image_pull_secrets: Vec<LocalObjectReference>,
        /// The privileges of all its containers.
        security_context: Option<Rest>,
        /// Conditions, besides its containers, on which its readiness depends.
        readiness_gates: Vec<ReadinessGate>,
        /// The node to which it is bound.
        node_name: String,
        /// The scheduler that is to bind it.
        scheduler_name: String,
        /// Higher is scheduled sooner; `None` counts as 0.
        priority: Option<i32>,
        /// Labels that its node must have.
        node_selector: BTreeMap<String, String>,
        /// What draws it to nodes and pods.
        affinity: Option<Box<Affinity>>,
        /// The taints that it bears.
        tolerations: Vec<Toleration>,
        /// How it and its like are spread.
        topology_spread_constraints: Vec<TopologySpreadConstraint>,
        /// It is not scheduled while it has any.
        scheduling_gates: Vec<SchedulingGate>,
        /// The devices that must be allocated for it.
        resource_claims: Vec<Rest>,
        /// What it needs as a whole, in place of the sum of its containers.
        resources: Option<Box<ResourceRequirements>>,
        /// What running it costs besides.
        overhead: ResourceList,
    }

    /// A condition on which a pod's readiness depends.
    pub struct ReadinessGate as "core.PodReadinessGate" {
        /// The condition's type.
        condition_type: String,
    }

    /// What pods are made from.
    pub struct PodTemplateSpec as "core.PodTemplateSpec" {
        /// Their labels and annotations.
        metadata: ObjectMeta,
        /// Their spec.
        spec: PodSpec,
    }
}

words! {
    /// When a container that ended starts again.
    pub enum RestartPolicy {
        /// However it ended.
        #[default]
        Always = "Always",
        /// Unless it exited with 0.
        OnFailure = "OnFailure",
        /// It runs once.
        Never = "Never",
    }

    /// How a pod resolves names.
    pub enum DnsPolicy {
        /// Through the cluster, unless it uses the node's network.
        #[default]
        ClusterFirst = "ClusterFirst",
        /// Through the cluster in any case.
        ClusterFirstWithHostNet = "ClusterFirstWithHostNet",
        /// As its node does.
        Default = "Default",
        /// Only as its `dnsConfig` says.
        None = "None",
    }
}

impl Pod {
    /// A pod of one container.
    pub fn new(name: impl Into<String>, container: Container) -> Self {
        Self {
            metadata: ObjectMeta::named(name),
            spec: container.into(),
            ..Self::default()
        }
    }

    /// Whether it has neither ended nor begun to be deleted.
    pub fn is_active(&self) -> bool {
        !self.status.phase.has_ended() && self.metadata.deletion_timestamp.is_none()
    }

    /// Whether its `Ready` condition holds.
    pub fn is_ready(&self) -> bool {
        self.status
            .condition("Ready")
            .is_some_and(|ready| ready.status == ConditionStatus::True)
    }
}

impl From<Container> for PodSpec {
    fn from(container: Container) -> Self {
        Self {
            containers: vec![container],
            ..Self::default()
        }
    }
}

impl PodTemplateSpec {
    /// A template of pods with these labels. The spec may be one [`Container`].
    pub fn new(
        labels: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
        spec: impl Into<PodSpec>,
    ) -> Self {
        let metadata = labels
            .into_iter()
            .fold(ObjectMeta::default(), |meta, (key, value)| {
                meta.with_label(key, value)
            });
        Self {
            metadata,
            spec: spec.into(),
            ..Self::default()
        }
    }
}
