//! Bytes by path, changed in compare-and-swap transactions.
//!
//! A store has no point reads. It gives each [`Follower`] a snapshot and then every commit, and the
//! follower answers reads.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only the other parts of trimtab use these items"
)]

#[cfg(feature = "etcd")]
mod etcd;
pub mod lock;
mod memory;
pub mod registry;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::{Arc, Weak};

use bytes::Bytes;
#[cfg(feature = "etcd")]
pub use etcd::EtcdOptions;
#[cfg(feature = "etcd")]
pub use etcd::EtcdStore;
use futures::FutureExt;
use futures::future::{BoxFuture, ready};
pub use memory::MemoryStore;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
use trimtab_core::backend::{ApiError, ApiResult, Revision};

/// A key below `/registry/`, such as `pods/default/web`.
pub type Path = Arc<str>;

/// The revision of a path that holds nothing.
pub(crate) const ABSENT: Revision = 0;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub path: Path,
    pub revision: Revision,
    pub value: Bytes,
}

/// All entries at one revision, in no set order.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub entries: Vec<Entry>,
    pub revision: Revision,
}

/// Changes that are made together, if every path in `expected` was last written at its revision.
#[derive(Clone, Debug, Default)]
pub struct Txn {
    pub expected: Vec<(Path, Revision)>,
    /// At least one, and no path twice. `None` removes an entry that exists.
    pub changes: Vec<(Path, Option<Bytes>)>,
}

impl Txn {
    /// Adds a change of a path that was read at `revision`.
    pub fn swap(&mut self, path: Path, revision: Revision, value: Option<Bytes>) {
        self.expected.push((path.clone(), revision));
        self.changes.push((path, value));
    }

    /// The first expectation that does not hold.
    fn refusal(&self, revision_of: impl Fn(&str) -> Revision) -> Option<TxnResult> {
        let stale = self
            .expected
            .iter()
            .find(|(path, revision)| revision_of(path) != *revision);
        stale.map(|(path, _)| TxnResult::Stale(path.clone()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TxnResult {
    Committed(Revision),
    /// Nothing was written, because this path had changed.
    Stale(Path),
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub revision: Revision,
    pub changes: Vec<(Path, Option<Bytes>)>,
}

/// Is told what a store holds. Calls come one at a time, from any thread, and only for durable
/// data.
pub trait Follower: Send + Sync {
    /// Replaces all that it knew: at the start, after a restore, and if the commits that it missed
    /// are compacted.
    fn reset(&self, snapshot: Snapshot);

    /// The next commits, in order.
    fn apply(&self, commits: &[Commit]);
}

pub trait Store: Send + Sync + 'static {
    /// Resets the follower before it returns, and feeds it for as long as it lives.
    fn follow(&self, follower: Weak<dyn Follower>) -> BoxFuture<'_, ApiResult<()>>;

    /// When it returns, the followers have seen the commit, or the change that made the transaction
    /// stale.
    fn commit(&self, txn: Txn) -> BoxFuture<'_, ApiResult<TxnResult>>;

    fn snapshot(&self) -> BoxFuture<'_, ApiResult<Snapshot>>;

    /// Whether other processes write to it, so that a follower can be behind.
    fn is_shared(&self) -> bool {
        false
    }

    /// Waits until the followers have seen every commit that any process was told of before the
    /// call.
    fn catch_up(&self) -> BoxFuture<'_, ApiResult<()>> {
        ready(Ok(())).boxed()
    }

    /// Why the store cannot be reached just now.
    fn trouble(&self) -> Option<ApiError> {
        None
    }

    /// How often its follower was reset, if that can happen again. What was read before a reset may
    /// have been lost since, and its revisions may be given out anew.
    fn resets(&self) -> Option<tokio::sync::watch::Receiver<u64>> {
        None
    }

    /// How often it was not allowed to compact its history, if it has one.
    fn refused_compactions(&self) -> Option<u64> {
        None
    }

    /// Finishes the commits under way and lets go of what the store holds.
    fn close(&self) -> BoxFuture<'_, ()> {
        ready(()).boxed()
    }
}

#[derive(Default)]
struct Followers(Vec<Weak<dyn Follower>>);

impl Followers {
    fn add(&mut self, follower: Weak<dyn Follower>, snapshot: Snapshot) {
        if let Some(alive) = follower.upgrade() {
            alive.reset(snapshot);
            self.0.push(follower);
        }
    }

    fn apply(&mut self, commits: &[Commit]) {
        self.0.retain(|follower| {
            follower
                .upgrade()
                .inspect(|follower| follower.apply(commits))
                .is_some()
        });
    }
}
