//! `cargo xtask compat`: whether today's crates keep the promises of an earlier commit.

use std::fs;
use std::path::Path;

use crate::{Result, build, shell};

/// Runs every check, so that one run names all that broke.
pub(crate) fn run(revision: &str) -> Result {
    let commit = format!("{revision}^{{commit}}");
    let commit = shell::output(shell::command("git").args(["rev-parse", "--verify", "--end-of-options", &commit]))?;
    let commit = commit.trim();
    let results = [("schemas", schemas(commit)), ("examples", examples(commit)), ("public API", public_api(commit))];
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

/// Checks a copy of the working tree in which the examples are those of the commit.
fn examples(commit: &str) -> Result {
    let target = build::target_dir()?;
    let copy = target.join("compat");
    copy_working_tree(&copy)?;
    let mut restore = shell::command("git");
    restore.arg("--work-tree").arg(&copy).args(["restore", "--source", commit, "--", "*/examples/*"]);
    shell::run(&mut restore)?;
    shell::run(build::everything("check")?.arg("--examples").arg("--target-dir").arg(target).current_dir(copy))
}

fn copy_working_tree(copy: &Path) -> Result {
    if copy.exists() {
        fs::remove_dir_all(copy)?;
    }
    let listed = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", ":!*/examples/*", ":!.cargo"];
    for file in shell::output(shell::command("git").args(listed))?.split('\0') {
        let (from, to) = (shell::root().join(file), copy.join(file));
        if from.is_file() {
            fs::create_dir_all(to.parent().unwrap_or(copy))?;
            fs::copy(from, to)?;
        }
    }
    Ok(())
}

fn public_api(commit: &str) -> Result {
    if shell::output(shell::cargo().args(["semver-checks", "--version"])).is_err() {
        return Err("it needs `cargo install --locked cargo-semver-checks`".into());
    }
    // Before 1.0 a new minor version may break anything; this holds every release to the rules of a patch.
    let arguments = ["semver-checks", "--workspace", "--all-features", "--release-type", "patch", "--baseline-rev"];
    shell::run(build::cargo()?.args(arguments).arg(commit))
}
