//! An operator that copies a field to the status, on 10,000 objects that exist when it starts.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

use super::{Round, Samples, once};
use crate::bench::api::{Api, Fallible, Watch, name};
use crate::bench::programs::{Framework, Operator};
use crate::bench::report::{Sample, Target, quantile};
use crate::bench::support::Process;
use crate::bench::systems::{self, Trimtab};

const OBJECTS: i64 = 10_000;
const EDITS: i64 = 200;
const ECHOES: &str = "/apis/bench.example.com/v1/namespaces/load/echoes";

pub(super) struct EchoMeasurement {
    seconds: f64,
    cpu_seconds: f64,
    peak_megabytes: f64,
    reactions_in_milliseconds: Vec<f64>,
}

/// The CRD that the peer prints, for both operators.
pub(super) fn definition(round: &Round<'_>, operator: Operator) -> Fallible<Value> {
    let peer = round
        .programs
        .operator(Framework::KubeRs, operator)?
        .release()?;
    Ok(serde_json::from_slice(
        &Command::new(peer).arg("crd").output()?.stdout,
    )?)
}

pub(super) fn start(program: &Path, kubeconfig: &Path, log: &Path) -> Process {
    let arguments = [
        "run".as_ref(),
        "--kubeconfig".as_ref(),
        kubeconfig.as_os_str(),
    ];
    Process::start(program, &arguments, log)
}

fn run(round: &Round<'_>, framework: Framework, kubeconfig: &Path) -> Fallible<EchoMeasurement> {
    let program = round
        .programs
        .operator(framework, Operator::Echo)?
        .release()?;
    let api = Api::connect(kubeconfig)?;
    api.create_namespace("load")?;
    api.define(&definition(round, Operator::Echo)?, ECHOES)?;
    let echo = |value: i64| {
        let (metadata, spec) = (
            json!({ "name": format!("echo-{value}") }),
            json!({ "value": value, "payload": "x".repeat(1024) }),
        );
        json!({ "apiVersion": "bench.example.com/v1", "kind": "Echo", "metadata": metadata, "spec": spec })
    };
    api.create_all(ECHOES, &(1..=OBJECTS).map(echo).collect::<Vec<_>>())?;
    let (mut watch, log) = (
        api.watch(ECHOES, "", "application/json")?,
        tempfile::NamedTempFile::new()?,
    );

    let started = Instant::now();
    let process = start(&program, kubeconfig, log.path());
    await_values(
        &mut watch,
        (1..=OBJECTS)
            .map(|value| (format!("echo-{value}"), value))
            .collect(),
    )?;
    let (seconds, cpu_seconds) = (
        started.elapsed().as_secs_f64(),
        systems::cpu_seconds(process.id())?,
    );
    let peak_megabytes = systems::megabytes(&[process.id()], "VmHWM")?;

    let reaction = |number: i64| {
        let started = Instant::now();
        api.call(
            "PATCH",
            &format!("{ECHOES}/echo-{number}"),
            Some(&json!({ "spec": { "value": -1 } })),
        )?;
        await_values(&mut watch, BTreeMap::from([(format!("echo-{number}"), -1)]))?;
        Ok(started.elapsed().as_secs_f64() * 1000.0)
    };
    let reactions_in_milliseconds = (1..=EDITS).map(reaction).collect::<Fallible<_>>()?;
    Ok(EchoMeasurement {
        seconds,
        cpu_seconds,
        peak_megabytes,
        reactions_in_milliseconds,
    })
}

fn await_values(watch: &mut Watch, mut wanted: BTreeMap<String, i64>) -> Fallible {
    while !wanted.is_empty() {
        let event: Value = serde_json::from_str(watch.next()?)?;
        let echo = &event["object"];
        if wanted
            .get(name(echo))
            .is_some_and(|value| echo["status"]["value"] == *value)
        {
            wanted.remove(name(echo));
        }
    }
    Ok(())
}

fn on_kubernetes(round: &Round<'_>, framework: Framework) -> Fallible<EchoMeasurement> {
    run(round, framework, &systems::kubernetes(0)?.kubeconfig())
}

fn theirs<'a>(round: &'a Round<'_>) -> Fallible<&'a EchoMeasurement> {
    once(&round.kube_rs_echo, || {
        on_kubernetes(round, Framework::KubeRs)
    })
}

pub(super) fn operator(round: &Round<'_>) -> Samples {
    let (ours, theirs) = (on_kubernetes(round, Framework::Trimtab)?, theirs(round)?);
    let figure = |what: &str, of: fn(&EchoMeasurement) -> f64, most| {
        Sample::beside(
            &format!("Echo operator, beside kube-rs: {what}"),
            of(&ours),
            of(theirs),
            Target::AtMost(most),
        )
    };
    Ok(vec![
        figure("CPU s", |run| run.cpu_seconds, 0.5),
        figure("peak memory, MB", |run| run.peak_megabytes, 0.4),
        figure("overall, s", |run| run.seconds, 1.0),
        figure(
            "median reaction, ms",
            |run| quantile(run.reactions_in_milliseconds.clone(), 0.5),
            1.0,
        ),
        figure(
            "p99 reaction, ms",
            |run| quantile(run.reactions_in_milliseconds.clone(), 0.99),
            1.0,
        ),
    ])
}

pub(super) fn server(round: &Round<'_>) -> Samples {
    let ours = run(
        round,
        Framework::KubeRs,
        &Trimtab::start(round.programs, &[])?.kubeconfig(),
    )?;
    let what = "kube-rs operator on our server, beside kube-apiserver: s";
    Ok(vec![Sample::beside(
        what,
        ours.seconds,
        theirs(round)?.seconds,
        Target::AtMost(0.25),
    )])
}
