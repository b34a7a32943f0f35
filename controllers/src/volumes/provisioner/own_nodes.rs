//! Whether the cluster has nodes that the provisioner serves.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use trimtab::{Cache, Resource, Trigger};
use trimtab_api::Node;

use crate::simulated::is_simulated;
use crate::volumes::pinning::is_real;

pub(super) fn is_own(node: &Node) -> bool {
    is_simulated(node) || is_real(node)
}

/// Counts of the nodes, kept as they change.
#[derive(Default)]
pub(super) struct OwnNodes {
    simulated: Arc<AtomicUsize>,
    real: Arc<AtomicUsize>,
}

impl OwnNodes {
    /// Wakes every key when the first node of either sort comes.
    pub(super) fn follow<K: Resource>(&self, nodes: &Cache<Node>, trigger: &Trigger<K>) {
        let sorts = [
            (&self.simulated, is_simulated as fn(&Node) -> bool),
            (&self.real, is_real),
        ];
        for (count, is_of_sort) in sorts {
            let (count, trigger) = (count.clone(), trigger.clone());
            nodes.observe(move |change| {
                let [was, is] = [change.before(), change.after()]
                    .map(|node| node.is_some_and(|node| is_of_sort(node)));
                if was && !is {
                    count.fetch_sub(1, Ordering::SeqCst);
                } else if is && !was && count.fetch_add(1, Ordering::SeqCst) == 0 {
                    trigger.wake_all();
                }
            });
        }
    }

    pub(super) fn has_real(&self) -> bool {
        self.real.load(Ordering::SeqCst) > 0
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.has_real() && self.simulated.load(Ordering::SeqCst) == 0
    }
}
