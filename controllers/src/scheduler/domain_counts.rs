//! Counts of pods by topology domain, kept up to date one pod at a time.

use std::sync::Arc;

use super::nodes::NodeId;
use super::topology::Topology;
use crate::counts::Counts;

/// How many of some pods each topology domain has. A domain without any costs nothing.
pub(super) struct DomainCounts {
    topology: Arc<Topology>,
    /// By domain.
    pods: Counts<u32>,
    /// How many domains have each number of pods.
    levels: Counts<u32>,
}

impl DomainCounts {
    pub(super) fn empty(topology: Arc<Topology>) -> Self {
        let mut levels = Counts::default();
        levels.change(&0, topology.domains() as i32);
        Self {
            topology,
            pods: Counts::default(),
            levels,
        }
    }

    pub(super) fn change(&mut self, node: NodeId, by: i32) {
        let Some(domain) = self.topology.domain_of(node) else {
            return;
        };
        self.levels.change(&self.pods.get(&domain), -1);
        self.pods.change(&domain, by);
        self.levels.change(&self.pods.get(&domain), 1);
    }

    /// The count of the node's domain, if it is in one.
    pub(super) fn around(&self, node: NodeId) -> Option<u32> {
        self.topology
            .domain_of(node)
            .map(|domain| self.pods.get(&domain))
    }

    /// The nodes of the domains that have a pod.
    pub(super) fn occupied(&self) -> impl Iterator<Item = NodeId> {
        self.pods
            .iter()
            .flat_map(|(domain, _)| self.topology.members(*domain))
            .copied()
    }

    /// The count of the emptiest domain.
    pub(super) fn least(&self) -> u32 {
        self.levels.iter().next().map_or(0, |(level, _)| *level)
    }

    /// As `least`, where a node outside every domain has none around it.
    pub(super) fn least_around_any_node(&self) -> u32 {
        if self.topology.is_complete {
            self.least()
        } else {
            0
        }
    }

    pub(super) fn is_zero(&self) -> bool {
        self.pods.is_empty()
    }

    pub(super) fn domains(&self) -> usize {
        self.topology.domains()
    }
}
