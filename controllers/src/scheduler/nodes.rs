//! The nodes, in a table with small ids.

use std::collections::{BTreeMap, HashMap};
use std::ops::{Index, IndexMut};

use trimtab_api::TaintEffect;

use super::load::{Capacity, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NodeId(u32);

impl NodeId {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// All that scheduling reads from a Node. A heartbeat changes none of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct NodeProperties {
    pub(super) name: String,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) taints: Vec<Taint>,
    pub(super) ready: bool,
    pub(super) cordoned: bool,
    pub(super) capacity: Capacity,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Taint {
    pub(super) key: String,
    pub(super) value: String,
    pub(super) effect: TaintEffect,
}

#[derive(Debug, Default)]
pub(super) struct NodeInfo {
    pub(super) name: String,
    /// `None` while pods name a node that is not there: not yet seen, or deleted.
    pub(super) properties: Option<NodeProperties>,
    pub(super) usage: Usage,
}

#[derive(Debug, Default)]
pub(super) struct Nodes {
    infos: Vec<NodeInfo>,
    ids: HashMap<String, NodeId>,
    free: Vec<NodeId>,
}

impl Nodes {
    /// The id of a node, which gets one if it has none.
    pub(super) fn id(&mut self, name: &str) -> NodeId {
        if let Some(id) = self.ids.get(name) {
            return *id;
        }
        let id = self.free.pop().unwrap_or_else(|| {
            self.infos.push(NodeInfo::default());
            NodeId(self.infos.len() as u32 - 1)
        });
        self[id].name = name.to_owned();
        self.ids.insert(name.to_owned(), id);
        id
    }

    /// Frees the id of a node that is gone, once no pod is counted on it.
    pub(super) fn remove_if_unused(&mut self, id: NodeId) {
        if self[id].properties.is_none() && self[id].usage.is_empty() {
            let info = std::mem::take(&mut self[id]);
            self.free.extend(self.ids.remove(&info.name));
        }
    }

    /// One more than the highest index of an id.
    pub(super) fn span(&self) -> usize {
        self.infos.len()
    }

    /// The nodes that exist.
    pub(super) fn iter(&self) -> impl Iterator<Item = (NodeId, &NodeProperties)> {
        (0..)
            .zip(&self.infos)
            .filter_map(|(id, info)| Some((NodeId(id), info.properties.as_ref()?)))
    }
}

impl Index<NodeId> for Nodes {
    type Output = NodeInfo;

    fn index(&self, id: NodeId) -> &NodeInfo {
        &self.infos[id.index()]
    }
}

impl IndexMut<NodeId> for Nodes {
    fn index_mut(&mut self, id: NodeId) -> &mut NodeInfo {
        &mut self.infos[id.index()]
    }
}
