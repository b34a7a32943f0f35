//! The SQLite file.
//!
//! It holds only the present state, so there is nothing to compact. A write appends a row and
//! deletes the one that it replaces. Paths have no index here: one in path order would dirty a page
//! of its own for nearly every write.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use rusqlite::config::DbConfig;
use rusqlite::{CachedStatement, Connection, ErrorCode, OpenFlags, ffi, params};
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Revision};

use super::unavailable;
use super::watermark::{Mark, Watermark};
use crate::{Entry, Snapshot, lock};

/// "trim", which marks the file as ours.
const APPLICATION_ID: i32 = 0x7472_696d;
/// The version of the tables. That of their contents is in the format key.
const LAYOUT: i32 = 1;

pub(super) type RowId = i64;

pub(super) struct Database {
    pub(super) connection: Connection,
    file: PathBuf,
    pub(super) watermark: Watermark,
}

/// The statements of an open transaction.
pub(super) struct Rows<'a> {
    insert: CachedStatement<'a>,
    delete: CachedStatement<'a>,
}

impl Database {
    pub(super) fn open(file: &Path) -> ApiResult<Self> {
        let mut watermark = Watermark::read(file)?;
        watermark.check_files()?;
        if !file.exists() {
            // It holds Secrets. SQLite gives its other files the mode of this one.
            let created = watermark
                .begin_store()
                .and_then(|()| lock::open_private(file).map(drop));
            created.map_err(|error| {
                unavailable(format!("cannot create {}: {error}", file.display()))
            })?;
        }
        let database = Self::connect(file, OpenFlags::SQLITE_OPEN_READ_WRITE, watermark)?;
        database.keep_log_on_close(true)?;
        let is_new = database.check_identity()?;
        database
            .configure(is_new)
            .map_err(|error| database.explain(&error))?;
        Ok(database)
    }

    pub(super) fn open_read_only(file: &Path) -> ApiResult<Self> {
        let absent = || {
            unavailable(format!(
                "there is no store at {}; check --data-dir",
                file.display()
            ))
        };
        let watermark = Watermark::read(file)?;
        watermark.check_files()?;
        if !file.exists() {
            return Err(absent());
        }
        let database = Self::connect(file, OpenFlags::SQLITE_OPEN_READ_ONLY, watermark)?;
        if database.check_identity()? {
            Err(absent())
        } else {
            Ok(database)
        }
    }

    /// Call it once [`Database::read`] has found the store whole.
    pub(super) fn accept(&mut self, state: Mark) -> ApiResult<()> {
        self.watermark.adopt(state);
        self.keep_log_on_close(false)
    }

    /// Closing merges the log into the file and deletes it. After damage, that would spoil both for
    /// a repair.
    fn keep_log_on_close(&self, keep: bool) -> ApiResult<()> {
        let set = self
            .connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keep);
        set.map(drop).map_err(|error| self.explain(&error))
    }

    fn connect(file: &Path, access: OpenFlags, watermark: Watermark) -> ApiResult<Self> {
        let failed =
            |error: &dyn Display| unavailable(format!("cannot open {}: {error}", file.display()));
        // SQLite would read a relative name that starts with `file:` as a URI.
        let absolute = std::path::absolute(file).map_err(|error| failed(&error))?;
        let connection =
            Connection::open_with_flags(absolute, access | OpenFlags::SQLITE_OPEN_NO_MUTEX);
        Ok(Self {
            connection: connection.map_err(|error| failed(&error))?,
            file: file.to_owned(),
            watermark,
        })
    }

    /// Refuses a file that is not ours to read. Gives whether it is still empty.
    fn check_identity(&self) -> ApiResult<bool> {
        let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                     FROM pragma_application_id, pragma_user_version";
        let identity = self
            .connection
            .query_row(query, [], |row| <(i32, i32, i64)>::try_from(row));
        let file = self.file.display();
        match identity.map_err(|error| self.explain(&error))? {
            (0, 0, 0) => self.watermark.check_unused().map(|()| true),
            (APPLICATION_ID, LAYOUT, _) => Ok(false),
            (APPLICATION_ID, layout, _) => Err(unavailable(format!(
                "{file} has layout {layout}, and this program knows only {LAYOUT}; use the newer release that wrote it"
            ))),
            _ => Err(unavailable(format!(
                "{file} is another program's database; name another with --data-dir"
            ))),
        }
    }

    pub(super) fn stop_syncing(&self) -> ApiResult<()> {
        self.connection
            .execute_batch("PRAGMA synchronous = OFF;")
            .map_err(|error| self.explain(&error))
    }

    fn configure(&self, is_new: bool) -> rusqlite::Result<()> {
        self.connection.execute_batch(
            "PRAGMA page_size = 8192;
             PRAGMA journal_mode = WAL;
             PRAGMA synchronous = FULL;
             PRAGMA fullfsync = ON;
             PRAGMA cache_size = -2048;
             PRAGMA journal_size_limit = 33554432;",
        )?;
        if !is_new {
            return Ok(());
        }
        self.connection.execute_batch(&format!(
            "BEGIN;
             CREATE TABLE entries (
                 id INTEGER PRIMARY KEY,
                 path TEXT NOT NULL,
                 revision INTEGER NOT NULL,
                 checksum INTEGER NOT NULL,
                 value BLOB NOT NULL
             );
             CREATE TABLE head (revision INTEGER NOT NULL, entries INTEGER NOT NULL);
             INSERT INTO head VALUES (0, 0);
             PRAGMA application_id = {APPLICATION_ID};
             PRAGMA user_version = {LAYOUT};
             COMMIT;"
        ))
    }

    /// Reads and verifies every row, and that no acknowledged write is missing.
    pub(super) fn read(&self, mut visit: impl FnMut(RowId, &Entry)) -> ApiResult<Snapshot> {
        let explain = |error| self.explain(&error);
        let reading = self.connection.unchecked_transaction().map_err(explain)?;
        let head = reading.query_row("SELECT revision, entries FROM head", [], |row| {
            <(i64, i64)>::try_from(row)
        });
        let (revision, count) = head.map_err(explain)?;
        let mut select = reading
            .prepare("SELECT id, path, revision, checksum, value FROM entries")
            .map_err(explain)?;
        let mut entries = Vec::new();
        for row in select.query_map([], read_row).map_err(explain)? {
            let (id, recorded, entry) = row.map_err(explain)?;
            if recorded != checksum(&entry.path, entry.revision, &entry.value) {
                return Err(self.corrupt(format_args!("the checksum of {:?} is wrong", entry.path)));
            }
            visit(id, &entry);
            entries.push(entry);
        }
        if usize::try_from(count) != Ok(entries.len()) {
            return Err(self.corrupt(format_args!(
                "it has {} entries and should have {count}",
                entries.len()
            )));
        }
        let snapshot = Snapshot {
            entries,
            revision: revision.cast_unsigned(),
        };
        self.watermark.check(Mark::of(&snapshot))?;
        Ok(snapshot)
    }

    /// Makes one synced transaction. `edit` gives the store's new revision and its number of
    /// entries.
    pub(super) fn write(
        &self,
        edit: impl FnOnce(&mut Rows) -> rusqlite::Result<(Revision, usize)>,
    ) -> ApiResult<()> {
        let transact = || {
            let writing = self.connection.unchecked_transaction()?;
            let prepare = |sql| self.connection.prepare_cached(sql);
            let insert = prepare(
                "INSERT INTO entries (path, revision, checksum, value) VALUES (?, ?, ?, ?)",
            )?;
            let (revision, count) = edit(&mut Rows {
                insert,
                delete: prepare("DELETE FROM entries WHERE id = ?")?,
            })?;
            let head = params![revision.cast_signed(), count.cast_signed()];
            prepare("UPDATE head SET revision = ?, entries = ?")?.execute(head)?;
            writing.commit()
        };
        transact().map_err(|error| self.explain_write(&error))
    }

    /// A write that found no room was rolled back. After any other failure the file may hold it or
    /// not.
    fn explain_write(&self, error: &rusqlite::Error) -> ApiError {
        let file = self.file.display();
        match error.sqlite_error().map(|error| error.extended_code.get()) {
            Some(ffi::SQLITE_FULL | ffi::SQLITE_IOERR_WRITE) => unavailable(format!(
                "cannot write to {file}: {error}; nothing was stored, and writes resume once the disk has room"
            )),
            Some(ffi::SQLITE_BUSY) => unavailable(format!(
                "cannot write to {file}: another program has locked it"
            )),
            _ => ApiError::new(
                ApiReason::OutcomeUnknown,
                format!("writing to {file} failed: {error}; check the disk, then restart"),
            ),
        }
    }

    fn explain(&self, error: &rusqlite::Error) -> ApiError {
        match error.sqlite_error_code() {
            None
            | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
                self.corrupt(error)
            }
            Some(_) => unavailable(format!(
                "cannot use {}: {error}; check the disk",
                self.file.display()
            )),
        }
    }

    fn corrupt(&self, cause: impl Display) -> ApiError {
        let file = self.file.display();
        unavailable(format!(
            "{file} is corrupt: {cause}; move the directory away, and restore a backup with `import`"
        ))
    }
}

impl Rows<'_> {
    pub(super) fn insert(
        &mut self,
        path: &str,
        revision: Revision,
        value: &[u8],
    ) -> rusqlite::Result<RowId> {
        self.insert.insert(params![
            path,
            revision.cast_signed(),
            checksum(path, revision, value),
            value
        ])
    }

    pub(super) fn delete(&mut self, id: RowId) -> rusqlite::Result<()> {
        self.delete.execute([id]).map(drop)
    }
}

fn read_row(row: &rusqlite::Row) -> rusqlite::Result<(RowId, u32, Entry)> {
    let entry = Entry {
        path: row.get_ref(1)?.as_str()?.into(),
        revision: row.get::<_, i64>(2)?.cast_unsigned(),
        value: Bytes::copy_from_slice(row.get_ref(4)?.as_blob()?),
    };
    Ok((row.get(0)?, row.get(3)?, entry))
}

/// SQLite notices damage to its structure, but not to what a row holds.
fn checksum(path: &str, revision: Revision, value: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    [path.as_bytes(), &revision.to_le_bytes(), value]
        .into_iter()
        .for_each(|part| hasher.update(part));
    hasher.finalize()
}
