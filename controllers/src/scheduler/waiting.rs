//! The pods that have no node: those to be tried, and those that sleep until room appears.
//!
//! Sleepers with one demand form a line. A change wakes only its first pod, and each pod that finds a node wakes two
//! more. So one freed place costs one attempt however long the line is, and a new node fills quickly.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use trimtab::{Key, Time};

use super::demand::Demand;
use super::index::SelectorIndex;
use super::peers::{Cohort, Namespaces, PeerRule};

/// How long a line keeps its explanation in a changing cluster. Making one looks at every node.
const EXPLANATION_LIFE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Waiting {
    due: BTreeSet<(Reverse<i32>, Key)>,
    /// No line is empty.
    lines: BTreeMap<Arc<Demand>, Line>,
    /// The demands of the lines for which a pod's arrival can make room.
    sociable: SelectorIndex<Arc<Demand>>,
    woken: Vec<Key>,
}

#[derive(Default)]
struct Line {
    asleep: BTreeSet<Key>,
    explanation: Option<Explanation>,
}

struct Explanation {
    text: Arc<str>,
    cluster_version: u64,
    made: Time,
}

impl Waiting {
    pub(super) fn enter(&mut self, key: &Key, demand: &Demand) {
        self.due.insert((Reverse(demand.priority), key.clone()));
    }

    /// The pod was placed or is gone. If it had been woken, others take their turn.
    pub(super) fn leave(&mut self, key: &Key, demand: &Demand) {
        if self.due.remove(&(Reverse(demand.priority), key.clone())) {
            self.wake(demand, 2);
        } else if let Some(line) = self.lines.get_mut(demand) {
            line.asleep.remove(key);
            self.wake(demand, 0);
        }
    }

    pub(super) fn sleep(&mut self, key: &Key, demand: &Arc<Demand>) {
        self.due.remove(&(Reverse(demand.priority), key.clone()));
        self.lines.entry(demand.clone()).or_default().asleep.insert(key.clone());
        self.sociable.insert(demand, demand.peers.iter().filter_map(PeerRule::awaited).map(|pods| &pods.lookups));
    }

    /// A pod that is due and outranks this priority.
    pub(super) fn due_above(&self, priority: i32) -> Option<Key> {
        self.due.first().filter(|(Reverse(other), _)| *other > priority).map(|(_, key)| key.clone())
    }

    /// Why the pods of a line sleep.
    pub(super) fn explanation(
        &mut self,
        demand: &Demand,
        cluster_version: u64,
        now: Time,
        explain: impl FnOnce() -> String,
    ) -> Arc<str> {
        let Some(line) = self.lines.get_mut(demand) else { return explain().into() };
        line.explanation.take_if(|old| old.cluster_version != cluster_version && now >= old.made + EXPLANATION_LIFE);
        let make = || Explanation { text: explain().into(), cluster_version, made: now };
        line.explanation.get_or_insert_with(make).text.clone()
    }

    /// Wakes the first of each line that may now find room.
    pub(super) fn wake_first(&mut self, hopeful: impl Fn(&Demand) -> bool) {
        let demands: Vec<_> = self.lines.keys().filter(|demand| hopeful(demand)).cloned().collect();
        demands.iter().for_each(|demand| self.wake(demand, 1));
    }

    /// Wakes the first of each line that waits for a pod like this one.
    pub(super) fn wake_first_awaiting(&mut self, arrival: &Cohort, namespaces: &Namespaces) {
        let awaits = |demand: &&Arc<Demand>| {
            demand.peers.iter().filter_map(PeerRule::awaited).any(|pods| pods.holds(arrival, namespaces))
        };
        let candidates = self.sociable.candidates(&arrival.namespace, &arrival.labels);
        let demands: Vec<_> = candidates.into_iter().filter(awaits).cloned().collect();
        demands.iter().for_each(|demand| self.wake(demand, 1));
    }

    pub(super) fn wake_all(&mut self) {
        while let Some(demand) = self.lines.keys().next().cloned() {
            self.wake(&demand, usize::MAX);
        }
    }

    fn wake(&mut self, demand: &Demand, count: usize) {
        let Some(line) = self.lines.get_mut(demand) else { return };
        for key in std::iter::from_fn(|| line.asleep.pop_first()).take(count) {
            self.due.insert((Reverse(demand.priority), key.clone()));
            self.woken.push(key);
        }
        if line.asleep.is_empty() {
            self.lines.remove(demand);
            self.sociable.remove(demand);
        }
    }

    pub(super) fn take_woken(&mut self) -> Vec<Key> {
        std::mem::take(&mut self.woken)
    }
}
