//! The app of the `trimtab` binary, with the flags that it adds to `run`.

use trimtab::cli::Launch;
use trimtab::prelude::*;

use crate::{Scheduling, control_plane, simulated};

const MOST_SIMULATED_NODES: i64 = 100_000;

#[derive(clap::Args)]
#[command(next_help_heading = "Built-in controllers")]
struct ControllerFlags {
    /// Keep N nodes that start no process and report their pods as running
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=MOST_SIMULATED_NODES))]
    simulated_nodes: Option<u32>,
    /// Schedule the pods with this spec.schedulerName [default: default-scheduler; on Kubernetes,
    /// trimtab]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    scheduler_name: Option<String>,
    /// Bind at most this many pods a second [default: no limit]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    bind_rate: Option<f64>,
    /// How many binds may go at once under --bind-rate
    #[arg(long, value_name = "N", default_value_t = 20, requires = "bind_rate")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    bind_burst: u32,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|rate: &f64| rate.is_finite() && *rate > 0.0)
        .ok_or("give a number above 0, such as 15 or 0.5")
}

impl ControllerFlags {
    fn apply(self, launch: &mut Launch) -> Result<()> {
        if launch.on_kubernetes() && launch.controllers().is_empty() {
            return Err(Error::new(
                "a cluster has controllers of its own, which these would fight: name those to run, as in --controllers scheduler",
            ));
        }
        let usual_name = if launch.on_kubernetes() {
            "trimtab"
        } else {
            "default-scheduler"
        };
        let scheduling = Scheduling::named(self.scheduler_name.as_deref().unwrap_or(usual_name));
        launch.given(match self.bind_rate {
            Some(rate) => scheduling.bind_rate(rate, self.bind_burst),
            None => scheduling,
        });
        if let Some(count) = self.simulated_nodes {
            launch.enable("simulated-nodes");
            // Before the manifests are applied, so that their first pods have all nodes to choose
            // from.
            launch.on_start(move |cluster: trimtab::Cluster| async move {
                simulated::provide(&cluster.client(), count).await
            });
        }
        Ok(())
    }
}

/// The binary, or one of envtest's programs if it was started under that name.
pub fn main() -> std::process::ExitCode {
    #[cfg(unix)]
    if let Some(ended) = trimtab_envtest::main(|| control_plane().with(crate::simulated_nodes(3))) {
        return ended;
    }
    app().main()
}

/// All that the command line has.
pub fn app() -> App {
    let app = App::new("trimtab")
        .version(env!("CARGO_PKG_VERSION"))
        .with(control_plane().flags(ControllerFlags::apply))
        .with(crate::scaffold::bundle());
    #[cfg(feature = "openshift")]
    let app = app.with(crate::openshift());
    #[cfg(unix)]
    let app = app
        .with(crate::node_agent())
        .with(trimtab_envtest::bundle());
    app
}
