//! The lock of a data directory.
//!
//! SQLite would admit a second writer, whose commits no follower here would see. And on any store,
//! a second server would replace the files that the first keeps there.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::Write;
use std::path::Path;

use trimtab_core::backend::{ApiError, ApiReason, ApiResult};

/// Creates the directory if need be. The lock lasts until the file is closed, also by a crash.
///
/// The inner error says who holds it.
pub fn try_acquire(data_dir: &Path) -> ApiResult<Result<File, String>> {
    let shown = data_dir.display();
    let failed = |error| {
        let message =
            format!("cannot use {shown} as the data directory: {error}; check --data-dir");
        ApiError::new(ApiReason::Unavailable, message)
    };
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(data_dir).map_err(failed)?;

    let path = data_dir.join("lock");
    let mut file = open_private(&path).map_err(failed)?;
    match file.try_lock() {
        Ok(()) => {
            // The number only improves a message, so a full disk need not stop the start.
            let _ = file
                .set_len(0)
                .and_then(|()| write!(file, "{}", std::process::id()));
            Ok(Ok(file))
        }
        Err(TryLockError::Error(error)) => Err(failed(error)),
        Err(TryLockError::WouldBlock) => {
            let pid = fs::read_to_string(&path)
                .ok()
                .and_then(|text| text.parse::<u32>().ok());
            let holder = pid.map_or("another process".to_owned(), |pid| format!("process {pid}"));
            Ok(Err(format!(
                "the data directory {shown} is in use by {holder}"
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
