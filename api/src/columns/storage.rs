//! The cells of claims, volumes and storage classes.

use trimtab::ObjectMeta;

use crate::{AccessMode, PersistentVolume, PersistentVolumeClaim, StorageClass};

pub(crate) fn phase(metadata: &ObjectMeta, phase: &'static str) -> &'static str {
    metadata.deletion_timestamp.map_or(phase, |_| "Terminating")
}

pub(crate) fn modes(modes: &[AccessMode]) -> String {
    let all = [
        (AccessMode::ReadWriteOnce, "RWO"),
        (AccessMode::ReadOnlyMany, "ROX"),
        (AccessMode::ReadWriteMany, "RWX"),
        (AccessMode::ReadWriteOncePod, "RWOP"),
    ];
    let present = all.iter().filter(|mode| modes.contains(&mode.0));
    present.map(|mode| mode.1).collect::<Vec<_>>().join(",")
}

pub(crate) fn bound_capacity(claim: &PersistentVolumeClaim) -> String {
    if claim.spec.volume_name.is_empty() {
        return String::new();
    }
    claim
        .status
        .capacity
        .get("storage")
        .unwrap_or_default()
        .to_string()
}

pub(crate) fn bound_modes(claim: &PersistentVolumeClaim) -> String {
    if claim.spec.volume_name.is_empty() {
        return String::new();
    }
    modes(&claim.status.access_modes)
}

/// The annotation that came before the field still wins over it.
pub(crate) fn class<'a>(metadata: &'a ObjectMeta, field: &'a str) -> &'a str {
    metadata
        .annotations
        .get("volume.beta.kubernetes.io/storage-class")
        .map_or(field, String::as_str)
}

pub(crate) fn claim(volume: &PersistentVolume) -> String {
    let claim = volume.spec.claim_ref.as_ref();
    claim
        .map(|claim| format!("{}/{}", claim.namespace, claim.name))
        .unwrap_or_default()
}

pub(crate) fn class_name(class: &StorageClass) -> String {
    let is_default = [
        "storageclass.kubernetes.io/is-default-class",
        "storageclass.beta.kubernetes.io/is-default-class",
    ]
    .iter()
    .any(|key| {
        class
            .metadata
            .annotations
            .get(*key)
            .is_some_and(|value| value == "true")
    });
    class.metadata.name.clone() + if is_default { " (default)" } else { "" }
}
