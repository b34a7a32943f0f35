//! `cargo xtask simulate`.

use crate::{Result, build, shell};

#[derive(clap::Args)]
pub(crate) struct Simulate {
    /// Runs the tests whose names hold this.
    #[arg(default_value = "simulation")]
    filter: String,
    /// Seeds for each test.
    #[arg(long, default_value_t = 20_000)]
    seeds: u64,
}

impl Simulate {
    pub(crate) fn run(self) -> Result {
        let mut cargo = build::everything("test")?;
        cargo.args([
            "--profile",
            build::SIMULATION,
            "--lib",
            "--test",
            "it",
            "--example",
            "website",
            "--example",
            "database",
            "--no-fail-fast",
            "--",
            &self.filter,
        ]);
        shell::run(cargo.env("TRIMTAB_SEEDS", self.seeds.to_string()))
    }
}
