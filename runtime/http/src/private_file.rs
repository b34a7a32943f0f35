//! Files that hold a credential.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// The file appears whole, and is never readable by others.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let draft = path.with_extension(format!("{}.tmp", std::process::id()));
    let _ = fs::remove_file(&draft);
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
        .write(true)
        .create_new(true)
        .open(&draft)?
        .write_all(text.as_bytes())?;
    fs::rename(&draft, path)
}
