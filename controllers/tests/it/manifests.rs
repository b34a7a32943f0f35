//! The example manifests, run as the README runs them.

use std::collections::BTreeSet;

use trimtab::Object;
use trimtab_api::{Node, Pod, PodPhase};

use crate::settle::{Store, example};

fn nodes_of<'a>(pods: &'a [Pod], app: &str) -> BTreeSet<&'a str> {
    pods.iter()
        .filter(|pod| pod.label("app") == Some(app))
        .map(|pod| pod.spec.node_name.as_str())
        .collect()
}

#[test]
fn a_second_run_keeps_the_pods_and_a_new_image_rolls_only_its_own() {
    let (store, shop) = (Store::new(3), example("shop.yaml"));
    let first = store.succeed(&shop).all::<Pod>();
    assert_eq!(
        first.iter().map(|pod| pod.status.phase).collect::<Vec<_>>(),
        [PodPhase::Running; 6]
    );
    assert_eq!(
        (
            nodes_of(&first, "storefront").len(),
            nodes_of(&first, "gateway").len()
        ),
        (3, 2)
    );
    assert_eq!(store.succeed(&shop).all::<Pod>(), first);

    let rolled = store
        .succeed(&shop.replace("storefront:1", "storefront:2"))
        .all::<Pod>();
    let (kept, new): (Vec<_>, Vec<_>) = rolled.iter().partition(|pod| first.contains(pod));
    assert!(
        kept.len() == 3
            && kept
                .iter()
                .all(|pod| pod.label("app") != Some("storefront"))
    );
    assert!(
        new.len() == 3
            && new
                .iter()
                .all(|pod| pod.is_ready() && pod.spec.containers[0].image.ends_with(":2"))
    );
}

#[test]
fn a_pod_that_fits_nowhere_fails_the_run_with_its_reason() {
    let settled = Store::new(3).settle(&example("too-big.yaml"));
    let why = "0/3 nodes are available: 3 Insufficient cpu";
    assert_eq!(settled.code, Some(1));
    assert!(
        settled.errors.contains("too-big") && settled.errors.contains(why),
        "{}",
        settled.errors
    );
    assert!(!settled.errors.contains("timed out"), "{}", settled.errors);
    let pods = settled.all::<Pod>();
    let verdict = pods[0].status.condition("PodScheduled").unwrap();
    assert_eq!(
        (verdict.reason.as_str(), verdict.message.as_str()),
        ("Unschedulable", why)
    );
}

#[test]
fn databases_keep_apart_and_workers_follow_them() {
    let pods = Store::new(5)
        .succeed(&example("placement.yaml"))
        .all::<Pod>();
    assert_eq!((pods.len(), nodes_of(&pods, "database").len()), (9, 3));
    assert!(nodes_of(&pods, "worker").is_subset(&nodes_of(&pods, "database")));
}

#[test]
fn with_fewer_simulated_nodes_the_pods_move_to_those_that_are_left() {
    let mut store = Store::new(6);
    store.succeed(&example("shop.yaml"));
    store.nodes = 2;
    let settled = store.succeed(&example("shop.yaml"));
    let (nodes, pods) = (settled.all::<Node>(), settled.all::<Pod>());
    assert_eq!((nodes.len(), pods.len()), (2, 6));
    assert!(pods.iter().all(|pod| pod.is_ready() && nodes.iter().any(|node| node.name() == pod.spec.node_name)));
}
