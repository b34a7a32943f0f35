//! Keeps a deleted claim while a pod uses it, and a deleted volume while it is bound.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use trimtab::prelude::*;
use trimtab_api::{PersistentVolume, PersistentVolumeClaim, PersistentVolumePhase, Pod};

use super::users::{claims_of, users_of};

pub(super) fn bundle() -> Bundle {
    Bundle::new()
        .controller::<ClaimProtection>()
        .controller::<VolumeProtection>()
}

/// Keeps a deleted claim while a pod on a node uses it.
#[derive(Controller)]
#[controller(resource = PersistentVolumeClaim, name = "pvc-protection", workers = 512)]
#[controller(finalizer = "kubernetes.io/pvc-protection")]
struct ClaimProtection {
    #[controller(wakes = deleted_claims)]
    pods: Cache<Pod>,
    #[controller(verbs(list))]
    pod_client: Client<Pod>,
    #[controller(default)]
    lists_begun: AtomicU64,
    #[controller(default)]
    last_list: tokio::sync::Mutex<ListedUsers>,
}

/// What one list of a namespace's pods showed.
#[derive(Default)]
struct ListedUsers {
    namespace: String,
    number: u64,
    by_claim: BTreeMap<Key, Key>,
}

fn deleted_claims(pod: &Pod, claims: &Cache<PersistentVolumeClaim>) -> Vec<Key> {
    let is_deleted = |key: &Key| claims.peek(key).is_some_and(|it| it.metadata.is_deleting());
    claims_of(pod).filter(is_deleted).collect()
}

impl Handle for ClaimProtection {
    /// The runtime has added the finalizer.
    async fn handle(&self, _: &PersistentVolumeClaim) -> Result<Outcome> {
        Ok(Outcome::done())
    }

    async fn finalize(&self, claim: &PersistentVolumeClaim) -> Result<Outcome> {
        let users = users_of(&claim.key(), &self.pods);
        if let Some(pod) = users.iter().find(|pod| !pod.spec.node_name.is_empty()) {
            return Ok(Outcome::waiting(format!("the pod {} uses it", pod.name())));
        }
        // The cache may never show a pod that came and went while it lagged, so this is retried.
        match self.listed_user(&claim.key()).await? {
            Some(pod) => Err(Error::transient(format!("the pod {pod} uses it"))),
            None => Ok(Outcome::done()),
        }
    }
}

impl ClaimProtection {
    /// Asks the server. All passes that began before a list share it.
    async fn listed_user(&self, claim: &Key) -> Result<Option<Key>> {
        let too_early = self.lists_begun.load(Ordering::SeqCst);
        let mut last = self.last_list.lock().await;
        if last.number <= too_early || last.namespace != claim.namespace() {
            let number = self.lists_begun.fetch_add(1, Ordering::SeqCst) + 1;
            let bound = Query::all()
                .namespace(claim.namespace())
                .fields("spec.nodeName!=");
            let pods = self.pod_client.list(bound).await?.items;
            let uses = pods
                .iter()
                .flat_map(|pod| claims_of(pod).map(|claim| (claim, pod.key())));
            *last = ListedUsers {
                namespace: claim.namespace().to_owned(),
                number,
                by_claim: uses.collect(),
            };
        }
        Ok(last.by_claim.get(claim).cloned())
    }
}

/// Keeps a deleted volume while it is bound.
#[derive(Controller)]
#[controller(resource = PersistentVolume, name = "pv-protection")]
#[controller(finalizer = "kubernetes.io/pv-protection")]
struct VolumeProtection {}

impl Handle for VolumeProtection {
    /// The runtime has added the finalizer.
    async fn handle(&self, _: &PersistentVolume) -> Result<Outcome> {
        Ok(Outcome::done())
    }

    async fn finalize(&self, volume: &PersistentVolume) -> Result<Outcome> {
        Ok(match volume.status.phase {
            PersistentVolumePhase::Bound => Outcome::waiting("it is bound to a claim"),
            _ => Outcome::done(),
        })
    }
}
