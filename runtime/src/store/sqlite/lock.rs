//! The lock of a data directory. SQLite would admit a second writer, whose commits no follower here would see.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::Write;
use std::path::Path;

use super::unavailable;
use crate::backend::ApiResult;

/// Creates the directory if need be. The lock lasts until the file is closed, also by a crash.
pub(super) fn acquire(data_dir: &Path) -> ApiResult<File> {
    let shown = data_dir.display();
    let failed = |error| unavailable(format!("cannot use {shown} as the data directory: {error}; check --data-dir"));
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(data_dir).map_err(failed)?;

    let path = data_dir.join("lock");
    let mut file = open_private(&path).map_err(failed)?;
    match file.try_lock() {
        Ok(()) => {
            // The number only improves a message, so a full disk need not stop the start.
            let _ = file.set_len(0).and_then(|()| write!(file, "{}", std::process::id()));
            Ok(file)
        }
        Err(TryLockError::Error(error)) => Err(failed(error)),
        Err(TryLockError::WouldBlock) => {
            let pid = fs::read_to_string(&path).ok().and_then(|text| text.parse::<u32>().ok());
            let holder = pid.map_or("another process".to_owned(), |pid| format!("process {pid}"));
            Err(unavailable(format!(
                "the data directory {shown} is in use by {holder}; stop that, or name another with --data-dir"
            )))
        }
    }
}

/// Opens a file, or creates one that only its owner can read.
pub(super) fn open_private(path: &Path) -> std::io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}
