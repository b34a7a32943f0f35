//! The development tasks: `cargo xtask --help` lists them.

mod shell;

use std::process::ExitCode;

use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The development tasks of trimtab.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Writes the generated files from the derives.
    Generate {
        /// Passed on, such as `--check`.
        #[arg(allow_hyphen_values = true)]
        options: Vec<String>,
    },
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Generate { options } => {
            shell::run(shell::cargo().args(["run", "--quiet", "--", "generate"]).args(options))
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
