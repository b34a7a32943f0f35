//! The storage that claims are bound to.

use trimtab::{ObjectMeta, Resource, Time};

use super::declare::{parts, words};
use super::{
    AccessMode, HostPathVolumeSource, NodeSelector, ObjectReference, ResourceList, VolumeMode,
};
use crate::columns::storage;
use crate::rules;

/// A piece of storage, which one claim may have.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "", version = "v1", builtin)]
#[resource(cluster, short = "pv")]
#[resource(hooks = rules::PERSISTENT_VOLUME)]
#[resource(column(name = "Capacity", with = |it| it.spec.capacity.get("storage").unwrap_or_default()))]
#[resource(column(name = "Access Modes", with = |it| storage::modes(&it.spec.access_modes)))]
#[resource(column(name = "Reclaim Policy", with = |it| it.spec.persistent_volume_reclaim_policy))]
#[resource(column(name = "Status", with = |it| storage::phase(&it.metadata, it.status.phase.as_str())))]
#[resource(column(name = "Claim", with = storage::claim))]
#[resource(column(name = "StorageClass", with = |it| storage::class(&it.metadata, &it.spec.storage_class_name)))]
#[resource(column(name = "VolumeAttributesClass", with = |it| it.spec.volume_attributes_class_name.as_deref().unwrap_or("<unset>")))]
#[resource(column(name = "Reason", with = |it| &it.status.reason))]
#[resource(column(name = "VolumeMode", with = |it| it.spec.volume_mode, wide))]
pub struct PersistentVolume {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// What it is, and whose.
    #[serde(default)]
    pub spec: PersistentVolumeSpec,
    /// Whether it is in use.
    #[serde(default)]
    pub status: PersistentVolumeStatus,
}

parts! {
    /// What a volume is, and whose. It has exactly one source, which may be in `rest` and cannot be
    /// changed.
    pub struct PersistentVolumeSpec as "core.PersistentVolumeSpec" {
        /// Its size, under the name `storage`.
        capacity: ResourceList,
        /// The ways in which it can be used.
        access_modes: Vec<AccessMode>,
        /// Its claim. Without a uid, it is only kept for a claim of that name.
        claim_ref: Option<ObjectReference>,
        /// What becomes of it when its claim goes.
        persistent_volume_reclaim_policy: ReclaimPolicy = ReclaimPolicy::Retain,
        /// Its class.
        storage_class_name: String,
        /// Whether it has a file system.
        volume_mode: VolumeMode = VolumeMode::Filesystem,
        /// Its VolumeAttributesClass.
        volume_attributes_class_name: Option<String>,
        /// Options for mounting it.
        mount_options: Vec<String>,
        /// The nodes that can reach it.
        node_affinity: Option<VolumeNodeAffinity>,
        /// A path on whichever node uses it.
        host_path: Option<HostPathVolumeSource>,
        /// A path on the nodes of `node_affinity`.
        local: Option<LocalVolumeSource>,
        /// A volume of a CSI driver.
        csi: Option<CsiPersistentVolumeSource>,
    }

    /// The nodes that can reach a volume.
    pub struct VolumeNodeAffinity as "core.VolumeNodeAffinity" {
        /// Chooses them.
        required: Option<NodeSelector>,
    }

    /// A directory or a device of certain nodes.
    pub struct LocalVolumeSource as "core.LocalVolumeSource" {
        /// Its path.
        path: String,
    }

    /// A volume of a CSI driver.
    pub struct CsiPersistentVolumeSource as "core.CSIPersistentVolumeSource" {
        /// The driver's name.
        driver: String,
        /// The driver's name for the volume.
        volume_handle: String,
    }

    /// Whether a volume is in use.
    pub struct PersistentVolumeStatus as "core.PersistentVolumeStatus" {
        /// Where it stands.
        phase: PersistentVolumePhase = PersistentVolumePhase::Pending,
        /// When `phase` last changed. The server sets it.
        last_phase_transition_time: Option<Time>,
        /// Why, in one word.
        reason: String,
        /// Why, for people.
        message: String,
    }
}

words! {
    /// Where a volume stands.
    pub enum PersistentVolumePhase {
        /// No controller has seen it yet.
        #[default]
        Pending = "Pending",
        /// A claim may have it.
        Available = "Available",
        /// A claim has it.
        Bound = "Bound",
        /// Its claim has gone.
        Released = "Released",
        /// It could not be reclaimed.
        Failed = "Failed",
    }

    /// What becomes of a volume when its claim goes.
    pub enum ReclaimPolicy {
        /// It stays, with its data.
        #[default]
        Retain = "Retain",
        /// It is deleted.
        Delete = "Delete",
        /// It is emptied for the next claim.
        Recycle = "Recycle",
    }
}
