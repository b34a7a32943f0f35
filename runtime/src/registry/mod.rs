//! What a write means, on top of a store: defaults, validation, generations, finalizers and patches.
//!
//! Reads come from a mirror of the store. A write is planned against the mirror, and proposed on the condition that
//! what it read is unchanged.

mod admission;
mod body;
mod deletion;
mod fence;
mod guard;
mod history;
mod layout;
mod list;
mod metadata;
mod mirror;
mod namespaces;
mod plan;
mod resets;
mod scale;
mod served;
mod setup;
mod size;
mod snapshots;
mod staging;
#[cfg(test)]
mod tests;
mod transfer;
mod watch;
mod watchers;
mod write;

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt};
use serde_json::Value;

pub(crate) use guard::Guard;
pub(crate) use scale::scale_of;
pub(crate) use transfer::{Import, export};
pub(crate) use watch::{Wake, Watch};

use self::body::Request;
use self::mirror::Mirror;
use self::served::Served;
use crate::backend::{
    Action, ApiError, ApiReason, ApiResult, Backend, Batch, Change, Document, Filter, ListOptions, Page, Revision,
    Write, Written,
};
use crate::fields::Validation;
use crate::resource::{Key, Kind};
use crate::store::{MemoryStore, Store};

/// The objects of one store. It is cheap to clone.
#[derive(Clone)]
pub(crate) struct Registry {
    shared: Arc<Shared>,
    fence: Option<Arc<fence::Fence>>,
}

struct Shared {
    store: Arc<dyn Store>,
    mirror: Arc<Mirror>,
    kinds: tokio::sync::watch::Sender<Vec<Kind>>,
    turns: write::Turns,
    snapshot_turns: write::Turns,
}

/// How to read the body of a write.
#[derive(Clone, Debug, Default)]
pub(crate) struct WriteOptions {
    /// The `apiVersion` of the body or patch, if not that of the write's kind.
    pub(crate) version: Option<String>,
    /// What an unknown field leads to.
    pub(crate) validation: Validation,
    pub(crate) guard: Guard,
}

impl Registry {
    /// A registry on a new memory store.
    pub(crate) fn in_memory(kinds: Vec<Kind>) -> ApiResult<Self> {
        Self::in_memory_for(kinds.into_iter().map(Served::new).collect())
    }

    /// Like [`Registry::in_memory`] with the same kinds, but spared the work of reading their schemas again.
    pub(crate) fn afresh(&self) -> ApiResult<Self> {
        Self::in_memory_for(self.shared.mirror.read().served().map(|served| served.again()).collect())
    }

    fn in_memory_for(served: Vec<Served>) -> ApiResult<Self> {
        let opened = Self::open_for(Arc::new(MemoryStore::default()), served).now_or_never();
        opened.unwrap_or_else(|| Err(ApiError::new(ApiReason::Internal, "the memory store was not ready at once")))
    }

    /// Makes a write that came from outside the process. The answer is in the hub version.
    pub(crate) async fn write_with(&self, write: Write, options: &WriteOptions) -> ApiResult<Written> {
        self.carry_out(write, options, true).await
    }

    /// The newest revision that this process has seen.
    pub(crate) fn revision(&self) -> Revision {
        self.shared.mirror.read().revision
    }

    /// The kinds, in the order of their ids.
    pub(crate) fn served(&self) -> Vec<Kind> {
        self.shared.mirror.read().served().map(|served| served.kind.clone()).collect()
    }

    /// The kind with an id such as `deployments.apps`.
    pub(crate) fn kind(&self, id: &str) -> Option<Kind> {
        self.shared.mirror.read().find_table(id).map(|table| table.served.kind.clone())
    }

    /// An object as this process last saw it, for a [`Guard`], which cannot wait.
    #[cfg(feature = "server")]
    pub(crate) fn peek(&self, kind: &Kind, key: &Key) -> Option<Document> {
        self.shared.mirror.read().object(kind, key).cloned()
    }

    /// Whether other processes may be using the store.
    pub(crate) fn is_shared(&self) -> bool {
        self.shared.store.is_shared()
    }

    /// Why the store cannot be reached just now.
    pub(crate) fn trouble(&self) -> Option<ApiError> {
        self.shared.store.trouble()
    }

    /// How often the store was not allowed to compact its history, if it has one.
    #[cfg(feature = "http")]
    pub(crate) fn refused_compactions(&self) -> Option<u64> {
        self.shared.store.refused_compactions()
    }

    /// Finishes the writes under way and lets go of the store.
    pub(crate) async fn close(&self) {
        self.shared.store.close().await;
    }

    async fn catch_up(&self) -> ApiResult<()> {
        if self.is_shared() { self.shared.store.catch_up().await } else { Ok(()) }
    }

    pub(crate) async fn start_watch(self, kind: Kind, filter: Filter, after: Revision, wake: Wake) -> ApiResult<Watch> {
        if after > self.revision() {
            self.catch_up().await?;
        }
        Watch::start(self.shared.mirror.clone(), &kind, filter, after, wake)
    }
}

impl Backend for Registry {
    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> BoxFuture<'a, ApiResult<Document>> {
        async move {
            self.catch_up().await?;
            let found = self.shared.mirror.read().table(kind)?.objects.get(key).cloned();
            found.ok_or_else(|| ApiError::not_found(kind, key))?.seen_as(kind)
        }
        .boxed()
    }

    fn list<'a>(&'a self, kind: &'a Kind, options: ListOptions) -> BoxFuture<'a, ApiResult<Page>> {
        async move {
            options.filter.fields.check(&self.shared.mirror.read().table(kind)?.served.kind)?;
            self.catch_up().await?;
            let page = list::page(&self.shared.mirror, kind, &options)?;
            let items = page.items.into_iter().map(|item| item.seen_as(kind)).collect::<ApiResult<_>>()?;
            Ok(Page { items, ..page })
        }
        .boxed()
    }

    fn watch(&self, kind: &Kind, filter: Filter, after: Revision) -> BoxStream<'static, ApiResult<Batch>> {
        let started = self.clone().start_watch(kind.clone(), filter, after, Wake::Always);
        let kind = kind.clone();
        let batches = |watch| {
            let batches = stream::unfold(watch, |mut watch: Watch| async { Some((watch.next().await?, watch)) });
            batches.map(move |batch| batch_seen_as(batch, &kind))
        };
        self.expiring_at_reset(started.map_ok(batches).try_flatten_stream().boxed())
    }

    fn write(&self, write: Write) -> BoxFuture<'_, ApiResult<Written>> {
        async move {
            let kind = write.kind.clone();
            let written = self.carry_out(write, &WriteOptions::default(), false).await?;
            let document = written.document.map(|document| document.seen_as(&kind)).transpose()?;
            Ok(Written { document, ..written })
        }
        .boxed()
    }

    fn resets(&self) -> u64 {
        self.count_resets()
    }

    fn last_change(&self, kind: &Kind) -> Option<Revision> {
        self.shared.mirror.read().find_table(kind.id()).map(|table| table.history.last_change())
    }

    fn kinds(&self) -> Option<tokio::sync::watch::Receiver<Vec<Kind>>> {
        Some(self.shared.kinds.subscribe())
    }
}

fn batch_seen_as(batch: Batch, kind: &Kind) -> ApiResult<Batch> {
    let changes = batch.changes.into_iter().map(|change| match change {
        Change::Added(document) => document.seen_as(kind).map(Change::Added),
        Change::Modified(document) => document.seen_as(kind).map(Change::Modified),
        Change::Deleted(document) => document.seen_as(kind).map(Change::Deleted),
    });
    Ok(Batch { changes: changes.collect::<ApiResult<_>>()?, revision: batch.revision })
}

/// Checks objects of one kind as a create would, without a store.
pub(crate) struct Checker(Served);

impl Checker {
    pub(crate) fn new(kind: &Kind) -> Self {
        Self(Served::new(kind.clone()))
    }

    /// Gives the object in the hub version, with its defaults. One without a namespace is taken to be in `default`.
    pub(crate) fn admit(&self, object: Value, options: &WriteOptions) -> ApiResult<Value> {
        let kind = &self.0.kind;
        if kind.spec().read_only {
            return Err(ApiError::new(ApiReason::MethodNotAllowed, format!("{kind} are read-only")));
        }
        let write = Write::new(kind, Key::cluster(""), Action::Create(Value::Null));
        let mut request = Request {
            served: &self.0,
            write: &write,
            options,
            is_external: true,
            has_snapshot: true,
            warnings: Vec::new(),
        };
        let mut sent = request.read(object)?;
        if kind.is_namespaced() && metadata::text(&sent, "namespace").is_empty() {
            metadata::set(&mut sent, "namespace", Some("default".into()));
        }
        let object = request.admit_create(sent, |_| false)?;
        let new = size::Size::new(plan::encode(kind, &object)?.len(), 0, size::room(&self.0, &object));
        size::check(&self.0, &object, false, new, || None)?;
        Ok(object)
    }
}
