//! Which volume suits a claim, and how the two are tied together.

use std::sync::Arc;

use trimtab::{Cache, Key, Object, Resource};
use trimtab_api::{
    ObjectReference, PersistentVolume, PersistentVolumeClaim, Quantity, ResourceList,
};

use super::classes::{class_of_claim, class_of_volume};
use crate::references::reference_to;

/// On a claim: its binding was once complete.
pub(crate) const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
/// On either: its reference to the other is not the user's.
pub(super) const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";
/// On a claim: the node that the scheduler has chosen for its first pod.
pub(crate) const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
/// On a claim: no volume suited it, and this provisioner is to make one.
pub(super) const STORAGE_PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";
/// On a volume: this provisioner made it, and is to delete it.
pub(super) const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

pub(super) fn storage(amounts: &ResourceList) -> Quantity {
    amounts.get("storage").unwrap_or_default()
}

pub(super) fn claim_key(volume: &PersistentVolume) -> Option<Key> {
    let claim = volume.spec.claim_ref.as_ref()?;
    Some(Key::new(&claim.namespace, &claim.name))
}

/// The uid in its `claimRef`. A user who reserves a volume need not give one.
pub(super) fn claim_uid(volume: &PersistentVolume) -> Option<&str> {
    Some(volume.spec.claim_ref.as_ref()?.uid.as_str()).filter(|uid| !uid.is_empty())
}

pub(super) fn is_reserved_for(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    claim_key(volume) == Some(claim.key()) && claim_uid(volume).is_none_or(|uid| uid == claim.uid())
}

pub(crate) fn is_free(volume: &PersistentVolume) -> bool {
    volume.spec.claim_ref.is_none() && volume.metadata.deletion_timestamp.is_none()
}

/// Why a volume cannot serve a claim, whatever their classes.
fn shortcoming(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> Option<&'static str> {
    let (offered, asked) = (&volume.spec, &claim.spec);
    let attributes = |name: &Option<String>| name.clone().unwrap_or_default();
    let mut modes = asked.access_modes.iter();
    if volume.metadata.deletion_timestamp.is_some() {
        Some("the volume is marked for deletion")
    } else if storage(&offered.capacity) < storage(&asked.resources.requests) {
        Some("requested PV is too small")
    } else if attributes(&offered.volume_attributes_class_name)
        != attributes(&asked.volume_attributes_class_name)
    {
        Some("volumeAttributesClassName does not match")
    } else if offered.volume_mode != asked.volume_mode {
        Some("incompatible volumeMode")
    } else if !modes.all(|mode| offered.access_modes.contains(mode)) {
        Some("incompatible accessMode")
    } else {
        None
    }
}

/// Why a free volume cannot serve a claim.
pub(super) fn mismatch(
    volume: &PersistentVolume,
    claim: &PersistentVolumeClaim,
) -> Option<&'static str> {
    let differs = class_of_volume(volume) != class_of_claim(claim).unwrap_or_default();
    shortcoming(volume, claim).or(differs.then_some("storageClassName does not match"))
}

/// The volume that names this claim. One that has its uid is half bound already.
pub(crate) fn reserved_volume(
    claim: &PersistentVolumeClaim,
    volumes: &Cache<PersistentVolume>,
) -> Option<Arc<PersistentVolume>> {
    let index = |volume: &PersistentVolume| claim_key(volume).map(|key| key.to_string());
    let mut naming = volumes.peeking().by(index, claim.key().as_str());
    naming.retain(|volume| {
        is_reserved_for(volume, claim)
            && (claim_uid(volume).is_some() || shortcoming(volume, claim).is_none())
    });
    naming
        .into_iter()
        .min_by_key(|volume| claim_uid(volume).is_none())
}

/// The free volumes that suit a claim, the best first: the fewest access modes, then the smallest.
pub(crate) fn suitable_volumes(
    claim: &PersistentVolumeClaim,
    volumes: &Cache<PersistentVolume>,
) -> Vec<Arc<PersistentVolume>> {
    let Ok(selector) = claim.spec.selector.clone().unwrap_or_default().compile() else {
        return Vec::new();
    };
    let index =
        |volume: &PersistentVolume| is_free(volume).then(|| class_of_volume(volume).to_owned());
    let mut free = volumes
        .peeking()
        .by(index, class_of_claim(claim).unwrap_or_default());
    free.retain(|volume| {
        selector.matches(&volume.metadata.labels) && shortcoming(volume, claim).is_none()
    });
    free.sort_by_key(|volume| {
        (
            volume.spec.access_modes.len(),
            storage(&volume.spec.capacity),
        )
    });
    free
}

pub(super) fn claim_ref(claim: &PersistentVolumeClaim) -> ObjectReference {
    let mut reference = reference_to(claim);
    reference.api_version = PersistentVolumeClaim::kind().api_version().to_owned();
    reference
}

/// The first half of a binding, after which no other claim can have the volume.
pub(crate) fn reserve(volume: &mut PersistentVolume, claim: &PersistentVolumeClaim) {
    match &mut volume.spec.claim_ref {
        Some(reference) => claim.uid().clone_into(&mut reference.uid),
        None => {
            volume.spec.claim_ref = Some(claim_ref(claim));
            let annotations = &mut volume.metadata.annotations;
            annotations.insert(BOUND_BY_CONTROLLER.to_owned(), "yes".to_owned());
        }
    }
}
