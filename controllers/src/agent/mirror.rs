//! Mirror pods, which show static pods (those of files and URLs) in the API.
//!
//! Nothing that is done to a mirror reaches its pod.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;
use trimtab::resource::OwnerReference;
use trimtab::{ApiError, ApiReason, DeleteOptions, Key, Object, ObjectMeta};
use trimtab_api::{Node, Pod};

use super::context::{Context, Retry, with_api_timeout};
use super::names::{MAX_NAME, shortened};
use super::sources::{ApiCache, HASH_ANNOTATION, MIRROR_ANNOTATION, Source};

#[derive(Clone, Default, PartialEq)]
pub(super) struct StaticPods {
    /// By the key of their mirror.
    pub(super) pods: BTreeMap<Key, Arc<Pod>>,
    /// Whether each source has been read once, with or without success.
    pub(super) is_complete: bool,
}

/// A file's pod is named as the kubelet would; a URL's needs a name of its own.
pub(super) fn key(source: Source, pod: &Pod) -> Key {
    let suffix = if source == Source::Http { "-http" } else { "" };
    Key::new(
        pod.namespace(),
        &shortened(
            &format!("{}-{}{suffix}", pod.name(), pod.spec.node_name),
            MAX_NAME,
        ),
    )
}

/// `caught_up` turns true once the API has been given the first pods of every source.
pub(super) async fn keep(
    context: Arc<Context>,
    mut wanted: watch::Receiver<StaticPods>,
    mut api_cache: watch::Receiver<ApiCache>,
    caught_up: watch::Sender<bool>,
) {
    let mut retry = Retry::default();
    loop {
        let (static_pods, listed) = (
            wanted.borrow_and_update().clone(),
            api_cache.borrow_and_update().pods.clone(),
        );
        if let Some(listed) = listed {
            let outcome = sync_mirrors(&context, &static_pods.pods, &listed).await;
            caught_up.send_modify(|caught_up| *caught_up |= static_pods.is_complete);
            if let Err(error) = outcome {
                retry.after("write a mirror pod", error).await;
                continue;
            }
            retry.succeeded();
        }
        let changed = tokio::select! {
            biased;
            changed = wanted.changed() => changed,
            changed = api_cache.changed() => changed,
        };
        if changed.is_err() {
            return;
        }
    }
}

/// One that fails does not hold up the others.
async fn sync_mirrors(
    context: &Context,
    wanted: &BTreeMap<Key, Arc<Pod>>,
    listed: &BTreeMap<Key, Arc<Pod>>,
) -> Result<(), ApiError> {
    let (pods, mut outcome) = (context.cluster.client::<Pod>(), Ok(()));
    for (key, mirror) in listed
        .iter()
        .filter(|(_, pod)| pod.metadata.annotations.contains_key(MIRROR_ANNOTATION))
    {
        if !wanted.get(key).is_some_and(|pod| is_mirror_of(mirror, pod)) {
            outcome = outcome
                .and(with_api_timeout(pods.delete_with(mirror, DeleteOptions::at_once())).await);
        }
    }
    for (key, pod) in wanted {
        if !listed
            .get(key)
            .is_some_and(|listed| listed.metadata.annotations.contains_key(MIRROR_ANNOTATION))
        {
            outcome = outcome.and(with_api_timeout(create(context, key, pod)).await);
        }
    }
    outcome
}

fn is_mirror_of(mirror: &Pod, pod: &Pod) -> bool {
    mirror.metadata.annotations.get(MIRROR_ANNOTATION)
        == pod.metadata.annotations.get(HASH_ANNOTATION)
        && mirror.metadata.deletion_timestamp.is_none()
        && mirror.metadata.generation <= 1
}

async fn create(context: &Context, key: &Key, pod: &Pod) -> Result<(), ApiError> {
    let node = context
        .cluster
        .client::<Node>()
        .get(Key::cluster(&context.node))
        .await?;
    let node =
        node.ok_or_else(|| ApiError::new(ApiReason::NotFound, "the node is not registered yet"))?;
    // With a controller, it is not adopted by a ReplicaSet whose selector it matches.
    let mut owner = OwnerReference::default();
    (owner.api_version, owner.kind, owner.controller) = ("v1".to_owned(), "Node".to_owned(), true);
    (owner.name, owner.uid) = (context.node.clone(), node.uid().to_owned());

    let mut metadata = ObjectMeta::named(key.name()).in_namespace(key.namespace());
    (metadata.labels, metadata.annotations) = (
        pod.metadata.labels.clone(),
        pod.metadata.annotations.clone(),
    );
    let hash = metadata
        .annotations
        .get(HASH_ANNOTATION)
        .cloned()
        .unwrap_or_default();
    metadata
        .annotations
        .insert(MIRROR_ANNOTATION.to_owned(), hash);
    metadata.owner_references.push(owner);

    let pods = context.cluster.client::<Pod>();
    match pods
        .create(&Pod {
            metadata,
            spec: pod.spec.clone(),
            ..Pod::default()
        })
        .await
    {
        // The cache may not show an earlier create yet.
        Err(error) if error.is(ApiReason::AlreadyExists) => match pods.get(key).await {
            Ok(Some(other)) if other.metadata.annotations.contains_key(MIRROR_ANNOTATION) => Ok(()),
            _ => Err(error),
        },
        outcome => outcome.map(drop),
    }
}
