//! Reads files, directories and standard input.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::limits::{MAX_FILE_BYTES, check_file_size};
use super::{Fault, Manifest, ManifestError, parse_cow};

/// The objects in a file, in a directory, or for `-` in standard input. It blocks.
///
/// Of a directory it reads the `.yaml`, `.yml` and `.json` files that are not hidden, by name.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<Manifest>, ManifestError> {
    let path = path.as_ref();
    if path == Path::new("-") {
        return read_from("<stdin>", io::stdin().lock(), 0);
    }
    let mut manifests = Vec::new();
    for path in files(path)? {
        let file = File::open(&path).map_err(|error| unreadable(&path, &error))?;
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        check_file_size(size).map_err(|fault| fault.in_file(path.display()))?;
        manifests.extend(read_from(&path.to_string_lossy(), file, size)?);
    }
    Ok(manifests)
}

/// The `.yaml`, `.yml` and `.json` files directly in a directory, by name and without hidden ones.
///
/// Any other path stands for itself.
pub fn files(path: impl AsRef<Path>) -> Result<Vec<PathBuf>, ManifestError> {
    let path = path.as_ref();
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries =
        fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(|error| unreadable(path, &error))?;
    files.retain(|file| is_manifest(file));
    files.sort();
    Ok(files)
}

/// The text of a file of any size and in any encoding that manifests may have, or for `-` of
/// standard input.
pub fn read_text(path: &Path) -> Result<String, ManifestError> {
    let mut content = Vec::new();
    let read = match path == Path::new("-") {
        true => io::stdin().read_to_end(&mut content),
        false => File::open(path).and_then(|mut file| file.read_to_end(&mut content)),
    };
    read.map_err(|error| unreadable(path, &error))?;
    super::encoding::to_text(content.into()).map_err(|fault| fault.in_file(path.display()))
}

fn is_manifest(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    // A pipe would block for ever. A broken link stays, so that it is reported.
    let is_file = path.metadata().map_or(true, |metadata| metadata.is_file());
    !name.starts_with('.')
        && [".yaml", ".yml", ".json"]
            .iter()
            .any(|end| name.ends_with(end))
        && is_file
}

fn read_from(
    name: &str,
    reader: impl Read,
    likely_size: u64,
) -> Result<Vec<Manifest>, ManifestError> {
    let mut content = Vec::with_capacity(likely_size.try_into().unwrap_or(0));
    reader
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut content)
        .map_err(|error| unreadable(name.as_ref(), &error))?;
    parse_cow(name, content.into())
}

fn unreadable(path: &Path, error: &io::Error) -> ManifestError {
    Fault::of_whole(format!("cannot be read: {error}")).in_file(path.display())
}
