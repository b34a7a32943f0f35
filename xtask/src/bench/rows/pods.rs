//! The rate at which pods are made and bound.

use std::time::Instant;

use etcd_client::{Compare, CompareOp, Txn, TxnOp};
use futures::{StreamExt, TryStreamExt, stream};

use super::placement::{self, PlacementMeasurement};
use super::{Round, Samples, once};
use crate::bench::api::{Api, Fallible, ensure};
use crate::bench::report::{Sample, Target};
use crate::bench::support::{Etcd, Process};
use crate::bench::systems::{self, Trimtab};

const NODES: usize = 500;
const PODS: usize = 10_000;
/// A create, a bind and an event.
const WRITES_PER_POD: f64 = 3.0;

pub(super) fn on_trimtab(
    trimtab: &Trimtab,
    nodes: usize,
    pods: usize,
) -> Fallible<PlacementMeasurement> {
    with_every_event(placement::run(
        &trimtab.api()?,
        nodes,
        pods,
        &[trimtab.process.id()],
    )?)
}

fn with_every_event(placed: PlacementMeasurement) -> Fallible<PlacementMeasurement> {
    ensure(placed.late_events == 0, || {
        format!("{} pods have no Scheduled event", placed.late_events)
    })?;
    Ok(placed)
}

pub(super) fn small(round: &Round<'_>, flags: &[&str]) -> Fallible<PlacementMeasurement> {
    on_trimtab(&Trimtab::start(round.programs, flags)?, NODES, PODS)
}

fn theirs<'a>(round: &'a Round<'_>) -> Fallible<&'a PlacementMeasurement> {
    once(&round.kubernetes_pods, || {
        let cluster = systems::kubernetes(2)?;
        placement::run(
            &Api::connect(&cluster.kubeconfig())?,
            NODES,
            PODS,
            &systems::processes(&cluster),
        )
    })
}

pub(super) fn embedded(round: &Round<'_>) -> Samples {
    let (ours, theirs) = (small(round, &[])?, theirs(round)?);
    Ok(vec![
        Sample::beside(
            "10,000 pods, embedded store: pods/s",
            ours.per_second,
            theirs.per_second,
            Target::AtLeast(100.0),
        ),
        Sample::beside(
            "The same: peak memory, MB",
            ours.peak_megabytes,
            theirs.peak_megabytes,
            Target::AtMost(1.0 / 12.0),
        ),
        Sample::alone(
            "The same: the load generator's % of the CPU time",
            ours.generator_percent,
            Target::None,
        ),
    ])
}

pub(super) fn on_etcd(round: &Round<'_>) -> Samples {
    let start = || Etcd::start().ok_or("etcd is missing");
    let ours = {
        let etcd = start()?;
        small(round, &["--etcd", &etcd.url()])?.per_second
    };
    let alone = commits_per_second(&start()?)?;
    Ok(vec![
        Sample::beside(
            "10,000 pods, etcd: pods/s",
            ours,
            theirs(round)?.per_second,
            Target::AtLeast(15.0),
        ),
        Sample::beside(
            "The same: transactions/s, beside etcd alone",
            ours * WRITES_PER_POD,
            alone,
            Target::AtLeast(0.8),
        ),
    ])
}

/// Create-if-absent transactions of one kilobyte, 256 at a time, with nobody watching.
fn commits_per_second(etcd: &Etcd) -> Fallible<f64> {
    const COMMITS: usize = 30_000;
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            let (client, started) = (
                etcd_client::Client::connect(etcd.urls(), None).await?,
                Instant::now(),
            );
            let commit = |number: usize| {
                let (mut client, key) = (client.kv_client(), format!("/load/{number}"));
                let absent = Compare::version(key.clone(), CompareOp::Equal, 0);
                async move {
                    client
                        .txn(Txn::new().when([absent]).and_then([TxnOp::put(
                            key,
                            [b'x'; 1024],
                            None,
                        )]))
                        .await
                        .map(drop)
                }
            };
            stream::iter(0..COMMITS)
                .map(commit)
                .buffer_unordered(256)
                .try_collect::<()>()
                .await?;
            Ok(COMMITS as f64 / started.elapsed().as_secs_f64())
        })
}

pub(super) fn scheduler(round: &Round<'_>) -> Samples {
    let theirs = theirs(round)?
        .cpu_seconds
        .last()
        .copied()
        .unwrap_or_default();
    let (cluster, data) = (systems::kubernetes(1)?, tempfile::tempdir()?);
    let places = [
        format!("--kubeconfig={}", cluster.kubeconfig().display()),
        format!("--data-dir={}", data.path().display()),
    ];
    let flags = [
        "run",
        &places[0],
        &places[1],
        "--controllers=scheduler",
        "--scheduler-name=default-scheduler",
    ];
    let scheduler = Process::start(round.programs.trimtab()?, &flags, &data.path().join("log"));
    let ours = with_every_event(placement::run(
        &Api::connect(&cluster.kubeconfig())?,
        NODES,
        PODS,
        &[scheduler.id()],
    )?)?;
    let ours = ours.cpu_seconds.iter().sum();
    Ok(vec![Sample::beside(
        "Scheduler on kube-apiserver, beside kube-scheduler: CPU s",
        ours,
        theirs,
        Target::AtMost(0.1),
    )])
}
