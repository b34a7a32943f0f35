//! Evictions, and the budgets that limit them.

use std::collections::BTreeMap;

use trimtab::resource::{Conditions, IntOrString, LabelSelector};
use trimtab::{ObjectMeta, Resource, Time};

use super::Pod;
use super::declare::{is_unset, parts, words};
use crate::columns::workload as cell;
use crate::rules;

/// Limits how many of some pods may be evicted at a time.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "policy", version = "v1", builtin)]
#[resource(short = "pdb")]
#[resource(hooks = rules::POD_DISRUPTION_BUDGET)]
#[resource(column(name = "Min Available", with = |it| cell::bound(it.spec.min_available.as_ref())))]
#[resource(column(name = "Max Unavailable", with = |it| cell::bound(it.spec.max_unavailable.as_ref())))]
#[resource(column(name = "Allowed Disruptions", with = |it| it.status.disruptions_allowed, type = "integer"))]
pub struct PodDisruptionBudget {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The pods and their bound.
    #[serde(default)]
    pub spec: PodDisruptionBudgetSpec,
    /// What is left of it.
    #[serde(default)]
    pub status: PodDisruptionBudgetStatus,
}

/// Asks that a pod be deleted if its budget allows. It is sent to the pod's `eviction` subresource
/// and is not stored.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "policy", version = "v1", builtin)]
#[resource(read_only)]
pub struct Eviction {
    /// The pod's name and namespace.
    pub metadata: ObjectMeta,
    /// How the pod is deleted.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub delete_options: Option<EvictionOptions>,
}

parts! {
    /// Some pods, and at most one bound, which is a number or a percentage.
    pub struct PodDisruptionBudgetSpec as "policy.PodDisruptionBudgetSpec" {
        /// Chooses the pods. An empty one chooses all of the namespace, and `None` none.
        selector: Option<LabelSelector>,
        /// How many must stay ready.
        min_available: Option<IntOrString>,
        /// How many may be not ready.
        max_unavailable: Option<IntOrString>,
        /// When a pod that runs and is not ready may be evicted.
        unhealthy_pod_eviction_policy: Option<UnhealthyPodEvictionPolicy>,
    }

    /// What is left of a budget.
    pub struct PodDisruptionBudgetStatus as "policy.PodDisruptionBudgetStatus" {
        /// The generation that this describes.
        observed_generation: i64,
        /// How many pods may be evicted now.
        disruptions_allowed: i32 = 0,
        /// How many are ready.
        current_healthy: i32 = 0,
        /// How many must be.
        desired_healthy: i32 = 0,
        /// How many there should be in all.
        expected_pods: i32 = 0,
        /// When pods were evicted whose deletion the controller has yet to see, by name.
        disrupted_pods: BTreeMap<String, Time>,
        /// `DisruptionAllowed`.
        conditions: Conditions,
    }

    /// How an evicted pod is deleted.
    pub struct EvictionOptions as "meta.DeleteOptions" {
        /// How long it may linger.
        grace_period_seconds: Option<i64>,
        /// What it must be.
        preconditions: Option<Preconditions>,
        /// `Background`, `Foreground` or `Orphan`.
        propagation_policy: Option<String>,
        /// With `All`, nothing is changed.
        dry_run: Vec<String>,
    }

    /// What an object must be for a request to go ahead.
    pub struct Preconditions as "meta.Preconditions" {
        /// Its uid.
        uid: Option<String>,
        /// Its version.
        resource_version: Option<String>,
    }
}

words! {
    /// When a pod that runs and is not ready may be evicted.
    pub enum UnhealthyPodEvictionPolicy {
        /// While enough others are ready.
        #[default]
        IfHealthyBudget = "IfHealthyBudget",
        /// At any time.
        AlwaysAllow = "AlwaysAllow",
    }
}

impl PodDisruptionBudget {
    /// One that keeps so many of the pods with these labels ready.
    pub fn new(
        name: impl Into<String>,
        selector: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
        min_available: impl Into<IntOrString>,
    ) -> Self {
        let labels: BTreeMap<_, _> = selector
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        let spec = PodDisruptionBudgetSpec {
            selector: Some(labels.into()),
            min_available: Some(min_available.into()),
            ..Default::default()
        };
        Self {
            metadata: ObjectMeta::named(name),
            spec,
            ..Self::default()
        }
    }
}

impl Eviction {
    /// Evicts this very pod, and no later one of its name.
    pub fn new(pod: &Pod) -> Self {
        let preconditions = Preconditions {
            uid: Some(pod.metadata.uid.clone()).filter(|uid| !uid.is_empty()),
            ..Default::default()
        };
        Self {
            metadata: ObjectMeta::named(&pod.metadata.name).in_namespace(&pod.metadata.namespace),
            delete_options: Some(EvictionOptions {
                preconditions: Some(preconditions),
                ..Default::default()
            }),
        }
    }
}
