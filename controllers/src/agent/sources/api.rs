//! The pods that the API has bound to the node.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use futures::StreamExt;
use tokio::sync::watch;
use trimtab::{ApiError, ApiReason, Key, Object, Query, Resource, WatchEvent};
use trimtab_api::{BoundPod, Pod};

use super::MIRROR_ANNOTATION;
use crate::agent::context::{Context, Retry, with_api_timeout};
use crate::agent::update::{DesiredState, PodUpdate, seconds};

/// `None` until the first list.
type Objects<K> = Option<BTreeMap<Key, Arc<K>>>;

/// The node's objects, as last seen.
#[derive(Default)]
pub(in crate::agent) struct ApiCache {
    pub(in crate::agent) pods: Objects<Pod>,
    pub(super) bound: Objects<BoundPod>,
    /// Kept from one change to the next, since making one copies the variables of every service.
    updates: BTreeMap<Key, PodUpdate>,
}

impl ApiCache {
    /// The spec is the bound pod's, and all else the pod's. `None` until both kinds are listed.
    pub(in crate::agent) fn updates(&self) -> Option<Vec<PodUpdate>> {
        (self.pods.is_some() && self.bound.is_some())
            .then(|| self.updates.values().cloned().collect())
    }

    fn refresh_update(&mut self, key: Key) {
        let pod = self.pods.as_ref().and_then(|pods| pods.get(&key));
        let bound = self.bound.as_ref().and_then(|bound| bound.get(&key));
        match pod.filter(|pod| !pod.metadata.annotations.contains_key(MIRROR_ANNOTATION)) {
            Some(pod) => self.updates.insert(
                key,
                update(pod, bound.filter(|bound| bound.uid() == pod.uid())),
            ),
            None => self.updates.remove(&key),
        };
    }

    fn refresh_all_updates(&mut self) {
        self.updates.clear();
        let keys: Vec<_> = self.pods.iter().flat_map(BTreeMap::keys).cloned().collect();
        keys.into_iter().for_each(|key| self.refresh_update(key));
    }

    pub(in crate::agent) fn mirror(&self, key: &Key, hash: &str) -> Option<Arc<Pod>> {
        let pod = self.pods.as_ref()?.get(key)?;
        (pod.metadata.annotations.get(MIRROR_ANNOTATION)? == hash).then(|| pod.clone())
    }
}

fn update(pod: &Arc<Pod>, bound: Option<&Arc<BoundPod>>) -> PodUpdate {
    let desired = match pod.metadata.deletion_timestamp {
        Some(_) => DesiredState::Delete(seconds(
            pod.metadata.deletion_grace_period_seconds.unwrap_or(0),
        )),
        // The two watches are not in step.
        None if bound.is_none() && !pod.status.phase.has_ended() => DesiredState::Hold,
        None => DesiredState::Run,
    };
    let joined = match bound.filter(|bound| bound.spec != pod.spec) {
        Some(bound) => Arc::new(Pod {
            metadata: pod.metadata.clone(),
            spec: bound.spec.clone(),
            status: pod.status.clone(),
        }),
        None => pod.clone(),
    };
    PodUpdate {
        pod: joined,
        desired,
        api_pod: Some(pod.clone()),
    }
}

pub(in crate::agent) async fn follow(context: Arc<Context>, api_cache: watch::Sender<ApiCache>) {
    tokio::join!(
        follow_kind(&context, &api_cache, |api_cache| &mut api_cache.pods),
        follow_kind(&context, &api_cache, |api_cache| &mut api_cache.bound),
    );
}

type Part<K> = fn(&mut ApiCache) -> &mut Objects<K>;

async fn follow_kind<K: Resource>(
    context: &Context,
    api_cache: &watch::Sender<ApiCache>,
    part: Part<K>,
) {
    let mut retry = Retry::default();
    loop {
        match list_and_watch(context, api_cache, part, &mut retry).await {
            Err(error) if error.is(ApiReason::Expired) => tokio::task::yield_now().await,
            Err(error) => {
                retry
                    .after(&format!("watch the node's {}", K::kind().plural()), error)
                    .await
            }
        }
    }
}

async fn list_and_watch<K: Resource>(
    context: &Context,
    api_cache: &watch::Sender<ApiCache>,
    part: Part<K>,
    retry: &mut Retry,
) -> Result<Infallible, ApiError> {
    let (client, query) = (
        context.cluster.client::<K>(),
        Query::all().fields(format!("spec.nodeName={}", context.node)),
    );
    let list = with_api_timeout(client.list(query.clone())).await?;
    let mut changes = client.watch(query, &list.resource_version)?;
    let objects = list
        .into_iter()
        .map(|object| (object.key(), Arc::new(object)))
        .collect();
    api_cache.send_modify(|api_cache| {
        *part(api_cache) = Some(objects);
        api_cache.refresh_all_updates();
    });
    while let Some(change) = changes.next().await.transpose()? {
        retry.succeeded();
        api_cache.send_modify(|api_cache| {
            let objects = part(api_cache).get_or_insert_default();
            let (key, object) = match change {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    (object.key(), Some(object))
                }
                WatchEvent::Deleted(object) => (object.key(), None),
                _ => return,
            };
            match object {
                Some(object) => objects.insert(key.clone(), Arc::new(object)),
                None => objects.remove(&key),
            };
            api_cache.refresh_update(key);
        });
    }
    Err(ApiError::new(ApiReason::Unavailable, "the watch ended"))
}
