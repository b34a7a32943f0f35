//! A store in memory. It has no thread and no clock, and its futures are ready at once, so a run on
//! it replays.

use std::collections::BTreeMap;
use std::sync::Weak;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use trimtab_core::backend::{ApiResult, Revision};

use super::{ABSENT, Commit, Entry, Follower, Followers, Path, Snapshot, Store, Txn, TxnResult};

#[derive(Default)]
pub struct MemoryStore(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    entries: BTreeMap<Path, (Revision, Bytes)>,
    revision: Revision,
    followers: Followers,
}

impl Contents {
    fn snapshot(&self) -> Snapshot {
        let entry = |(path, (revision, value)): (&Path, &(Revision, Bytes))| Entry {
            path: path.clone(),
            revision: *revision,
            value: value.clone(),
        };
        Snapshot {
            entries: self.entries.iter().map(entry).collect(),
            revision: self.revision,
        }
    }

    fn commit(&mut self, txn: Txn) -> TxnResult {
        if let Some(refusal) =
            txn.refusal(|path| self.entries.get(path).map_or(ABSENT, |entry| entry.0))
        {
            return refusal;
        }
        self.revision += 1;
        for (path, value) in &txn.changes {
            match value {
                Some(value) => self
                    .entries
                    .insert(path.clone(), (self.revision, value.clone())),
                None => self.entries.remove(path),
            };
        }
        self.followers.apply(&[Commit {
            revision: self.revision,
            changes: txn.changes,
        }]);
        TxnResult::Committed(self.revision)
    }
}

impl Store for MemoryStore {
    fn follow(&self, follower: Weak<dyn Follower>) -> BoxFuture<'_, ApiResult<()>> {
        async move {
            let mut state = self.0.lock();
            let snapshot = state.snapshot();
            state.followers.add(follower, snapshot);
            Ok(())
        }
        .boxed()
    }

    fn commit(&self, txn: Txn) -> BoxFuture<'_, ApiResult<TxnResult>> {
        async move { Ok(self.0.lock().commit(txn)) }.boxed()
    }

    fn snapshot(&self) -> BoxFuture<'_, ApiResult<Snapshot>> {
        async move { Ok(self.0.lock().snapshot()) }.boxed()
    }
}
