//! What a pod asks of a node itself, whatever runs there.

use std::collections::BTreeMap;

use trimtab::resource::Selector;
use trimtab_api::TaintEffect;

use super::filter_failure::FilterFailure;
use super::nodes::{NodeProperties, Taint};

const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NodeRules {
    pub(super) selection: Selection,
    pub(super) tolerations: Tolerations,
    /// Preferred node affinity, with weights.
    pub(super) preferred: Vec<(u16, NodeTerm)>,
    /// For each claim that limits the choice, the terms of which a node must match one.
    pub(super) volumes: Vec<Vec<NodeTerm>>,
}

impl NodeRules {
    pub(super) fn check<'a>(&self, node: &'a NodeProperties) -> Result<(), FilterFailure<'a>> {
        if !node.ready {
            return Err(FilterFailure::NotReady);
        }
        if node.cordoned
            && !self
                .tolerations
                .cover(CORDON_TAINT, "", TaintEffect::NoSchedule)
        {
            return Err(FilterFailure::Unschedulable);
        }
        if let Some(taint) = self.tolerations.untolerated_taint(node) {
            return Err(FilterFailure::Taint {
                key: &taint.key,
                value: &taint.value,
            });
        }
        if !self.selection.matches(node) {
            return Err(FilterFailure::NodeAffinity);
        }
        let reaches = |terms: &Vec<NodeTerm>| terms.iter().any(|term| term.matches(node));
        if self.volumes.iter().all(reaches) {
            Ok(())
        } else {
            Err(FilterFailure::VolumeAffinity)
        }
    }

    pub(super) fn prefer_no_schedule_taints(&self, node: &NodeProperties) -> u8 {
        let count = self
            .tolerations
            .uncovered(node)
            .filter(|taint| taint.effect == TaintEffect::PreferNoSchedule)
            .count();
        u8::try_from(count).unwrap_or(u8::MAX)
    }

    pub(super) fn missed_affinity(&self, node: &NodeProperties) -> u16 {
        let missed = self
            .preferred
            .iter()
            .filter(|(_, term)| !term.matches(node));
        missed.fold(0, |sum, (weight, _)| sum.saturating_add(*weight))
    }
}

/// The node selector and the required node affinity.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Selection {
    pub(super) labels: BTreeMap<String, String>,
    pub(super) any_of: Option<Vec<NodeTerm>>,
}

impl Selection {
    pub(super) fn matches(&self, node: &NodeProperties) -> bool {
        self.labels
            .iter()
            .all(|(key, value)| node.labels.get(key) == Some(value))
            && self
                .any_of
                .as_ref()
                .is_none_or(|terms| terms.iter().any(|term| term.matches(node)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NodeTerm {
    pub(super) labels: Selector,
    /// Lists of names, each with whether the node must be among them or must not. A name may be too
    /// long for a label.
    pub(super) names: Vec<(bool, Vec<String>)>,
}

impl NodeTerm {
    /// An empty term matches no node.
    pub(super) fn matches(&self, node: &NodeProperties) -> bool {
        !(self.labels.is_empty() && self.names.is_empty())
            && self.labels.matches(&node.labels)
            && self
                .names
                .iter()
                .all(|(among, names)| names.contains(&node.name) == *among)
    }
}

/// What is empty or absent stands for any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Toleration {
    pub(super) key: String,
    pub(super) value: Option<String>,
    pub(super) effect: Option<TaintEffect>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Tolerations(pub(super) Vec<Toleration>);

impl Tolerations {
    /// The first taint that keeps the pod off the node.
    pub(super) fn untolerated_taint<'a>(&self, node: &'a NodeProperties) -> Option<&'a Taint> {
        self.uncovered(node)
            .find(|taint| taint.effect != TaintEffect::PreferNoSchedule)
    }

    fn uncovered<'a>(&self, node: &'a NodeProperties) -> impl Iterator<Item = &'a Taint> {
        node.taints
            .iter()
            .filter(|taint| !self.cover(&taint.key, &taint.value, taint.effect))
    }

    fn cover(&self, key: &str, value: &str, effect: TaintEffect) -> bool {
        self.0.iter().any(|toleration| {
            (toleration.key.is_empty() || toleration.key == key)
                && toleration
                    .effect
                    .is_none_or(|tolerated| tolerated == effect)
                && toleration
                    .value
                    .as_ref()
                    .is_none_or(|tolerated| tolerated == value)
        })
    }
}
