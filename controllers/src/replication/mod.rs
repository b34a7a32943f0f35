//! Keeps the pods of ReplicationControllers and ReplicaSets at their number.

mod plan;
mod pod_index;
mod sync;
#[cfg(test)]
mod tests;
mod workload;

use trimtab::Bundle;
use trimtab::prelude::*;
use trimtab_api::{Pod, ReplicaSet, ReplicationController};

use self::sync::{ReplicaSync, SharedPodIndex};
use self::workload::{Workload, adopters};

/// The condition of an owner whose pods are refused.
pub(crate) const REPLICA_FAILURE: &str = "ReplicaFailure";

pub(crate) fn bundle() -> Bundle {
    Bundle::new()
        .controller::<ReplicationControllers>()
        .controller::<ReplicaSets>()
}

/// The derive takes no type parameter, and these two differ in nothing but their kind.
macro_rules! replication_of {
    ($(#[$doc:meta])* $controller:ident, $kind:ident) => {
        $(#[$doc])*
        #[derive(Controller)]
        #[controller(resource = $kind, name = "replication", backoff(max = "60s"))]
        // Each pass has a burst of writes in flight, so more workers would add only memory.
        #[controller(workers = 8)]
        struct $controller {
            #[controller(verbs(create, update, delete), wakes = adopters)]
            pods: Owned<Pod>,
            status: StatusWriter<$kind>,
            events: Recorder,
            #[controller(default)]
            index: SharedPodIndex,
        }

        impl Handle for $controller {
            async fn start(&self) -> Result<()> {
                self.index.follow(&self.pods, $kind::kind());
                Ok(())
            }

            async fn handle(&self, owner: &$kind) -> Result<Outcome> {
                let Self { pods, status, events, index } = self;
                ReplicaSync { owner, desired: owner.desired()?, pods, status, events, index }.run().await
            }

            async fn finalize(&self, owner: &$kind) -> Result<Outcome> {
                self.handle(owner).await
            }
        }
    };
}

replication_of! {
    /// Keeps the pods of each ReplicationController at their number.
    ReplicationControllers, ReplicationController
}

replication_of! {
    /// Keeps the pods of each ReplicaSet at their number.
    ReplicaSets, ReplicaSet
}
