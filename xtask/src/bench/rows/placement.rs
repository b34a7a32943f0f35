//! Creates nodes and Deployments, times how long it takes until every pod is bound, and checks each
//! placement.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::bench::api::{Api, Fallible, METADATA_ONLY, ensure, name, text};
use crate::bench::systems;

pub(super) const PODS: &str = "/api/v1/namespaces/load/pods";
pub(super) const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/load/deployments";
pub(super) const ADDED: &str = r#"{"type":"ADDED""#;
const EVENTS: &str = "/api/v1/namespaces/load/events";
const EVENT_GRACE: Duration = Duration::from_secs(5);
/// A larger load outlasts its first events, which expire after two minutes.
const MOST_PODS_WITH_LISTED_EVENTS: usize = 200_000;
const NODE_MILLICORES: usize = 12_000;
const NODE_PODS: usize = 110;
const ZONES: usize = 3;

pub(super) struct PlacementMeasurement {
    pub(super) per_second: f64,
    /// Of each process that was named.
    pub(super) cpu_seconds: Vec<f64>,
    pub(super) peak_megabytes: f64,
    /// Of the CPU time that it and those processes used.
    pub(super) generator_percent: f64,
    /// How many pods had no `Scheduled` event five seconds after the last bind.
    pub(super) late_events: usize,
}

fn node(number: usize) -> Value {
    let room = json!({ "cpu": format!("{NODE_MILLICORES}m"), "memory": "32Gi", "pods": NODE_PODS.to_string() });
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": { "name": format!("node-{number}"), "labels": { "zone": format!("z{}", number % ZONES) } },
        "status": { "capacity": room, "allocatable": room, "conditions": [{ "type": "Ready", "status": "True" }] },
    })
}

pub(super) fn deployment(app: &str, replicas: usize, pod: &Value) -> Value {
    let template = json!({ "metadata": { "labels": { "app": app } }, "spec": pod });
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": app },
        "spec": { "replicas": replicas, "selector": { "matchLabels": { "app": app } }, "template": template },
    })
}

/// Of every four applications, one is tied to a zone and another wants a host port, which it shares
/// with one other.
struct Application(usize);

impl Application {
    fn millicores(&self) -> usize {
        50 * (1 + self.0 % 4)
    }

    fn host_port(&self) -> Option<usize> {
        self.0.is_multiple_of(4).then_some(9000 + self.0 / 8)
    }

    fn zone(&self) -> Option<usize> {
        (self.0 % 4 == 1).then_some(self.0 % ZONES)
    }

    fn deployment(&self, replicas: usize) -> Value {
        let app = format!("app-{}", self.0);
        let container = json!({
            "name": "main", "image": format!("example.com/{app}:1"),
            "ports": [{ "containerPort": 8080, "hostPort": self.host_port() }],
            "env": [{ "name": "MODE", "value": "production" }],
            "resources": { "requests": { "cpu": format!("{}m", self.millicores()), "memory": "128Mi" } },
        });
        let selector = self
            .zone()
            .map(|zone| json!({ "zone": format!("z{zone}") }));
        deployment(
            &app,
            replicas,
            &json!({ "containers": [container], "nodeSelector": selector }),
        )
    }
}

pub(super) fn run(
    api: &Api,
    nodes: usize,
    pods: usize,
    processes: &[u32],
) -> Fallible<PlacementMeasurement> {
    let replicas = nodes / 5;
    let deployments: Vec<_> = (0..pods / replicas)
        .map(|number| Application(number).deployment(replicas))
        .collect();
    api.create_namespace("load")?;
    api.create_all("/api/v1/nodes", &(0..nodes).map(node).collect::<Vec<_>>())?;
    let mut watch = api.watch(PODS, "&fieldSelector=spec.nodeName!%3D", METADATA_ONLY)?;
    let followed = (pods > MOST_PODS_WITH_LISTED_EVENTS)
        .then(|| follow_events(api))
        .transpose()?;
    let cpu = || {
        processes
            .iter()
            .chain([&std::process::id()])
            .map(|process| systems::cpu_seconds(*process))
            .collect::<Fallible<Vec<_>>>()
    };

    let (started, cpu_before) = (Instant::now(), cpu()?);
    std::thread::scope(|scope| {
        let creation = scope.spawn(|| api.create_all(DEPLOYMENTS, &deployments));
        let mut bound = 0;
        while bound < pods {
            bound += usize::from(watch.next()?.starts_with(ADDED));
        }
        creation.join().map_err(|_| "a thread panicked")?
    })?;
    let per_second = pods as f64 / started.elapsed().as_secs_f64();
    let mut cpu_seconds: Vec<f64> = cpu()?
        .iter()
        .zip(cpu_before)
        .map(|(after, before)| after - before)
        .collect();
    let total: f64 = cpu_seconds.iter().sum();
    let generator_percent = 100.0 * cpu_seconds.pop().unwrap_or_default() / total;
    let peak_megabytes = systems::megabytes(processes, "VmHWM")?;

    std::thread::sleep(EVENT_GRACE);
    let announced = match followed {
        Some(count) => count.load(Ordering::Relaxed),
        None => list_events(api)?,
    };
    check(api, nodes, replicas, deployments.len())?;
    Ok(PlacementMeasurement {
        per_second,
        cpu_seconds,
        peak_megabytes,
        generator_percent,
        late_events: pods.saturating_sub(announced),
    })
}

/// How many pods have a `Scheduled` event.
fn list_events(api: &Api) -> Fallible<usize> {
    let mut announced = BTreeSet::new();
    api.each(EVENTS, |event| {
        announced.extend(
            (event["reason"] == "Scheduled")
                .then(|| text(&event["involvedObject"]["name"]).to_owned()),
        );
        Ok(())
    })?;
    Ok(announced.len())
}

/// Counts the `Scheduled` events that are stored, for as long as the server runs.
fn follow_events(api: &Api) -> Fallible<Arc<AtomicUsize>> {
    let mut watch = api.watch(EVENTS, "&fieldSelector=reason%3DScheduled", METADATA_ONLY)?;
    let count = Arc::<AtomicUsize>::default();
    let counted = count.clone();
    std::thread::spawn(move || {
        while let Ok(event) = watch.next() {
            counted.fetch_add(usize::from(event.starts_with(ADDED)), Ordering::Relaxed);
        }
    });
    Ok(count)
}

/// Judges by what was asked for, not by what the pods say of it.
fn check(api: &Api, nodes: usize, replicas: usize, applications: usize) -> Fallible {
    let (mut per_application, mut per_node, mut ports) =
        (BTreeMap::new(), BTreeMap::new(), BTreeSet::new());
    api.each(PODS, |pod| {
        let number = |of: &Value| {
            text(of)
                .rsplit('-')
                .next()
                .and_then(|number| number.parse::<usize>().ok())
        };
        let node = number(&pod["spec"]["nodeName"]).filter(|node| *node < nodes);
        let (node, application) = node
            .zip(number(&pod["metadata"]["labels"]["app"]))
            .ok_or("a pod is on no node")?;
        *per_application.entry(application).or_insert(0) += 1;
        let (application, (count, millicores)) = (
            Application(application),
            per_node.entry(node).or_insert((0, 0)),
        );
        (*count, *millicores) = (*count + 1, *millicores + application.millicores());
        ensure(
            *count <= NODE_PODS && *millicores <= NODE_MILLICORES,
            || format!("node-{node} is overfull"),
        )?;
        ensure(
            application.zone().is_none_or(|zone| zone == node % ZONES),
            || format!("{} is in the wrong zone", name(pod)),
        )?;
        let is_free = application
            .host_port()
            .is_none_or(|port| ports.insert((node, port)));
        ensure(is_free, || {
            format!("a host port is used twice on node-{node}")
        })
    })?;
    let complete = per_application
        .values()
        .filter(|count| **count == replicas)
        .count();
    ensure(complete == applications, || {
        format!("only {complete} of {applications} Deployments have {replicas} pods")
    })
}
