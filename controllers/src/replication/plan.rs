//! What a ReplicationController or a ReplicaSet does next, and what it reports.

use std::time::Duration;

use trimtab::resource::Selector;
use trimtab::{Key, ObjectMeta, Time};
use trimtab_api::{Pod, PodTemplateSpec};

use super::pod_index::{LabelGroup, Labels, PodIndex};

/// The most pods that one pass writes, so that a huge controller takes turns with the others.
pub(super) const BURST: usize = 128;
/// A `generateName` must itself be a valid name, although the server uses only its start.
const MAX_GENERATE_NAME: usize = 253;

/// What the two kinds have in common.
pub(super) struct DesiredReplicas<'a> {
    pub(super) metadata: &'a ObjectMeta,
    pub(super) replicas: usize,
    pub(super) min_ready: Duration,
    pub(super) selector: Selector,
    pub(super) template: &'a PodTemplateSpec,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Ownership comes first: until it is settled, the count is not known.
    Claim {
        adopt: Vec<Key>,
        release: Vec<Key>,
    },
    Create(usize),
    Delete(Vec<Key>),
    Nothing,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct ReplicaCounts {
    pub(super) replicas: usize,
    pub(super) fully_labeled: usize,
    pub(super) ready: usize,
    pub(super) available: usize,
    /// How long until one more ready pod becomes available.
    pub(super) next_available: Option<Duration>,
}

impl DesiredReplicas<'_> {
    fn members<'a>(
        &self,
        index: &'a PodIndex,
    ) -> impl Iterator<Item = (&'a Labels, &'a LabelGroup)> {
        let controlled = index.controlled_by(&self.metadata.namespace, &self.metadata.uid);
        controlled.filter(|(labels, _)| self.selector.matches(labels))
    }

    pub(super) fn next_step(&self, index: &PodIndex) -> Step {
        if self.metadata.deletion_timestamp.is_some() {
            return Step::Nothing;
        }
        let namespace = &self.metadata.namespace;
        let adopt = self.keys(index.orphans(namespace), true);
        let release = self.keys(index.controlled_by(namespace, &self.metadata.uid), false);
        if !adopt.is_empty() || !release.is_empty() {
            return Step::Claim { adopt, release };
        }
        let count: usize = self.members(index).map(|(_, group)| group.pods.len()).sum();
        let difference = count.abs_diff(self.replicas).min(BURST);
        match count.cmp(&self.replicas) {
            std::cmp::Ordering::Less => Step::Create(difference),
            std::cmp::Ordering::Equal => Step::Nothing,
            std::cmp::Ordering::Greater => Step::Delete(self.pods_to_delete(index, difference)),
        }
    }

    fn keys<'a>(
        &self,
        groups: impl Iterator<Item = (&'a Labels, &'a LabelGroup)>,
        matching: bool,
    ) -> Vec<Key> {
        let groups = groups.filter(|(labels, _)| self.selector.matches(labels) == matching);
        groups
            .flat_map(|(_, group)| &group.pods)
            .take(BURST)
            .map(|pod| pod.key.clone())
            .collect()
    }

    fn pods_to_delete(&self, index: &PodIndex, count: usize) -> Vec<Key> {
        let mut pods: Vec<_> = self
            .members(index)
            .flat_map(|(_, group)| group.pods.iter().take(count))
            .collect();
        pods.sort();
        pods.into_iter()
            .take(count)
            .map(|pod| pod.key.clone())
            .collect()
    }

    pub(super) fn replica_counts(&self, index: &PodIndex, now: Time) -> ReplicaCounts {
        let mut count = ReplicaCounts::default();
        for (labels, group) in self.members(index) {
            count.replicas += group.pods.len();
            if self
                .template
                .metadata
                .labels
                .iter()
                .all(|(key, value)| labels.get(key) == Some(value))
            {
                count.fully_labeled += group.pods.len();
            }
            count.ready += group.ready as usize;
            count.available += group.ready as usize;
            // Without a minimum, a node whose clock runs ahead must not hold a pod back.
            let too_young = |(since, _): &(&Time, u32)| {
                !self.min_ready.is_zero() && now < **since + self.min_ready
            };
            for (since, pods) in group.ready_since.iter().rev().take_while(too_young) {
                let wait = (*since + self.min_ready).since(now);
                count.available -= pods as usize;
                count.next_available =
                    Some(count.next_available.map_or(wait, |other| other.min(wait)));
            }
        }
        count
    }

    pub(super) fn new_pod(&self) -> Pod {
        let mut metadata = ObjectMeta::default().in_namespace(&self.metadata.namespace);
        let stem = &self.metadata.name[..self
            .metadata
            .name
            .floor_char_boundary(MAX_GENERATE_NAME - 1)];
        metadata.generate_name = format!("{}-", stem.trim_end_matches('.'));
        metadata.labels.clone_from(&self.template.metadata.labels);
        metadata
            .annotations
            .clone_from(&self.template.metadata.annotations);
        metadata
            .finalizers
            .clone_from(&self.template.metadata.finalizers);
        Pod {
            metadata,
            spec: self.template.spec.clone(),
            ..Pod::default()
        }
    }
}
