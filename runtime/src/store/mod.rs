//! Bytes by path, changed in compare-and-swap transactions.
//!
//! A store has no point reads. It gives each [`Follower`] a snapshot and then every commit, and the follower
//! answers reads.

#[cfg(feature = "etcd")]
mod etcd;
#[cfg(any(feature = "server", feature = "sqlite"))]
pub(crate) mod lock;
mod memory;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::{Arc, Weak};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, ready};

#[cfg(feature = "etcd")]
pub(crate) use etcd::{EtcdOptions, EtcdStore};
pub(crate) use memory::MemoryStore;
#[cfg(feature = "sqlite")]
pub(crate) use sqlite::SqliteStore;

use crate::backend::{ApiError, ApiResult, Revision};

/// A key below `/registry/`, such as `pods/default/web`.
pub(crate) type Path = Arc<str>;

/// The revision of a path that holds nothing.
pub(crate) const ABSENT: Revision = 0;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) path: Path,
    pub(crate) revision: Revision,
    pub(crate) value: Bytes,
}

/// All entries at one revision, in no set order.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    pub(crate) entries: Vec<Entry>,
    pub(crate) revision: Revision,
}

/// Changes that are made together, if every path in `expected` was last written at its revision.
#[derive(Clone, Debug, Default)]
pub(crate) struct Proposal {
    pub(crate) expected: Vec<(Path, Revision)>,
    /// At least one, and no path twice. `None` removes an entry that exists.
    pub(crate) changes: Vec<(Path, Option<Bytes>)>,
}

impl Proposal {
    /// Adds a change of a path that was read at `revision`.
    pub(crate) fn swap(&mut self, path: Path, revision: Revision, value: Option<Bytes>) {
        self.expected.push((path.clone(), revision));
        self.changes.push((path, value));
    }

    /// The first expectation that does not hold.
    fn refusal(&self, revision_of: impl Fn(&str) -> Revision) -> Option<Verdict> {
        let stale = self.expected.iter().find(|(path, revision)| revision_of(path) != *revision);
        stale.map(|(path, _)| Verdict::Stale(path.clone()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Committed(Revision),
    /// Nothing was written, because this path had changed.
    Stale(Path),
}

#[derive(Clone, Debug)]
pub(crate) struct Commit {
    pub(crate) revision: Revision,
    pub(crate) changes: Vec<(Path, Option<Bytes>)>,
}

/// Is told what a store holds. Calls come one at a time, from any thread, and only for durable data.
pub(crate) trait Follower: Send + Sync {
    /// Replaces all that it knew: at the start, after a restore, and if the commits that it missed are compacted.
    fn reset(&self, snapshot: Snapshot);

    /// The next commits, in order.
    fn apply(&self, commits: &[Commit]);
}

pub(crate) trait Store: Send + Sync + 'static {
    /// Resets the follower before it returns, and feeds it for as long as it lives.
    fn follow(&self, follower: Weak<dyn Follower>) -> BoxFuture<'_, ApiResult<()>>;

    /// When it returns, the followers have seen the commit, or the change that made the proposal stale.
    fn commit(&self, proposal: Proposal) -> BoxFuture<'_, ApiResult<Verdict>>;

    fn snapshot(&self) -> BoxFuture<'_, ApiResult<Snapshot>>;

    /// Whether other processes write to it, so that a follower can be behind.
    fn is_shared(&self) -> bool {
        false
    }

    /// Waits until the followers have seen every commit that any process was told of before the call.
    fn catch_up(&self) -> BoxFuture<'_, ApiResult<()>> {
        ready(Ok(())).boxed()
    }

    /// Why the store cannot be reached just now.
    fn trouble(&self) -> Option<ApiError> {
        None
    }

    /// How often its follower was reset, if that can happen again. What was read before a reset may have been lost
    /// since, and its revisions may be given out anew.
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
        self.0.retain(|follower| follower.upgrade().inspect(|follower| follower.apply(commits)).is_some());
    }
}
