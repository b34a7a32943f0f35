//! Nodes in order of cost, for one class of pods.
//!
//! Placing a pod can only raise a node's cost, so a ranking is not told of it: what it records is a
//! lower bound, which a search corrects when it meets it. Only a node that got cheaper must be
//! ranked again. A node is corrected once for each step that its cost rises, so a search takes
//! constant time on average, whatever the number of nodes.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use super::nodes::NodeId;

/// A node's score, as a cost. The lowest wins, and an earlier field outweighs all later ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    /// `PreferNoSchedule` taints that the pod does not tolerate.
    pub(super) taints: u8,
    /// The weight of the preferred node affinity that the node lacks.
    pub(super) missed_affinity: u16,
    /// The weight of the preferred inter-pod rules that the node breaks.
    pub(super) missed_inter_pod: u32,
    /// Pods of the same controller or Service on the node.
    pub(super) siblings: u32,
    /// Ten less the LeastRequested score.
    pub(super) fullness: u8,
}

/// What a search knows from having looked at some nodes beforehand.
#[derive(Clone, Copy, Default)]
pub(super) struct Prescored {
    /// The cheapest of those nodes.
    pub(super) best: Option<(Cost, NodeId)>,
    /// The least `missed_inter_pod` of all other nodes.
    pub(super) others_miss: u32,
}

/// A search met more nodes than it was allowed to.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct OverBudget;

#[derive(Default)]
pub(super) struct Ranking {
    /// No bucket is empty.
    buckets: BTreeMap<Cost, Vec<NodeId>>,
    /// By node: its bucket and its place there.
    slots: Vec<Option<(Cost, u32)>>,
}

impl Ranking {
    /// Records a node's cost; `None` if it does not fit.
    pub(super) fn set(&mut self, node: NodeId, cost: Option<Cost>) {
        if self.slots.len() <= node.index() {
            self.slots.resize(node.index() + 1, None);
        }
        self.remove(node);
        if let Some(cost) = cost {
            let bucket = self.buckets.entry(cost).or_default();
            self.slots[node.index()] = Some((cost, bucket.len() as u32));
            bucket.push(node);
        }
    }

    fn remove(&mut self, node: NodeId) {
        let Some((cost, place)) = self.slots[node.index()].take() else {
            return;
        };
        let Some(bucket) = self.buckets.get_mut(&cost) else {
            return;
        };
        bucket.swap_remove(place as usize);
        if let Some(moved) = bucket.get(place as usize) {
            self.slots[moved.index()] = Some((cost, place));
        } else if bucket.is_empty() {
            self.buckets.remove(&cost);
        }
    }

    /// Moves a random one of a bucket's nodes from `place` on to `place`: one step of a shuffle.
    fn draw(
        &mut self,
        cost: Cost,
        place: usize,
        random: &mut impl FnMut() -> u64,
    ) -> Option<NodeId> {
        let bucket = self
            .buckets
            .get_mut(&cost)
            .filter(|bucket| place < bucket.len())?;
        let other = place + (random() % (bucket.len() - place) as u64) as usize;
        bucket.swap(place, other);
        for each in [place, other] {
            self.slots[bucket[each].index()] = Some((cost, each as u32));
        }
        Some(bucket[place])
    }

    /// One of the cheapest nodes, each as likely as the others.
    ///
    /// `current` gives the cost that this ranking tracks. `add_pod_cost` may raise it for this one
    /// pod, or rule the node out. `gives_up` is asked about each node that is skipped because of
    /// that.
    pub(super) fn cheapest(
        &mut self,
        current: impl Fn(NodeId) -> Option<Cost>,
        add_pod_cost: impl Fn(NodeId, Cost) -> Option<Cost>,
        prescored: Prescored,
        mut gives_up: impl FnMut(NodeId) -> bool,
        random: &mut impl FnMut() -> u64,
    ) -> Result<Option<NodeId>, OverBudget> {
        let Prescored {
            mut best,
            others_miss,
        } = prescored;
        let at_least = |bound: Cost| Cost {
            missed_inter_pod: others_miss,
            ..bound
        };
        let mut next = self.buckets.keys().next().copied();
        while let Some(bound) = next {
            let mut place = 0;
            while best.is_none_or(|(cost, _)| cost > at_least(bound)) {
                let Some(node) = self.draw(bound, place, random) else {
                    break;
                };
                let cost = current(node);
                if cost != Some(bound) {
                    self.set(node, cost);
                    continue;
                }
                place += 1;
                let full = add_pod_cost(node, bound);
                if full != Some(at_least(bound)) && gives_up(node) {
                    return Err(OverBudget);
                }
                if let Some(full) = full.filter(|full| best.is_none_or(|(cost, _)| *full < cost)) {
                    best = Some((full, node));
                }
            }
            let later = self
                .buckets
                .range((Excluded(bound), Unbounded))
                .next()
                .map(|(cost, _)| *cost);
            next = later.filter(|later| best.is_none_or(|(cost, _)| cost > at_least(*later)));
        }
        Ok(best.map(|(_, node)| node))
    }
}
