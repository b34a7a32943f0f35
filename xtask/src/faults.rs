//! `cargo xtask faults`.

use crate::programs::{self, Programs};
use crate::{Result, build, shell};

#[derive(clap::Args)]
pub(crate) struct Faults {
    /// How often to cause every fault; a round takes about half a minute.
    #[arg(long, default_value_t = 30)]
    rounds: u32,
    /// Sets the order and length of the faults, and the clients' choices.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

impl Faults {
    pub(crate) fn run(self) -> Result {
        let Programs { path, missing } = programs::find()?;
        if missing.contains(&"etcd") {
            return Err("etcd not found. Put it, or micromamba, on PATH.".into());
        }
        let mut test = build::everything("test")?;
        test.env("PATH", path);
        test.env("TRIMTAB_FAULT_ROUNDS", self.rounds.to_string())
            .env("TRIMTAB_FAULT_SEED", self.seed.to_string());
        let only = [
            "--test",
            "it",
            "--",
            "replicas::faults",
            "replicas::leadership",
        ];
        shell::run(test.args(only).args([
            "--include-ignored",
            "--nocapture",
            "--test-threads",
            "1",
        ]))
    }
}
