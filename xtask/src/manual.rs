//! `cargo xtask manual`.

use crate::{Result, build, programs, shell};

pub(crate) fn run() -> Result {
    build::trimtab()?;
    let arguments = ["--test", "manual", "--", "--include-ignored"];
    shell::run(
        build::everything("test")?
            .args(arguments)
            .env("PATH", programs::find()?.path),
    )
}
