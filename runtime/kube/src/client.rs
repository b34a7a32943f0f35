//! A `kube::Client` for the cluster that an operator runs on.

use std::path::PathBuf;
use std::sync::Arc;

pub use kube::{Client, core};
use tokio::sync::OnceCell;
use tower::BoxError;

use super::access::Access;

/// It reads its kubeconfig at the first request, since a store writes that only once it is ready.
/// Without one, it uses the service account of its pod.
pub fn lazy(kubeconfig: Option<PathBuf>, default_namespace: String) -> Client {
    let shared = Arc::new((
        kubeconfig.map_or(Access::InCluster, Access::Kubeconfig),
        OnceCell::new(),
    ));
    let send = move |request| {
        let shared = shared.clone();
        async move {
            let connect = || async { Ok::<_, BoxError>(Client::try_from(shared.0.load().await?)?) };
            Ok::<_, BoxError>(
                shared
                    .1
                    .get_or_try_init(connect)
                    .await?
                    .send(request)
                    .await?,
            )
        }
    };
    Client::new(tower::service_fn(send), default_namespace)
}
