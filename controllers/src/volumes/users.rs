//! Which pods use which claims.

use std::sync::Arc;

use trimtab::{Cache, Key, Object};
use trimtab_api::{Pod, Volume};

use crate::node_lifecycle::MIRROR_ANNOTATION;

pub(crate) fn claim_name(volume: &Volume) -> Option<String> {
    let name = volume.persistent_volume_claim.as_ref()?.get("claimName")?;
    name.as_str().map(str::to_owned)
}

pub(crate) fn has_claims(pod: &Pod) -> bool {
    let mut volumes = pod.spec.volumes.iter();
    volumes.any(|volume| volume.persistent_volume_claim.is_some())
}

/// A mirror pod uses none, so that a node cannot take hold of a claim by making one.
pub(crate) fn claims_of(pod: &Pod) -> impl Iterator<Item = Key> {
    let names = pod.spec.volumes.iter().filter_map(claim_name);
    names
        .filter(|_| pod.annotation(MIRROR_ANNOTATION).is_none())
        .map(|name| Key::new(pod.namespace(), &name))
}

pub(crate) fn users_of(claim: &Key, pods: &Cache<Pod>) -> Vec<Arc<Pod>> {
    fn index(pod: &Pod) -> Vec<String> {
        claims_of(pod).map(|key| key.to_string()).collect()
    }
    pods.peeking().by(index, claim.as_str())
}
