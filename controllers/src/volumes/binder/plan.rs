//! What becomes of a claim or a volume next.

use std::sync::Arc;

use trimtab::Object;
use trimtab_api::{
    PersistentVolume, PersistentVolumeClaim, PersistentVolumePhase, ReclaimPolicy, StorageClass,
};

use crate::volumes::classes::{class_of_claim, provisions, waits_for_consumer};
use crate::volumes::matching::{
    BIND_COMPLETED, BOUND_BY_CONTROLLER, PROVISIONED_BY, SELECTED_NODE, claim_uid, is_reserved_for,
    mismatch,
};

pub(super) enum ClaimStep {
    Bind(Arc<PersistentVolume>),
    AssignClass(String),
    /// Ask this provisioner for a volume.
    Provision(String),
    /// It is pending, and nothing is wrong. Here and below: an event's reason and message.
    Wait(&'static str, String),
    /// It is pending until the user mends something.
    Stuck(&'static str, String),
    Lose(&'static str, &'static str),
}

/// For a claim that names a volume, or has been bound.
pub(super) fn with_named_volume(
    claim: &PersistentVolumeClaim,
    volume: Option<Arc<PersistentVolume>>,
) -> ClaimStep {
    let (was_bound, name) = (
        claim.annotation(BIND_COMPLETED).is_some(),
        &claim.spec.volume_name,
    );
    match volume {
        None if was_bound => ClaimStep::Lose(
            "ClaimLost",
            "Bound claim has lost its PersistentVolume. Data on the volume is lost!",
        ),
        None => ClaimStep::Wait("FailedBinding", format!("volume {name:?} does not exist")),
        Some(volume) if is_reserved_for(&volume, claim) => ClaimStep::Bind(volume),
        Some(volume) if volume.spec.claim_ref.is_none() => {
            match mismatch(&volume, claim).filter(|_| !was_bound) {
                None => ClaimStep::Bind(volume),
                Some(why) => ClaimStep::Stuck(
                    "VolumeMismatch",
                    format!("Cannot bind to requested volume {name:?}: {why}"),
                ),
            }
        }
        Some(_) if was_bound => ClaimStep::Lose(
            "ClaimMisbound",
            "Two claims are bound to the same volume, this one is bound incorrectly",
        ),
        Some(_) => ClaimStep::Stuck(
            "FailedBinding",
            format!("volume {name:?} already bound to a different claim."),
        ),
    }
}

/// For a claim that no volume suits, or for which the scheduler is to choose.
pub(super) fn without_volume(
    claim: &PersistentVolumeClaim,
    class: Option<&StorageClass>,
    default_class: Option<&StorageClass>,
) -> ClaimStep {
    let wait = |reason, message: &str| ClaimStep::Wait(reason, message.to_owned());
    match (class_of_claim(claim), class, default_class) {
        (None, _, Some(default)) => ClaimStep::AssignClass(default.name().to_owned()),
        (None | Some(""), ..) => wait(
            "FailedBinding",
            "no persistent volumes available for this claim and no storage class is set",
        ),
        (Some(name), None, _) => ClaimStep::Stuck(
            "ProvisioningFailed",
            format!("storageclass.storage.k8s.io {name:?} not found"),
        ),
        (_, Some(class), _)
            if waits_for_consumer(class) && claim.annotation(SELECTED_NODE).is_none() =>
        {
            wait(
                "WaitForFirstConsumer",
                "waiting for first consumer to be created before binding",
            )
        }
        (_, Some(class), _) if provisions(class) => ClaimStep::Provision(class.provisioner.clone()),
        _ => wait(
            "FailedBinding",
            "no persistent volumes available for this claim and its storage class provisions none",
        ),
    }
}

pub(super) enum VolumeStep {
    Nothing,
    Report(PersistentVolumePhase),
    /// Its reclaim policy cannot be followed.
    Fail(&'static str),
    Unbind,
}

/// `claim` is the one that has the uid in the volume's `claimRef`.
pub(super) fn volume_step(
    volume: &PersistentVolume,
    claim: Option<&PersistentVolumeClaim>,
) -> VolumeStep {
    if claim_uid(volume).is_none() {
        return VolumeStep::Report(PersistentVolumePhase::Available);
    }
    let policy = volume.spec.persistent_volume_reclaim_policy;
    let is_provisioned = volume.annotation(PROVISIONED_BY).is_some();
    match (claim.map(|claim| claim.spec.volume_name.as_str()), policy) {
        // The claim's pass is about to finish the binding.
        (Some(""), _) => VolumeStep::Nothing,
        (Some(name), _) if name == volume.name() => {
            VolumeStep::Report(PersistentVolumePhase::Bound)
        }
        // It was made for a claim that found another volume first.
        (Some(_), ReclaimPolicy::Delete) if is_provisioned => {
            VolumeStep::Report(PersistentVolumePhase::Released)
        }
        // A directory belongs to a claim, so a recycled volume has nothing to scrub.
        (Some(_), _) | (None, ReclaimPolicy::Recycle) => VolumeStep::Unbind,
        (None, ReclaimPolicy::Delete) if !is_provisioned && volume.spec.csi.is_none() => {
            VolumeStep::Fail("no deletable volume plugin matched")
        }
        (None, _) => VolumeStep::Report(PersistentVolumePhase::Released),
    }
}

/// A reservation that the user made stays, for the next claim of that name.
pub(super) fn unbind(volume: &mut PersistentVolume) {
    let annotations = &mut volume.metadata.annotations;
    if annotations.remove(BOUND_BY_CONTROLLER).is_some() {
        volume.spec.claim_ref = None;
    } else if let Some(reference) = &mut volume.spec.claim_ref {
        reference.uid.clear();
    }
}
