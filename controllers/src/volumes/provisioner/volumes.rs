//! Deletes the provisioned volumes that are released under the policy `Delete`.

use trimtab::DeleteOptions;
use trimtab::prelude::*;
use trimtab_api::{Node, PersistentVolume, PersistentVolumeClaim};

use super::own_nodes::OwnNodes;
use super::plan::is_to_be_deleted;
use crate::volumes::matching::{claim_key, claim_uid};
use crate::volumes::pinning::{PINNED_NODE, RELEASED_CLAIM};

/// Deletes released volumes, and has their directories removed.
#[derive(Controller)]
#[controller(resource = PersistentVolume, name = "trimtab-provisioner", only = is_to_be_deleted)]
#[controller(backoff(max = "60s"))]
pub(super) struct Deleter {
    nodes: Cache<Node>,
    claims: Cache<PersistentVolumeClaim>,
    #[controller(verbs(update))]
    node_client: Client<Node>,
    #[controller(verbs(delete))]
    client: Client<PersistentVolume>,
    trigger: Trigger<PersistentVolume>,
    #[controller(default)]
    own_nodes: OwnNodes,
}

impl Handle for Deleter {
    async fn start(&self) -> Result<()> {
        self.own_nodes.follow(&self.nodes, &self.trigger);
        Ok(())
    }

    async fn handle(&self, volume: &PersistentVolume) -> Result<Outcome> {
        // The phase is out of date for a moment after a user has changed the `claimRef`.
        let Some((key, uid)) = claim_key(volume).zip(claim_uid(volume)) else {
            return Ok(Outcome::done());
        };
        let claim = self.claims.get(key).filter(|claim| claim.uid() == uid);
        let is_wanted = (claim.as_ref())
            .is_some_and(|claim| ["", volume.name()].contains(&claim.spec.volume_name.as_str()));
        if is_wanted || self.own_nodes.is_empty() {
            return Ok(Outcome::done());
        }
        let node = volume.annotation(PINNED_NODE).filter(|_| claim.is_none());
        if let Some(node) = node.and_then(|name| self.nodes.peek(Key::cluster(name))) {
            let tell = |node: &mut Node| {
                let annotations = &mut node.metadata.annotations;
                annotations.insert(format!("{RELEASED_CLAIM}{uid}"), String::new());
            };
            self.node_client.update(&node, tell).await?;
        }
        let mut unchanged = DeleteOptions::default();
        unchanged.resource_version = Some(volume.metadata.resource_version.clone());
        self.client.delete_with(volume, unchanged).await?;
        Ok(Outcome::done())
    }
}
