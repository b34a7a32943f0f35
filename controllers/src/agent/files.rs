//! The small files in which the agent keeps its state.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::shortage;

/// Makes a folder that only this user can enter: what is kept there may hold the values of Secrets.
pub(super) fn private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(naming(path))
}

/// Replaces a file in one step. It is not synced: what it describes does not survive a power cut
/// either.
pub(super) fn save(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let draft = path.with_extension("new");
    fs::write(&draft, serde_json::to_vec(value)?)
        .and_then(|()| fs::rename(&draft, path))
        .map_err(naming(path))
}

/// `None` if the file is missing or damaged. An error leaves open what it holds.
pub(super) fn load<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match fs::read(path) {
        Err(error) if is_missing(&error) => Ok(None),
        content => Ok(serde_json::from_slice(&content.map_err(naming(path))?).ok()),
    }
}

/// Whether an error shows that nothing of the wanted type is at a path.
pub(super) fn is_missing(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory | io::ErrorKind::IsADirectory
    )
}

/// The names in a folder, in order. A missing folder has none.
pub(super) fn names(folder: &Path) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Err(error) if is_missing(&error) => return Ok(Vec::new()),
        entries => entries.map_err(naming(folder))?,
    };
    let mut names: Vec<_> = entries
        .iter()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    Ok(names)
}

/// The numbers that follow `prefix` in the names of a folder, in order.
pub(super) fn numbered(folder: &Path, prefix: &str) -> io::Result<Vec<u32>> {
    let mut numbers: Vec<_> = names(folder)?
        .iter()
        .filter_map(|name| name.strip_prefix(prefix)?.parse().ok())
        .collect();
    numbers.sort_unstable();
    Ok(numbers)
}

/// Whether a text can be a file's name without leading anywhere else.
pub(super) fn is_plain_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    (1..=253).contains(&name.len()) && !name.starts_with('.') && name.bytes().all(is_plain)
}

pub(super) fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| shortage::describe(path.display(), error)
}
