//! The one way in which the tasks build the workspace, so that they share their artifacts.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::{Result, shell};

/// The profile of long simulations.
pub(crate) const SIMULATION: &str = "simulation";

/// Cargo, with a `protoc` for the etcd client.
pub(crate) fn cargo() -> Result<Command> {
    let mut cargo = shell::cargo();
    if std::env::var_os("PROTOC").is_none() {
        cargo.env("PROTOC", protoc_bin_vendored::protoc_bin_path()?);
    }
    Ok(cargo)
}

/// A cargo command, such as `test`, on every crate with every feature.
pub(crate) fn everything(command: &str) -> Result<Command> {
    let mut cargo = cargo()?;
    cargo.args([command, "--workspace", "--all-features"]);
    Ok(cargo)
}

/// The `trimtab` binary, freshly built.
pub(crate) fn trimtab() -> Result<Command> {
    // Examples bring in the dev-dependencies, which gives each crate the features that it has in
    // tests.
    let targets = [
        "--quiet",
        "--bin",
        "trimtab",
        "--examples",
        "--message-format",
        "json-render-diagnostics",
    ];
    let messages = shell::output(everything("build")?.args(targets))?;
    let binary = messages.lines().find_map(|line| {
        let message: Value = serde_json::from_str(line).ok()?;
        message["executable"]
            .as_str()
            .filter(|_| message["target"]["name"] == "trimtab")
            .map(PathBuf::from)
    });
    Ok(shell::command(
        binary.ok_or("cargo built no `trimtab` binary")?,
    ))
}

pub(crate) fn target_dir() -> Result<PathBuf> {
    let metadata =
        shell::output(shell::cargo().args(["metadata", "--no-deps", "--format-version", "1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    Ok(metadata["target_directory"]
        .as_str()
        .ok_or("cargo names no target directory")?
        .into())
}
