//! How long a node keeps a deleted pod that has nothing left to stop.

use std::time::Duration;

use trimtab::Meta;
use trimtab_api::{Pod, StatefulSet};

use super::owners::Owner;

const LINGER: Duration = Duration::from_millis(200);

/// `kubectl delete` reads the pod and then lists it, and waits for ever if a namesake came in
/// between. A kubelet is too slow for that to show. Only a StatefulSet uses a name again.
pub(crate) async fn linger(pod: &Pod) {
    let owner = pod.metadata.controller();
    if owner.is_some_and(|owner| owner.kind == StatefulSet::KIND) {
        tokio::time::sleep(LINGER).await;
    }
}
