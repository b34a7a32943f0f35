//! What a pod asks about other pods: affinity, anti-affinity and spreading.
//!
//! Each is a test of one count: of some pods, in the topology domain of the node in question.

use std::collections::BTreeMap;

use trimtab::resource::{LabelSelector, Selector, SelectorError};

use super::index::{self, IndexKey, Lookups};
use super::misfit::Misfit;
use super::nodes::NodeId;
use super::ranking::Cost;
use super::tally::Tally;
use super::topology::Division;

pub(super) type Labels = BTreeMap<String, String>;
/// The labels of each namespace.
pub(super) type Namespaces = BTreeMap<String, Labels>;

/// All that other pods can ask about a pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cohort {
    /// The uid of its controller.
    pub(super) controller: Option<String>,
    pub(super) namespace: String,
    pub(super) labels: Labels,
    pub(super) terminating: bool,
    /// Its required anti-affinity, which also binds the pods that come after it.
    pub(super) repels: Vec<PodTerm>,
}

impl Cohort {
    pub(super) fn index_keys(&self) -> Vec<IndexKey> {
        index::keys_of(&self.namespace, &self.labels)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PodTerm {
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
        let lookups = Lookups::new(selector, namespace_selector.is_none().then_some(namespaces.as_slice()));
        Ok(Self {
            selector: selector.map(LabelSelector::compile).transpose()?,
            namespaces,
            namespace_selector,
            lookups,
        })
    }

    pub(super) fn within(namespace: &str, selector: Option<&LabelSelector>) -> Result<Self, SelectorError> {
        Self::new(selector, vec![namespace.to_owned()], None)
    }

    pub(super) fn holds(&self, cohort: &Cohort, namespaces: &Namespaces) -> bool {
        #[cfg(test)]
        super::work::count();
        let selects_namespace = |selector: &Selector| {
            selector.is_empty() || namespaces.get(&cohort.namespace).is_some_and(|labels| selector.matches(labels))
        };
        (self.namespaces.contains(&cohort.namespace) || self.namespace_selector.as_ref().is_some_and(selects_namespace))
            && self.selector.as_ref().is_some_and(|selector| selector.matches(&cohort.labels))
    }
}

/// Which pods are counted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    All(PodSet),
    /// Those that are not being deleted.
    Staying(PodSet),
    /// Those whose anti-affinity has this term.
    Repelling(PodTerm),
}

impl Subject {
    pub(super) fn covers(&self, cohort: &Cohort, namespaces: &Namespaces) -> bool {
        match self {
            Self::All(pods) => pods.holds(cohort, namespaces),
            Self::Staying(pods) => !cohort.terminating && pods.holds(cohort, namespaces),
            Self::Repelling(term) => cohort.repels.contains(term),
        }
    }
}

/// What a [`Tally`] counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scope {
    pub(super) subject: Subject,
    pub(super) division: Division,
}

impl From<PodTerm> for Scope {
    fn from(term: PodTerm) -> Self {
        Self { subject: Subject::All(term.pods), division: Division::by(term.topology_key) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Test {
    Near,
    Apart,
    /// Others demand to be apart from this pod.
    Repelled,
    Even {
        max_skew: u32,
        min_domains: u32,
    },
    PreferNear {
        weight: u32,
    },
    PreferApart {
        weight: u32,
    },
    PreferEven,
    /// The pods are those of the same Services.
    Siblings,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PeerRule {
    pub(super) test: Test,
    pub(super) scope: Scope,
}

impl PeerRule {
    pub(super) fn is_required(&self) -> bool {
        matches!(self.test, Test::Near | Test::Apart | Test::Repelled | Test::Even { .. })
    }

    /// The pods whose arrival can let a node pass this rule.
    pub(super) fn awaited(&self) -> Option<&PodSet> {
        match (self.test, &self.scope.subject) {
            (Test::Near | Test::Even { .. }, Subject::All(pods) | Subject::Staying(pods)) => Some(pods),
            _ => None,
        }
    }
}

/// A rule, with the counts that decide it for one pod.
pub(super) struct PeerCheck<'a> {
    pub(super) rule: &'a PeerRule,
    pub(super) tally: &'a Tally,
    /// Whether the pod will be among the counted ones.
    pub(super) counts_itself: bool,
}

/// What a node outside every domain costs a pod that would like to be spread: it comes after all the others.
const OUTSIDE_TOPOLOGY: u32 = 1 << 24;

impl<'a> PeerCheck<'a> {
    /// The nodes that the rule draws the pod to, if they are no more than `most`.
    pub(super) fn few_near(&self, most: usize) -> Option<Vec<NodeId>> {
        let draws = match self.rule.test {
            Test::Near => !(self.counts_itself && self.tally.is_zero()),
            Test::PreferNear { .. } => !self.tally.is_zero(),
            _ => false,
        };
        let nodes: Vec<_> = draws.then(|| self.tally.occupied().take(most + 1).collect())?;
        (nodes.len() <= most).then_some(nodes)
    }

    /// Adds the rule's verdict on a node to its cost. What all nodes would pay is left out, since a search ends at the
    /// first node that pays nothing.
    pub(super) fn apply(&self, node: NodeId, mut cost: Cost) -> Result<Cost, Misfit<'a>> {
        let Self { rule, tally, counts_itself } = *self;
        let count = tally.around(node);
        let here = count.unwrap_or(0);
        let missed = match rule.test {
            // The first of a group that wants to be together has nobody to join.
            Test::Near if here > 0 || (count.is_some() && counts_itself && tally.is_zero()) => 0,
            Test::Near => return Err(Misfit::Affinity),
            Test::Apart if here > 0 => return Err(Misfit::AntiAffinity),
            Test::Repelled if here > 0 => return Err(Misfit::Repelled),
            Test::Apart | Test::Repelled => 0,
            Test::Even { .. } if count.is_none() => {
                return Err(Misfit::NoTopologyLabel(rule.scope.division.topology_key.as_deref().unwrap_or_default()));
            }
            Test::Even { max_skew, min_domains } => {
                let least = if tally.domains() < min_domains as usize { 0 } else { tally.least() };
                if here - least + u32::from(counts_itself) > max_skew {
                    return Err(Misfit::Skew);
                }
                0
            }
            Test::PreferNear { weight } => weight * u32::from(here == 0 && !tally.is_zero()),
            Test::PreferApart { weight } => weight.saturating_mul(here - tally.least_around_any_node()),
            Test::PreferEven if tally.domains() == 0 => 0,
            Test::PreferEven => count.map_or(OUTSIDE_TOPOLOGY, |count| count - tally.least()),
            Test::Siblings => {
                cost.siblings += here.saturating_sub(tally.least());
                0
            }
        };
        cost.missed_peers = cost.missed_peers.saturating_add(missed);
        Ok(cost)
    }
}
