//! Carries out the steps of claims.

use std::sync::Arc;

use trimtab::prelude::*;
use trimtab_api::{
    PersistentVolume, PersistentVolumeClaim, PersistentVolumeClaimPhase as Phase,
    PersistentVolumePhase, StorageClass,
};

use super::plan::{self, ClaimStep};
use super::volumes::report;
use crate::volumes::classes::{
    class_for, class_of_claim, class_of_volume, default_class, is_default, waits_for_consumer,
};
use crate::volumes::matching::{
    BIND_COMPLETED, BOUND_BY_CONTROLLER, STORAGE_PROVISIONER, claim_key, is_free, reserve,
    reserved_volume, suitable_volumes,
};

const BETA_STORAGE_PROVISIONER: &str = "volume.beta.kubernetes.io/storage-provisioner";

/// Finds each claim a volume.
#[derive(Controller)]
#[controller(resource = PersistentVolumeClaim, name = "persistentvolume-binder")]
#[controller(backoff(max = "60s"))]
pub(super) struct ClaimBinder {
    #[controller(wakes = named_claim)]
    volumes: Cache<PersistentVolume>,
    #[controller(wakes = claims_without_class)]
    classes: Cache<StorageClass>,
    claims: Cache<PersistentVolumeClaim>,
    #[controller(verbs(update), subresources(status))]
    claim_client: Client<PersistentVolumeClaim>,
    #[controller(verbs(update), subresources(status))]
    volume_client: Client<PersistentVolume>,
    trigger: Trigger<PersistentVolumeClaim>,
    events: Recorder,
    /// Held from the choice of a free volume until it is reserved. Claims that come together would
    /// otherwise all try the same one.
    #[controller(default)]
    choosing: tokio::sync::Mutex<()>,
}

fn named_claim(volume: &PersistentVolume, _: &Cache<PersistentVolumeClaim>) -> Option<Key> {
    claim_key(volume)
}

fn claims_without_class(class: &StorageClass, claims: &Cache<PersistentVolumeClaim>) -> Vec<Key> {
    if is_default(class) {
        unbound_claims("", claims)
    } else {
        Vec::new()
    }
}

fn unbound_claims(class: &str, claims: &Cache<PersistentVolumeClaim>) -> Vec<Key> {
    let index = |claim: &PersistentVolumeClaim| {
        let class = class_of_claim(claim).unwrap_or_default();
        claim.spec.volume_name.is_empty().then(|| class.to_owned())
    };
    let unbound = claims.peeking().by(index, class);
    unbound.iter().map(|claim| claim.key()).collect()
}

impl Handle for ClaimBinder {
    async fn start(&self) -> Result<()> {
        let (claims, trigger) = (self.claims.clone(), self.trigger.clone());
        self.volumes.observe(move |change| {
            // Not `wakes`, which would also wake them all whenever a volume is taken.
            if let Some(volume) = change.after().filter(|volume| is_free(volume)) {
                let keys = unbound_claims(class_of_volume(volume), &claims);
                keys.into_iter().for_each(|key| trigger.wake(key));
            }
        });
        Ok(())
    }

    async fn handle(&self, claim: &PersistentVolumeClaim) -> Result<Outcome> {
        match self.next_step(claim).await? {
            ClaimStep::Bind(volume) => self.bind(claim, &volume).await?,
            ClaimStep::AssignClass(class) => {
                let assign = |claim: &mut PersistentVolumeClaim| {
                    claim.spec.storage_class_name = Some(class.clone());
                };
                self.claim_client.update_exact(claim, assign).await?;
            }
            ClaimStep::Provision(provisioner) => self.ask_for_volume(claim, &provisioner).await?,
            ClaimStep::Wait(reason, message) => self.events.normal(claim, reason, message),
            ClaimStep::Stuck(reason, message) => {
                self.events.warning(claim, reason, &message);
                return Ok(Outcome::waiting(message));
            }
            ClaimStep::Lose(reason, message) => {
                if claim.status.phase != Phase::Lost {
                    self.events.warning(claim, reason, message);
                }
                let lose = self.claim_client.update_status(claim, |status| {
                    status.phase = Phase::Lost;
                    (status.access_modes, status.capacity) = Default::default();
                });
                lose.await?;
                return Ok(Outcome::waiting(message));
            }
        }
        Ok(Outcome::done())
    }
}

impl ClaimBinder {
    async fn next_step(&self, claim: &PersistentVolumeClaim) -> Result<ClaimStep> {
        if !claim.spec.volume_name.is_empty() || claim.annotation(BIND_COMPLETED).is_some() {
            let volume = self.volumes.get(Key::cluster(&claim.spec.volume_name));
            return Ok(plan::with_named_volume(claim, volume));
        }
        if let Some(volume) = reserved_volume(claim, &self.volumes) {
            return Ok(ClaimStep::Bind(volume));
        }
        let class = class_for(claim, &self.classes);
        if !class.as_deref().is_some_and(waits_for_consumer) {
            let _choosing = self.choosing.lock().await;
            if let Some(best) = suitable_volumes(claim, &self.volumes).first() {
                return Ok(ClaimStep::Bind(self.reserve(best, claim).await?));
            }
        }
        let default = default_class(&self.classes);
        Ok(plan::without_volume(
            claim,
            class.as_deref(),
            default.as_deref(),
        ))
    }

    async fn reserve(
        &self,
        volume: &PersistentVolume,
        claim: &PersistentVolumeClaim,
    ) -> Result<Arc<PersistentVolume>> {
        let edit = |volume: &mut PersistentVolume| reserve(volume, claim);
        Ok(self.volume_client.update_exact(volume, edit).await?)
    }

    /// Sends only the writes that are missing.
    async fn bind(&self, claim: &PersistentVolumeClaim, volume: &PersistentVolume) -> Result<()> {
        let volume = self.reserve(volume, claim).await?;
        report(
            &self.volume_client,
            &volume,
            PersistentVolumePhase::Bound,
            "",
        )
        .await?;
        let bound = self.claim_client.update_exact(claim, |claim| {
            let annotations = &mut claim.metadata.annotations;
            if claim.spec.volume_name.is_empty() {
                volume.name().clone_into(&mut claim.spec.volume_name);
                annotations.insert(BOUND_BY_CONTROLLER.to_owned(), "yes".to_owned());
            }
            annotations.insert(BIND_COMPLETED.to_owned(), "yes".to_owned());
        });
        let claim = bound.await?;
        let reported = self.claim_client.update_status(&claim, |status| {
            // Later the capacity is for whoever grows the volume to report.
            if status.phase != Phase::Bound {
                status.capacity = volume.spec.capacity.clone();
                let attributes = &volume.spec.volume_attributes_class_name;
                status.current_volume_attributes_class_name = attributes.clone();
            }
            status.phase = Phase::Bound;
            status.access_modes.clone_from(&volume.spec.access_modes);
        });
        reported.await?;
        Ok(())
    }

    async fn ask_for_volume(&self, claim: &PersistentVolumeClaim, provisioner: &str) -> Result<()> {
        if claim.annotation(STORAGE_PROVISIONER) == Some(provisioner) {
            return Ok(());
        }
        let asked = self.claim_client.update(claim, |claim| {
            let keys = [STORAGE_PROVISIONER, BETA_STORAGE_PROVISIONER];
            let entries = keys.map(|key| (key.to_owned(), provisioner.to_owned()));
            claim.metadata.annotations.extend(entries);
        });
        asked.await?;
        let message = format!("Waiting for a volume to be created by {provisioner:?} or by hand");
        self.events.normal(claim, "ExternalProvisioning", message);
        Ok(())
    }
}
