//! Runs other programs.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::Result;

/// The top folder of the checkout.
pub(crate) fn root() -> PathBuf {
    // `cargo run` sets the variable too, and that value is right even if the checkout has moved
    // since the build.
    let mut folder = PathBuf::from(
        std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into()),
    );
    folder.pop();
    folder
}

/// A program that runs in the top folder.
pub(crate) fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root());
    command
}

pub(crate) fn cargo() -> Command {
    let mut cargo = command(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    // Build scripts watch what `cargo run` has set here, so each task would rebuild what a plain
    // `cargo` just built.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Runs a command to its end, and fails if it does.
pub(crate) fn run(command: &mut Command) -> Result {
    output(command.stdin(Stdio::inherit()).stdout(Stdio::inherit())).map(drop)
}

/// Runs a command to its end, and gives its standard output.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| format!("cannot run `{}`: {error}", shown(command)))?;
    if !output.status.success() {
        return Err(format!("`{}` ended with {}", shown(command), output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn shown(command: &Command) -> String {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    words
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ")
}
