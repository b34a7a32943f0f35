//! Compares the generated schemas with those that an earlier commit holds.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use trimtab_core::{Error, Result};

use super::{Files, SCHEMAS, breaking};

/// What `files` break of the schemas that `folder` held at a git revision.
pub(crate) fn breaking_changes(
    files: &Files,
    folder: &Path,
    revision: &str,
) -> Result<Vec<String>> {
    let commit = git(
        folder,
        &[
            "rev-parse",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ],
    )?;
    let listing = git(
        folder,
        &[
            "ls-tree",
            "-r",
            "-z",
            "--name-only",
            commit.trim(),
            "--",
            SCHEMAS,
        ],
    )?;
    if listing.is_empty() {
        return Err(Error::new(format!(
            "{revision} has no schemas in {} to compare with",
            folder.display()
        )));
    }
    let mut found = Vec::new();
    for path in listing.split('\0').filter(|path| path.ends_with(".json")) {
        let old = git(
            folder,
            &["cat-file", "blob", &format!("{}:./{path}", commit.trim())],
        )?;
        let old: Value = trimtab_core::resource::json::parse(old.as_bytes())
            .map_err(|error| Error::new(error).context(path))?;
        let title = old["title"].as_str().unwrap_or(path);
        let changes = match files.get(path) {
            Some(new) => {
                breaking::changes(&old, &trimtab_core::resource::json::parse(new.as_bytes())?)
            }
            None => vec!["the version was removed".to_owned()],
        };
        found.extend(
            changes
                .into_iter()
                .map(|change| format!("{title}: {change}")),
        );
    }
    Ok(found)
}

fn git(folder: &Path, arguments: &[&str]) -> Result<String> {
    let output = Command::new("git")
        .arg("-C")
        .arg(folder)
        .args(arguments)
        .output();
    let output = output.map_err(|error| Error::new(error).context("cannot run git"))?;
    if !output.status.success() {
        let cause = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(format!(
            "git {} failed: {}",
            arguments.join(" "),
            cause.trim()
        )));
    }
    Ok(String::from_utf8(output.stdout)?)
}
