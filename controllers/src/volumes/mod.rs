//! Claims and volumes: binding, protection and provisioning.

mod binder;
pub(crate) mod classes;
pub(crate) mod matching;
pub(crate) mod pinning;
mod protection;
mod provisioner;
#[cfg(test)]
mod tests;
pub(crate) mod users;

use trimtab::Bundle;
use trimtab_api::{PersistentVolume, PersistentVolumeClaim};

pub(crate) fn bundle() -> Bundle {
    Bundle::new()
        .with(binder::bundle())
        .with(protection::bundle())
        .with(provisioner::bundle())
        // These follow the placement of pods.
        .varying::<PersistentVolumeClaim>(&[
            "metadata.annotations.volume.kubernetes.io/selected-node",
        ])
        .varying::<PersistentVolume>(&[
            "metadata.annotations.trimtab.dev/node",
            "spec.nodeAffinity",
        ])
}
