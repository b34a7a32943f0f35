//! What Kubernetes would do for an operator, and a store must do itself: collect garbage, empty
//! deleted namespaces and expire events.

mod collector;
mod dependents;
mod events;
mod graph;
mod namespaces;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use tokio::sync::Notify;
use trimtab_core::backend::{
    Action, ApiReason, ApiResult, DeleteOptions, Document, Filter, ListOptions, Write,
};
use trimtab_core::kinds::Namespace;
use trimtab_core::resource::{Kind, Resource};

use self::dependents::Node;
use self::graph::Graph;
use crate::client::Cluster;
use crate::client::pass::OwnWrites;
use crate::controller::queue::{PassResult, Queue};
use crate::controller::workers::Workers;
use crate::controller::{Host, Outcome, Pacing, Pending, Registration, Runnable};

const NAME: &str = "housekeeping";
const IN_FLIGHT: usize = 256;

/// It does nothing on a backend that keeps its own house.
pub fn registration() -> Registration {
    Registration {
        spec: None,
        build: |host| Ok(Housekeeping::build(host)),
    }
}

struct Housekeeping {
    cluster: Cluster,
    graph: Arc<Graph>,
    queue: Arc<Queue<Node>>,
    following: AtomicBool,
}

impl Housekeeping {
    fn build(host: &Host) -> Arc<dyn Runnable> {
        let queue = Arc::new(Queue::new(Pacing::default(), None, host.metrics.of(NAME)));
        let (cluster, graph) = (
            host.caches.cluster().clone(),
            Graph::new(host.caches.clone(), queue.clone()),
        );
        Arc::new(Self {
            following: cluster.backend().kinds().is_none().into(),
            cluster,
            graph,
            queue,
        })
    }

    async fn pass(self: Arc<Self>, node: Node) -> (PassResult, OwnWrites) {
        let verdict = match self.graph.get(&node) {
            None => PassResult::Gone,
            Some(object) => match self.tend(&object).await {
                Ok(outcome) => PassResult::Ended(outcome),
                Err(error) => {
                    tracing::debug!("will tend {object:?} again: {error}");
                    PassResult::Retry(error.to_string())
                }
            },
        };
        (verdict, OwnWrites::default())
    }

    async fn tend(&self, object: &Document) -> ApiResult<Outcome> {
        let collected = collector::tend(&self.cluster, &self.graph, object).await?;
        if is_terminating_namespace(object) {
            namespaces::empty(&self.cluster, &self.graph, object).await
        } else {
            Ok(collected)
        }
    }
}

impl Runnable for Housekeeping {
    fn run(self: Arc<Self>, stop: Arc<Notify>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let Some(mut kinds) = self.cluster.backend().kinds() else {
                return;
            };
            let follow = async {
                loop {
                    let served = kinds.borrow_and_update().clone();
                    self.graph.follow(&served);
                    self.following.store(true, Ordering::SeqCst);
                    if kinds.changed().await.is_err() {
                        return std::future::pending().await;
                    }
                }
            };
            let workers = Workers {
                queue: self.queue.clone(),
                limit: IN_FLIGHT,
                caches: Vec::new(),
                stop,
            };
            tokio::select! {
                biased;
                () = follow => {}
                () = workers.run(|node| Box::pin(self.clone().pass(node))) => {}
                () = events::expire(&self.cluster) => {}
            }
        })
    }

    fn activity(&self) -> (usize, u64) {
        let (unsettled, wakes) = self.queue.activity();
        (
            unsettled + usize::from(!self.following.load(Ordering::SeqCst)),
            wakes,
        )
    }

    fn pending(&self) -> Vec<Pending> {
        let describe = |(node, state, reason): (Node, _, _)| {
            Some(Pending {
                controller: NAME,
                kind: self.graph.kind(&node)?,
                key: node.key,
                state,
                reason,
            })
        };
        self.queue
            .pending()
            .into_iter()
            .filter_map(describe)
            .collect()
    }

    fn measure(&self) {
        self.queue.measure();
    }
}

fn is_terminating_namespace(object: &Document) -> bool {
    object.is_deleting() && *object.kind() == Namespace::kind()
}

async fn list(
    cluster: &Cluster,
    kind: &Kind,
    namespace: Option<&str>,
    limit: Option<usize>,
) -> ApiResult<Vec<Document>> {
    let filter = Filter {
        namespace: namespace.map(str::to_owned),
        ..Filter::default()
    };
    let page = cluster
        .backend()
        .list(
            kind,
            ListOptions {
                filter,
                limit,
                resume: None,
            },
        )
        .await?;
    #[cfg(test)]
    tests::count_reads(page.items.len());
    Ok(page.items)
}

/// Deletes these very objects, unless they are gone already.
async fn delete_all(cluster: &Cluster, objects: Vec<Document>) -> ApiResult<()> {
    let delete = |object: Document| async move {
        let mut options = DeleteOptions::default();
        options.uid = Some(object.uid().to_owned());
        write(cluster, &object, Action::Delete(options)).await
    };
    write_each(objects, delete).await
}

/// Gives the first failure, but only at the end: one object must not hold up the others, or have
/// them read again.
async fn write_each<F>(objects: Vec<Document>, write: impl FnMut(Document) -> F) -> ApiResult<()>
where
    F: Future<Output = ApiResult<()>>,
{
    let results = stream::iter(objects).map(write).buffered(IN_FLIGHT);
    results
        .fold(Ok(()), |first: ApiResult<()>, next| {
            std::future::ready(first.and(next))
        })
        .await
}

/// An object that is gone needs nothing more.
async fn write(cluster: &Cluster, object: &Document, action: Action) -> ApiResult<()> {
    match cluster
        .write(Write::new(object.kind(), object.key().clone(), action))
        .await
    {
        Err(error) if !error.is(ApiReason::NotFound) => Err(error),
        _ => Ok(()),
    }
}
