//! Rules about other pods: kube-scheduler's InterPodAffinity and PodTopologySpread.
//!
//! Each rule tests one number: how many of the pods that it selects are in a node's topology
//! domain.

use std::collections::BTreeMap;

use trimtab::resource::{LabelSelector, Selector, SelectorError};

use super::domain_counts::DomainCounts;
use super::filter_failure::FilterFailure;
use super::index::{self, IndexKey, Lookups};
use super::nodes::NodeId;
use super::ranking::Cost;
use super::topology::TopologySpec;

pub(super) type Labels = BTreeMap<String, String>;
/// The labels of each namespace.
pub(super) type Namespaces = BTreeMap<String, Labels>;

/// The part of a pod that other pods' rules can select or must respect.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PodMeta {
    /// The uid of its controller.
    pub(super) controller: Option<String>,
    pub(super) namespace: String,
    pub(super) labels: Labels,
    pub(super) terminating: bool,
    /// Its required anti-affinity, which also binds the pods that come after it.
    pub(super) anti_affinity: Vec<AffinityTerm>,
}

impl PodMeta {
    pub(super) fn index_keys(&self) -> Vec<IndexKey> {
        index::keys_of(&self.namespace, &self.labels)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AffinityTerm {
    pub(super) pods: PodSet,
    pub(super) topology_key: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PodSet {
    /// `None` selects no pod.
    selector: Option<Selector>,
    namespaces: Vec<String>,
    /// Selects more namespaces.
    namespace_selector: Option<Selector>,
    pub(super) lookups: Lookups,
}

impl PodSet {
    pub(super) fn new(
        selector: Option<&LabelSelector>,
        namespaces: Vec<String>,
        namespace_selector: Option<Selector>,
    ) -> Result<Self, SelectorError> {
        let lookups = Lookups::new(
            selector,
            namespace_selector
                .is_none()
                .then_some(namespaces.as_slice()),
        );
        Ok(Self {
            selector: selector.map(LabelSelector::compile).transpose()?,
            namespaces,
            namespace_selector,
            lookups,
        })
    }

    pub(super) fn within(
        namespace: &str,
        selector: Option<&LabelSelector>,
    ) -> Result<Self, SelectorError> {
        Self::new(selector, vec![namespace.to_owned()], None)
    }

    pub(super) fn holds(&self, meta: &PodMeta, namespaces: &Namespaces) -> bool {
        #[cfg(test)]
        super::work::count();
        let selects_namespace = |selector: &Selector| {
            selector.is_empty()
                || namespaces
                    .get(&meta.namespace)
                    .is_some_and(|labels| selector.matches(labels))
        };
        (self.namespaces.contains(&meta.namespace)
            || self
                .namespace_selector
                .as_ref()
                .is_some_and(selects_namespace))
            && self
                .selector
                .as_ref()
                .is_some_and(|selector| selector.matches(&meta.labels))
    }
}

/// Which pods are counted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CountedPods {
    All(PodSet),
    /// Those that are not being deleted.
    NotTerminating(PodSet),
    /// Those whose anti-affinity has this term.
    WithAntiAffinity(AffinityTerm),
}

impl CountedPods {
    pub(super) fn covers(&self, meta: &PodMeta, namespaces: &Namespaces) -> bool {
        match self {
            Self::All(pods) => pods.holds(meta, namespaces),
            Self::NotTerminating(pods) => !meta.terminating && pods.holds(meta, namespaces),
            Self::WithAntiAffinity(term) => meta.anti_affinity.contains(term),
        }
    }
}

/// Which pods are counted, and in which domains.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scope {
    pub(super) counted: CountedPods,
    pub(super) topology_spec: TopologySpec,
}

impl From<AffinityTerm> for Scope {
    fn from(term: AffinityTerm) -> Self {
        Self {
            counted: CountedPods::All(term.pods),
            topology_spec: TopologySpec::by(term.topology_key),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RuleKind {
    Affinity,
    AntiAffinity,
    /// The required anti-affinity of pods that are already placed.
    ExistingAntiAffinity,
    Spread {
        max_skew: u32,
        min_domains: u32,
    },
    PreferredAffinity {
        weight: u32,
    },
    PreferredAntiAffinity {
        weight: u32,
    },
    PreferredSpread,
    /// The pods are those of the same Services.
    Siblings,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct InterPodRule {
    pub(super) kind: RuleKind,
    pub(super) scope: Scope,
}

impl InterPodRule {
    pub(super) fn is_required(&self) -> bool {
        matches!(
            self.kind,
            RuleKind::Affinity
                | RuleKind::AntiAffinity
                | RuleKind::ExistingAntiAffinity
                | RuleKind::Spread { .. }
        )
    }

    /// The pods whose arrival can let a node pass this rule.
    pub(super) fn awaited(&self) -> Option<&PodSet> {
        match (self.kind, &self.scope.counted) {
            (
                RuleKind::Affinity | RuleKind::Spread { .. },
                CountedPods::All(pods) | CountedPods::NotTerminating(pods),
            ) => Some(pods),
            _ => None,
        }
    }
}

/// A rule, with the counts that decide it for one pod.
pub(super) struct InterPodCheck<'a> {
    pub(super) rule: &'a InterPodRule,
    pub(super) counts: &'a DomainCounts,
    /// Whether the pod will be among the counted ones.
    pub(super) counts_itself: bool,
}

/// What a node outside every domain costs a pod that would like to be spread: it comes after all
/// the others.
const OUTSIDE_TOPOLOGY: u32 = 1 << 24;

impl<'a> InterPodCheck<'a> {
    /// The nodes that the rule draws the pod to, if they are no more than `most`.
    pub(super) fn few_nodes_by_affinity(&self, most: usize) -> Option<Vec<NodeId>> {
        let draws = match self.rule.kind {
            RuleKind::Affinity => !(self.counts_itself && self.counts.is_zero()),
            RuleKind::PreferredAffinity { .. } => !self.counts.is_zero(),
            _ => false,
        };
        let nodes: Vec<_> = draws.then(|| self.counts.occupied().take(most + 1).collect())?;
        (nodes.len() <= most).then_some(nodes)
    }

    /// Filters a node by the rule, or adds to its cost. What all nodes would pay is left out, since
    /// a search ends at the first node that pays nothing.
    pub(super) fn apply(&self, node: NodeId, mut cost: Cost) -> Result<Cost, FilterFailure<'a>> {
        let Self {
            rule,
            counts,
            counts_itself,
        } = *self;
        let count = counts.around(node);
        let here = count.unwrap_or(0);
        let missed = match rule.kind {
            // The first of a group that wants to be together has nobody to join.
            RuleKind::Affinity
                if here > 0 || (count.is_some() && counts_itself && counts.is_zero()) =>
            {
                0
            }
            RuleKind::Affinity => return Err(FilterFailure::Affinity),
            RuleKind::AntiAffinity if here > 0 => return Err(FilterFailure::AntiAffinity),
            RuleKind::ExistingAntiAffinity if here > 0 => {
                return Err(FilterFailure::ExistingAntiAffinity);
            }
            RuleKind::AntiAffinity | RuleKind::ExistingAntiAffinity => 0,
            RuleKind::Spread { .. } if count.is_none() => {
                return Err(FilterFailure::NoTopologyLabel(
                    rule.scope
                        .topology_spec
                        .topology_key
                        .as_deref()
                        .unwrap_or_default(),
                ));
            }
            RuleKind::Spread {
                max_skew,
                min_domains,
            } => {
                let least = if counts.domains() < min_domains as usize {
                    0
                } else {
                    counts.least()
                };
                if here - least + u32::from(counts_itself) > max_skew {
                    return Err(FilterFailure::Skew);
                }
                0
            }
            RuleKind::PreferredAffinity { weight } => {
                weight * u32::from(here == 0 && !counts.is_zero())
            }
            RuleKind::PreferredAntiAffinity { weight } => {
                weight.saturating_mul(here - counts.least_around_any_node())
            }
            RuleKind::PreferredSpread if counts.domains() == 0 => 0,
            RuleKind::PreferredSpread => {
                count.map_or(OUTSIDE_TOPOLOGY, |count| count - counts.least())
            }
            RuleKind::Siblings => {
                cost.siblings += here.saturating_sub(counts.least());
                0
            }
        };
        cost.missed_inter_pod = cost.missed_inter_pod.saturating_add(missed);
        Ok(cost)
    }
}
