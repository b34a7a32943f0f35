//! The dependents of each owner.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use trimtab_core::resource::{Key, OwnerReference};

/// An object of any kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Node {
    /// The kind's id.
    pub(super) kind: Arc<str>,
    pub(super) key: Key,
}

/// By the owner's uid.
#[derive(Default)]
pub(super) struct Dependents(BTreeMap<String, OfOwner>);

#[derive(Default)]
struct OfOwner {
    /// Those that have `blockOwnerDeletion`.
    blocking: BTreeSet<Node>,
    others: BTreeSet<Node>,
}

impl OfOwner {
    fn set_for(&mut self, reference: &OwnerReference) -> &mut BTreeSet<Node> {
        if reference.block_owner_deletion {
            &mut self.blocking
        } else {
            &mut self.others
        }
    }
}

impl Dependents {
    pub(super) fn relink(&mut self, node: &Node, old: &[OwnerReference], new: &[OwnerReference]) {
        for reference in old {
            let Some(owner) = self.0.get_mut(&reference.uid) else {
                continue;
            };
            owner.set_for(reference).remove(node);
            if owner.blocking.is_empty() && owner.others.is_empty() {
                self.0.remove(&reference.uid);
            }
        }
        for reference in new {
            self.0
                .entry(reference.uid.clone())
                .or_default()
                .set_for(reference)
                .insert(node.clone());
        }
    }

    pub(super) fn all(&self, owner: &str) -> Vec<Node> {
        self.0
            .get(owner)
            .into_iter()
            .flat_map(|owner| owner.blocking.union(&owner.others))
            .cloned()
            .collect()
    }

    pub(super) fn next_blocking(&self, owner: &str, after: Option<&Node>) -> Option<Node> {
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        self.0
            .get(owner)?
            .blocking
            .range::<Node, _>((start, Bound::Unbounded))
            .next()
            .cloned()
    }
}
