//! Where a pod's claims let it go, and what they still need on the node that is chosen.

use std::sync::Arc;

use trimtab::resource::Selector;
use trimtab_api::{Node, NodeSelectorTerm, PersistentVolume, PersistentVolumeClaim, StorageClass};

use crate::scheduler::node_rules::NodeTerm;
use crate::scheduler::nodes::NodeProperties;
use crate::scheduler::read::{node_term, properties};
use crate::volumes::classes::provisions;
use crate::volumes::pinning::{allowed_topologies, needs_pin};

pub(super) struct PodClaim {
    pub(super) claim: Arc<PersistentVolumeClaim>,
    pub(super) state: ClaimState,
}

/// All but the first are of a class that waits for the first consumer.
pub(super) enum ClaimState {
    Bound(Arc<PersistentVolume>),
    /// The binder is about to bind it to this volume.
    Reserved(Arc<PersistentVolume>),
    /// A volume is being made for this node.
    Provisioning(String),
    Open {
        /// The volumes that suit it, the best first.
        free: Vec<Arc<PersistentVolume>>,
        class: Arc<StorageClass>,
    },
}

pub(super) enum Step<'a> {
    Reserve(&'a PersistentVolume, &'a PersistentVolumeClaim),
    SelectNode(&'a PersistentVolumeClaim),
    /// Before the bind, so that the pods that share the volume come to one node.
    Pin(&'a PersistentVolume),
    Await(&'a PersistentVolumeClaim),
    Bind,
}

/// An invalid term matches no node.
fn compiled(terms: &[NodeSelectorTerm]) -> Vec<NodeTerm> {
    terms.iter().flat_map(node_term).collect()
}

/// `None` if every node reaches it.
fn affinity(volume: &PersistentVolume) -> Option<Vec<NodeTerm>> {
    let required = volume.spec.node_affinity.as_ref()?.required.as_ref()?;
    Some(compiled(&required.node_selector_terms))
}

fn allows(terms: Option<Vec<NodeTerm>>, node: &NodeProperties) -> bool {
    terms.is_none_or(|terms| terms.iter().any(|term| term.matches(node)))
}

impl PodClaim {
    /// The terms of which a node must match one, or `None` if any node will do.
    pub(super) fn node_terms(&self) -> Option<Vec<NodeTerm>> {
        match &self.state {
            ClaimState::Bound(volume) | ClaimState::Reserved(volume) => affinity(volume),
            ClaimState::Provisioning(node) => Some(vec![NodeTerm {
                labels: Selector::default(),
                names: vec![(true, vec![node.clone()])],
            }]),
            ClaimState::Open { free, class } => {
                let mut terms = Vec::new();
                if provisions(class) {
                    terms = compiled(&allowed_topologies(class)?);
                }
                for volume in free {
                    terms.extend(affinity(volume)?);
                }
                terms.sort();
                terms.dedup();
                Some(terms)
            }
        }
    }
}

/// `None` if the claims no longer allow the node.
pub(super) fn next_step<'a>(claims: &'a [PodClaim], node: &Node) -> Option<Step<'a>> {
    let properties = properties(node);
    if !(claims.iter()).all(|claim| allows(claim.node_terms(), &properties)) {
        return None;
    }
    let mut step = Step::Bind;
    for PodClaim { claim, state } in claims {
        match state {
            ClaimState::Bound(volume) if needs_pin(volume, node) => return Some(Step::Pin(volume)),
            ClaimState::Bound(_) => {}
            ClaimState::Reserved(_) | ClaimState::Provisioning(_) => step = Step::Await(claim),
            ClaimState::Open { free, .. } => {
                let best = free.iter().find(|it| allows(affinity(it), &properties));
                return Some(best.map_or(Step::SelectNode(claim), |it| Step::Reserve(it, claim)));
            }
        }
    }
    Some(step)
}
