//! The scheduling queue: the active pods, which are to be tried, and the unschedulable ones, which
//! sleep.
//!
//! Unschedulable pods are grouped by their `PodInfo`. A change wakes only the first of a group, and
//! each pod that finds a node wakes two more. So one freed place costs one attempt in a group of
//! any size, and a new node fills quickly.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use trimtab::{Key, Time};

use super::index::SelectorIndex;
use super::inter_pod::{InterPodRule, Namespaces, PodMeta};
use super::pod_info::PodInfo;

/// How long a group keeps its diagnosis in a changing cluster. Making one looks at every node.
const DIAGNOSIS_TTL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct SchedulingQueue {
    active: BTreeSet<(Reverse<i32>, Key)>,
    /// No group is empty.
    unschedulable: BTreeMap<Arc<PodInfo>, UnschedulablePods>,
    /// The groups that another pod's arrival can make schedulable, by the selector of that pod.
    by_awaited_pod: SelectorIndex<Arc<PodInfo>>,
    woken: Vec<Key>,
}

#[derive(Default)]
struct UnschedulablePods {
    asleep: BTreeSet<Key>,
    diagnosis: Option<Diagnosis>,
}

struct Diagnosis {
    text: Arc<str>,
    cluster_version: u64,
    made: Time,
}

impl SchedulingQueue {
    pub(super) fn enter(&mut self, key: &Key, pod_info: &PodInfo) {
        self.active
            .insert((Reverse(pod_info.priority), key.clone()));
    }

    /// The pod was placed or is gone. If it had been woken, others take their turn.
    pub(super) fn leave(&mut self, key: &Key, pod_info: &PodInfo) {
        if self
            .active
            .remove(&(Reverse(pod_info.priority), key.clone()))
        {
            self.wake(pod_info, 2);
        } else if let Some(group) = self.unschedulable.get_mut(pod_info) {
            group.asleep.remove(key);
            self.wake(pod_info, 0);
        }
    }

    pub(super) fn sleep(&mut self, key: &Key, pod_info: &Arc<PodInfo>) {
        self.active
            .remove(&(Reverse(pod_info.priority), key.clone()));
        self.unschedulable
            .entry(pod_info.clone())
            .or_default()
            .asleep
            .insert(key.clone());
        self.by_awaited_pod.insert(
            pod_info,
            pod_info
                .inter_pod_rules
                .iter()
                .filter_map(InterPodRule::awaited)
                .map(|pods| &pods.lookups),
        );
    }

    /// An active pod of a higher priority.
    pub(super) fn active_above(&self, priority: i32) -> Option<Key> {
        self.active
            .first()
            .filter(|(Reverse(other), _)| *other > priority)
            .map(|(_, key)| key.clone())
    }

    /// Why the pods of a group are unschedulable.
    pub(super) fn diagnosis(
        &mut self,
        pod_info: &PodInfo,
        cluster_version: u64,
        now: Time,
        diagnose: impl FnOnce() -> String,
    ) -> Arc<str> {
        let Some(group) = self.unschedulable.get_mut(pod_info) else {
            return diagnose().into();
        };
        group.diagnosis.take_if(|old| {
            old.cluster_version != cluster_version && now >= old.made + DIAGNOSIS_TTL
        });
        let make = || Diagnosis {
            text: diagnose().into(),
            cluster_version,
            made: now,
        };
        group.diagnosis.get_or_insert_with(make).text.clone()
    }

    /// Wakes the first of each group that may now find room.
    pub(super) fn wake_first(&mut self, may_fit: impl Fn(&PodInfo) -> bool) {
        let pod_infos: Vec<_> = self
            .unschedulable
            .keys()
            .filter(|pod_info| may_fit(pod_info))
            .cloned()
            .collect();
        pod_infos.iter().for_each(|pod_info| self.wake(pod_info, 1));
    }

    /// Wakes the first of each group that waits for a pod like this one.
    pub(super) fn wake_first_awaiting(&mut self, arrival: &PodMeta, namespaces: &Namespaces) {
        let awaits = |pod_info: &&Arc<PodInfo>| {
            pod_info
                .inter_pod_rules
                .iter()
                .filter_map(InterPodRule::awaited)
                .any(|pods| pods.holds(arrival, namespaces))
        };
        let candidates = self
            .by_awaited_pod
            .candidates(&arrival.namespace, &arrival.labels);
        let pod_infos: Vec<_> = candidates.into_iter().filter(awaits).cloned().collect();
        pod_infos.iter().for_each(|pod_info| self.wake(pod_info, 1));
    }

    pub(super) fn wake_all(&mut self) {
        while let Some(pod_info) = self.unschedulable.keys().next().cloned() {
            self.wake(&pod_info, usize::MAX);
        }
    }

    fn wake(&mut self, pod_info: &PodInfo, count: usize) {
        let Some(group) = self.unschedulable.get_mut(pod_info) else {
            return;
        };
        for key in std::iter::from_fn(|| group.asleep.pop_first()).take(count) {
            self.active
                .insert((Reverse(pod_info.priority), key.clone()));
            self.woken.push(key);
        }
        if group.asleep.is_empty() {
            self.unschedulable.remove(pod_info);
            self.by_awaited_pod.remove(pod_info);
        }
    }

    pub(super) fn take_woken(&mut self) -> Vec<Key> {
        std::mem::take(&mut self.woken)
    }
}
