//! The names of pods' priorities.

use trimtab::{ObjectMeta, Resource};

use super::declare::{is_unset, words};
use crate::rules;

/// Gives the pods that name it their priority.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "scheduling.k8s.io", version = "v1", builtin)]
#[resource(cluster, short = "pc")]
#[resource(hooks = rules::PRIORITY_CLASS)]
#[resource(column(name = "Value", with = |it| it.value, type = "integer"))]
#[resource(column(name = "Global-Default", with = |it| it.global_default, type = "boolean"))]
#[resource(column(name = "Age", with = |it| it.metadata.creation_timestamp, type = "date"))]
#[resource(column(name = "PreemptionPolicy", with = |it| it.preemption_policy))]
pub struct PriorityClass {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The priority, at most a billion. It cannot be changed.
    #[serde(default)]
    pub value: i32,
    /// Whether it is for the pods that name no class.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub global_default: bool,
    /// Whether its pods push others out. It cannot be changed.
    #[serde(default)]
    pub preemption_policy: PreemptionPolicy,
    /// What it is for.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub description: String,
}

words! {
    /// Whether a pod that fits no node pushes others out.
    pub enum PreemptionPolicy {
        /// Those of a lower priority.
        #[default]
        PreemptLowerPriority = "PreemptLowerPriority",
        /// None.
        Never = "Never",
    }
}

impl PriorityClass {
    /// One of this priority.
    pub fn new(name: impl Into<String>, value: i32) -> Self {
        Self {
            metadata: ObjectMeta::named(name),
            value,
            ..Self::default()
        }
    }
}
