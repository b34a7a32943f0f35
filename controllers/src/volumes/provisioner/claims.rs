//! Makes, grows and pins the volumes of claims.

use std::sync::Arc;

use trimtab::prelude::*;
use trimtab_api::{Node, PersistentVolume, PersistentVolumeClaim, Pod, Quantity, StorageClass};

use super::own_nodes::OwnNodes;
use super::plan;
use crate::volumes::classes::class_for;
use crate::volumes::matching::{SELECTED_NODE, claim_uid, reserved_volume};
use crate::volumes::pinning::{is_real, needs_pin, pin};
use crate::volumes::users::{claims_of, has_claims, users_of};

/// Makes, grows and pins the volumes of claims.
#[derive(Controller)]
#[controller(resource = PersistentVolumeClaim, name = "trimtab-provisioner", backoff(max = "60s"))]
pub(super) struct Provisioner {
    volumes: Cache<PersistentVolume>,
    classes: Cache<StorageClass>,
    nodes: Cache<Node>,
    pods: Cache<Pod>,
    #[controller(verbs(create, update))]
    volume_client: Client<PersistentVolume>,
    #[controller(verbs(update), subresources(status))]
    claim_client: Client<PersistentVolumeClaim>,
    trigger: Trigger<PersistentVolumeClaim>,
    events: Recorder,
    #[controller(default)]
    own_nodes: OwnNodes,
}

fn real_node_of(pod: &Pod, nodes: &Cache<Node>) -> Option<Arc<Node>> {
    let node = nodes.peek(Key::cluster(&pod.spec.node_name));
    node.filter(|node| is_real(node))
}

impl Handle for Provisioner {
    async fn start(&self) -> Result<()> {
        self.own_nodes.follow(&self.nodes, &self.trigger);
        let (nodes, trigger) = (self.nodes.clone(), self.trigger.clone());
        self.pods.observe(move |change| {
            if let Some(pod) = change.after().filter(|pod| has_claims(pod))
                && real_node_of(pod, &nodes).is_some()
            {
                claims_of(pod).for_each(|claim| trigger.wake(claim));
            }
        });
        Ok(())
    }

    async fn handle(&self, claim: &PersistentVolumeClaim) -> Result<Outcome> {
        if self.own_nodes.is_empty() {
            return Ok(Outcome::done());
        }
        if claim.spec.volume_name.is_empty() {
            return self.provision(claim).await;
        }
        let volume = self.volumes.get(Key::cluster(&claim.spec.volume_name));
        let Some(volume) = volume.filter(|volume| claim_uid(volume) == Some(claim.uid())) else {
            return Ok(Outcome::done());
        };
        self.pin(claim, &volume).await?;
        match plan::larger_size(claim, &volume) {
            Some(size) => self.grow(claim, &volume, size).await,
            None => Ok(Outcome::done()),
        }
    }
}

impl Provisioner {
    async fn provision(&self, claim: &PersistentVolumeClaim) -> Result<Outcome> {
        let class = class_for(claim, &self.classes);
        let Some(class) = class.filter(|class| plan::is_asked_for(claim, class)) else {
            return Ok(Outcome::done());
        };
        if reserved_volume(claim, &self.volumes).is_some() {
            return Ok(Outcome::done());
        }
        if claim.spec.selector.is_some() {
            let message = "no volume matches the selector, and none is made for a claim with one";
            self.events.warning(claim, "ProvisioningFailed", message);
            return Ok(Outcome::waiting(message));
        }
        if let Some(node) = claim.annotation(SELECTED_NODE)
            && self.nodes.get(Key::cluster(node)).is_none()
        {
            // The scheduler then chooses again.
            let unselect = |claim: &mut PersistentVolumeClaim| {
                claim.metadata.annotations.remove(SELECTED_NODE);
            };
            self.claim_client.update_exact(claim, unselect).await?;
            return Ok(Outcome::done());
        }
        let volume = plan::new_volume(claim, &class);
        self.volume_client.create(&volume).await?;
        let message = format!("Successfully provisioned volume {}", volume.name());
        self.events.normal(claim, "ProvisioningSucceeded", message);
        Ok(Outcome::done())
    }

    /// The scheduler pins before it binds. This is for the pods that name their node themselves.
    async fn pin(&self, claim: &PersistentVolumeClaim, volume: &PersistentVolume) -> Result<()> {
        if !self.own_nodes.has_real() || volume.spec.node_affinity.is_some() {
            return Ok(());
        }
        let users = users_of(&claim.key(), &self.pods);
        let mut nodes = (users.iter()).filter_map(|pod| real_node_of(pod, &self.nodes));
        if let Some(node) = nodes.find(|node| needs_pin(volume, node)) {
            let edit = |volume: &mut PersistentVolume| pin(volume, &node);
            self.volume_client.update_exact(volume, edit).await?;
        }
        Ok(())
    }

    async fn grow(
        &self,
        claim: &PersistentVolumeClaim,
        volume: &PersistentVolume,
        size: Quantity,
    ) -> Result<Outcome> {
        let class = class_for(claim, &self.classes);
        if class.is_none_or(|class| class.allow_volume_expansion != Some(true)) {
            let message = "its storage class does not allow volume expansion";
            self.events.warning(claim, "VolumeResizeFailed", message);
            return Ok(Outcome::waiting(message));
        }
        let grow = |volume: &mut PersistentVolume| volume.spec.capacity.insert("storage", size);
        self.volume_client.update(volume, grow).await?;
        self.claim_client
            .update_status(claim, |status| status.capacity.insert("storage", size))
            .await?;
        let message = format!("The volume {} has grown to {size}", volume.name());
        self.events.normal(claim, "VolumeResizeSuccessful", message);
        Ok(Outcome::done())
    }
}
