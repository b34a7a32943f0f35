//! Carries out the steps of volumes.

use std::sync::Arc;

use trimtab::prelude::*;
use trimtab_api::{PersistentVolume, PersistentVolumeClaim, PersistentVolumePhase as Phase};

use super::plan::{self, VolumeStep};
use crate::volumes::matching::{claim_key, claim_uid};

/// Keeps each volume's phase in step with its claim.
#[derive(Controller)]
#[controller(resource = PersistentVolume, name = "persistentvolume-binder", backoff(max = "60s"))]
pub(super) struct VolumeBinder {
    claims: Cache<PersistentVolumeClaim>,
    #[controller(verbs(get))]
    claim_client: Client<PersistentVolumeClaim>,
    #[controller(verbs(update), subresources(status))]
    client: Client<PersistentVolume>,
    events: Recorder,
}

impl Handle for VolumeBinder {
    async fn handle(&self, volume: &PersistentVolume) -> Result<Outcome> {
        match plan::volume_step(volume, self.claim(volume).await?.as_deref()) {
            VolumeStep::Nothing => {}
            VolumeStep::Report(phase) => report(&self.client, volume, phase, "").await?,
            VolumeStep::Unbind => drop(self.client.update_exact(volume, plan::unbind).await?),
            VolumeStep::Fail(message) => {
                if volume.status.phase != Phase::Failed {
                    self.events.warning(volume, "VolumeFailedDelete", message);
                }
                report(&self.client, volume, Phase::Failed, message).await?;
                return Ok(Outcome::waiting(message));
            }
        }
        Ok(Outcome::done())
    }

    /// Its protection ends only when it is released.
    async fn finalize(&self, volume: &PersistentVolume) -> Result<Outcome> {
        self.handle(volume).await
    }
}

impl VolumeBinder {
    async fn claim(&self, volume: &PersistentVolume) -> Result<Option<Arc<PersistentVolumeClaim>>> {
        let Some((key, uid)) = claim_key(volume).zip(claim_uid(volume)) else {
            return Ok(None);
        };
        let is_named = |claim: &Arc<PersistentVolumeClaim>| claim.uid() == uid;
        let cached = self.claims.get(&key).filter(is_named);
        if cached.is_some() || matches!(volume.status.phase, Phase::Released | Phase::Failed) {
            return Ok(cached);
        }
        // A release may destroy data, so a cache that lags must not cause one.
        match self.claim_client.get(&key).await?.filter(is_named) {
            Some(_) => Err(Error::transient(format!("the cache lacks the claim {key}"))),
            None => Ok(None),
        }
    }
}

pub(super) async fn report(
    client: &Client<PersistentVolume>,
    volume: &PersistentVolume,
    phase: Phase,
    message: &str,
) -> Result<()> {
    let reported = client.update_status(volume, |status| {
        if status.phase != phase {
            (status.phase, status.message) = (phase, message.to_owned());
            status.last_phase_transition_time = Some(Time::now().whole_seconds());
        }
    });
    reported.await?;
    Ok(())
}
