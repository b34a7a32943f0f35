//! A pod as the scheduler sees it. The pods of one template share one `PodInfo`.

use std::sync::Arc;

use super::filter_failure::FilterFailure;
use super::inter_pod::{InterPodRule, Namespaces, PodMeta};
use super::load::{Load, Usage};
use super::node_rules::NodeRules;
use super::nodes::{NodeInfo, NodeProperties};
use super::ranking::Cost;

/// A pod that has no node yet.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PodInfo {
    pub(super) meta: Arc<PodMeta>,
    pub(super) priority: i32,
    pub(super) class: Arc<EquivalenceClass>,
    pub(super) inter_pod_rules: Vec<InterPodRule>,
    /// Its volumes must be made ready for a node before it is bound there.
    pub(super) has_claims: bool,
}

impl PodInfo {
    pub(super) fn assigned_pod(&self) -> AssignedPod {
        AssignedPod {
            load: self.class.load.clone(),
            meta: self.meta.clone(),
        }
    }

    /// Whether adding or removing a pod like `others` can change where this pod fits.
    pub(super) fn depends_on(&self, others: &PodMeta, namespaces: &Namespaces) -> bool {
        self.inter_pod_rules
            .iter()
            .any(|rule| rule.is_required() && rule.scope.counted.covers(others, namespaces))
            || others
                .anti_affinity
                .iter()
                .any(|term| term.pods.holds(&self.meta, namespaces))
    }
}

/// What a pod asks that can be checked on one node, without a look at the others. Pods that agree
/// in it rank the nodes alike.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct EquivalenceClass {
    pub(super) load: Arc<Load>,
    pub(super) rules: NodeRules,
}

impl EquivalenceClass {
    pub(super) fn check<'a>(
        &'a self,
        node: &'a NodeProperties,
        usage: &Usage,
    ) -> Result<(), FilterFailure<'a>> {
        self.rules.check(node)?;
        if usage.has_port_conflict(&self.load) {
            return Err(FilterFailure::PortConflict);
        }
        if usage.has_disk_conflict(&self.load) {
            return Err(FilterFailure::DiskConflict);
        }
        usage
            .shortages(&self.load, &node.capacity)
            .next()
            .map_or(Ok(()), |name| Err(FilterFailure::Insufficient(name)))
    }

    /// `None` if it does not fit.
    pub(super) fn cost(&self, info: &NodeInfo) -> Option<Cost> {
        #[cfg(test)]
        super::work::count();
        let node = info.properties.as_ref()?;
        self.check(node, &info.usage).ok()?;
        Some(Cost {
            taints: self.rules.prefer_no_schedule_taints(node),
            missed_affinity: self.rules.missed_affinity(node),
            fullness: 10 - info.usage.least_requested(&self.load, &node.capacity),
            ..Cost::default()
        })
    }
}

/// A pod that is bound to a node, or has room reserved there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct AssignedPod {
    pub(super) load: Arc<Load>,
    pub(super) meta: Arc<PodMeta>,
}
