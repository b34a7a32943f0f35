//! What trimtab does at rest, beside one huge rollout, and under an hour of churn.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::placement::{DEPLOYMENTS, PODS, deployment};
use super::{Round, Samples, pods};
use crate::bench::api::{Api, Fallible, ensure, text};
use crate::bench::report::{Sample, Target, quantile};
use crate::bench::support::wait_until;
use crate::bench::systems::{self, Trimtab};

const STATEFUL_SETS: &str = "/apis/apps/v1/namespaces/load/statefulsets";
const JOBS: &str = "/apis/batch/v1/namespaces/load/jobs";
const LEASES: &str = "/apis/coordination.k8s.io/v1/leases";

/// Two clusters at rest: one with many bound pods, and one whose workloads run.
pub(super) fn idle(round: &Round<'_>) -> Samples {
    const WATCHED: Duration = Duration::from_secs(60);
    let (_running, workloads) = start_with(round, "20", "web", 100)?;
    change_others(&workloads, 0, None)?;
    let trimtab = Trimtab::start(round.programs, &[])?;
    pods::on_trimtab(&trimtab, 500, 10_000)?;
    let (api, cpu) = (trimtab.api()?, || {
        systems::cpu_seconds(trimtab.process.id())
    });
    let (cpu_before, since) = (cpu()?, [revision(&api)?, revision(&workloads)?]);
    std::thread::sleep(WATCHED);
    let percent = 100.0 * (cpu()? - cpu_before) / WATCHED.as_secs_f64();
    Ok(vec![
        Sample::alone(
            "10,000 idle pods: % of a core",
            percent,
            Target::AtMost(1.0),
        ),
        Sample::alone(
            "10,000 idle pods: writes in a minute",
            writes_but_heartbeats(&api, since[0])?,
            Target::AtMost(0.0),
        ),
        Sample::alone(
            "An idle Deployment, StatefulSet and Job: writes in a minute",
            writes_but_heartbeats(&workloads, since[1])?,
            Target::AtMost(0.0),
        ),
    ])
}

fn revision(api: &Api) -> Fallible<u64> {
    Ok(api.version(PODS)?.parse()?)
}

fn writes_but_heartbeats(api: &Api, since: u64) -> Fallible<f64> {
    let (now, mut heartbeats) = (revision(api)?, 0);
    let leases = api.text(&format!(
        "{LEASES}?watch=true&timeoutSeconds=1&resourceVersion={since}"
    ))?;
    for event in leases.lines() {
        let event: Value = serde_json::from_str(event)?;
        heartbeats +=
            u64::from(text(&event["object"]["metadata"]["resourceVersion"]).parse::<u64>()? <= now);
    }
    Ok((now - since - heartbeats) as f64)
}

/// Gives a StatefulSet of ten pods a new image, runs a new Job of twenty, and waits for both.
fn change_others(api: &Api, tag: usize, job_seconds_kept: Option<u32>) -> Fallible {
    let mut set = deployment("set", 10, &pod(tag));
    set["kind"] = "StatefulSet".into();

    api.apply(STATEFUL_SETS, &set)?;
    let (name, mut spec) = (format!("job-{tag}"), pod(tag));
    spec["restartPolicy"] = "Never".into();
    let job = json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": name },
        "spec": { "completions": 20, "parallelism": 5, "ttlSecondsAfterFinished": job_seconds_kept, "template": { "spec": spec } },
    });
    api.call("POST", JOBS, Some(&job))?;
    wait_until("the StatefulSet and the Job are done", || {
        let set = api.get(&format!("{STATEFUL_SETS}/set")).ok()?;
        let job = api.get(&format!("{JOBS}/{name}")).ok()?;
        (is_rolled_out(&set) && job["status"]["succeeded"] == 20).then_some(())
    });
    Ok(())
}

fn pod(tag: usize) -> Value {
    json!({ "containers": [{ "name": "main", "image": format!("example.com/app:{tag}") }] })
}

fn is_rolled_out(deployment: &Value) -> bool {
    let (status, wanted) = (&deployment["status"], &deployment["spec"]["replicas"]);
    status["observedGeneration"] == deployment["metadata"]["generation"]
        && ["replicas", "updatedReplicas", "availableReplicas"]
            .iter()
            .all(|count| status[count] == *wanted)
}

/// Changes a Deployment's image, and gives the seconds that the rollout and the slowest read took.
fn roll(api: &Api, app: &str, tag: usize) -> Fallible<(f64, f64)> {
    let (path, started, mut slowest) = (
        format!("{DEPLOYMENTS}/{app}"),
        Instant::now(),
        Duration::ZERO,
    );
    api.call(
        "PATCH",
        &path,
        Some(&json!({ "spec": { "template": { "spec": pod(tag) } } })),
    )?;
    loop {
        let asked = Instant::now();
        let deployment = api.get(&path)?;
        slowest = slowest.max(asked.elapsed());
        if is_rolled_out(&deployment) {
            return Ok((started.elapsed().as_secs_f64(), slowest.as_secs_f64()));
        }
        ensure(started.elapsed() < Duration::from_secs(300), || {
            format!("{app} is stuck: {}", deployment["status"])
        })?;
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn start_with(
    round: &Round<'_>,
    nodes: &str,
    app: &str,
    replicas: usize,
) -> Fallible<(Trimtab, Api)> {
    let trimtab = Trimtab::start(round.programs, &["--simulated-nodes", nodes])?;
    let api = trimtab.api()?;
    api.create_namespace("load")?;
    api.call(
        "POST",
        DEPLOYMENTS,
        Some(&deployment(app, replicas, &pod(0))),
    )?;
    roll(&api, app, 0)?;
    Ok((trimtab, api))
}

pub(super) fn fairness(round: &Round<'_>) -> Samples {
    let (_trimtab, api) = start_with(round, "500", "small", 4)?;
    let (alone, _) = roll(&api, "small", 1)?;
    api.call(
        "POST",
        DEPLOYMENTS,
        Some(&deployment("huge", 50_000, &pod(0))),
    )?;
    let (mut rollouts, started) = (Vec::new(), Instant::now());
    while !is_rolled_out(&api.get(&format!("{DEPLOYMENTS}/huge"))?) {
        ensure(started.elapsed() < Duration::from_secs(600), || {
            "the huge Deployment is stuck".to_owned()
        })?;
        rollouts.push(roll(&api, "small", 2 + rollouts.len())?);
    }
    let [rollout, read] = [|of: &(f64, f64)| of.0, |of: &(f64, f64)| of.1]
        .map(|part| quantile(rollouts.iter().map(part), 1.0));
    Ok(vec![
        Sample::alone(
            "Beside scaling to 50,000 pods: longest delay of a rollout, s",
            rollout - alone,
            Target::AtMost(1.0),
        ),
        Sample::alone(
            "Beside scaling to 50,000 pods: slowest read, s",
            read,
            Target::AtMost(1.0),
        ),
    ])
}

/// Every five seconds it replaces the pods of a Deployment and a StatefulSet, and runs a Job. It
/// compares the peak of the last quarter of an hour with that of the second.
pub(super) fn churn(round: &Round<'_>) -> Samples {
    const ROLLOUTS: u32 = 720;
    const PERIOD: Duration = Duration::from_secs(5);
    let ((trimtab, api), started) = (start_with(round, "20", "churn", 500)?, Instant::now());
    let mut sizes = Vec::new();
    for number in 1..=ROLLOUTS {
        roll(&api, "churn", number as usize)?;
        change_others(&api, number as usize, Some(30))?;
        sizes.push([
            systems::megabytes(&[trimtab.process.id()], "VmRSS")?,
            trimtab.stored_megabytes()?,
        ]);
        std::thread::sleep((started + PERIOD * number).saturating_duration_since(Instant::now()));
    }
    let quarters: Vec<_> = sizes.chunks(ROLLOUTS as usize / 4).collect();
    let growth = |(which, what): (usize, &str)| {
        let peak =
            |quarter: usize| quantile(quarters[quarter].iter().map(|sizes| sizes[which]), 1.0);
        Sample::beside(
            &format!("An hour of churn, last quarter beside second: {what}"),
            peak(3),
            peak(1),
            Target::AtMost(1.1),
        )
    };
    Ok(["memory, MB", "database, MB"]
        .into_iter()
        .enumerate()
        .map(growth)
        .collect())
}
