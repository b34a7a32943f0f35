//! `cargo xtask compat`: whether today's crates keep the promises of an earlier commit.

mod items;
mod left_out;
mod programs;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Result, build, shell};

/// Runs every check, so that one run names all that broke.
pub(crate) fn run(revision: &str) -> Result {
    let commit = format!("{revision}^{{commit}}");
    let commit = shell::output(shell::command("git").args([
        "rev-parse",
        "--verify",
        "--end-of-options",
        &commit,
    ]))?;
    let (commit, work) = (commit.trim(), build::target_dir()?.join("compat"));
    let results = [
        ("schemas", schemas(commit)),
        ("public items", items::check(commit, &work)),
        ("programs", programs::check(commit, &work)),
    ];
    for (check, result) in &results {
        match result {
            Ok(()) => eprintln!("{check}: compatible"),
            Err(error) => eprintln!("{check}: FAILED: {error}"),
        }
    }
    if results.iter().all(|(_, result)| result.is_ok()) {
        return Ok(());
    }
    Err(format!("not shown to be compatible with {revision}").into())
}

fn schemas(commit: &str) -> Result {
    shell::run(build::trimtab()?.args(["generate", "--check", "--against", commit]))
}

/// Puts the files of a commit into a folder, in place of what it held.
fn unpack(commit: &str, folder: &Path) -> Result {
    empty(folder)?;
    shell::run(
        shell::command("git")
            .arg("--work-tree")
            .arg(folder)
            .args(["restore", "--source", commit, "--", "."]),
    )
}

fn empty(folder: &Path) -> Result {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::create_dir_all(folder)?)
}

/// The packages of the workspace in a folder, as `cargo metadata` describes them.
fn packages(workspace: &Path) -> Result<Vec<Value>> {
    let arguments = ["metadata", "--no-deps", "--format-version", "1"];
    let metadata: Value = serde_json::from_str(&shell::output(
        shell::cargo().args(arguments).current_dir(workspace),
    )?)?;
    Ok(metadata["packages"].as_array().cloned().unwrap_or_default())
}

/// All files below a folder that have this extension, in the order of their paths.
fn files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)
        .map_err(|error| format!("cannot read {}: {error}", folder.display()))?
    {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(files(&path, extension)?);
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}
