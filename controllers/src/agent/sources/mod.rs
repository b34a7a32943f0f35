//! Where a node's pods come from, and what may be done while some sources are silent.

mod api;
mod manifests;
mod polled;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trimtab::{Key, Object};
use trimtab_api::Pod;

pub(super) use self::api::{ApiCache, follow};
pub(super) use self::polled::{Origin, PodUrl, poll};
use super::update::{DesiredState, PodUpdate};
pub(super) use crate::node_lifecycle::MIRROR_ANNOTATION;

pub(super) const SOURCE_ANNOTATION: &str = "kubernetes.io/config.source";
pub(super) const HASH_ANNOTATION: &str = "kubernetes.io/config.hash";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Source {
    Api,
    File,
    Http,
}

impl Source {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Api => "api",
            Self::File => "file",
            Self::Http => "http",
        }
    }

    /// The name under which a pod of this source runs. A file cannot choose it, so it cannot take
    /// over another pod.
    pub(super) fn sandbox(self, pod: &Pod) -> &str {
        match self {
            Self::Api => pod.uid(),
            Self::File | Self::Http => pod
                .metadata
                .annotations
                .get(HASH_ANNOTATION)
                .map_or("", String::as_str),
        }
    }
}

/// No two pods of one source and key run at once.
pub(super) type SourceKey = (Source, Key);

/// What each source last reported.
pub(super) struct PodConfig {
    configured: BTreeSet<Source>,
    sets: BTreeMap<Source, BTreeMap<Key, PodUpdate>>,
    grace_is_over: bool,
}

impl PodConfig {
    pub(super) fn new(configured: impl IntoIterator<Item = Source>) -> Self {
        Self {
            configured: configured.into_iter().collect(),
            sets: BTreeMap::new(),
            grace_is_over: false,
        }
    }

    /// Replaces all that a source wants. An empty set, too, makes it seen.
    pub(super) fn set(&mut self, source: Source, updates: impl IntoIterator<Item = PodUpdate>) {
        self.sets.insert(
            source,
            updates
                .into_iter()
                .map(|update| (update.pod.key(), update))
                .collect(),
        );
    }

    pub(super) fn unseen(&self) -> impl Iterator<Item = Source> {
        self.configured
            .iter()
            .copied()
            .filter(|source| !self.sets.contains_key(source))
    }

    pub(super) fn end_grace(&mut self) {
        self.grace_is_over = true;
    }

    pub(super) fn wanted(&self) -> impl Iterator<Item = (Source, &PodUpdate)> {
        self.sets
            .iter()
            .flat_map(|(source, set)| set.values().map(|update| (*source, update)))
    }

    /// What is to become of a pod that is on the node.
    pub(super) fn update_for(&self, source: Source, pod: &Arc<Pod>) -> PodUpdate {
        let wanted = self.sets.get(&source).and_then(|set| set.get(&pod.key()));
        wanted
            .filter(|update| source.sandbox(&update.pod) == source.sandbox(pod))
            .cloned()
            .unwrap_or_else(|| {
                let may_clean_up = self
                    .unseen()
                    .all(|unseen| self.grace_is_over && unseen != source);
                PodUpdate {
                    pod: pod.clone(),
                    desired: if may_clean_up {
                        DesiredState::Remove
                    } else {
                        DesiredState::Hold
                    },
                    api_pod: None,
                }
            })
    }
}
