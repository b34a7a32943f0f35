//! SIGKILL at random moments of rollouts.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Instant;

use serde_json::json;
use trimtab::Object;
use trimtab_api::{BoundPod, Pod};

use crate::settle::Store;

/// Every fourth wants a host port.
const DEPLOYMENTS: usize = 8;

fn manifests(pods: usize, version: usize) -> String {
    let deployment = |number: usize| {
        let labels = json!({"app": format!("app-{number}")});
        let port = json!({"containerPort": 80, "hostPort": if number.is_multiple_of(4) { 9000 + number } else { 0 }});
        let container = json!({
            "name": "main", "image": format!("app:{version}"), "ports": [port], "resources": {"requests": {"cpu": "100m"}},
        });
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": labels["app"]},
            "spec": {
                "replicas": pods / DEPLOYMENTS, "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
            },
        })
    };
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter((0..DEPLOYMENTS).map(deployment))}).to_string()
}

/// The keys and values under a folder, read from the database file itself.
fn stored(store: &Store, folder: &str) -> Vec<(String, Vec<u8>)> {
    let database = rusqlite::Connection::open(store.data_dir().join("store.db")).unwrap();
    let mut query = database
        .prepare("SELECT path, value FROM entries WHERE path LIKE ?")
        .unwrap();
    let rows = query.query_map([format!("{folder}/%")], |row| {
        Ok((row.get(0)?, row.get(1)?))
    });
    rows.unwrap().map(Result::unwrap).collect()
}

fn survives(pods: usize, kills: usize) {
    // There is no node to spare for a host port, so a stray claim would keep a pod from starting.
    let store = Store::new((pods / DEPLOYMENTS) as u32);
    store.succeed(&manifests(pods, 0));
    let started = Instant::now();
    store.succeed(&manifests(pods, 1));
    let rollout = started.elapsed();

    let (mut rng, mut version, mut killed, mut midway) = (fastrand::Rng::with_seed(1), 2, 0, 0);
    while killed < kills {
        let mut run = store
            .command(&manifests(pods, version))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(rollout.mul_f64(rng.f64()));
        run.kill().unwrap();
        let was_killed = run.wait().unwrap().signal().is_some();
        let stored_pods = stored(&store, "pods")
            .into_iter()
            .map(|(_, json)| serde_json::from_slice::<Pod>(&json).unwrap());
        let done = stored_pods
            .map(|pod| pod.is_ready() && pod.spec.containers[0].image == format!("app:{version}"));
        let done: Vec<bool> = done.collect();
        // Only a kill that leaves work undone counts.
        let unfinished = done != vec![true; pods];
        assert!(
            was_killed || !unfinished,
            "a run ended by itself before version {version} was rolled out"
        );
        killed += usize::from(unfinished);
        midway += usize::from(unfinished && done.contains(&true));
        // Half of the interrupted rollouts are resumed, and the others overtaken by the next.
        version += usize::from(!unfinished || rng.bool());
    }
    println!(
        "{kills} kills, {midway} with the newest version partly ready; a rollout takes {rollout:?}"
    );
    check_end_state(&store, pods, version);
}

fn check_end_state(store: &Store, wanted: usize, version: usize) {
    let pods = store.succeed(&manifests(wanted, version)).all::<Pod>();
    let mut per_app = BTreeMap::<_, usize>::new();
    for pod in &pods {
        assert!(
            pod.is_active()
                && pod.is_ready()
                && pod.spec.containers[0].image == format!("app:{version}"),
            "{pod:?}"
        );
        *per_app.entry(pod.label("app")).or_default() += 1;
    }
    assert_eq!(
        Vec::from_iter(per_app.into_values()),
        [wanted / DEPLOYMENTS; DEPLOYMENTS]
    );

    let bound = stored(store, "nodes")
        .into_iter()
        .map(|(_, json)| serde_json::from_slice::<BoundPod>(&json).unwrap());
    let mut bound: Vec<_> = bound
        .map(|pod| (pod.metadata.uid, pod.spec.node_name))
        .collect();
    bound.sort();
    let placed: BTreeSet<_> = pods
        .iter()
        .map(|pod| (pod.metadata.uid.clone(), pod.spec.node_name.clone()))
        .collect();
    assert_eq!(bound, Vec::from_iter(placed));

    let ports = pods.iter().map(|pod| {
        (
            &pod.spec.node_name,
            pod.spec.containers[0].ports[0].host_port,
        )
    });
    let ports: BTreeSet<_> = ports.filter(|(_, port)| *port != 0).collect();
    let claims = stored(store, "claims/ports");
    assert_eq!((ports.len(), claims.len()), (wanted / 4, wanted / 4));
    for (node, port) in ports {
        let names = |path: &str| {
            [node.clone(), port.to_string()]
                .iter()
                .all(|part| path.split('/').any(|each| each == part))
        };
        assert!(
            claims.iter().any(|(path, _)| names(path)),
            "port {port} of {node} is not claimed"
        );
    }
}

#[test]
fn a_few_kills_leave_exactly_the_wanted_pods() {
    survives(80, 6);
}

#[test]
#[ignore = "takes minutes: run it in a release build"]
fn fifty_kills_of_two_thousand_pods_leave_exactly_the_wanted_pods() {
    survives(2000, 50);
}
