//! Objects on top of a store: the `Backend` that kube-apiserver's generic registry is to etcd.
//!
//! Reads and watches come from the mirror, this process's copy of the store. A write (`write.rs`)
//! is worked out against the mirror, and committed on the condition that its object, and what else
//! it compares, is unchanged.

mod commit;
mod conversion;
mod fence;
mod format;
mod history;
mod layout;
mod list;
mod locks;
mod mirror;
mod namespaces;
mod plugins;
mod resets;
mod served;
mod setup;
mod snapshots;
mod staging;
#[cfg(test)]
mod tests;
mod transfer;
mod watch;
mod watchers;
mod write;

use std::sync::Arc;

pub use conversion::take_converted_fields;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt};
pub use plugins::Plugins;
pub use transfer::{Import, export};
use trimtab_admission::WriteOptions;
use trimtab_core::backend::{
    ApiError, ApiReason, ApiResult, Backend, Batch, Change, Document, Filter, ListOptions, Page,
    Revision, Write, Written,
};
use trimtab_core::resource::{Key, Kind};
pub use watch::{Wake, Watch};

use self::locks::PathLocks;
use self::mirror::Mirror;
use self::served::Served;
use crate::{MemoryStore, Store};

/// The objects of one store. It is cheap to clone.
#[derive(Clone)]
pub struct Registry {
    shared: Arc<Shared>,
    fence: Option<Arc<fence::Fence>>,
}

struct Shared {
    store: Arc<dyn Store>,
    mirror: Arc<Mirror>,
    kinds: tokio::sync::watch::Sender<Vec<Kind>>,
    /// Held by a write that lost a race, until it is done.
    retry_locks: PathLocks,
    /// Held, by namespace, while a snapshot is taken.
    snapshot_locks: PathLocks,
    plugins: std::sync::OnceLock<Arc<dyn Plugins>>,
}

impl Registry {
    /// A registry on a new memory store.
    pub fn in_memory(kinds: Vec<Kind>) -> ApiResult<Self> {
        Self::in_memory_for(kinds.into_iter().map(Served::new).collect())
    }

    /// Like [`Registry::in_memory`] with the same kinds, but spared the work of reading their
    /// schemas again.
    pub fn afresh(&self) -> ApiResult<Self> {
        Self::in_memory_for(
            self.shared
                .mirror
                .read()
                .served()
                .map(|served| served.again())
                .collect(),
        )
    }

    fn in_memory_for(served: Vec<Served>) -> ApiResult<Self> {
        let opened = Self::open_for(Arc::new(MemoryStore::default()), served).now_or_never();
        opened.unwrap_or_else(|| {
            Err(ApiError::new(
                ApiReason::Internal,
                "the memory store was not ready at once",
            ))
        })
    }

    /// Makes a write that came from outside the process. The answer is in the hub version.
    pub async fn write_external(&self, write: Write, options: &WriteOptions) -> ApiResult<Written> {
        self.write_or_intercept(write, options, true).await
    }

    /// Makes a write of a client in this process, in a user's name.
    pub async fn write_as(&self, write: Write, options: &WriteOptions) -> ApiResult<Written> {
        let kind = write.kind.clone();
        let written = self.write_or_intercept(write, options, false).await?;
        let document = written
            .document
            .map(|document| document.seen_as(&kind))
            .transpose()?;
        Ok(Written {
            document,
            ..written
        })
    }

    /// The newest revision that this process has seen.
    pub fn revision(&self) -> Revision {
        self.shared.mirror.read().revision
    }

    /// The kinds, in the order of their ids.
    pub fn served(&self) -> Vec<Kind> {
        self.shared
            .mirror
            .read()
            .served()
            .map(|served| served.kind.clone())
            .collect()
    }

    /// The kind with an id such as `deployments.apps`.
    pub fn kind(&self, id: &str) -> Option<Kind> {
        self.shared
            .mirror
            .read()
            .find_table(id)
            .map(|table| table.served.kind.clone())
    }

    /// An object as this process last saw it, for an authorizer, which cannot wait.
    pub fn peek(&self, kind: &Kind, key: &Key) -> Option<Document> {
        self.shared.mirror.read().object(kind, key).cloned()
    }

    /// Whether other processes may be using the store.
    pub fn is_shared(&self) -> bool {
        self.shared.store.is_shared()
    }

    /// Why the store cannot be reached just now.
    pub fn trouble(&self) -> Option<ApiError> {
        self.shared.store.trouble()
    }

    /// How often the store was not allowed to compact its history, if it has one.
    pub fn refused_compactions(&self) -> Option<u64> {
        self.shared.store.refused_compactions()
    }

    /// Finishes the writes under way and lets go of the store.
    pub async fn close(&self) {
        self.shared.store.close().await;
    }

    async fn catch_up(&self) -> ApiResult<()> {
        if self.is_shared() {
            self.shared.store.catch_up().await
        } else {
            Ok(())
        }
    }

    /// A list of the present, or of an earlier revision if the history reaches back to that.
    pub async fn list_as_of(
        &self,
        kind: &Kind,
        mut options: ListOptions,
        as_of: Option<Revision>,
    ) -> ApiResult<Page> {
        options
            .filter
            .fields
            .check(&self.shared.mirror.read().table(kind)?.served.kind)?;
        self.catch_up().await?;
        let converted = take_converted_fields(kind, &mut options.filter);
        let page = list::page(&self.shared.mirror, kind, &options, as_of)?;
        let mut items = self.seen_as(page.items, kind).await?;
        items.retain(|item| converted.matches(item));
        Ok(Page { items, ..page })
    }

    /// The revision just before this many of a kind's last changes, or before as many as are known.
    pub fn revision_before(&self, kind: &Kind, changes: usize) -> Option<Revision> {
        self.shared
            .mirror
            .read()
            .find_table(kind.id())?
            .history
            .revision_before(changes)
    }

    pub async fn start_watch(
        self,
        kind: Kind,
        filter: Filter,
        after: Revision,
        wake: Wake,
    ) -> ApiResult<Watch> {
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
            let found = self
                .shared
                .mirror
                .read()
                .table(kind)?
                .objects
                .get(key)
                .cloned();
            self.one_seen_as(found.ok_or_else(|| ApiError::not_found(kind, key))?, kind)
                .await
        }
        .boxed()
    }

    fn list<'a>(&'a self, kind: &'a Kind, options: ListOptions) -> BoxFuture<'a, ApiResult<Page>> {
        self.list_as_of(kind, options, None).boxed()
    }

    fn watch(
        &self,
        kind: &Kind,
        filter: Filter,
        after: Revision,
    ) -> BoxStream<'static, ApiResult<Batch>> {
        let started = self
            .clone()
            .start_watch(kind.clone(), filter, after, Wake::Always);
        let kind = kind.clone();
        let batches = |watch| {
            let batches = stream::unfold(watch, |mut watch: Watch| async {
                Some((watch.next().await?, watch))
            });
            batches.map(move |batch| batch_seen_as(batch, &kind))
        };
        self.expiring_at_reset(started.map_ok(batches).try_flatten_stream().boxed())
    }

    fn write(&self, write: Write) -> BoxFuture<'_, ApiResult<Written>> {
        async move { self.write_as(write, &WriteOptions::default()).await }.boxed()
    }

    fn resets(&self) -> u64 {
        self.count_resets()
    }

    fn last_change(&self, kind: &Kind) -> Option<Revision> {
        self.shared
            .mirror
            .read()
            .find_table(kind.id())
            .map(|table| table.history.last_change())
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
    Ok(Batch {
        changes: changes.collect::<ApiResult<_>>()?,
        revision: batch.revision,
    })
}
