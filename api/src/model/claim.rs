//! Requests for storage.

use trimtab::resource::{LabelSelector, Quantity};
use trimtab::{ObjectMeta, Resource, Time};

use super::declare::{parts, words};
use super::{ConditionStatus, ResourceList, TypedLocalObjectReference};
use crate::columns::storage;
use crate::rules;

/// Asks for storage that outlasts a pod.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "", version = "v1", builtin)]
#[resource(short = "pvc")]
#[resource(hooks = rules::PERSISTENT_VOLUME_CLAIM)]
#[resource(column(name = "Status", with = |it| storage::phase(&it.metadata, it.status.phase.as_str())))]
#[resource(column(name = "Volume", with = |it| &it.spec.volume_name))]
#[resource(column(name = "Capacity", with = storage::bound_capacity))]
#[resource(column(name = "Access Modes", with = storage::bound_modes))]
#[resource(column(name = "StorageClass", with = |it| storage::class(&it.metadata, it.spec.storage_class_name.as_deref().unwrap_or_default())))]
#[resource(column(name = "VolumeAttributesClass", with = |it| it.spec.volume_attributes_class_name.as_deref().unwrap_or("<unset>")))]
#[resource(column(name = "VolumeMode", with = |it| it.spec.volume_mode, wide))]
pub struct PersistentVolumeClaim {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// What it asks for.
    #[serde(default)]
    pub spec: PersistentVolumeClaimSpec,
    /// What it has.
    #[serde(default)]
    pub status: PersistentVolumeClaimStatus,
}

parts! {
    /// What a claim asks for. Little of it can be changed.
    pub struct PersistentVolumeClaimSpec as "core.PersistentVolumeClaimSpec" {
        /// The ways in which the volume must be usable.
        access_modes: Vec<AccessMode>,
        /// Its size. That of a bound claim may grow.
        resources: VolumeResourceRequirements,
        /// The labels that the volume must have.
        selector: Option<LabelSelector>,
        /// Its volume. It can be set once.
        volume_name: String,
        /// The class of the volume. Empty means no class, and `None` the default one.
        storage_class_name: Option<String>,
        /// Whether the volume has a file system.
        volume_mode: VolumeMode = VolumeMode::Filesystem,
        /// The VolumeAttributesClass of the volume.
        volume_attributes_class_name: Option<String>,
        /// The claim or snapshot that a new volume is a copy of.
        data_source: Option<TypedLocalObjectReference>,
    }

    /// The size that a claim asks for, under the name `storage`.
    pub struct VolumeResourceRequirements as "core.VolumeResourceRequirements" {
        /// The least.
        requests: ResourceList,
        /// The most.
        limits: ResourceList,
    }

    /// What a claim has.
    pub struct PersistentVolumeClaimStatus as "core.PersistentVolumeClaimStatus" {
        /// Whether it has a volume.
        phase: PersistentVolumeClaimPhase = PersistentVolumeClaimPhase::Pending,
        /// Those of its volume.
        access_modes: Vec<AccessMode>,
        /// The size of its volume.
        capacity: ResourceList,
        /// The VolumeAttributesClass that its volume has now.
        current_volume_attributes_class_name: Option<String>,
        /// Such as `Resizing`.
        conditions: Vec<PersistentVolumeClaimCondition>,
    }

    /// One aspect of a claim's state.
    pub struct PersistentVolumeClaimCondition as "core.PersistentVolumeClaimCondition" {
        /// The aspect.
        #[serde(rename = "type")]
        type_: String,
        /// Whether it holds.
        status: ConditionStatus = ConditionStatus::Unknown,
        /// When it was last checked.
        last_probe_time: Option<Time>,
        /// When `status` last changed.
        last_transition_time: Option<Time>,
        /// Why, in one word.
        reason: String,
        /// Why, for people.
        message: String,
    }
}

words! {
    /// Whether a claim has a volume.
    pub enum PersistentVolumeClaimPhase {
        /// Not yet.
        #[default]
        Pending = "Pending",
        /// It has.
        Bound = "Bound",
        /// No longer.
        Lost = "Lost",
    }

    /// A way in which a volume can be used.
    pub enum AccessMode {
        /// By the pods of one node.
        #[default]
        ReadWriteOnce = "ReadWriteOnce",
        /// From many nodes, for reading.
        ReadOnlyMany = "ReadOnlyMany",
        /// From many nodes.
        ReadWriteMany = "ReadWriteMany",
        /// By one pod.
        ReadWriteOncePod = "ReadWriteOncePod",
    }

    /// Whether a volume has a file system.
    pub enum VolumeMode {
        /// It is mounted as a directory.
        #[default]
        Filesystem = "Filesystem",
        /// It is a raw device.
        Block = "Block",
    }
}

impl PersistentVolumeClaim {
    /// One for a `ReadWriteOnce` volume of the default class.
    pub fn new(name: impl Into<String>, size: Quantity) -> Self {
        let mut spec = PersistentVolumeClaimSpec {
            access_modes: vec![AccessMode::ReadWriteOnce],
            ..Default::default()
        };
        spec.resources.requests.insert("storage", size);
        Self {
            metadata: ObjectMeta::named(name),
            spec,
            ..Self::default()
        }
    }
}
