//! The kind that keeps a pod on each node.

use trimtab::resource::{IntOrString, LabelSelector};
use trimtab::{ObjectMeta, Resource};

use super::declare::parts;
use super::{PodTemplateSpec, ReplicaCondition, UpdateStrategyType};
use crate::columns::{labels, workload as cell};
use crate::rules;

/// Keeps one pod on each node that its template fits.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "apps", version = "v1", builtin)]
#[resource(short = "ds", category = "all")]
#[resource(hooks = rules::DAEMON_SET)]
#[resource(column(name = "Desired", with = |it| it.status.desired_number_scheduled, type = "integer"))]
#[resource(column(name = "Current", with = |it| it.status.current_number_scheduled, type = "integer"))]
#[resource(column(name = "Ready", with = |it| it.status.number_ready, type = "integer"))]
#[resource(column(name = "Up-to-date", with = |it| it.status.updated_number_scheduled, type = "integer"))]
#[resource(column(name = "Available", with = |it| it.status.number_available, type = "integer"))]
#[resource(column(name = "Node Selector", with = |it| labels(&it.spec.template.spec.node_selector)))]
#[resource(column(name = "Containers", with = |it| cell::containers(&it.spec.template), wide))]
#[resource(column(name = "Images", with = |it| cell::images(&it.spec.template), wide))]
#[resource(column(name = "Selector", with = |it| cell::selector(&it.spec.selector), wide))]
pub struct DaemonSet {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The pods that are wanted, and how they are replaced.
    #[serde(default)]
    pub spec: DaemonSetSpec,
    /// How far it has come.
    #[serde(default)]
    pub status: DaemonSetStatus,
}

parts! {
    /// The pods that a DaemonSet wants, and how it replaces them.
    pub struct DaemonSetSpec as "apps.DaemonSetSpec" {
        /// Chooses its pods. It cannot be changed.
        selector: LabelSelector,
        /// What they are made from.
        template: PodTemplateSpec,
        /// How old pods give way to new ones.
        update_strategy: DaemonSetUpdateStrategy = DaemonSetUpdateStrategy::default(),
        /// How long a pod must be ready to count as available.
        min_ready_seconds: i32,
        /// How many old ControllerRevisions are kept.
        revision_history_limit: i32 = 10,
    }

    /// How the old pods of a DaemonSet give way to new ones.
    pub struct DaemonSetUpdateStrategy as "apps.DaemonSetUpdateStrategy" {
        /// Which way.
        #[serde(rename = "type")]
        type_: UpdateStrategyType = UpdateStrategyType::RollingUpdate,
        /// The bounds of a rolling update. A stored one has them.
        rolling_update: Option<RollingUpdateDaemonSet>,
    }

    /// The bounds of a rolling update, each a number or a percentage of the nodes. Exactly one is
    /// 0.
    pub struct RollingUpdateDaemonSet as "apps.RollingUpdateDaemonSet" {
        /// How many nodes may lack an available pod.
        max_unavailable: IntOrString = 1.into(),
        /// How many nodes may have a new pod beside the old one.
        max_surge: IntOrString = 0.into(),
    }

    /// How far a DaemonSet has come, in numbers of nodes.
    pub struct DaemonSetStatus as "apps.DaemonSetStatus" {
        /// The generation that this describes.
        observed_generation: i64,
        /// Those that should have a pod.
        desired_number_scheduled: i32 = 0,
        /// Those that should have one, and do.
        current_number_scheduled: i32 = 0,
        /// Those that should not have one, and do.
        number_misscheduled: i32 = 0,
        /// Those whose pod is of the present template.
        updated_number_scheduled: i32,
        /// Those whose pod is ready.
        number_ready: i32 = 0,
        /// Those whose pod has been ready for long enough.
        number_available: i32,
        /// Those that should have such a pod, and do not.
        number_unavailable: i32,
        /// How often the name of a new ControllerRevision was taken.
        collision_count: Option<i32>,
        /// What others say of it. Its controller sets none.
        conditions: Vec<ReplicaCondition>,
    }
}

impl DaemonSet {
    /// One that selects by the template's labels.
    pub fn new(name: impl Into<String>, template: PodTemplateSpec) -> Self {
        let spec = DaemonSetSpec {
            selector: template.metadata.labels.clone().into(),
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
