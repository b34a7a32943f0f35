//! Every controller of the control plane in a thorough simulation, with each of its kinds explored.

use serde_json::Value;
use trimtab::prelude::*;
use trimtab::testing::{Failure, Fault, Simulation};
use trimtab_api::*;
use trimtab_controllers::{control_plane, simulated_nodes};

const SEEDS: u64 = 6;

fn on_nodes(count: u32) -> Simulation {
    Simulation::new(
        App::new("test")
            .with(control_plane())
            .with(simulated_nodes(count)),
    )
    .seeds(SEEDS)
}

fn object<K: Resource>(name: &str, spec: Value) -> Value {
    json!({ "apiVersion": K::kind().api_version(), "kind": K::kind().name(), "metadata": { "name": name }, "spec": spec })
}

fn workload<K: Resource>(name: &str, mut spec: Value) -> Value {
    spec["selector"] = json!({ "matchLabels": { "app": name } });
    spec["template"] = json!({ "metadata": { "labels": { "app": name } }, "spec": { "containers": [{ "name": "main", "image": "app:1" }] } });
    object::<K>(name, spec)
}

fn image(tag: u32) -> Value {
    json!({ "spec": { "template": { "spec": { "containers": [{ "name": "main", "image": format!("app:{tag}") }] } } } })
}

#[test]
fn deployments_endpoints_and_budgets() -> Result<(), Failure> {
    let selector = json!({ "app": "web" });
    on_nodes(2)
        .apply(object::<Service>(
            "web",
            json!({ "selector": selector, "ports": [{ "port": 80 }] }),
        ))
        .apply(object::<PodDisruptionBudget>(
            "web",
            json!({ "selector": { "matchLabels": selector }, "maxUnavailable": 1 }),
        ))
        .apply(workload::<Deployment>("web", json!({ "replicas": 1 })))
        .edit::<Deployment>("web", image(2))
        .explore::<Deployment>()
        .explore::<PodDisruptionBudget>()
        .run()
}

#[test]
fn edits_of_a_service() -> Result<(), Failure> {
    let mut pod = Pod::new("web", Container::new("main", "app:1"));
    pod.metadata = pod.metadata.with_label("app", "web");
    // As in Kubernetes, a Service that loses its selector keeps the endpoints that were last
    // written, also those from an old view. And nothing replaces this pod.
    let left_out = [
        Fault::StaleRestart,
        Fault::LateWrite,
        Fault::Hurry,
        Fault::PodFailure,
        Fault::Eviction,
        Fault::LostNode,
    ];
    left_out
        .into_iter()
        .fold(on_nodes(1), Simulation::without)
        .apply(json!(pod))
        .apply(object::<Service>(
            "web",
            json!({ "selector": { "app": "web" }, "ports": [{ "port": 80 }] }),
        ))
        .explore::<Service>()
        .run()
}

#[test]
fn stateful_sets_and_volumes() -> Result<(), Failure> {
    let claim = PersistentVolumeClaim::new("data", "1Gi".parse().unwrap());
    let policy = json!({ "whenScaled": "Delete", "whenDeleted": "Delete" });
    on_nodes(1)
        .apply(workload::<StatefulSet>("db", json!({ "replicas": 2, "volumeClaimTemplates": [claim], "persistentVolumeClaimRetentionPolicy": policy })))
        .update("db", |set: &mut StatefulSet| set.spec.replicas = 1)
        .update("db", |set: &mut StatefulSet| set.spec.replicas = 2)
        .explore::<StatefulSet>()
        .run()
}

#[test]
fn daemon_sets_and_replication_controllers() -> Result<(), Failure> {
    let mut replicated = workload::<ReplicationController>("old", json!({ "replicas": 1 }));
    replicated["spec"]["selector"] = json!({ "app": "old" });
    on_nodes(2)
        .apply(replicated)
        .apply(workload::<DaemonSet>("agent", json!({})))
        .edit::<DaemonSet>("agent", image(2))
        .explore::<DaemonSet>()
        .explore::<ReplicationController>()
        .run()
}

#[test]
fn jobs_namespaces_and_aggregated_roles() -> Result<(), Failure> {
    let job = json!({ "template": { "spec": { "restartPolicy": "Never", "containers": [{ "name": "main", "image": "app:1" }] } } });
    on_nodes(1)
        .apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
        .apply(
            "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, rules: [{apiGroups: [example.com], resources: [a], verbs: [get]}],
              metadata: {name: part, labels: {rbac.authorization.k8s.io/aggregate-to-admin: 'true'}}}",
        )
        .apply(object::<CronJob>("nightly", json!({ "schedule": "0 3 1 6 *", "jobTemplate": { "spec": job } })))
        .apply(object::<Job>("once", job))
        // As in Kubernetes, a late write or an old view may have a Job run one pod more.
.ignore_objects(|_: &Pod| true).ignore::<Job>(&["status.succeeded", "status.failed"])
.explore::<Job>()
        .explore::<CronJob>()
        .explore::<ClusterRole>()
        .run()
}
