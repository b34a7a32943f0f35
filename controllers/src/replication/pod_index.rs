//! The active pods of each controller, counted and ordered as they change, so that no pass has to
//! look at them all.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use trimtab::{Key, Kind, Object, Time};
use trimtab_api::{ConditionStatus, Pod, PodPhase};

use crate::counts::Counts;
use crate::node_lifecycle::MIRROR_ANNOTATION;

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

pub(super) type Labels = BTreeMap<String, String>;

/// A pod's place in the order of deletion, after Kubernetes' `ActivePodsWithRanks`: the lowest goes
/// first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DeletionRank {
    assigned: bool,
    /// Pending, Unknown, Running.
    progress: u8,
    ready: bool,
    deletion_cost: i32,
    ready_since: Reverse<Time>,
    created: Reverse<Time>,
    pub(super) key: Key,
}

impl DeletionRank {
    fn of(pod: &Pod) -> Self {
        let ready = pod
            .status
            .condition("Ready")
            .filter(|ready| ready.status == ConditionStatus::True);
        let created = pod.metadata.creation_timestamp.unwrap_or_default();
        Self {
            assigned: !pod.spec.node_name.is_empty(),
            progress: match pod.status.phase {
                PodPhase::Running => 2,
                PodPhase::Unknown => 1,
                _ => 0,
            },
            ready: ready.is_some(),
            deletion_cost: pod
                .annotation(DELETION_COST)
                .and_then(|cost| cost.parse().ok())
                .unwrap_or(0),
            ready_since: Reverse(
                ready
                    .and_then(|ready| ready.last_transition_time)
                    .unwrap_or(created),
            ),
            created: Reverse(created),
            key: pod.key(),
        }
    }
}

/// The pods of one controller that have the same labels, and so match the same selectors.
#[derive(Default)]
pub(super) struct LabelGroup {
    pub(super) pods: BTreeSet<DeletionRank>,
    pub(super) ready: u32,
    pub(super) ready_since: Counts<Time>,
}

impl LabelGroup {
    fn count_ready(&mut self, rank: &DeletionRank, by: i32) {
        if rank.ready {
            self.ready = self.ready.saturating_add_signed(by);
            self.ready_since.change(&rank.ready_since.0, by);
        }
    }
}

#[derive(Default)]
pub(super) struct PodIndex {
    /// By namespace and the controller's uid, which is empty for pods that have none.
    groups: HashMap<Key, BTreeMap<Labels, LabelGroup>>,
}

impl PodIndex {
    /// Pods that another kind than `kind` controls are left out.
    pub(super) fn update(&mut self, kind: &Kind, old: Option<&Pod>, new: Option<&Pod>) {
        let removed = old.and_then(|pod| Some((controller_key(kind, pod)?, pod)));
        if let Some((controller_key, pod)) = &removed
            && let Some(group) = self
                .groups
                .get_mut(controller_key)
                .and_then(|groups| groups.get_mut(&pod.metadata.labels))
            && let Some(rank) = group.pods.take(&DeletionRank::of(pod))
        {
            group.count_ready(&rank, -1);
        }
        if let Some((controller_key, pod)) =
            new.and_then(|pod| Some((controller_key(kind, pod)?, pod)))
        {
            self.add(controller_key, pod);
        }
        if let Some((controller_key, pod)) = removed {
            self.remove_if_empty(&controller_key, &pod.metadata.labels);
        }
    }

    fn add(&mut self, controller_key: Key, pod: &Pod) {
        let groups = self.groups.entry(controller_key).or_default();
        let group = match groups.get_mut(&pod.metadata.labels) {
            Some(group) => group,
            None => groups.entry(pod.metadata.labels.clone()).or_default(),
        };
        let rank = DeletionRank::of(pod);
        group.count_ready(&rank, 1);
        group.pods.insert(rank);
    }

    fn remove_if_empty(&mut self, controller_key: &Key, labels: &Labels) {
        let Some(groups) = self.groups.get_mut(controller_key) else {
            return;
        };
        if groups
            .get(labels)
            .is_some_and(|group| group.pods.is_empty())
        {
            groups.remove(labels);
        }
        if groups.is_empty() {
            self.groups.remove(controller_key);
        }
    }

    pub(super) fn controlled_by(
        &self,
        namespace: &str,
        uid: &str,
    ) -> impl Iterator<Item = (&Labels, &LabelGroup)> {
        self.groups
            .get(&Key::new(namespace, uid))
            .into_iter()
            .flatten()
    }

    pub(super) fn orphans(&self, namespace: &str) -> impl Iterator<Item = (&Labels, &LabelGroup)> {
        self.controlled_by(namespace, "")
    }
}

fn controller_key(kind: &Kind, pod: &Pod) -> Option<Key> {
    let uid = match pod
        .metadata
        .owner_references
        .iter()
        .find(|owner| owner.controller)
    {
        Some(owner) if owner.kind == kind.name() => &owner.uid,
        Some(_) => return None,
        // A node could otherwise have a workload's pods deleted, by making mirror pods that match
        // its selector.
        None if pod.annotation(MIRROR_ANNOTATION).is_some() => return None,
        None => "",
    };
    pod.is_active().then(|| Key::new(pod.namespace(), uid))
}
