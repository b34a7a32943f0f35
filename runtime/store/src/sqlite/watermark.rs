//! How far the store has come, noted in a file beside it.
//!
//! SQLite takes an empty file for a new database, and a missing or shortened log for one that held
//! less. Only a record elsewhere can tell. It is written after a commit is synced, so it is never
//! ahead of an undamaged store, and needs no sync of its own: a power cut can only leave it behind.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use trimtab_core::backend::{ApiError, ApiResult, Revision};

use super::unavailable;
use crate::{Snapshot, lock};

/// A state of the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Mark {
    pub(super) revision: Revision,
    /// Of the revisions of all entries. An old file under a new log has the newest revision, but
    /// older entries.
    pub(super) sum: u64,
}

impl Mark {
    pub(super) fn of(snapshot: &Snapshot) -> Self {
        let sum = snapshot
            .entries
            .iter()
            .map(|entry| entry.revision)
            .fold(0, u64::wrapping_add);
        Self {
            revision: snapshot.revision,
            sum,
        }
    }

    /// Always of one length, so that it overwrites the last in place, also on a full disk.
    fn encode(self) -> String {
        let text = format!("{:020} {:020}", self.revision, self.sum);
        format!("{text} {:08x}\n", crc32fast::hash(text.as_bytes()))
    }

    fn decode(text: &str) -> Option<Self> {
        let mut numbers = text.split(' ').map(str::parse);
        Some(Self {
            revision: numbers.next()?.ok()?,
            sum: numbers.next()?.ok()?,
        })
        .filter(|mark| mark.encode() == text)
    }
}

pub(super) struct Watermark {
    database: PathBuf,
    /// What the file held at the start. `None` if it was torn or absent, as in a copy of the
    /// database alone.
    found: Option<Mark>,
    file: Option<File>,
    has_warned: bool,
}

fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn has_content(file: &Path) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.len() > 0)
}

impl Watermark {
    /// Call it before reading the database, which another process may be advancing.
    pub(super) fn read(database: &Path) -> ApiResult<Self> {
        let mut watermark = Self {
            database: database.to_owned(),
            found: None,
            file: None,
            has_warned: false,
        };
        match fs::read(watermark.path()) {
            Ok(bytes) => watermark.found = str::from_utf8(&bytes).ok().and_then(Mark::decode),
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) => {}
            Err(error) => {
                return Err(unavailable(format!(
                    "cannot read {}: {error}",
                    watermark.path().display()
                )));
            }
        }
        Ok(watermark)
    }

    fn path(&self) -> PathBuf {
        beside(&self.database, "-revision")
    }

    fn log(&self) -> PathBuf {
        beside(&self.database, "-wal")
    }

    pub(super) fn has_log(&self) -> bool {
        has_content(&self.log())
    }

    /// Call it before SQLite sees the files: it deletes the log of a database that is empty.
    pub(super) fn check_files(&self) -> ApiResult<()> {
        if has_content(&self.database) {
            Ok(())
        } else if self.database.exists() {
            self.check_unused()
        } else if self.found.is_some_and(|mark| mark.revision > 0) || self.has_log() {
            Err(self.all_lost("is missing"))
        } else {
            Ok(())
        }
    }

    /// Refuses a database without tables, unless its creation was cut short.
    pub(super) fn check_unused(&self) -> ApiResult<()> {
        if self.found == Some(Mark::default()) {
            Ok(())
        } else {
            Err(self.all_lost("is empty"))
        }
    }

    /// Refuses a state that lacks acknowledged writes.
    pub(super) fn check(&self, state: Mark) -> ApiResult<()> {
        let Some(mark) = self
            .found
            .filter(|mark| state.revision <= mark.revision && state != *mark)
        else {
            return Ok(());
        };
        let (database, log, own) = (self.database.display(), self.log(), self.path());
        let loss = match state.revision < mark.revision {
            true => {
                format!(
                    "ends at revision {}, but writes up to {} were acknowledged",
                    state.revision, mark.revision
                )
            }
            false => format!(
                "does not hold the entries that it had at revision {}",
                mark.revision
            ),
        };
        Err(unavailable(format!(
            "{database} {loss}: it is an older copy, or {} was removed or cut short; put the right files back, or \
             `import` a backup into a new --data-dir; to go on without the lost writes, remove {}",
            log.display(),
            own.display()
        )))
    }

    fn all_lost(&self, how: &str) -> ApiError {
        let written = self.found.filter(|mark| mark.revision > 0);
        let written = written.map_or("a store was here".to_owned(), |mark| {
            format!("writes up to revision {} were acknowledged", mark.revision)
        });
        let (database, log) = (self.database.display(), self.log());
        unavailable(format!(
            "{database} {how}, but {written}; put it back, with {} if there was one, or `import` a backup into a new \
             --data-dir; to start with an empty store, remove {database}*",
            log.display()
        ))
    }

    /// Notes that a store is about to be created, so that a crash in the middle of that is not
    /// taken for a loss.
    pub(super) fn begin_store(&mut self) -> io::Result<()> {
        self.found = Some(Mark::default());
        self.write_durably(Mark::default())
    }

    /// Notes the state that was found at the start.
    pub(super) fn adopt(&mut self, state: Mark) {
        // A process that was killed may have left its last commit in the log, unsynced.
        let synced = match File::options().write(true).open(self.log()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            log => log
                .and_then(|log| log.sync_all())
                .and_then(|()| self.sync_folder()),
        };
        let written = synced.and_then(|()| self.write_durably(state));
        self.warn_once(written);
    }

    /// Notes a state that is synced. A failure only weakens the check, so the commit stands.
    pub(super) fn advance(&mut self, state: Mark) {
        let written = self.write(state).map(drop);
        self.warn_once(written);
    }

    fn write(&mut self, mark: Mark) -> io::Result<&File> {
        let file = self
            .file
            .take()
            .map_or_else(|| lock::open_private(&self.path()), Ok)?;
        let file = self.file.insert(file);
        file.rewind()?;
        file.write_all(mark.encode().as_bytes())?;
        Ok(file)
    }

    fn write_durably(&mut self, mark: Mark) -> io::Result<()> {
        let file = self.write(mark)?;
        file.set_len(mark.encode().len() as u64)?;
        file.sync_all()?;
        self.sync_folder()
    }

    fn sync_folder(&self) -> io::Result<()> {
        let database = std::path::absolute(&self.database)?;
        // Not every system can sync a folder, and SQLite goes on without that too.
        let _ = database
            .parent()
            .map(|folder| File::open(folder)?.sync_all());
        Ok(())
    }

    fn warn_once(&mut self, written: io::Result<()>) {
        if let Err(error) = written
            && !std::mem::replace(&mut self.has_warned, true)
        {
            tracing::warn!(
                "cannot write {}: {error}; damage to the store may go unnoticed",
                self.path().display()
            );
        }
    }
}

impl Drop for Watermark {
    fn drop(&mut self) {
        let _ = self.file.as_ref().map(File::sync_data);
    }
}
