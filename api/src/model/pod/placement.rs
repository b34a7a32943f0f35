//! Where a pod may run, and where it would rather.

use trimtab::resource::{LabelSelector, Requirement};

use crate::model::declare::{parts, words};
use crate::model::{Taint, TaintEffect};

parts! {
    /// What draws a pod to nodes and to other pods, or keeps it away.
    pub struct Affinity as "core.Affinity" {
        /// By the labels of nodes.
        node_affinity: Option<NodeAffinity>,
        /// Near these pods.
        pod_affinity: Option<PodAffinity>,
        /// Away from these pods.
        pod_anti_affinity: Option<PodAffinity>,
    }

    /// Chooses nodes by their labels and names.
    pub struct NodeAffinity as "core.NodeAffinity" {
        /// The node must match.
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Option<NodeSelector>,
        /// Nodes that match score higher.
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: Vec<PreferredSchedulingTerm>,
    }

    /// Matches a node if any term does.
    pub struct NodeSelector as "core.NodeSelector" {
        /// The terms.
        node_selector_terms: Vec<NodeSelectorTerm>,
    }

    /// Matches a node if all its requirements hold. An empty term matches none.
    pub struct NodeSelectorTerm as "core.NodeSelectorTerm" {
        /// On the node's labels.
        match_expressions: Vec<Requirement>,
        /// On `metadata.name`.
        match_fields: Vec<Requirement>,
    }

    /// A wish for certain nodes.
    pub struct PreferredSchedulingTerm as "core.PreferredSchedulingTerm" {
        /// From 1 to 100.
        weight: i32 = 0,
        /// The nodes.
        preference: NodeSelectorTerm = NodeSelectorTerm::default(),
    }

    /// Chooses nodes by the pods in their domain: as affinity for them, as anti-affinity against.
    pub struct PodAffinity as "core.PodAffinity" {
        /// All of these must hold.
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Vec<PodAffinityTerm>,
        /// These change a node's score.
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: Vec<WeightedPodAffinityTerm>,
    }

    /// A set of pods, and what it means to be near them.
    pub struct PodAffinityTerm as "core.PodAffinityTerm" {
        /// The pods; `None` matches none.
        label_selector: Option<LabelSelector>,
        /// Their namespaces. With no selector either, the pod's own.
        namespaces: Vec<String>,
        /// Further namespaces.
        namespace_selector: Option<LabelSelector>,
        /// Nodes with the same value of this label are one domain.
        topology_key: String,
        /// Labels that they share with the pod. A stored pod has them in its selector too.
        match_label_keys: Vec<String>,
        /// Labels in which they differ from the pod. A stored pod has them in its selector too.
        mismatch_label_keys: Vec<String>,
    }

    /// A wish about other pods.
    pub struct WeightedPodAffinityTerm as "core.WeightedPodAffinityTerm" {
        /// From 1 to 100.
        weight: i32 = 0,
        /// The pods.
        pod_affinity_term: PodAffinityTerm = PodAffinityTerm::default(),
    }

    /// Keeps matching pods evenly spread over domains.
    pub struct TopologySpreadConstraint as "core.TopologySpreadConstraint" {
        /// How many more pods a domain may have than the emptiest.
        max_skew: i32 = 0,
        /// Nodes with the same value of this label are one domain.
        topology_key: String,
        /// `DoNotSchedule` or `ScheduleAnyway`.
        when_unsatisfiable: String,
        /// The pods that count; `None` matches none.
        label_selector: Option<LabelSelector>,
        /// With fewer domains than this, the emptiest counts as having no pods.
        min_domains: Option<i32>,
        /// `Honor` (also when empty) or `Ignore`: whether only nodes that the pod selects count.
        node_affinity_policy: String,
        /// `Honor` or `Ignore` (also when empty): whether only nodes that the pod tolerates count.
        node_taints_policy: String,
        /// Labels that the counted pods share with the pod.
        match_label_keys: Vec<String>,
    }

    /// Lets a pod onto nodes with matching taints.
    pub struct Toleration as "core.Toleration" {
        /// Empty for every key.
        key: String,
        /// `None` means `Equal`.
        operator: Option<TolerationOperator>,
        /// The value that `Equal` compares.
        value: String,
        /// `None` for every effect.
        effect: Option<TaintEffect>,
        /// How long a `NoExecute` taint is borne; `None` is for ever.
        toleration_seconds: Option<i64>,
    }

    /// Keeps a pod from being scheduled until it is removed.
    pub struct SchedulingGate as "core.PodSchedulingGate" {
        /// Unique within the pod.
        name: String,
    }
}

words! {
    /// How a toleration compares values.
    pub enum TolerationOperator {
        /// The values are the same.
        #[default]
        Equal = "Equal",
        /// Any value will do.
        Exists = "Exists",
    }
}

impl Toleration {
    /// Whether it covers this taint. With an unknown operator it covers none.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.effect.is_none_or(|effect| effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator.unwrap_or_default() {
                TolerationOperator::Equal => self.value == taint.value,
                TolerationOperator::Exists => true,
                TolerationOperator::Other(_) => false,
            }
    }
}
