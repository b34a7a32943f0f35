//! The objects that the provisioner makes, and when it changes them.

use trimtab::{Object, ObjectMeta};
use trimtab_api::{
    CsiPersistentVolumeSource, PersistentVolume, PersistentVolumeClaim, PersistentVolumeClaimPhase,
    PersistentVolumePhase, PersistentVolumeSpec, Quantity, ReclaimPolicy, ResourceList,
    StorageClass,
};

use crate::volumes::classes::{IS_DEFAULT, provisions, waits_for_consumer};
use crate::volumes::matching::{
    PROVISIONED_BY, SELECTED_NODE, STORAGE_PROVISIONER, claim_ref, storage,
};
use crate::volumes::pinning::{allowed_topologies, require};

/// The CSI driver of every volume that is made here. A class's provisioner may be no valid name for
/// one.
pub(super) const DRIVER: &str = "volumes.trimtab.dev";
pub(super) const STANDARD: &str = "standard";

pub(super) fn standard_class() -> StorageClass {
    let mut class = StorageClass::new(STANDARD, DRIVER);
    let annotations = &mut class.metadata.annotations;
    annotations.insert(IS_DEFAULT.to_owned(), "true".to_owned());
    class.reclaim_policy = Some(ReclaimPolicy::Delete);
    class.allow_volume_expansion = Some(true);
    class
}

/// The binder asks only once it has found no volume that suits the claim.
pub(super) fn is_asked_for(claim: &PersistentVolumeClaim, class: &StorageClass) -> bool {
    provisions(class)
        && claim.annotation(STORAGE_PROVISIONER).is_some()
        && (!waits_for_consumer(class) || claim.annotation(SELECTED_NODE).is_some())
}

/// The name follows from the claim's uid, so a repeated request makes no second volume.
pub(super) fn new_volume(claim: &PersistentVolumeClaim, class: &StorageClass) -> PersistentVolume {
    let name = format!("pvc-{}", claim.uid());
    let spec = PersistentVolumeSpec {
        capacity: ResourceList::from([("storage", storage(&claim.spec.resources.requests))]),
        access_modes: claim.spec.access_modes.clone(),
        claim_ref: Some(claim_ref(claim)),
        persistent_volume_reclaim_policy: class.reclaim_policy.unwrap_or(ReclaimPolicy::Delete),
        storage_class_name: class.name().to_owned(),
        volume_mode: claim.spec.volume_mode,
        volume_attributes_class_name: (claim.spec.volume_attributes_class_name.clone())
            .filter(|name| !name.is_empty()),
        mount_options: class.mount_options.clone(),
        csi: Some(CsiPersistentVolumeSource {
            driver: DRIVER.to_owned(),
            volume_handle: name.clone(),
            ..CsiPersistentVolumeSource::default()
        }),
        ..PersistentVolumeSpec::default()
    };
    let mut volume = PersistentVolume {
        metadata: ObjectMeta::named(name),
        spec,
        ..PersistentVolume::default()
    };
    let annotations = &mut volume.metadata.annotations;
    annotations.insert(PROVISIONED_BY.to_owned(), class.provisioner.clone());
    if let Some(terms) = allowed_topologies(class) {
        require(&mut volume, terms);
    }
    volume
}

fn is_made_here(volume: &PersistentVolume) -> bool {
    let csi = volume.spec.csi.as_ref();
    csi.is_some_and(|csi| csi.driver == DRIVER)
}

/// The size to which a bound claim has yet to grow.
pub(super) fn larger_size(
    claim: &PersistentVolumeClaim,
    volume: &PersistentVolume,
) -> Option<Quantity> {
    let asked = storage(&claim.spec.resources.requests);
    let grows = is_made_here(volume)
        && claim.status.phase == PersistentVolumeClaimPhase::Bound
        && asked > storage(&claim.status.capacity);
    grows.then(|| asked.max(storage(&volume.spec.capacity)))
}

pub(super) fn is_to_be_deleted(volume: &PersistentVolume) -> bool {
    volume.status.phase == PersistentVolumePhase::Released
        && volume.spec.persistent_volume_reclaim_policy == ReclaimPolicy::Delete
        && volume.annotation(PROVISIONED_BY).is_some()
}
