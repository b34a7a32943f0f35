//! Garbage collection. The graph says where to look; the backend is asked before anything is
//! deleted.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use trimtab_core::backend::{
    Action, ApiReason, ApiResult, DeleteOptions, Document, Patch, Propagation,
};
use trimtab_core::resource::OwnerReference;
use trimtab_core::resource::meta::{FOREGROUND, ORPHAN};

use super::graph::Graph;
use super::{write, write_each};
use crate::client::Cluster;
use crate::controller::Outcome;

const LOOK_AGAIN: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Alive,
    /// It is being deleted in the foreground.
    Waiting,
    Gone,
}

pub(super) async fn tend(
    cluster: &Cluster,
    graph: &Graph,
    object: &Document,
) -> ApiResult<Outcome> {
    if !object.is_deleting() {
        // The graph may never show an owner that it does not show yet, and so never its deletion.
        let unseen = object
            .owners()
            .iter()
            .find(|owner| graph.has_not_seen(owner, object.key()));
        collect(cluster, graph, object).await?;
        if let Some(owner) = unseen {
            return Ok(Outcome::busy(
                format!("its owner {} is not cached yet", owner.name),
                LOOK_AGAIN,
            ));
        }
    } else if object.has_finalizer(ORPHAN) {
        let dependents = graph.when_current(|| graph.dependents(object)).await;
        let release = |dependent| async move {
            drop_owners(cluster, &dependent, |owner| owner.uid == object.uid()).await
        };
        write_each(dependents, release).await?;
        drop_finalizer(cluster, object, ORPHAN).await?;
    } else if object.has_finalizer(FOREGROUND) {
        // Each dependent that goes brings a pass, so a pass must not look at all of them.
        let blocker = match graph.blocker(object) {
            None => graph.when_current(|| graph.blocker(object)).await,
            known => known,
        };
        if let Some(blocker) = blocker {
            return Ok(Outcome::waiting(format!(
                "it goes after {} {}",
                blocker.kind().name(),
                blocker.key()
            )));
        }
        drop_finalizer(cluster, object, FOREGROUND).await?;
    }
    Ok(Outcome::done())
}

/// Deletes an object whose owners are all gone or going, and otherwise drops its references to
/// those.
async fn collect(cluster: &Cluster, graph: &Graph, object: &Document) -> ApiResult<()> {
    let mut owners = Vec::new();
    for reference in object.owners() {
        owners.push((reference, look_up(cluster, graph, reference, object).await?));
    }
    let any = |state| owners.iter().any(|(_, owner)| *owner == state);
    if !any(Owner::Gone) && !any(Owner::Waiting) {
        return Ok(());
    }
    if any(Owner::Alive) {
        let alive: BTreeSet<_> = owners
            .iter()
            .filter(|(_, owner)| *owner == Owner::Alive)
            .map(|(reference, _)| &reference.uid)
            .collect();
        return drop_owners(cluster, object, |reference| !alive.contains(&reference.uid)).await;
    }
    let dependents = if any(Owner::Waiting) {
        graph.dependents(object)
    } else {
        Vec::new()
    };
    // A dependent that already waits for its own would close a circle of waiting.
    let waits = !dependents.is_empty()
        && !dependents
            .iter()
            .any(|dependent| dependent.has_finalizer(FOREGROUND));
    let mut options = DeleteOptions::default();
    options.propagation = waits.then_some(Propagation::Foreground);
    options.uid = Some(object.uid().to_owned());
    // It may have been adopted or released since the cache showed it.
    options.resource_version = Some(object.revision().to_string());
    write(cluster, object, Action::Delete(options)).await
}

async fn look_up(
    cluster: &Cluster,
    graph: &Graph,
    owner: &OwnerReference,
    dependent: &Document,
) -> ApiResult<Owner> {
    let Some((kind, node)) = graph.locate(owner, dependent.key()) else {
        return Ok(Owner::Alive);
    };
    match cluster.backend().get(&kind, &node.key).await {
        Ok(found) if found.uid() != owner.uid => Ok(Owner::Gone),
        Ok(found) if found.is_deleting() && found.has_finalizer(FOREGROUND) => Ok(Owner::Waiting),
        Ok(_) => Ok(Owner::Alive),
        Err(error) if error.is(ApiReason::NotFound) => Ok(Owner::Gone),
        Err(error) => Err(error),
    }
}

async fn drop_owners(
    cluster: &Cluster,
    object: &Document,
    goes: impl Fn(&OwnerReference) -> bool,
) -> ApiResult<()> {
    let kept: Vec<_> = object
        .owners()
        .iter()
        .filter(|owner| !goes(owner))
        .collect();
    set_metadata(cluster, object, "ownerReferences", json!(kept)).await
}

async fn drop_finalizer(cluster: &Cluster, object: &Document, finalizer: &str) -> ApiResult<()> {
    let value = object.value()?;
    let all = value["metadata"]["finalizers"]
        .as_array()
        .into_iter()
        .flatten();
    set_metadata(
        cluster,
        object,
        "finalizers",
        all.filter(|name| *name != finalizer).cloned().collect(),
    )
    .await
}

async fn set_metadata(
    cluster: &Cluster,
    object: &Document,
    field: &str,
    value: Value,
) -> ApiResult<()> {
    let patch =
        json!({ "metadata": { "resourceVersion": object.revision().to_string(), field: value } });
    write(cluster, object, Action::Patch(Patch::Merge(patch))).await
}
