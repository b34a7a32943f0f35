//! Empties a deleted namespace, and then lets it go.

use std::time::Duration;

use serde_json::Value;

use super::{delete_all, list};
use crate::backend::{Action, ApiResult, Document, Write};
use crate::client::Cluster;
use crate::controller::Outcome;
use crate::kinds::{Event, Namespace};
use crate::resource::Resource;

const FINALIZER: &str = "kubernetes";
/// A deletion in the namespace wakes it sooner; this covers kinds that the graph does not follow.
const LOOK_AGAIN: Duration = Duration::from_secs(10);

pub(super) fn is_terminating(object: &Document) -> bool {
    object.is_deleting() && *object.kind() == Namespace::kind()
}

pub(super) async fn empty(cluster: &Cluster, namespace: &Document) -> ApiResult<Outcome> {
    // The cache may still show a namespace that has gone and been made again.
    let namespace = cluster.fetch(namespace.kind(), namespace.key()).await?;
    let mut object = namespace.value()?;
    let Some(Value::Array(finalizers)) = object.pointer_mut("/spec/finalizers") else { return Ok(Outcome::done()) };
    if !namespace.is_deleting() || !finalizers.iter().any(|name| name == FINALIZER) {
        return Ok(Outcome::done());
    }
    let mut kinds = cluster.backend().kinds().map(|kinds| kinds.borrow().clone()).unwrap_or_default();
    kinds.retain(|kind| kind.is_namespaced() && !kind.spec().read_only);
    kinds.sort_by_key(|kind| *kind == Event::kind());
    let name = Some(namespace.key().name());
    for kind in &kinds {
        let mut objects = list(cluster, kind, name).await?;
        objects.retain(|object| !object.is_deleting());
        delete_all(cluster, objects).await?;
    }
    for kind in &kinds {
        if let Some(left) = list(cluster, kind, name).await?.first() {
            return Ok(Outcome::waiting_for(format!("{} {} is still there", kind.name(), left.key()), LOOK_AGAIN));
        }
    }
    finalizers.retain(|name| name != FINALIZER);
    let mut write = Write::new(namespace.kind(), namespace.key().clone(), Action::Replace(object));
    write.subresource = Some("finalize".to_owned());
    cluster.write(write).await?;
    Ok(Outcome::done())
}
