//! Reads how far the claims of a pod are.

use trimtab::{Cache, Client, Key, Meta, Object};
use trimtab_api::{
    AccessMode, PersistentVolume, PersistentVolumeClaim, PersistentVolumeClaimPhase, Pod,
    StorageClass,
};

use super::plan::{ClaimState, PodClaim};
use crate::scheduler::node_rules::NodeTerm;
use crate::scheduler::read::PreFilterError;
use crate::volumes::classes::{class_for, provisions, waits_for_consumer};
use crate::volumes::matching::{BIND_COMPLETED, SELECTED_NODE, reserved_volume, suitable_volumes};
use crate::volumes::users::{claims_of, users_of};

/// A pass is woken by changes of the claims, classes and bound volumes that it reads here.
#[derive(Clone)]
pub(in crate::scheduler) struct Storage {
    pub(super) pods: Cache<Pod>,
    pub(super) claims: Cache<PersistentVolumeClaim>,
    pub(super) volumes: Cache<PersistentVolume>,
    pub(super) classes: Cache<StorageClass>,
    pub(super) claim_client: Client<PersistentVolumeClaim>,
    pub(super) volume_client: Client<PersistentVolume>,
}

impl Storage {
    /// For each claim that limits the choice, the terms of which a node must match one.
    pub(in crate::scheduler) fn node_terms(
        &self,
        pod: &Pod,
    ) -> Result<Vec<Vec<NodeTerm>>, PreFilterError> {
        let claims = self.claims_of(pod)?;
        Ok(claims.iter().filter_map(PodClaim::node_terms).collect())
    }

    pub(super) fn claims_of(&self, pod: &Pod) -> Result<Vec<PodClaim>, PreFilterError> {
        let read = |key: Key| {
            let held = |why| PreFilterError::Claim(key.name().to_owned(), why);
            let claim = self
                .claims
                .get(&key)
                .ok_or_else(|| held("does not exist"))?;
            let state = self.state(pod, &claim).map_err(held)?;
            Ok(PodClaim { claim, state })
        };
        claims_of(pod).map(read).collect()
    }

    fn state(&self, pod: &Pod, claim: &PersistentVolumeClaim) -> Result<ClaimState, &'static str> {
        if claim.metadata.is_deleting() {
            return Err("is being deleted");
        }
        if claim.status.phase == PersistentVolumeClaimPhase::Lost {
            return Err("has lost its volume");
        }
        if (claim.spec.access_modes).contains(&AccessMode::ReadWriteOncePod)
            && self.is_taken(pod, claim)
        {
            return Err("is ReadWriteOncePod, and another pod has it");
        }
        let is_named = !claim.spec.volume_name.is_empty();
        if is_named && claim.annotation(BIND_COMPLETED).is_some() {
            let volume = self.volumes.get(Key::cluster(&claim.spec.volume_name));
            return volume.map(ClaimState::Bound).ok_or("has lost its volume");
        }
        let class = class_for(claim, &self.classes);
        let class = class.filter(|class| waits_for_consumer(class) && !is_named);
        let class = class.ok_or("is not bound")?;
        if let Some(volume) = reserved_volume(claim, &self.volumes) {
            return Ok(ClaimState::Reserved(volume));
        }
        if let Some(node) = claim.annotation(SELECTED_NODE) {
            return Ok(ClaimState::Provisioning(node.to_owned()));
        }
        let free = suitable_volumes(claim, &self.volumes);
        if free.is_empty() && !provisions(&class) {
            return Err("finds no volume to bind, and its class provisions none");
        }
        Ok(ClaimState::Open { free, class })
    }

    /// A pod that has a node has it. Of the others the oldest does, so that only one is tried.
    fn is_taken(&self, pod: &Pod, claim: &PersistentVolumeClaim) -> bool {
        let mut users = users_of(&claim.key(), &self.pods);
        users
            .retain(|user| !user.status.phase.has_ended() && user.spec.scheduling_gates.is_empty());
        let first = (users.iter()).min_by_key(|user| {
            (
                user.spec.node_name.is_empty(),
                user.metadata.creation_timestamp,
            )
        });
        let other = first.filter(|first| first.name() != pod.name());
        other.is_some_and(|other| self.pods.get(other.key()).is_some())
    }
}
