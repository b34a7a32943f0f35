//! `cargo xtask test`.

use std::ffi::OsString;

use crate::programs::{self, Programs};
use crate::{Result, build, shell};

pub(crate) fn run(arguments: &[OsString]) -> Result {
    let Programs { path, missing } = programs::find()?;
    let advice = format!(
        "{} not found. Put them, or micromamba, on PATH.",
        missing.join(", ")
    );
    if !missing.is_empty() && std::env::var("CI").is_ok_and(|ci| ci == "true") {
        return Err(format!("with CI=true no test may be skipped: {advice}").into());
    }
    let result = shell::run(build::everything("test")?.args(arguments).env("PATH", path));
    if !missing.is_empty() {
        let rule = "=".repeat(80);
        eprintln!("{rule}\nSKIPPED the tests that need these programs: {advice}\n{rule}");
    }
    result
}
