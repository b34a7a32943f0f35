//! Empties a deleted namespace, and then lets it go.

use std::time::Duration;

use serde_json::Value;
use trimtab_core::backend::{Action, ApiResult, Document, Write};
use trimtab_core::kinds::Event;
use trimtab_core::resource::{Kind, Resource};

use super::graph::Graph;
use super::{delete_all, list};
use crate::client::Cluster;
use crate::controller::Outcome;

const FINALIZER: &str = "kubernetes";
/// A deletion in the namespace wakes it sooner; this covers kinds that the graph does not follow.
const LOOK_AGAIN: Duration = Duration::from_secs(10);

pub(super) async fn empty(
    cluster: &Cluster,
    graph: &Graph,
    namespace: &Document,
) -> ApiResult<Outcome> {
    // The cache may still show a namespace that has gone and been made again.
    let namespace = cluster.fetch(namespace.kind(), namespace.key()).await?;
    let mut object = namespace.value()?;
    let Some(Value::Array(finalizers)) = object.pointer_mut("/spec/finalizers") else {
        return Ok(Outcome::done());
    };
    if !namespace.is_deleting() || !finalizers.iter().any(|name| name == FINALIZER) {
        return Ok(Outcome::done());
    }
    let mut kinds = cluster
        .backend()
        .kinds()
        .map(|kinds| kinds.borrow().clone())
        .unwrap_or_default();
    kinds.retain(|kind| kind.is_namespaced() && !kind.spec().read_only);
    kinds.sort_by_key(|kind| *kind == Event::kind());
    let name = namespace.key().name();
    let mut left = first_object(cluster, &kinds, name).await?;
    // Each object that goes brings a pass, and only the first pass reads them all: nothing new can
    // come into the namespace, unless its kind was not served then.
    if left
        .as_ref()
        .is_some_and(|left| !left.is_deleting() || !graph.swept.lock().contains(namespace.uid()))
    {
        sweep(cluster, &kinds, name).await?;
        graph.swept.lock().insert(namespace.uid().to_owned());
        left = first_object(cluster, &kinds, name).await?;
    }
    if let Some(left) = left {
        return Ok(Outcome::waiting_for(
            format!("{} {} is still there", left.kind().name(), left.key()),
            LOOK_AGAIN,
        ));
    }
    finalizers.retain(|name| name != FINALIZER);
    let mut write = Write::new(
        namespace.kind(),
        namespace.key().clone(),
        Action::Replace(object),
    );
    write.subresource = Some("finalize".to_owned());
    cluster.write(write).await?;
    Ok(Outcome::done())
}

async fn first_object(
    cluster: &Cluster,
    kinds: &[Kind],
    namespace: &str,
) -> ApiResult<Option<Document>> {
    for kind in kinds {
        if let Some(first) = list(cluster, kind, Some(namespace), Some(1)).await?.pop() {
            return Ok(Some(first));
        }
    }
    Ok(None)
}

async fn sweep(cluster: &Cluster, kinds: &[Kind], namespace: &str) -> ApiResult<()> {
    for kind in kinds {
        let mut objects = list(cluster, kind, Some(namespace), None).await?;
        objects.retain(|object| !object.is_deleting());
        delete_all(cluster, objects).await?;
    }
    Ok(())
}
