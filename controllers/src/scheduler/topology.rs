//! The nodes in topology domains. All rules that divide them alike share one table.

use std::collections::BTreeMap;

use super::node_rules::{Selection, Tolerations};
use super::nodes::{NodeId, NodeProperties, Nodes};

/// Which nodes are counted, as by `nodeAffinityPolicy` and `nodeTaintsPolicy`. The default is all.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NodeInclusion {
    pub(super) selection: Selection,
    /// `None` disregards taints.
    pub(super) tolerations: Option<Tolerations>,
    pub(super) with_labels: Vec<String>,
}

impl NodeInclusion {
    fn includes(&self, node: &NodeProperties) -> bool {
        #[cfg(test)]
        super::work::count();
        self.selection.matches(node)
            && self
                .tolerations
                .as_ref()
                .is_none_or(|tolerations| tolerations.untolerated_taint(node).is_none())
            && self
                .with_labels
                .iter()
                .all(|key| node.labels.contains_key(key))
    }
}

/// How a rule divides the nodes into domains.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TopologySpec {
    /// The node label whose values are the domains. With `None`, each node is one.
    pub(super) topology_key: Option<String>,
    pub(super) inclusion: NodeInclusion,
}

impl TopologySpec {
    pub(super) fn by(topology_key: String) -> Self {
        Self {
            topology_key: Some(topology_key),
            inclusion: NodeInclusion::default(),
        }
    }
}

/// The domains of a [`TopologySpec`], by number.
pub(super) struct Topology {
    /// By node.
    domain_of: Vec<Option<u32>>,
    /// By domain.
    members: Vec<Vec<NodeId>>,
    /// Whether every node is in a domain.
    pub(super) is_complete: bool,
}

impl Topology {
    pub(super) fn new(topology_spec: &TopologySpec, nodes: &Nodes) -> Self {
        let mut topology = Self {
            domain_of: vec![None; nodes.span()],
            members: Vec::new(),
            is_complete: true,
        };
        let mut domains = BTreeMap::new();
        for (id, node) in nodes.iter() {
            let name = topology_spec
                .topology_key
                .as_ref()
                .map_or(Some(&node.name), |key| node.labels.get(key));
            let Some(name) = name.filter(|_| topology_spec.inclusion.includes(node)) else {
                topology.is_complete = false;
                continue;
            };
            let domain = *domains.entry(name).or_insert_with(|| {
                topology.members.push(Vec::new());
                topology.members.len() - 1
            });
            topology.members[domain].push(id);
            topology.domain_of[id.index()] = Some(domain as u32);
        }
        topology
    }

    pub(super) fn domain_of(&self, node: NodeId) -> Option<u32> {
        *self.domain_of.get(node.index())?
    }

    pub(super) fn members(&self, domain: u32) -> &[NodeId] {
        &self.members[domain as usize]
    }

    pub(super) fn domains(&self) -> usize {
        self.members.len()
    }
}
