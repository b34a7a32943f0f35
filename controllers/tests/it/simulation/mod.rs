//! The built-in controllers under crashes, lost replies and lagging caches. `TRIMTAB_SEEDS` sets
//! the number of seeds.

mod built_in;
mod invariants;
mod kube_rs;
mod published;
mod thorough;

use serde_json::Value;
use trimtab::prelude::*;
use trimtab::testing::{Failure, Simulation};
use trimtab_api::{Deployment, Pod, ReplicationController};
use trimtab_controllers::{builtins, simulated_nodes};

use self::invariants::*;

/// The seeds of the scripts that vary the first, which are slow in a debug build.
const FEW: u64 = 30;

fn on_nodes(count: u32) -> Simulation {
    Simulation::new(
        App::new("test")
            .with(builtins())
            .with(simulated_nodes(count)),
    )
    .invariant("no node is overfull", no_node_is_overfull)
    .invariant("no port is used twice", no_port_is_used_twice)
    .invariant("phases only advance", phases_only_advance())
}

/// Of a node's 4 cores.
fn pod_spec(cores: u32, host_port: u16) -> Value {
    let ports = json!([{"containerPort": 80, "hostPort": host_port}]);
    json!({"containers": [{"name": "main", "image": "app:1", "ports": ports, "resources": {"requests": {"cpu": cores}}}]})
}

fn deployment(name: &str, replicas: u32, pod_spec: Value, strategy: Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod_spec});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template, "strategy": strategy},
    })
}

fn rolling(surge: u32, unavailable: u32) -> Value {
    json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}})
}

fn image(image: &'static str) -> impl Fn(&mut Deployment) + Clone {
    move |deployment| deployment.spec.template.spec.containers[0].image = image.to_owned()
}

fn gate(replicas: u32) -> Value {
    let template = json!({"metadata": {"labels": {"app": "gate"}}, "spec": pod_spec(1, 443)});
    json!({
        "apiVersion": "v1", "kind": "ReplicationController", "metadata": {"name": "gate"},
        "spec": {"replicas": replicas, "template": template},
    })
}

/// Every controller has work. The nodes are full, so a new pod must wait for the room of an old
/// one.
fn rolling_update() -> Simulation {
    on_nodes(2)
        .apply(gate(1))
        .apply(deployment("web", 2, pod_spec(3, 0), rolling(1, 1)))
        .update("web", image("app:2"))
        .invariant("surge and availability", stays_within("web", 1, 3))
        .invariant("no extra replica", replicates_at_most(1))
}

#[test]
fn a_rolling_update_on_full_nodes_keeps_its_bounds() -> Result<(), Failure> {
    rolling_update().run()
}

#[test]
fn a_rolling_update_survives_a_crash_at_every_write() -> Result<(), Failure> {
    rolling_update().crash_at_every_write()
}

#[test]
fn an_undo_without_unavailable_pods_keeps_its_bounds() -> Result<(), Failure> {
    on_nodes(2)
        .apply(deployment("web", 3, pod_spec(2, 0), rolling(1, 0)))
        .update("web", image("app:2"))
        .update("web", image("app:1"))
        .invariant("surge and availability", stays_within("web", 3, 4))
        .seeds(FEW)
        .run()
}

#[test]
fn scaling_and_pausing_around_a_rollout_keep_the_widest_bounds() -> Result<(), Failure> {
    on_nodes(1)
        .apply(deployment("web", 2, pod_spec(1, 0), rolling(1, 0)))
        .update("web", |web: &mut Deployment| {
            image("app:2")(web);
            web.spec.min_ready_seconds = 1;
        })
        .update("web", |web: &mut Deployment| {
            (web.spec.paused, web.spec.replicas) = (true, 3)
        })
        .update("web", |web: &mut Deployment| {
            (web.spec.paused, web.spec.replicas) = (false, 2)
        })
        .invariant("surge and availability", stays_within("web", 2, 4))
        .seeds(FEW)
        .run()
}

#[test]
fn recreate_never_runs_two_versions() -> Result<(), Failure> {
    on_nodes(1)
        .apply(deployment(
            "db",
            2,
            pod_spec(1, 0),
            json!({"type": "Recreate"}),
        ))
        .update("db", image("app:2"))
        .update("db", image("app:1"))
        .invariant("one version", runs_one_version("db"))
        .seeds(FEW)
        .run()
}

#[test]
fn ports_room_and_anti_affinity_hold_while_pods_compete() -> Result<(), Failure> {
    let mut loner = pod_spec(1, 0);
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "loner"}}});
    loner["affinity"] =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let mut job = pod_spec(3, 0);
    job["restartPolicy"] = "Never".into();
    on_nodes(2)
        .apply(gate(3))
        .apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"}, "spec": job}))
        .apply(deployment("loner", 3, loner, rolling(0, 1)))
        .update("gate", |gate: &mut ReplicationController| {
            gate.spec.replicas = 1
        })
        .update("loner", |loner: &mut Deployment| loner.spec.replicas = 2)
        .delete::<Pod>("job")
        .invariant("no extra replica", replicates_at_most(3))
        .invariant("anti-affinity", one_per_node("loner"))
        .seeds(FEW)
        .run()
}
