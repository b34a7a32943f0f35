//! The kind that rolls pods from one template to the next.

use trimtab::resource::{IntOrString, LabelSelector};
use trimtab::{ObjectMeta, Resource, Time};

use super::declare::{is_unset, parts, words};
use super::{ConditionStatus, PodTemplateSpec};
use crate::columns::workload as cell;
use crate::rules;

/// Keeps a number of like pods, and replaces them when its template changes.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(
    group = "apps",
    version = "v1",
    builtin,
    short = "deploy",
    category = "all"
)]
#[resource(hooks = rules::WorkloadRules::Deployment)]
#[resource(scale(spec = spec.replicas, status = status.replicas, selector = spec.selector))]
#[resource(column(name = "Ready", with = |it| format!("{}/{}", it.status.ready_replicas, it.spec.replicas)))]
#[resource(column(name = "Up-to-date", with = |it| it.status.updated_replicas, type = "integer"))]
#[resource(column(name = "Available", with = |it| it.status.available_replicas, type = "integer"))]
#[resource(column(name = "Containers", with = |it| cell::containers(&it.spec.template), wide))]
#[resource(column(name = "Images", with = |it| cell::images(&it.spec.template), wide))]
#[resource(column(name = "Selector", with = |it| cell::selector(&it.spec.selector), wide))]
pub struct Deployment {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The pods that are wanted, and how they are replaced.
    #[serde(default)]
    pub spec: DeploymentSpec,
    /// How far it has come.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub status: DeploymentStatus,
}

parts! {
    /// The pods that a Deployment wants, and how it replaces them.
    pub struct DeploymentSpec as "apps.DeploymentSpec" {
        /// How many.
        replicas: i32 = 1,
        /// Chooses its pods. It cannot be changed.
        selector: LabelSelector,
        /// What they are made from.
        template: PodTemplateSpec,
        /// How old pods give way to new ones.
        strategy: DeploymentStrategy = DeploymentStrategy::default(),
        /// How long a pod must be ready to count as available.
        min_ready_seconds: i32,
        /// How many old ReplicaSets are kept.
        revision_history_limit: i32 = 10,
        /// Whether changes of the template wait.
        paused: bool,
        /// A rollout that makes no progress for this long has failed.
        progress_deadline_seconds: i32 = 600,
    }

    /// How old pods give way to new ones.
    pub struct DeploymentStrategy as "apps.DeploymentStrategy" {
        /// Which way.
        #[serde(rename = "type")]
        type_: DeploymentStrategyType = DeploymentStrategyType::RollingUpdate,
        /// The bounds of a rolling update. A stored one has them.
        rolling_update: Option<RollingUpdate>,
    }

    /// The bounds of a rolling update, each a number or a percentage of the replicas.
    pub struct RollingUpdate as "apps.RollingUpdateDeployment" {
        /// How many fewer than wanted may be available.
        max_unavailable: IntOrString = "25%".into(),
        /// How many more than wanted there may be.
        max_surge: IntOrString = "25%".into(),
    }

    /// How far a Deployment has come.
    pub struct DeploymentStatus as "apps.DeploymentStatus" {
        /// The generation that this describes.
        observed_generation: i64,
        /// Its active pods.
        replicas: i32,
        /// Those of the present template.
        updated_replicas: i32,
        /// Those that are ready.
        ready_replicas: i32,
        /// Those that have been ready for long enough.
        available_replicas: i32,
        /// How many more must become available.
        unavailable_replicas: i32,
        /// `Available`, `Progressing` and `ReplicaFailure`.
        conditions: Vec<DeploymentCondition>,
        /// How often the name of a new ReplicaSet was taken.
        collision_count: Option<i32>,
    }

    /// One aspect of a Deployment's state.
    pub struct DeploymentCondition as "apps.DeploymentCondition" {
        /// The aspect.
        #[serde(rename = "type")]
        type_: String,
        /// Whether it holds.
        status: ConditionStatus = ConditionStatus::Unknown,
        /// When it was last written.
        last_update_time: Option<Time>,
        /// When `status` last changed.
        last_transition_time: Option<Time>,
        /// Why, in one word.
        reason: String,
        /// Why, for people.
        message: String,
    }
}

words! {
    /// The ways in which old pods give way to new ones.
    pub enum DeploymentStrategyType {
        /// A few at a time.
        #[default]
        RollingUpdate = "RollingUpdate",
        /// All old ones go before any new one is made.
        Recreate = "Recreate",
    }
}

impl Deployment {
    /// One that selects by the template's labels.
    pub fn new(name: impl Into<String>, replicas: i32, template: PodTemplateSpec) -> Self {
        let selector = template.metadata.labels.clone().into();
        let spec = DeploymentSpec {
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

impl DeploymentStatus {
    /// The condition of this type.
    pub fn condition(&self, type_: &str) -> Option<&DeploymentCondition> {
        self.conditions
            .iter()
            .find(|condition| condition.type_ == type_)
    }
}
