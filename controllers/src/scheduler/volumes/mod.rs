//! Scheduling the pods that have claims.
//!
//! Such a pod keeps its reserved room while its volumes are made ready for the node, one write a
//! pass, and is bound last.

mod plan;
mod storage;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use trimtab::prelude::*;
use trimtab_api::{
    Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod, Service, StorageClass,
};

use self::plan::Step;
pub(super) use self::storage::Storage;
use super::read::{needs_node, priority};
use super::{Scheduler, Scheduling};
use crate::volumes::matching::{SELECTED_NODE, is_free, reserve};
use crate::volumes::pinning::pin;
use crate::volumes::users::has_claims;

/// Binds pods to nodes that can reach their volumes.
#[derive(Controller)]
#[controller(resource = Pod, name = "scheduler", only = needs_node, priority = priority, workers = 512)]
#[controller(
    backoff(min = "1s", max = "60s"),
    rate(per_second = 1000, burst = 1000)
)]
pub(super) struct VolumeScheduler {
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    services: Cache<Service>,
    namespaces: Cache<Namespace>,
    claims: Cache<PersistentVolumeClaim>,
    volumes: Cache<PersistentVolume>,
    classes: Cache<StorageClass>,
    #[controller(verbs(get), subresources(binding, status))]
    client: Client<Pod>,
    #[controller(verbs(update))]
    claim_client: Client<PersistentVolumeClaim>,
    #[controller(verbs(update))]
    volume_client: Client<PersistentVolume>,
    trigger: Trigger<Pod>,
    events: Recorder,
    #[controller(given)]
    settings: Scheduling,
    /// It does the work. A controller's fields are its rights, so those of volumes are kept here.
    #[controller(default)]
    scheduler: OnceLock<Scheduler>,
}

impl VolumeScheduler {
    fn scheduler(&self) -> &Scheduler {
        self.scheduler.get_or_init(|| Scheduler {
            pods: self.pods.clone(),
            nodes: self.nodes.clone(),
            services: self.services.clone(),
            namespaces: self.namespaces.clone(),
            client: self.client.clone(),
            trigger: self.trigger.clone(),
            events: self.events.clone(),
            settings: self.settings.clone(),
            planner: Arc::default(),
            storage: Some(Storage {
                pods: self.pods.clone(),
                claims: self.claims.clone(),
                volumes: self.volumes.clone(),
                classes: self.classes.clone(),
                claim_client: self.claim_client.clone(),
                volume_client: self.volume_client.clone(),
            }),
        })
    }
}

impl Handle for VolumeScheduler {
    async fn start(&self) -> Result<()> {
        let (pods, trigger) = (self.pods.clone(), self.trigger.clone());
        self.volumes.observe(move |change| {
            if change.after().is_some_and(|volume| is_free(volume)) {
                let waiting = pods.by(|pod| (has_claims(pod) && needs_node(pod)).then_some(""), "");
                waiting.iter().for_each(|pod| trigger.wake(pod.key()));
            }
        });
        self.scheduler().start().await
    }

    async fn handle(&self, pod: &Pod) -> Result<Outcome> {
        let scheduler = self.scheduler();
        if has_claims(pod) {
            // The planner follows pods alone, so it has not heard what became of the claims. Under
            // its lock, the cache is no older than what it has heard.
            scheduler.with_planner(|planner| {
                if let Some(pod) = self.pods.peek(pod.key()) {
                    planner.see_pod(&pod.key(), scheduler.reader().observe(&pod));
                }
            });
        }
        scheduler.handle(pod).await
    }
}

impl Scheduler {
    pub(super) async fn bind_with_volumes(&self, pod: &Pod, node: &str) -> Result<Outcome> {
        let next_pass = Outcome::busy("its volumes are being bound", Duration::ZERO);
        let changed = || Error::transient("its node or its claims have just changed");
        let (storage, node) = (self.storage.as_ref())
            .zip(self.nodes.get(Key::cluster(node)))
            .ok_or_else(changed)?;
        let claims = storage.claims_of(pod).map_err(|_| changed())?;
        let volumes = &storage.volume_client;
        match plan::next_step(&claims, &node).ok_or_else(changed)? {
            Step::Reserve(volume, claim) => {
                // If another pod takes it first, this one is woken.
                storage.volumes.get(volume.key());
                let edit = |volume: &mut PersistentVolume| reserve(volume, claim);
                volumes.update_exact(volume, edit).await?;
            }
            Step::Pin(volume) => {
                let edit = |volume: &mut PersistentVolume| pin(volume, &node);
                volumes.update_exact(volume, edit).await?;
            }
            Step::SelectNode(claim) => {
                let select = storage.claim_client.update_exact(claim, |claim| {
                    let annotations = &mut claim.metadata.annotations;
                    annotations.insert(SELECTED_NODE.to_owned(), node.name().to_owned());
                });
                select.await?;
            }
            Step::Await(claim) => {
                let name = claim.name();
                return Ok(Outcome::waiting(format!(
                    "the claim {name:?} has no volume yet"
                )));
            }
            Step::Bind if self.with_planner(|planner| planner.commit(&pod.key(), pod.uid())) => {
                return self.bind(pod, node.name()).await;
            }
            Step::Bind => {}
        }
        Ok(next_pass)
    }
}
