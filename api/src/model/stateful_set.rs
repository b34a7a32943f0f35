//! The kind whose pods have fixed names and storage of their own.

use trimtab::resource::LabelSelector;
use trimtab::{ObjectMeta, Resource};

use super::declare::{parts, words};
use super::{PersistentVolumeClaim, PodTemplateSpec, ReplicaCondition};
use crate::columns::workload as cell;
use crate::rules;

/// Keeps numbered pods, each with a name and claims that outlast it.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "apps", version = "v1", builtin)]
#[resource(short = "sts", category = "all")]
#[resource(hooks = rules::STATEFUL_SET)]
#[resource(scale(spec = spec.replicas, status = status.replicas, selector = spec.selector))]
#[resource(column(name = "Ready", with = |it| format!("{}/{}", it.status.ready_replicas, it.spec.replicas)))]
#[resource(column(name = "Containers", with = |it| cell::containers(&it.spec.template), wide))]
#[resource(column(name = "Images", with = |it| cell::images(&it.spec.template), wide))]
pub struct StatefulSet {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The pods that are wanted, and how they are replaced.
    #[serde(default)]
    pub spec: StatefulSetSpec,
    /// How far it has come.
    #[serde(default)]
    pub status: StatefulSetStatus,
}

parts! {
    /// The pods that a StatefulSet wants, and how it replaces them.
    pub struct StatefulSetSpec as "apps.StatefulSetSpec" {
        /// How many.
        replicas: i32 = 1,
        /// Chooses its pods. It cannot be changed.
        selector: LabelSelector,
        /// What they are made from.
        template: PodTemplateSpec,
        /// The claims that each pod gets. They cannot be changed.
        volume_claim_templates: Vec<PersistentVolumeClaim>,
        /// The pods' subdomain. It cannot be changed.
        service_name: String,
        /// Whether a pod waits for the one before. It cannot be changed.
        pod_management_policy: PodManagementPolicy = PodManagementPolicy::OrderedReady,
        /// How old pods give way to new ones.
        update_strategy: StatefulSetUpdateStrategy = StatefulSetUpdateStrategy::default(),
        /// How many old ControllerRevisions are kept.
        revision_history_limit: i32 = 10,
        /// How long a pod must be ready to count as available.
        min_ready_seconds: i32,
        /// What becomes of the claims of pods that go.
        persistent_volume_claim_retention_policy: ClaimRetentionPolicy = ClaimRetentionPolicy::default(),
        /// How the pods are numbered.
        ordinals: Option<StatefulSetOrdinals>,
    }

    /// How the old pods of a StatefulSet give way to new ones.
    pub struct StatefulSetUpdateStrategy as "apps.StatefulSetUpdateStrategy" {
        /// Which way.
        #[serde(rename = "type")]
        type_: UpdateStrategyType = UpdateStrategyType::RollingUpdate,
        /// How far a rolling update goes.
        rolling_update: Option<RollingUpdateStatefulSetStrategy>,
    }

    /// How far a rolling update of a StatefulSet goes.
    pub struct RollingUpdateStatefulSetStrategy as "apps.RollingUpdateStatefulSetStrategy" {
        /// So many pods, from the first, keep the old template.
        partition: i32 = 0,
    }

    /// What becomes of the claims of a StatefulSet's pods.
    pub struct ClaimRetentionPolicy as "apps.StatefulSetPersistentVolumeClaimRetentionPolicy" {
        /// When the set is deleted.
        when_deleted: ClaimRetention = ClaimRetention::Retain,
        /// When it shrinks.
        when_scaled: ClaimRetention = ClaimRetention::Retain,
    }

    /// How the pods of a StatefulSet are numbered.
    pub struct StatefulSetOrdinals as "apps.StatefulSetOrdinals" {
        /// The number of the first.
        start: i32 = 0,
    }

    /// How far a StatefulSet has come.
    pub struct StatefulSetStatus as "apps.StatefulSetStatus" {
        /// The generation that this describes.
        observed_generation: i64,
        /// Its pods.
        replicas: i32 = 0,
        /// Those that are ready.
        ready_replicas: i32,
        /// Those that have been ready for long enough.
        available_replicas: i32 = 0,
        /// Those of `current_revision`.
        current_replicas: i32,
        /// Those of `update_revision`.
        updated_replicas: i32,
        /// The ControllerRevision that was last rolled out in full.
        current_revision: String,
        /// The ControllerRevision of the present template.
        update_revision: String,
        /// How often the name of a new ControllerRevision was taken.
        collision_count: Option<i32>,
        /// What others say of it. Its controller sets none.
        conditions: Vec<ReplicaCondition>,
    }
}

words! {
    /// Whether a pod of a StatefulSet waits for the one before.
    pub enum PodManagementPolicy {
        /// It is made once all before it are ready, and deleted once all after it are gone.
        #[default]
        OrderedReady = "OrderedReady",
        /// Pods are made and deleted at once.
        Parallel = "Parallel",
    }

    /// The ways in which a StatefulSet or a DaemonSet replaces its pods.
    pub enum UpdateStrategyType {
        /// A few at a time.
        #[default]
        RollingUpdate = "RollingUpdate",
        /// Only those that someone deletes.
        OnDelete = "OnDelete",
    }

    /// What becomes of a claim whose pod goes.
    pub enum ClaimRetention {
        /// It stays.
        #[default]
        Retain = "Retain",
        /// It goes too.
        Delete = "Delete",
    }
}

impl StatefulSet {
    /// One that selects by the template's labels, and whose service has its own name.
    pub fn new(name: impl Into<String>, replicas: i32, template: PodTemplateSpec) -> Self {
        let metadata = ObjectMeta::named(name);
        let mut spec = StatefulSetSpec {
            replicas,
            selector: template.metadata.labels.clone().into(),
            template,
            service_name: metadata.name.clone(),
            ..Default::default()
        };
        spec.update_strategy.rolling_update = Some(Default::default());
        Self {
            metadata,
            spec,
            ..Self::default()
        }
    }
}
