//! The thread that owns the file. Transactions that arrive during one sync share the next, each
//! with its own revision.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Weak;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use tokio::sync::oneshot;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Revision};

use super::database::{Database, RowId, Rows};
use super::unavailable;
use super::watermark::Mark;
use crate::{ABSENT, Commit, Follower, Followers, Path, Snapshot, Txn, TxnResult};

/// Bounds how long a group keeps its first transaction waiting, and readers out of the followers.
const GROUP_LIMIT: usize = 1024;
/// After a group this large the next lingers to grow, since under load a sync costs more than the
/// wait.
const CROWD: usize = 8;
/// The wait follows the size of the last group, so that a few clients that each wait for their
/// write lose little.
const LINGER_PER_WRITE: Duration = Duration::from_micros(64);
const SHORTEST_LINGER: Duration = Duration::from_millis(1);
const LONGEST_LINGER: Duration = Duration::from_millis(8);

pub(super) type Answer<T> = oneshot::Sender<ApiResult<T>>;

pub(super) enum Request {
    Follow(Weak<dyn Follower>, Answer<()>),
    Commit(Txn, Answer<TxnResult>),
    Snapshot(Answer<Snapshot>),
    Close(Answer<()>),
}

#[derive(Clone, Copy)]
struct Row {
    id: RowId,
    revision: Revision,
}

/// Where each path's row is. Nothing iterates over it, so its order shows nowhere.
#[derive(Default)]
struct Index {
    rows: HashMap<Path, Row>,
    mark: Mark,
}

/// What a group has done so far.
#[derive(Default)]
struct Progress {
    txn_results: Vec<TxnResult>,
    commits: Vec<Commit>,
    replaced: Vec<(Path, Option<Row>)>,
}

pub(super) struct Writer {
    database: Database,
    /// Read from the file on first use.
    index: Option<Index>,
    followers: Followers,
    /// Set once the file may differ from what the followers were told.
    broken: Option<ApiError>,
    _lock: File,
}

impl Writer {
    pub(super) fn new(database: Database, lock: File) -> Self {
        Self {
            database,
            index: None,
            followers: Followers::default(),
            broken: None,
            _lock: lock,
        }
    }

    pub(super) fn run(mut self, queue: &Receiver<Request>) {
        let (mut next, mut last_group) = (None, 0);
        while let Some(request) = next.take().or_else(|| queue.recv().ok()) {
            match request {
                Request::Follow(follower, answer) => {
                    let _ = answer.send(
                        self.load()
                            .map(|snapshot| self.followers.add(follower, snapshot)),
                    );
                }
                Request::Snapshot(answer) => drop(answer.send(self.load())),
                Request::Commit(txn, answer) => {
                    if last_group >= CROWD {
                        let linger = LINGER_PER_WRITE * last_group as u32;
                        std::thread::sleep(linger.clamp(SHORTEST_LINGER, LONGEST_LINGER));
                    }
                    let mut group = (vec![txn], vec![answer]);
                    for request in queue.try_iter().take(GROUP_LIMIT) {
                        match request {
                            Request::Commit(txn, answer) => group.extend([(txn, answer)]),
                            other => {
                                next = Some(other);
                                break;
                            }
                        }
                    }
                    last_group = group.0.len();
                    self.answer_group(group.0, group.1);
                }
                Request::Close(answer) => {
                    drop(self);
                    let _ = answer.send(Ok(()));
                    return;
                }
            }
        }
    }

    fn load(&mut self) -> ApiResult<Snapshot> {
        if self.index.is_some() {
            return self.database.read(|_, _| {});
        }
        let mut rows = HashMap::new();
        let snapshot = self.database.read(|id, entry| {
            rows.insert(
                entry.path.clone(),
                Row {
                    id,
                    revision: entry.revision,
                },
            );
        })?;
        let mark = Mark::of(&snapshot);
        self.database.accept(mark)?;
        self.index = Some(Index { rows, mark });
        Ok(snapshot)
    }

    fn answer_group(&mut self, txns: Vec<Txn>, answers: Vec<Answer<TxnResult>>) {
        match self.commit_group(txns) {
            Ok(txn_results) => answers
                .into_iter()
                .zip(txn_results)
                .for_each(|(to, txn_result)| drop(to.send(Ok(txn_result)))),
            Err(error) => answers
                .into_iter()
                .for_each(|to| drop(to.send(Err(error.clone())))),
        }
    }

    fn commit_group(&mut self, txns: Vec<Txn>) -> ApiResult<Vec<TxnResult>> {
        if let Some(cause) = &self.broken {
            return Err(unavailable(cause));
        }
        if self.index.is_none() {
            self.load()?;
        }
        let index = self.index.get_or_insert_default();
        let (before, mut progress) = (index.mark, Progress::default());
        let written = self.database.write(|rows| {
            txns.into_iter()
                .try_for_each(|txn| index.stage(txn, rows, &mut progress))?;
            Ok((index.mark.revision, index.rows.len()))
        });
        if let Err(error) = written {
            index.undo(before, progress);
            self.broken = error.is(ApiReason::OutcomeUnknown).then(|| error.clone());
            return Err(error);
        }
        // A group of refusals wrote nothing, and so synced nothing.
        if !progress.commits.is_empty() {
            self.database.watermark.advance(index.mark);
        }
        self.followers.apply(&progress.commits);
        Ok(progress.txn_results)
    }
}

impl Index {
    fn stage(
        &mut self,
        txn: Txn,
        rows: &mut Rows,
        progress: &mut Progress,
    ) -> rusqlite::Result<()> {
        if let Some(refusal) =
            txn.refusal(|path| self.rows.get(path).map_or(ABSENT, |row| row.revision))
        {
            progress.txn_results.push(refusal);
            return Ok(());
        }
        self.mark.revision += 1;
        let revision = self.mark.revision;
        for (path, value) in &txn.changes {
            let replaced = match value {
                Some(value) => self.rows.insert(
                    path.clone(),
                    Row {
                        id: rows.insert(path, revision, value)?,
                        revision,
                    },
                ),
                None => self.rows.remove(path),
            };
            let (added, removed) = (
                value.as_ref().map_or(0, |_| revision),
                replaced.map_or(0, |row| row.revision),
            );
            self.mark.sum = self.mark.sum.wrapping_add(added).wrapping_sub(removed);
            progress.replaced.push((path.clone(), replaced));
            replaced.map_or(Ok(()), |row| rows.delete(row.id))?;
        }
        progress.txn_results.push(TxnResult::Committed(revision));
        progress.commits.push(Commit {
            revision,
            changes: txn.changes,
        });
        Ok(())
    }

    fn undo(&mut self, mark: Mark, progress: Progress) {
        self.mark = mark;
        for (path, row) in progress.replaced.into_iter().rev() {
            match row {
                Some(row) => self.rows.insert(path, row),
                None => self.rows.remove(&path),
            };
        }
    }
}
