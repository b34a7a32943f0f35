//! An operator with three children for each of 2,000 objects, from nothing and after a restart.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Round, Samples, echo};
use crate::bench::api::{Api, Fallible, ensure, name};
use crate::bench::programs::{Framework, Operator};
use crate::bench::report::{Sample, Target};
use crate::bench::systems;

const OBJECTS: usize = 2000;
const SITES: &str = "/apis/bench.example.com/v1/namespaces/load/sites";
const CONFIGS: &str = "/api/v1/namespaces/load/configmaps";
const SERVICES: &str = "/api/v1/namespaces/load/services";
const DEPLOYMENTS: &str = super::placement::DEPLOYMENTS;
const IMAGE: &str = "example.com/web:1";

struct SitesMeasurement {
    cpu_seconds: f64,
    peak_megabytes: f64,
    requests_after_restart: f64,
}

pub(super) fn operator(round: &Round<'_>) -> Samples {
    let (ours, theirs) = (
        run(round, Framework::Trimtab)?,
        run(round, Framework::KubeRs)?,
    );
    let figure = |what: &str, of: fn(&SitesMeasurement) -> f64, most| {
        let what = format!("Operator with children, beside kube-rs: {what}");
        Sample::beside(&what, of(&ours), of(&theirs), Target::AtMost(most))
    };
    Ok(vec![
        figure("CPU s", |run| run.cpu_seconds, 0.5),
        figure("peak memory, MB", |run| run.peak_megabytes, 0.5),
        figure(
            "requests after a restart",
            |run| run.requests_after_restart,
            0.1,
        ),
    ])
}

fn run(round: &Round<'_>, framework: Framework) -> Fallible<SitesMeasurement> {
    let program = round
        .programs
        .operator(framework, Operator::Sites)?
        .release()?;
    let (definition, cluster) = (
        echo::definition(round, Operator::Sites)?,
        systems::kubernetes(0)?,
    );
    let api = Api::connect(&cluster.kubeconfig())?;
    api.create_namespace("load")?;
    api.define(&definition, SITES)?;
    let site = |number: usize| {
        json!({
            "apiVersion": "bench.example.com/v1", "kind": "Site", "metadata": { "name": format!("site-{number}") },
            "spec": { "image": IMAGE, "page": "x".repeat(1024) },
        })
    };
    api.create_all(SITES, &Vec::from_iter((0..OBJECTS).map(site)))?;

    let log = tempfile::NamedTempFile::new()?;
    let mut process = echo::start(&program, &cluster.kubeconfig(), log.path());
    await_quiet(&api, process.id())?;
    let cpu_seconds = systems::cpu_seconds(process.id())?;
    let peak_megabytes = systems::megabytes(&[process.id()], "VmHWM")?;
    check(&api)?;

    process.signal("TERM");
    crate::bench::support::wait_until("the operator stops", || process.exit_status());
    // What happens meanwhile must still be mended.
    let edit = |path: String, patch: Value| api.call("PATCH", &path, Some(&patch));
    edit(
        format!("{SITES}/site-0"),
        json!({ "spec": { "page": "new" } }),
    )?;
    edit(
        format!("{DEPLOYMENTS}/site-1"),
        json!({ "spec": { "replicas": 7 } }),
    )?;
    api.call("DELETE", &format!("{SERVICES}/site-2"), None)?;
    let before = requests(&api)?;
    process.restart();
    await_quiet(&api, process.id())?;
    // A watch is counted when it ends.
    process.kill();
    std::thread::sleep(Duration::from_secs(1));
    let requests_after_restart = requests(&api)? - before;
    check(&api)?;
    Ok(SitesMeasurement {
        cpu_seconds,
        peak_megabytes,
        requests_after_restart,
    })
}

/// Until the operator has used next to no CPU time for three seconds.
fn await_quiet(api: &Api, operator: u32) -> Fallible {
    let (started, mut used) = (Instant::now(), 0.0);
    loop {
        std::thread::sleep(Duration::from_secs(3));
        let before = std::mem::replace(&mut used, systems::cpu_seconds(operator)?);
        if used - before < 0.015 {
            return Ok(());
        }
        if started.elapsed() > Duration::from_secs(600) {
            return check(api).and(Err("the operator never rests".into()));
        }
    }
}

/// All that the server has answered. Its requests to itself add a few.
fn requests(api: &Api) -> Fallible<f64> {
    let metrics = api.text("/metrics")?;
    let counts = metrics
        .lines()
        .filter(|line| line.starts_with("apiserver_request_total{"));
    Ok(counts
        .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
        .sum())
}

fn check(api: &Api) -> Fallible {
    let mut sites = std::collections::BTreeMap::new();
    api.each(SITES, |site| {
        sites.insert(name(site).to_owned(), site.clone());
        let is_seen = site["status"]["observedGeneration"] == site["metadata"]["generation"];
        ensure(is_seen, || format!("{} has no current status", name(site)))
    })?;
    type IsRight = fn(&Value, &Value) -> bool;
    let children: [(&str, IsRight); 3] = [
        (CONFIGS, |site, child| {
            child["data"]["page"] == site["spec"]["page"]
        }),
        (SERVICES, |site, child| {
            child["spec"]["selector"]["site"] == name(site)
        }),
        (DEPLOYMENTS, |_, child| {
            let spec = &child["spec"];
            spec["replicas"] == 2 && spec["template"]["spec"]["containers"][0]["image"] == IMAGE
        }),
    ];
    children.into_iter().try_for_each(|(path, is_right)| {
        let mut count = 0;
        api.each(path, |child| {
            count += usize::from(sites.get(name(child)).is_some_and(|site| {
                child["metadata"]["ownerReferences"][0]["uid"] == site["metadata"]["uid"]
                    && is_right(site, child)
            }));
            Ok(())
        })?;
        ensure(count == OBJECTS, || {
            format!("{path} has {count} right children")
        })
    })
}
