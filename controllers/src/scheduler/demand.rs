//! A pod as the scheduler sees it. The pods of one template have one demand.

use std::sync::Arc;

use super::load::{Load, Usage};
use super::misfit::Misfit;
use super::nodes::{Slot, Traits};
use super::peers::{Cohort, Namespaces, PeerRule};
use super::ranking::Cost;
use super::rules::NodeRules;

/// A pod that has no node yet.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Demand {
    pub(super) cohort: Arc<Cohort>,
    pub(super) priority: i32,
    pub(super) shape: Arc<Shape>,
    pub(super) peers: Vec<PeerRule>,
}

impl Demand {
    pub(super) fn footprint(&self) -> Footprint {
        Footprint { load: self.shape.load.clone(), cohort: self.cohort.clone() }
    }

    /// Whether it can matter to where this pod may go that one of `others` comes or goes.
    pub(super) fn depends_on(&self, others: &Cohort, namespaces: &Namespaces) -> bool {
        self.peers.iter().any(|rule| rule.is_required() && rule.scope.subject.covers(others, namespaces))
            || others.repels.iter().any(|term| term.pods.holds(&self.cohort, namespaces))
    }
}

/// The part of a demand that each node can answer alone.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shape {
    pub(super) load: Arc<Load>,
    pub(super) rules: NodeRules,
}

impl Shape {
    pub(super) fn check<'a>(&'a self, node: &'a Traits, usage: &Usage) -> Result<(), Misfit<'a>> {
        self.rules.check(node)?;
        if usage.has_port_conflict(&self.load) {
            return Err(Misfit::Port);
        }
        if usage.has_disk_conflict(&self.load) {
            return Err(Misfit::Disk);
        }
        usage.shortages(&self.load, &node.capacity).next().map_or(Ok(()), |name| Err(Misfit::Short(name)))
    }

    /// `None` if it does not fit.
    pub(super) fn cost(&self, slot: &Slot) -> Option<Cost> {
        #[cfg(test)]
        super::work::count();
        let node = slot.traits.as_ref()?;
        self.check(node, &slot.usage).ok()?;
        Some(Cost {
            taints: self.rules.discouraging_taints(node),
            missed_affinity: self.rules.missed_affinity(node),
            fullness: 10 - slot.usage.least_requested(&self.load, &node.capacity),
            ..Cost::default()
        })
    }
}

/// A pod that counts on a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Footprint {
    pub(super) load: Arc<Load>,
    pub(super) cohort: Arc<Cohort>,
}
