//! The registry, through kinds made for the purpose.

mod hooks;
mod kinds;
mod lifecycle;
mod reads;
mod replicas;
mod sizes;
mod snapshots;
mod stores;
mod transfer;
mod watchers;
mod writes;

use std::sync::{Arc, Weak};

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use serde_json::{Value, json};
use trimtab_core::backend::{
    Action, ApiError, ApiReason, ApiResult, Backend, Batch, Change, DeleteOptions, Effect, Filter,
    ListOptions, Patch, Write, Written,
};
use trimtab_core::resource::kind::{KindSpec, ScaleSpec};
use trimtab_core::resource::{Key, Kind};

use super::Registry;
use crate::{Follower, MemoryStore, Snapshot, Store, Txn, TxnResult};

fn spec(name: &str) -> KindSpec {
    KindSpec {
        group: "example.com".into(),
        version: "v1".into(),
        name: name.into(),
        plural: format!("{}s", name.to_lowercase()),
        namespaced: true,
        has_status: true,
        selectable: vec!["spec.node".into()],
        scale: Some(ScaleSpec {
            spec_replicas: "spec.replicas".into(),
            status_replicas: "status.replicas".into(),
            selector: Some("spec.selector".into()),
        }),
        ..KindSpec::default()
    }
}

fn namespaces() -> Kind {
    Kind::from_spec(KindSpec {
        group: String::new(),
        namespaced: false,
        ..spec("Namespace")
    })
}

/// A memory store that lets other tasks run around each commit, so that concurrent writes really
/// race.
#[derive(Default)]
struct Slow(MemoryStore);

impl Store for Slow {
    fn follow(&self, follower: Weak<dyn Follower>) -> BoxFuture<'_, ApiResult<()>> {
        self.0.follow(follower)
    }

    fn commit(&self, txn: Txn) -> BoxFuture<'_, ApiResult<TxnResult>> {
        async {
            for _ in 0..=trimtab_core::env::random() % 3 {
                tokio::task::yield_now().await;
            }
            self.0.commit(txn).await
        }
        .boxed()
    }

    fn snapshot(&self) -> BoxFuture<'_, ApiResult<Snapshot>> {
        self.0.snapshot()
    }
}

/// A registry and the kind that a test is about.
#[derive(Clone)]
struct Fixture {
    store: Arc<dyn Store>,
    registry: Registry,
    kind: Kind,
}

impl Fixture {
    async fn plain() -> Self {
        Self::new(spec("Widget")).await
    }

    async fn new(spec: KindSpec) -> Self {
        Self::on(Arc::new(Slow::default()), spec).await
    }

    async fn on(store: Arc<dyn Store>, spec: KindSpec) -> Self {
        let kind = Kind::from_spec(spec);
        let registry = Registry::open(
            store.clone(),
            vec![namespaces(), kind.clone(), hooks::receipts()],
        )
        .await
        .unwrap();
        Self {
            store,
            registry,
            kind,
        }
    }

    fn of(&self, kind: Kind) -> Self {
        Self {
            kind,
            ..self.clone()
        }
    }

    fn key(&self, name: &str) -> Key {
        if name.contains('/') || !self.kind.is_namespaced() {
            name.into()
        } else {
            Key::new("default", name)
        }
    }

    /// `target` is a name, or a name and a subresource with a space between.
    fn request(&self, target: &str, action: Action) -> Write {
        let (name, subresource) = target
            .split_once(' ')
            .map_or((target, None), |(name, sub)| (name, Some(sub.into())));
        Write {
            subresource,
            ..Write::new(&self.kind, self.key(name), action)
        }
    }

    async fn send(&self, target: &str, action: Action) -> ApiResult<Written> {
        self.registry.write(self.request(target, action)).await
    }

    async fn create(&self, target: &str, body: Value) -> ApiResult<Value> {
        self.send(target, Action::Create(body)).await.map(object)
    }

    async fn replace(&self, target: &str, body: Value) -> ApiResult<Value> {
        self.send(target, Action::Replace(body)).await.map(object)
    }

    async fn patch(&self, target: &str, patch: Value) -> ApiResult<Value> {
        self.send(target, Action::Patch(Patch::Merge(patch)))
            .await
            .map(object)
    }

    async fn delete(&self, name: &str) -> ApiResult<Effect> {
        self.delete_with(name, DeleteOptions::default()).await
    }

    async fn delete_with(&self, name: &str, options: DeleteOptions) -> ApiResult<Effect> {
        self.send(name, Action::Delete(options))
            .await
            .map(|written| written.effect)
    }

    async fn get(&self, name: &str) -> Option<Value> {
        self.registry
            .get(&self.kind, &self.key(name))
            .await
            .ok()
            .map(|document| document.value().unwrap())
    }

    fn watch(&self, filter: Filter) -> BoxStream<'static, ApiResult<Batch>> {
        self.registry
            .watch(&self.kind, filter, self.registry.revision())
    }

    async fn stored(&self, prefix: &str) -> Vec<(String, String)> {
        let entries = self.store.snapshot().await.unwrap().entries.into_iter();
        let entries = entries.filter(|entry| entry.path.starts_with(prefix));
        entries
            .map(|entry| {
                (
                    entry.path.to_string(),
                    String::from_utf8_lossy(&entry.value).into(),
                )
            })
            .collect()
    }
}

fn object(written: Written) -> Value {
    written.document.unwrap().value().unwrap()
}

fn reason<T>(result: ApiResult<T>) -> Option<ApiReason> {
    result.err().map(|error| error.reason())
}

/// The changes that a watch has ready, such as `+a`.
fn drain(watch: &mut BoxStream<'static, ApiResult<Batch>>) -> Vec<String> {
    let batches = std::iter::from_fn(|| {
        tokio::task::unconstrained(watch.next())
            .now_or_never()
            .flatten()
    });
    let show = |change| {
        let (sign, document) = match change {
            Change::Added(document) => ('+', document),
            Change::Modified(document) => ('~', document),
            Change::Deleted(document) => ('-', document),
        };
        let version = document.value().unwrap()["metadata"]["resourceVersion"].clone();
        assert_eq!(version, document.revision().to_string());
        format!("{sign}{}", document.key().name())
    };
    batches
        .flat_map(|batch| batch.unwrap().changes)
        .map(show)
        .collect()
}
