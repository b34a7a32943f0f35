//! The embedded store: one SQLite file, written by one thread that syncs many transactions at a
//! time.

mod database;
#[cfg(test)]
mod tests;
mod watermark;
mod writer;

use std::sync::{Weak, mpsc};
use std::thread::JoinHandle;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::oneshot;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};

use self::database::Database;
use self::watermark::Watermark;
use self::writer::{Answer, Request, Writer};
use super::{Follower, Snapshot, Store, Txn, TxnResult, lock};

const FILE_NAME: &str = "store.db";

pub struct SqliteStore {
    requests: mpsc::Sender<Request>,
    thread: Option<JoinHandle<()>>,
}

impl SqliteStore {
    /// Opens or creates the store of a data directory, and keeps other processes out of it.
    pub fn open(data_dir: &std::path::Path) -> ApiResult<Self> {
        let lock = acquire(data_dir)?;
        Self::start(Writer::new(
            Database::open(&data_dir.join(FILE_NAME))?,
            lock,
        ))
    }

    /// For tests: its writes outlast the process, but not a power cut.
    pub fn open_unsynced(data_dir: &std::path::Path) -> ApiResult<Self> {
        let lock = acquire(data_dir)?;
        let database = Database::open(&data_dir.join(FILE_NAME))?;
        database.stop_syncing()?;
        Self::start(Writer::new(database, lock))
    }

    /// Like [`SqliteStore::open`], but a database that was moved away is not missed, since a backup
    /// replaces it.
    pub fn open_for_import(data_dir: &std::path::Path) -> ApiResult<Self> {
        let (lock, file) = (acquire(data_dir)?, data_dir.join(FILE_NAME));
        let mut watermark = Watermark::read(&file)?;
        // A log that was left behind holds writes that the moved file lacks, and a new store would
        // delete it.
        if !file.exists() && !watermark.has_log() {
            let forgotten = watermark.begin_store();
            forgotten.map_err(|error| {
                unavailable(format!("cannot create {}: {error}", file.display()))
            })?;
        }
        Self::start(Writer::new(Database::open(&file)?, lock))
    }

    pub fn exists(data_dir: &std::path::Path) -> bool {
        data_dir.join(FILE_NAME).exists()
    }

    /// Reads a data directory without taking its lock, so another process may be running on it.
    pub fn read(data_dir: &std::path::Path) -> ApiResult<Snapshot> {
        Database::open_read_only(&data_dir.join(FILE_NAME))?.read(|_, _| {})
    }

    fn start(writer: Writer) -> ApiResult<Self> {
        let (requests, queue) = mpsc::channel();
        let thread = std::thread::Builder::new()
            .name("store".to_owned())
            .spawn(move || writer.run(&queue));
        let thread = thread
            .map_err(|error| unavailable(format!("cannot start the store's thread: {error}")))?;
        Ok(Self {
            requests,
            thread: Some(thread),
        })
    }

    async fn ask<T>(&self, request: impl FnOnce(Answer<T>) -> Request) -> ApiResult<T> {
        let (answer, answered) = oneshot::channel();
        // If the writer is gone the answer's sender is dropped, which the wait reports.
        let _ = self.requests.send(request(answer));
        answered
            .await
            .unwrap_or_else(|_| Err(unavailable("the store is closed")))
    }
}

fn acquire(data_dir: &std::path::Path) -> ApiResult<std::fs::File> {
    lock::try_acquire(data_dir)?.map_err(|taken| {
        unavailable(format!(
            "{taken}; stop that, or name another with --data-dir"
        ))
    })
}

fn unavailable(message: impl std::fmt::Display) -> ApiError {
    ApiError::new(ApiReason::Unavailable, message)
}

impl Store for SqliteStore {
    fn follow(&self, follower: Weak<dyn Follower>) -> BoxFuture<'_, ApiResult<()>> {
        self.ask(|answer| Request::Follow(follower, answer)).boxed()
    }

    fn commit(&self, txn: Txn) -> BoxFuture<'_, ApiResult<TxnResult>> {
        self.ask(|answer| Request::Commit(txn, answer)).boxed()
    }

    fn snapshot(&self) -> BoxFuture<'_, ApiResult<Snapshot>> {
        self.ask(Request::Snapshot).boxed()
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.ask(Request::Close).map(drop).boxed()
    }
}

/// Waits for the writer, so that the directory can be opened again at once.
impl Drop for SqliteStore {
    fn drop(&mut self) {
        let _ = self.requests.send(Request::Close(oneshot::channel().0));
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
