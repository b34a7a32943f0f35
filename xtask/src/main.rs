//! The development tasks: `cargo xtask --help` lists them.

mod bench;
mod build;
mod compat;
mod faults;
mod manual;
mod programs;
mod scaffold;
mod shell;
mod simulate;
mod table;
mod test;
mod types;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The development tasks of trimtab.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Runs all tests, with every feature. Arguments go to `cargo test`.
    Test(Passed),
    /// Runs replicas on etcd under faults and checks their history, and times a change of leader.
    Faults(faults::Faults),
    /// Runs every simulation test, optimised, with many seeds.
    Simulate(simulate::Simulate),
    /// Measures trimtab beside its peers.
    Bench(bench::Bench),
    /// Writes docs/generated from the derives. Takes `--check` and `--against GIT_REF`.
    Generate(Passed),
    /// Scaffolds an operator in a new folder. Takes the arguments of `trimtab new`.
    New(Passed),
    /// Scaffolds an operator outside the checkout, and builds, tests and runs it.
    TryNew {
        /// Where to put it meanwhile.
        #[arg(default_value_os_t = std::env::temp_dir())]
        parent: PathBuf,
    },
    /// Makes types of CRDs, and checks them against their examples and beside kopium.
    Types(types::Types),
    /// Runs the commands in the README and the manual, against servers that it starts.
    Manual,
    /// Writes the tables of v1 fields and of kinds from a running kube-apiserver.
    Table(table::Table),
    /// Fails if the schemas, the public items or the programs of an earlier commit no longer hold.
    Compat {
        /// The commit, such as the tag of the last release.
        git_ref: String,
    },
}

#[derive(clap::Args)]
struct Passed {
    /// Passed on as they are.
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

fn generate(arguments: &[OsString]) -> Result {
    shell::run(build::trimtab()?.arg("generate").args(arguments))
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        // Not as parsed, which drops a leading `--`.
        Task::Test(_) => test::run(&std::env::args_os().skip(2).collect::<Vec<_>>()),
        Task::Faults(faults) => faults.run(),
        Task::Simulate(simulate) => simulate.run(),
        Task::Bench(bench) => bench.run(),
        Task::Generate(passed) => generate(&passed.arguments),
        Task::New(passed) => scaffold::new(&passed.arguments),
        Task::TryNew { parent } => scaffold::try_new(&parent),
        Task::Types(types) => types.run(),
        Task::Manual => manual::run(),
        Task::Table(table) => table.run(),
        Task::Compat { git_ref } => compat::run(&git_ref),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
