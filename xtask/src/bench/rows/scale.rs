//! Pods in large numbers, beside our own rate in a small cluster.

use std::time::{Duration, Instant};

use serde_json::json;

use super::kubelets::Kubelets;
use super::placement::{PODS, PlacementMeasurement};
use super::{Round, Samples, once, pods};
use crate::bench::api::{Api, Fallible, ensure};
use crate::bench::report::{Sample, Target, quantile};
use crate::bench::systems::{self, Trimtab};

struct Size {
    name: &'static str,
    nodes: usize,
    pods: usize,
    most_megabytes: f64,
    most_seconds_to_restart: f64,
}

const LARGE: Size = Size {
    name: "150,000 pods",
    nodes: 5000,
    pods: 150_000,
    most_megabytes: 800.0,
    most_seconds_to_restart: 10.0,
};
const MILLION: Size = Size {
    name: "1,001,000 pods",
    nodes: 35_000,
    pods: 1_001_000,
    most_megabytes: 5120.0,
    most_seconds_to_restart: 30.0,
};

pub(super) fn large(round: &Round<'_>) -> Samples {
    at(round, &LARGE)
}

pub(super) fn million(round: &Round<'_>) -> Samples {
    at(round, &MILLION)
}

fn at(round: &Round<'_>, size: &Size) -> Samples {
    // One small run is too short to judge a long one by.
    let small = *once(&round.small_rate, || {
        let rates = (0..5).map(|_| Ok(pods::small(round, &[])?.per_second));
        Ok(quantile(rates.collect::<Fallible<Vec<_>>>()?, 0.5))
    })?;
    let mut trimtab = Trimtab::start_capped(round.programs)?;
    let placed = pods::on_trimtab(&trimtab, size.nodes, size.pods)?;
    trimtab.restart()?;
    let ready = trimtab.ready_after.as_secs_f64();
    let scheduling = ready + seconds_to_bind_one(&trimtab.api()?)?;
    let peak_of_restart = systems::megabytes(&[trimtab.process.id()], "VmHWM")?;
    let mut kept = 0;
    trimtab.api()?.each(PODS, |pod| {
        kept += usize::from(pod["spec"]["nodeName"].is_string());
        Ok(())
    })?;
    ensure(kept == size.pods + 1, || {
        format!("{kept} bound pods are there after the restart")
    })?;

    let (what, memory) = (
        |figure| format!("{}: {figure}", size.name),
        Target::AtMost(size.most_megabytes),
    );
    Ok(vec![
        Sample::beside(
            &what("pods/s, beside our own at 10,000"),
            placed.per_second,
            small,
            Target::AtLeast(0.7),
        ),
        Sample::alone(&what("peak memory, MB"), placed.peak_megabytes, memory),
        Sample::alone(
            &what("restart until ready, s"),
            ready,
            Target::AtMost(size.most_seconds_to_restart),
        ),
        Sample::alone(
            &what("restart until a new pod is bound, s"),
            scheduling,
            Target::None,
        ),
        Sample::alone(
            &what("peak memory of the restart, MB"),
            peak_of_restart,
            memory,
        ),
    ])
}

fn seconds_to_bind_one(api: &Api) -> Fallible<f64> {
    let spec = json!({ "containers": [{ "name": "main", "image": "example.com/app:1" }] });
    let pod =
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "late" }, "spec": spec });
    let started = Instant::now();
    api.call("POST", PODS, Some(&pod))?;
    while api.get(&format!("{PODS}/late"))?["spec"]["nodeName"].is_null() {
        ensure(started.elapsed() < Duration::from_secs(600), || {
            "no pod is bound after the restart".to_owned()
        })?;
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(started.elapsed().as_secs_f64())
}

pub(super) fn with_kubelets(round: &Round<'_>) -> Samples {
    let run = |clients: usize| -> Fallible<PlacementMeasurement> {
        let trimtab = Trimtab::start_capped(round.programs)?;
        let kubelets = Kubelets::start(&trimtab.api()?, clients)?;
        let placed = pods::on_trimtab(&trimtab, LARGE.nodes, LARGE.pods)?;
        kubelets.check(if clients == 0 { 0 } else { LARGE.pods })?;
        Ok(placed)
    };
    let (with, without) = (run(LARGE.nodes)?, run(0)?);
    Ok(vec![
        Sample::beside(
            "150,000 pods with 5,000 node clients, beside none: pods/s",
            with.per_second,
            without.per_second,
            Target::AtLeast(0.7),
        ),
        Sample::alone(
            "The same: the load generator's % of the CPU time, with the clients",
            with.generator_percent,
            Target::None,
        ),
    ])
}
