//! The sorts of storage that claims may ask for.

use std::collections::BTreeMap;

use trimtab::{ObjectMeta, Resource};

use super::ReclaimPolicy;
use super::declare::{is_unset, parts, tight_list, words};
use crate::columns::storage;
use crate::rules;

/// Says who makes the volumes of the claims that name it, and how.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "storage.k8s.io", version = "v1", builtin)]
#[resource(cluster, short = "sc")]
#[resource(hooks = rules::STORAGE_CLASS)]
#[resource(column(name = "Name", with = storage::class_name))]
#[resource(column(name = "Provisioner", with = |it| &it.provisioner))]
#[resource(column(name = "ReclaimPolicy", with = |it| it.reclaim_policy.unwrap_or(ReclaimPolicy::Delete)))]
#[resource(column(name = "VolumeBindingMode", with = |it| it.volume_binding_mode))]
#[resource(column(name = "AllowVolumeExpansion", with = |it| it.allow_volume_expansion == Some(true)))]
pub struct StorageClass {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// Who makes the volumes. It cannot be changed.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub provisioner: String,
    /// What the provisioner is told. They cannot be changed.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub parameters: BTreeMap<String, String>,
    /// That of the volumes; `Delete` by default. It cannot be changed.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub reclaim_policy: Option<ReclaimPolicy>,
    /// When a claim gets its volume. It cannot be changed.
    #[serde(default)]
    pub volume_binding_mode: VolumeBindingMode,
    /// Whether a bound claim may grow.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub allow_volume_expansion: Option<bool>,
    /// Those of the volumes.
    #[serde(
        default,
        skip_serializing_if = "is_unset",
        deserialize_with = "tight_list"
    )]
    pub mount_options: Vec<String>,
    /// Where volumes may be made; by default, anywhere.
    #[serde(
        default,
        skip_serializing_if = "is_unset",
        deserialize_with = "tight_list"
    )]
    pub allowed_topologies: Vec<TopologySelectorTerm>,
}

parts! {
    /// Chooses nodes by their labels.
    pub struct TopologySelectorTerm as "core.TopologySelectorTerm" {
        /// All of them must hold.
        match_label_expressions: Vec<TopologySelectorLabelRequirement>,
    }

    /// A label that a node must have.
    pub struct TopologySelectorLabelRequirement as "core.TopologySelectorLabelRequirement" {
        /// Its key.
        key: String,
        /// The values that it may have.
        values: Vec<String>,
    }
}

words! {
    /// When a claim gets its volume.
    pub enum VolumeBindingMode {
        /// As soon as it exists.
        #[default]
        Immediate = "Immediate",
        /// Once a pod that uses it has a node.
        WaitForFirstConsumer = "WaitForFirstConsumer",
    }
}

impl StorageClass {
    /// One of this provisioner.
    pub fn new(name: impl Into<String>, provisioner: impl Into<String>) -> Self {
        Self {
            metadata: ObjectMeta::named(name),
            provisioner: provisioner.into(),
            ..Self::default()
        }
    }
}
