//! The workloads.

mod echo;
mod placement;
mod pods;
mod steady;
mod watchers;

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use super::api::Fallible;
use super::report::{Sample, Target};
use super::systems::{self, Operator, Programs, Trimtab};
use crate::{build, shell};

type Samples = Fallible<Vec<Sample>>;
type Row = (&'static str, fn(&Round<'_>) -> Samples);

const ROWS: [Row; 13] = [
    ("pods", pods::embedded),
    ("etcd", pods::on_etcd),
    ("scale", pods::at_scale),
    ("scheduler", pods::scheduler),
    ("echo", echo::operator),
    ("server", echo::server),
    ("start", start),
    ("watchers", watchers::delivery),
    ("build", build_time),
    ("idle", steady::idle),
    ("fairness", steady::fairness),
    ("simulation", simulation),
    ("churn", steady::churn),
];

fn names() -> impl Iterator<Item = &'static str> {
    ROWS.iter().map(|(name, _)| *name)
}

pub(super) fn choose(wanted: &[String]) -> crate::Result<Vec<Row>> {
    if let Some(unknown) = wanted
        .iter()
        .find(|wanted| names().all(|name| name != *wanted))
    {
        return Err(format!(
            "there is no benchmark {unknown:?}; there are {}",
            names().collect::<Vec<_>>().join(", ")
        )
        .into());
    }
    let is_wanted = |name: &str| {
        if wanted.is_empty() {
            name != "churn"
        } else {
            wanted.iter().any(|one| one == name)
        }
    };
    Ok(ROWS
        .into_iter()
        .filter(|(name, _)| is_wanted(name))
        .collect())
}

/// One round. A run that several rows compare with is made once.
pub(super) struct Round<'a> {
    programs: &'a Programs,
    kubernetes_pods: OnceCell<placement::PlacementMeasurement>,
    trimtab_pods: OnceCell<placement::PlacementMeasurement>,
    kube_rs_echo: OnceCell<echo::EchoMeasurement>,
}

impl<'a> Round<'a> {
    pub(super) fn new(programs: &'a Programs) -> Self {
        let (kubernetes_pods, trimtab_pods, kube_rs_echo) = Default::default();
        Self {
            programs,
            kubernetes_pods,
            trimtab_pods,
            kube_rs_echo,
        }
    }
}

fn once<T>(cell: &OnceCell<T>, run: impl FnOnce() -> Fallible<T>) -> Fallible<&T> {
    match cell.get() {
        Some(done) => Ok(done),
        None => run().map(|done| cell.get_or_init(|| done)),
    }
}

fn start(round: &Round<'_>) -> Samples {
    const REST: Duration = Duration::from_secs(5);
    let trimtab = Trimtab::start(round.programs, &[])?;
    trimtab.api()?.get("/api/v1/namespaces/default")?;
    let started = Instant::now();
    let cluster = systems::kubernetes(2)?;
    let seconds = started.elapsed().as_secs_f64();
    std::thread::sleep(REST);
    let [ours, theirs] = [vec![trimtab.process.id()], systems::processes(&cluster)]
        .map(|all| systems::megabytes(&all, "VmRSS"));
    Ok(vec![
        Sample::beside(
            "Start until ready, s",
            trimtab.ready_after.as_secs_f64(),
            seconds,
            Target::AtMost(1.0 / 40.0),
        ),
        Sample::beside(
            "Idle memory, MB",
            ours?,
            theirs?,
            Target::AtMost(1.0 / 15.0),
        ),
    ])
}

fn build_time(round: &Round<'_>) -> Samples {
    let [ours, theirs] = [Operator::Trimtab, Operator::KubeRs]
        .map(|operator| round.programs.operator(operator, true));
    Ok(vec![Sample::beside(
        "Clean release build of the echo operator, s",
        ours?.1,
        theirs?.1,
        Target::AtMost(1.0),
    )])
}

fn simulation(_: &Round<'_>) -> Samples {
    const SEEDS: u32 = 2000;
    let rate = |(test, what): (&str, &str)| {
        let run = || -> crate::Result<String> {
            let mut cargo = build::everything("test")?;
            cargo.args([
                "--profile",
                build::SIMULATION,
                "--example",
                "website",
                "--",
                test,
            ]);
            shell::output(cargo.env("TRIMTAB_SEEDS", SEEDS.to_string()))
        };
        let output = run().map_err(|error| error.to_string())?;
        let summary = output
            .lines()
            .find(|line| line.starts_with("test result: ok. 1 passed"));
        let seconds = summary.and_then(|line| {
            line.rsplit(' ')
                .next()?
                .strip_suffix('s')?
                .parse::<f64>()
                .ok()
        });
        let seconds = seconds.ok_or(format!(
            "the website example has not exactly one test {test}"
        ))?;
        Ok(Sample::alone(
            what,
            f64::from(SEEDS) / seconds,
            Target::AtLeast(200.0),
        ))
    };
    [
        (
            "simulation_of_the_controller_alone",
            "Simulated runs a second: the Website controller",
        ),
        (
            "simulation_with_pods",
            "The same with the built-in controllers, a node and pods",
        ),
    ]
    .into_iter()
    .map(rate)
    .collect()
}
