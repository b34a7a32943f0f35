//! The storage classes of claims and volumes.

use std::cmp::Reverse;
use std::sync::Arc;

use trimtab::{Cache, Object};
use trimtab_api::{PersistentVolume, PersistentVolumeClaim, StorageClass, VolumeBindingMode};

pub(super) const IS_DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";
const BETA_IS_DEFAULT: &str = "storageclass.beta.kubernetes.io/is-default-class";
const BETA_CLASS: &str = "volume.beta.kubernetes.io/storage-class";
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

/// `None` leaves the choice to the default class, and the empty name asks for no class.
pub(crate) fn class_of_claim(claim: &PersistentVolumeClaim) -> Option<&str> {
    let named = claim.spec.storage_class_name.as_deref();
    claim.annotation(BETA_CLASS).or(named)
}

pub(super) fn class_of_volume(volume: &PersistentVolume) -> &str {
    let named = &volume.spec.storage_class_name;
    volume.annotation(BETA_CLASS).unwrap_or(named)
}

/// The pass is woken when that class appears or changes.
pub(crate) fn class_for(
    claim: &PersistentVolumeClaim,
    classes: &Cache<StorageClass>,
) -> Option<Arc<StorageClass>> {
    classes.get(class_of_claim(claim).filter(|name| !name.is_empty())?)
}

pub(super) fn is_default(class: &StorageClass) -> bool {
    [IS_DEFAULT, BETA_IS_DEFAULT]
        .into_iter()
        .any(|key| class.annotation(key) == Some("true"))
}

/// Of several, the newest.
pub(super) fn default_class(classes: &Cache<StorageClass>) -> Option<Arc<StorageClass>> {
    let defaults = classes
        .peeking()
        .by(|class| is_default(class).then_some(""), "");
    defaults
        .into_iter()
        .min_by_key(|class| Reverse(class.metadata.creation_timestamp))
}

pub(crate) fn provisions(class: &StorageClass) -> bool {
    !class.provisioner.is_empty() && class.provisioner != NO_PROVISIONER
}

pub(crate) fn waits_for_consumer(class: &StorageClass) -> bool {
    class.volume_binding_mode == VolumeBindingMode::WaitForFirstConsumer
}
