//! A store in memory. It has no thread and no clock, and its futures are ready at once, so a run on it replays.

use std::collections::BTreeMap;
use std::sync::Weak;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::{ABSENT, Commit, Entry, Follower, Followers, Path, Proposal, Snapshot, Store, Verdict};
use crate::backend::{ApiResult, Revision};

#[derive(Default)]
pub(crate) struct MemoryStore(Mutex<State>);

#[derive(Default)]
struct State {
    entries: BTreeMap<Path, (Revision, Bytes)>,
    revision: Revision,
    followers: Followers,
}

impl State {
    fn snapshot(&self) -> Snapshot {
        let entry = |(path, (revision, value)): (&Path, &(Revision, Bytes))| Entry {
            path: path.clone(),
            revision: *revision,
            value: value.clone(),
        };
        Snapshot { entries: self.entries.iter().map(entry).collect(), revision: self.revision }
    }

    fn commit(&mut self, proposal: Proposal) -> Verdict {
        if let Some(refusal) = proposal.refusal(|path| self.entries.get(path).map_or(ABSENT, |entry| entry.0)) {
            return refusal;
        }
        self.revision += 1;
        for (path, value) in &proposal.changes {
            match value {
                Some(value) => self.entries.insert(path.clone(), (self.revision, value.clone())),
                None => self.entries.remove(path),
            };
        }
        self.followers.apply(&[Commit { revision: self.revision, changes: proposal.changes }]);
        Verdict::Committed(self.revision)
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

    fn commit(&self, proposal: Proposal) -> BoxFuture<'_, ApiResult<Verdict>> {
        async move { Ok(self.0.lock().commit(proposal)) }.boxed()
    }

    fn snapshot(&self) -> BoxFuture<'_, ApiResult<Snapshot>> {
        async move { Ok(self.0.lock().snapshot()) }.boxed()
    }
}
