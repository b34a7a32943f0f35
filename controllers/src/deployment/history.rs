//! The ReplicaSets of a Deployment, as its revisions.

use std::collections::BTreeMap;
use std::sync::Arc;

use trimtab::{Object, ObjectMeta};
use trimtab_api::{Deployment, PodTemplateSpec, ReplicaSet, ReplicaSetSpec};

const HASH_LABEL: &str = "pod-template-hash";
pub(super) const REVISION: &str = "deployment.kubernetes.io/revision";
const MAX_NAME: usize = 253;

pub(super) struct History {
    /// From the oldest on.
    pub(super) old: Vec<Arc<ReplicaSet>>,
    /// The one with the Deployment's template.
    pub(super) current: Option<Arc<ReplicaSet>>,
}

impl History {
    pub(super) fn new(deployment: &Deployment, mut sets: Vec<Arc<ReplicaSet>>) -> Self {
        sets.sort_by_cached_key(|set| {
            (
                revision(set),
                set.metadata.creation_timestamp,
                set.metadata.name.clone(),
            )
        });
        let is_current =
            |set: &Arc<ReplicaSet>| same_template(&set.spec.template, &deployment.spec.template);
        let current = sets
            .iter()
            .rposition(is_current)
            .map(|place| sets.remove(place));
        Self { old: sets, current }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Arc<ReplicaSet>> {
        self.old.iter().chain(&self.current)
    }

    /// A return to an earlier template gets a new number.
    pub(super) fn current_revision(&self) -> u64 {
        let next = self
            .old
            .last()
            .map_or(0, |set| revision(set))
            .saturating_add(1);
        self.current
            .as_ref()
            .map_or(0, |set| revision(set))
            .max(next)
    }
}

fn revision(set: &ReplicaSet) -> u64 {
    set.annotation(REVISION)
        .and_then(|text| text.parse().ok())
        .unwrap_or(0)
}

fn same_template(one: &PodTemplateSpec, other: &PodTemplateSpec) -> bool {
    let bare = |template: &PodTemplateSpec| {
        let mut metadata = template.metadata.clone();
        metadata.labels.remove(HASH_LABEL);
        metadata
    };
    one.spec == other.spec && bare(one) == bare(other)
}

/// The empty ReplicaSet for a Deployment's template. Its name follows from the template, so it is
/// made only once.
pub(super) fn new_set(deployment: &Deployment) -> ReplicaSet {
    let hash = template_hash(
        &deployment.spec.template,
        deployment.status.collision_count.unwrap_or(0),
    );
    let stem: String = deployment
        .name()
        .chars()
        .take(MAX_NAME - 1 - hash.len())
        .collect();
    let name = format!("{}-{hash}", stem.trim_end_matches('.'));
    let (mut template, mut selector) = (
        deployment.spec.template.clone(),
        deployment.spec.selector.clone(),
    );
    template
        .metadata
        .labels
        .insert(HASH_LABEL.to_owned(), hash.clone());
    selector.match_labels.insert(HASH_LABEL.to_owned(), hash);
    let mut metadata = ObjectMeta::named(name).in_namespace(deployment.namespace());
    metadata.labels.clone_from(&template.metadata.labels);
    let spec = ReplicaSetSpec {
        replicas: 0,
        selector,
        template,
        ..ReplicaSetSpec::default()
    };
    ReplicaSet {
        metadata,
        spec,
        ..ReplicaSet::default()
    }
}

/// The labels of a new set, whatever its hash.
pub(super) fn labels_of_new_set(deployment: &Deployment) -> BTreeMap<String, String> {
    let mut labels = deployment.spec.template.metadata.labels.clone();
    labels.insert(HASH_LABEL.to_owned(), "any-hash".to_owned());
    labels
}

/// FNV-1a, written without vowels so that it spells no word. Sets are found by their template,
/// never by this.
pub(crate) fn template_hash(template: &PodTemplateSpec, collisions: i32) -> String {
    const DIGITS: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";
    let bytes = serde_json::to_vec(template)
        .unwrap_or_default()
        .into_iter()
        .chain(collisions.to_le_bytes());
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    (0..9)
        .map(|place| char::from(DIGITS[(hash / 27_u64.pow(place) % 27) as usize]))
        .collect()
}
