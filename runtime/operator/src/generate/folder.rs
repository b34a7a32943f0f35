//! The generated files on disk.

use std::path::Path;
use std::{fs, io};

use trimtab_core::{Error, Result};

use super::{Files, NOTICE, SCHEMAS};

/// The files of `folder` that differ from `files`, are missing, or are left from an earlier run.
pub(crate) fn stale(files: &Files, folder: &Path) -> Result<Vec<String>> {
    // Git may check files out with CRLF.
    let content = |path: &str| {
        fs::read_to_string(folder.join(path))
            .map(|text| text.replace("\r\n", "\n"))
            .ok()
    };
    let differing = files
        .iter()
        .filter(|(path, text)| content(path).as_ref() != Some(text))
        .map(|(path, _)| path.clone());
    let mut present = names(folder, "")?;
    present.extend(names(&folder.join(SCHEMAS), &format!("{SCHEMAS}/"))?);
    // A file without the notice is someone's own.
    present.retain(|path| {
        !files.contains_key(path) && content(path).is_some_and(|text| text.contains(NOTICE))
    });
    Ok(differing.chain(present).collect())
}

/// Brings `folder` up to date, and gives the files that it wrote or removed.
pub(crate) fn update(files: &Files, folder: &Path) -> Result<Vec<String>> {
    let stale = stale(files, folder)?;
    for name in &stale {
        let path = folder.join(name);
        let done = match files.get(name) {
            Some(text) => fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| fs::write(&path, text)),
            None => fs::remove_file(&path),
        };
        done.map_err(|error| {
            Error::new(error).context(format!("cannot write {}", path.display()))
        })?;
    }
    Ok(stale)
}

fn names(folder: &Path, prefix: &str) -> Result<Vec<String>> {
    let name =
        |entry: io::Result<fs::DirEntry>| Ok(format!("{prefix}{}", entry?.file_name().display()));
    match fs::read_dir(folder).and_then(|entries| entries.map(name).collect::<io::Result<Vec<_>>>())
    {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(Error::new(error).context(format!("cannot read {}", folder.display()))),
        Ok(mut names) => {
            names.sort();
            Ok(names)
        }
    }
}
