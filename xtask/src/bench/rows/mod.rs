//! The workloads.

mod applies;
mod authoring;
mod children;
mod echo;
mod kubelets;
mod placement;
mod pods;
mod scale;
mod steady;
mod watchers;

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use super::api::Fallible;
use super::programs::Programs;
use super::report::{Sample, Target};
use super::systems::{self, Trimtab};

type Samples = Fallible<Vec<Sample>>;
type Row = (&'static str, fn(&Round<'_>) -> Samples, Length);

#[derive(PartialEq)]
pub(super) enum Length {
    Short,
    /// It takes minutes, and so runs once.
    Long,
}

const ROWS: [Row; 18] = [
    ("pods", pods::embedded, Length::Short),
    ("etcd", pods::on_etcd, Length::Short),
    ("scale", scale::large, Length::Long),
    ("million", scale::million, Length::Long),
    ("kubelets", scale::with_kubelets, Length::Long),
    ("applies", applies::custom_objects, Length::Short),
    ("scheduler", pods::scheduler, Length::Long),
    ("echo", echo::operator, Length::Short),
    ("server", echo::server, Length::Short),
    ("children", children::operator, Length::Long),
    ("start", start, Length::Short),
    ("watchers", watchers::delivery, Length::Short),
    ("build", authoring::build_time, Length::Long),
    ("edit", authoring::edit_and_test, Length::Short),
    ("simulation", authoring::simulation, Length::Long),
    ("idle", steady::idle, Length::Long),
    ("fairness", steady::fairness, Length::Long),
    ("churn", steady::churn, Length::Long),
];

fn names() -> impl Iterator<Item = &'static str> {
    ROWS.iter().map(|(name, ..)| *name)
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
        .filter(|(name, ..)| is_wanted(name))
        .collect())
}

/// One round. A run that several rows compare with is made once.
pub(super) struct Round<'a> {
    programs: &'a Programs,
    kubernetes_pods: OnceCell<placement::PlacementMeasurement>,
    small_rate: OnceCell<f64>,
    kube_rs_echo: OnceCell<echo::EchoMeasurement>,
}

impl<'a> Round<'a> {
    pub(super) fn new(programs: &'a Programs) -> Self {
        let (kubernetes_pods, small_rate, kube_rs_echo) = Default::default();
        Self {
            programs,
            kubernetes_pods,
            small_rate,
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
