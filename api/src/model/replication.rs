//! The kinds that keep a number of like pods.

use std::collections::BTreeMap;

use trimtab::resource::LabelSelector;
use trimtab::{ObjectMeta, Resource, Time};

use super::declare::parts;
use super::{ConditionStatus, PodTemplateSpec};
use crate::columns::{labels, workload as cell};
use crate::rules;

/// Keeps a number of like pods, chosen by a map of labels.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "", version = "v1", builtin, short = "rc", category = "all", selectable(status.replicas))]
#[resource(hooks = rules::WorkloadRules::ReplicationController)]
#[resource(scale(spec = spec.replicas, status = status.replicas, selector = spec.selector))]
#[resource(column(name = "Desired", with = |it| it.spec.replicas, type = "integer"))]
#[resource(column(name = "Current", with = |it| it.status.replicas, type = "integer"))]
#[resource(column(name = "Ready", with = |it| it.status.ready_replicas, type = "integer"))]
#[resource(column(name = "Containers", with = |it| cell::containers(&it.spec.template), wide))]
#[resource(column(name = "Images", with = |it| cell::images(&it.spec.template), wide))]
#[resource(column(name = "Selector", with = |it| labels(&it.spec.selector), wide))]
#[resource(also(crate::v1beta1::ReplicationController))]
pub struct ReplicationController {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The pods that are wanted.
    #[serde(default)]
    pub spec: ReplicationControllerSpec,
    /// The pods that there are.
    #[serde(default)]
    pub status: ReplicaStatus,
}

/// Keeps a number of like pods, chosen by a label selector.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "apps", version = "v1", builtin, short = "rs", category = "all", selectable(status.replicas))]
#[resource(hooks = rules::WorkloadRules::ReplicaSet)]
#[resource(scale(spec = spec.replicas, status = status.replicas, selector = spec.selector))]
#[resource(column(name = "Desired", with = |it| it.spec.replicas, type = "integer"))]
#[resource(column(name = "Current", with = |it| it.status.replicas, type = "integer"))]
#[resource(column(name = "Ready", with = |it| it.status.ready_replicas, type = "integer"))]
#[resource(column(name = "Containers", with = |it| cell::containers(&it.spec.template), wide))]
#[resource(column(name = "Images", with = |it| cell::images(&it.spec.template), wide))]
#[resource(column(name = "Selector", with = |it| cell::selector(&it.spec.selector), wide))]
pub struct ReplicaSet {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The pods that are wanted.
    #[serde(default)]
    pub spec: ReplicaSetSpec,
    /// The pods that there are.
    #[serde(default)]
    pub status: ReplicaStatus,
}

parts! {
    /// The pods that a ReplicationController wants.
    pub struct ReplicationControllerSpec as "core.ReplicationControllerSpec" {
        /// How many.
        replicas: i32 = 1,
        /// How long a pod must be ready to count as available.
        min_ready_seconds: i32,
        /// The labels of its pods; by default, the template's.
        selector: BTreeMap<String, String>,
        /// What they are made from.
        template: PodTemplateSpec,
    }

    /// The pods that a ReplicaSet wants.
    pub struct ReplicaSetSpec as "apps.ReplicaSetSpec" {
        /// How many.
        replicas: i32 = 1,
        /// How long a pod must be ready to count as available.
        min_ready_seconds: i32,
        /// Chooses its pods. It cannot be changed.
        selector: LabelSelector,
        /// What they are made from.
        template: PodTemplateSpec,
    }

    /// The active pods of a ReplicationController or a ReplicaSet.
    pub struct ReplicaStatus as "core.ReplicationControllerStatus" {
        /// The generation that this describes.
        observed_generation: i64,
        /// How many there are.
        replicas: i32 = 0,
        /// Those with all the template's labels.
        fully_labeled_replicas: i32,
        /// Those that are ready.
        ready_replicas: i32,
        /// Those that have been ready for long enough.
        available_replicas: i32,
        /// `ReplicaFailure`, while pods cannot be made or deleted.
        conditions: Vec<ReplicaCondition>,
    }

    /// One aspect of the state of a ReplicationController or a ReplicaSet.
    pub struct ReplicaCondition as "core.ReplicationControllerCondition" {
        /// The aspect.
        #[serde(rename = "type")]
        type_: String,
        /// Whether it holds.
        status: ConditionStatus = ConditionStatus::Unknown,
        /// When `status` last changed.
        last_transition_time: Option<Time>,
        /// Why, in one word.
        reason: String,
        /// Why, for people.
        message: String,
    }
}

impl ReplicationController {
    /// One that selects by the template's labels.
    pub fn new(name: impl Into<String>, replicas: i32, template: PodTemplateSpec) -> Self {
        let selector = template.metadata.labels.clone();
        let spec = ReplicationControllerSpec {
            replicas,
            selector,
            template,
            ..Default::default()
        };
        Self {
            metadata: ObjectMeta::named(name),
            spec,
            ..Self::default()
        }
    }
}

impl ReplicaSet {
    /// One that selects by the template's labels.
    pub fn new(name: impl Into<String>, replicas: i32, template: PodTemplateSpec) -> Self {
        let selector = template.metadata.labels.clone().into();
        let spec = ReplicaSetSpec {
            replicas,
            selector,
            template,
            ..Default::default()
        };
        Self {
            metadata: ObjectMeta::named(name),
            spec,
            ..Self::default()
        }
    }
}
