//! `cargo xtask bench`: each workload on trimtab and on its peer, in one run, with the results
//! checked.

#[cfg(feature = "load")]
mod api;
#[cfg(feature = "load")]
mod page;
#[cfg(feature = "load")]
mod programs;
#[cfg(feature = "load")]
mod report;
#[cfg(feature = "load")]
mod rows;
#[cfg(feature = "load")]
mod stream;
#[cfg(feature = "load")]
use trimtab_test_support as support;
#[cfg(feature = "load")]
mod systems;

use crate::Result;

#[derive(clap::Args)]
pub(crate) struct Bench {
    /// Of pods, etcd, scale, million, kubelets, applies, scheduler, echo, server, children, start,
    /// watchers, build, edit, simulation, idle, fairness and churn. The default is all but churn,
    /// which takes an hour.
    names: Vec<String>,
    /// How often each is run. Those that take minutes run once.
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// Writes the figures into docs/reference/performance.md and its chart. Those of other
    /// workloads stay.
    #[arg(long)]
    write: bool,
    /// Measures this `trimtab` binary in place of a fresh release build.
    #[arg(long, value_name = "FILE")]
    binary: Option<std::path::PathBuf>,
}

impl Bench {
    /// A debug build would measure itself, so it hands over to an optimised one.
    #[cfg(not(feature = "load"))]
    pub(crate) fn run(self) -> Result {
        let crate::programs::Programs { path, missing } = crate::programs::find()?;
        if !missing.is_empty() {
            return Err(format!(
                "the peers need {}: put them, or micromamba, on PATH",
                missing.join(", ")
            )
            .into());
        }
        let mut cargo = crate::build::cargo()?;
        cargo.args([
            "run",
            "--release",
            "--package",
            "xtask",
            "--features",
            "load",
            "--",
        ]);
        crate::shell::run(cargo.args(std::env::args_os().skip(1)).env("PATH", path))
    }

    #[cfg(feature = "load")]
    pub(crate) fn run(self) -> Result {
        let (chosen, programs) = (
            rows::choose(&self.names)?,
            programs::Programs::new(self.binary)?,
        );
        let mut samples: Vec<Vec<report::Sample>> = vec![Vec::new(); chosen.len()];
        for number in 1..=self.rounds {
            let round = rows::Round::new(&programs);
            for ((name, row, length), samples) in chosen.iter().zip(&mut samples) {
                if number > 1 && *length == rows::Length::Long {
                    continue;
                }
                eprintln!("round {number} of {}: {name}", self.rounds);
                samples.extend(row(&round).map_err(|error| format!("{name}: {error}"))?);
                if self.write {
                    page::update(report::rows(samples))?;
                }
            }
        }
        println!(
            "{}\n{}",
            report::HEAD,
            report::rows(&samples.concat()).join("\n")
        );
        Ok(())
    }
}
