//! Ties a volume to the real node that has its directory.

use trimtab::Object;
use trimtab::resource::Requirement;
use trimtab_api::{Node, NodeSelector, NodeSelectorTerm, PersistentVolume, StorageClass};

/// On a volume: the node that has its directory.
pub(super) const PINNED_NODE: &str = "trimtab.dev/node";
/// With a claim's uid, an annotation of a Node: its agent is to remove that claim's directory. A
/// node may read no claim that its pods have ceased to use, so it has to be told.
pub(crate) const RELEASED_CLAIM: &str = "released-claim.trimtab.dev/";
const HOSTNAME: &str = "kubernetes.io/hostname";

/// Whether trimtab's agent runs it.
pub(crate) fn is_real(node: &Node) -> bool {
    let runtime = &node.status.node_info.container_runtime_version;
    runtime.starts_with("process://")
}

/// A node affinity cannot be changed once it is set.
pub(crate) fn needs_pin(volume: &PersistentVolume, node: &Node) -> bool {
    volume.spec.node_affinity.is_none() && is_real(node)
}

pub(crate) fn pin(volume: &mut PersistentVolume, node: &Node) {
    let hostname = node.label(HOSTNAME).unwrap_or(node.name());
    let term = NodeSelectorTerm {
        match_expressions: vec![among(HOSTNAME, &[hostname.to_owned()])],
        ..NodeSelectorTerm::default()
    };
    require(volume, vec![term]);
    let annotations = &mut volume.metadata.annotations;
    annotations.insert(PINNED_NODE.to_owned(), node.name().to_owned());
}

pub(super) fn require(volume: &mut PersistentVolume, any_of: Vec<NodeSelectorTerm>) {
    volume.spec.node_affinity.get_or_insert_default().required = Some(NodeSelector {
        node_selector_terms: any_of,
        ..NodeSelector::default()
    });
}

/// The nodes for which a class makes volumes, or `None` for all.
pub(crate) fn allowed_topologies(class: &StorageClass) -> Option<Vec<NodeSelectorTerm>> {
    let terms = class.allowed_topologies.iter().map(|term| {
        let labels = term.match_label_expressions.iter();
        NodeSelectorTerm {
            match_expressions: labels.map(|it| among(&it.key, &it.values)).collect(),
            ..NodeSelectorTerm::default()
        }
    });
    Some(Vec::from_iter(terms)).filter(|terms| !terms.is_empty())
}

fn among(key: &str, values: &[String]) -> Requirement {
    let mut requirement = Requirement::default();
    (requirement.key, requirement.operator) = (key.to_owned(), "In".to_owned());
    requirement.values = values.to_vec();
    requirement
}
