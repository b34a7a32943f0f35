//! The claims of a StatefulSet's pods, and who owns them under its retention policy.

use trimtab::resource::OwnerReference;
use trimtab::{Meta, Object, ObjectMeta, Resource};
use trimtab_api::{ClaimRetention, PersistentVolumeClaim, Pod, StatefulSet};

use super::identity::claim_name;
use crate::workloads::owners::Owner;

/// The owner whose deletion takes a claim along. `condemned` is its pod, if the set has shrunk.
fn wanted_owner(set: &StatefulSet, condemned: Option<&Pod>) -> Option<OwnerReference> {
    let policy = &set.spec.persistent_volume_claim_retention_policy;
    let pod = condemned.filter(|_| policy.when_scaled == ClaimRetention::Delete);
    pod.map(Pod::owner_reference)
        .or_else(|| (policy.when_deleted == ClaimRetention::Delete).then(|| set.owner_reference()))
}

pub(super) fn new_claim(
    set: &StatefulSet,
    template: &PersistentVolumeClaim,
    pod: &str,
) -> PersistentVolumeClaim {
    let mut metadata = ObjectMeta::named(claim_name(template, pod)).in_namespace(set.namespace());
    metadata.labels.clone_from(&template.metadata.labels);
    metadata
        .labels
        .extend(set.spec.selector.match_labels.clone());
    metadata
        .annotations
        .clone_from(&template.metadata.annotations);
    metadata
        .finalizers
        .clone_from(&template.metadata.finalizers);
    metadata
        .owner_references
        .clone_from(&template.metadata.owner_references);
    if metadata.controller().is_none() {
        metadata.owner_references.extend(wanted_owner(set, None));
    }
    PersistentVolumeClaim {
        metadata,
        spec: template.spec.clone(),
        ..Default::default()
    }
}

/// Whether an earlier set or pod of these names owns it, so that the collector has yet to act.
/// `pod_uid` is `None` while there is no pod.
fn has_stale_owner(
    set: &StatefulSet,
    claim: &PersistentVolumeClaim,
    pod: &str,
    pod_uid: Option<&str>,
) -> bool {
    claim
        .metadata
        .owner_references
        .iter()
        .any(|owner| match owner.kind.as_str() {
            "Pod" => owner.name == pod && Some(owner.uid.as_str()) != pod_uid,
            StatefulSet::KIND => owner.name == set.name() && owner.uid != set.uid(),
            _ => false,
        })
}

/// A new pod must not get a claim that is on its way out.
pub(super) fn is_going(set: &StatefulSet, claim: &PersistentVolumeClaim, pod: &str) -> bool {
    claim.metadata.is_deleting() || has_stale_owner(set, claim, pod, None)
}

/// The owners that the claim of a pod should have.
pub(super) struct Ownership {
    pub(super) owners: Vec<OwnerReference>,
    /// Something else controls the claim, so the policy does not apply.
    pub(super) conflicts: bool,
}

/// `None` for a claim that is left to the collector.
pub(super) fn ownership(
    set: &StatefulSet,
    claim: &PersistentVolumeClaim,
    pod: &Pod,
    is_condemned: bool,
) -> Option<Ownership> {
    if claim.metadata.is_deleting() || has_stale_owner(set, claim, pod.name(), Some(pod.uid())) {
        return None;
    }
    let is_ours = |owner: &OwnerReference| owner.uid == set.uid() || owner.uid == pod.uid();
    let mut owners = claim.metadata.owner_references.clone();
    let is_taken = owners
        .iter()
        .any(|owner| owner.controller && !is_ours(owner));
    let wanted = wanted_owner(set, is_condemned.then_some(pod));
    let conflicts = is_taken && wanted.is_some();
    let wanted = wanted.filter(|_| !is_taken);
    owners.retain(|owner| !is_ours(owner) || Some(owner) == wanted.as_ref());
    owners.extend(wanted.filter(|wanted| !owners.contains(wanted)));
    Some(Ownership { owners, conflicts })
}
