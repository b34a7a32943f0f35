//! Many small Deployments with rules about other pods: the choice stays right, and its cost stays
//! flat.

use super::*;
use crate::scheduler::work;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn with_nodes(count: usize) -> Fixture {
    let mut fixture = Fixture::new();
    for node in 0..count {
        let labels = labelled(json!({"zone": (node % 3).to_string(), "os": "linux"}));
        fixture.node(
            &format!("n{node}"),
            merged(labels, offering(json!({"cpu": "1000", "memory": "1000Gi"}))),
        );
    }
    fixture
}

fn member(app: &str, spec: Value) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app, "controller": true});
    json!({"metadata": {"labels": {"all": "x", "app": app, app: ""}, "ownerReferences": [owner]}, "spec": spec})
}

/// The pods of an app, in each way to select them.
fn selector(way: usize, app: &str) -> Value {
    match way % 4 {
        0 => json!({"matchLabels": {"app": app}}),
        1 => json!({"matchLabels": {"all": "x", "app": app}}),
        2 => {
            json!({"matchExpressions": [{"key": "app", "operator": "In", "values": [app, "absent"]}]})
        }
        _ => {
            json!({"matchLabels": {"all": "x"}, "matchExpressions": [{"key": app, "operator": "Exists"}]})
        }
    }
}

fn rule(form: &str, topology: &str, selector: Value) -> Value {
    let term = json!({"labelSelector": selector, "topologyKey": topology});
    match form.split_once(' ') {
        Some(("required", kind)) => json!({"affinity": {kind: {REQUIRED: [term]}}}),
        Some((_, kind)) => {
            let terms = json!([{"weight": 5, "podAffinityTerm": term}]);
            json!({"affinity": {kind: {"preferredDuringSchedulingIgnoredDuringExecution": terms}}})
        }
        None => {
            json!({"topologySpreadConstraints": [merged(term, json!({"maxSkew": 1, "whenUnsatisfiable": form}))]})
        }
    }
}

#[test]
fn a_deployment_costs_no_more_among_many() {
    for (form, topology) in [
        ("required podAntiAffinity", "host"),
        ("required podAntiAffinity", "zone"),
        ("required podAffinity", "host"),
        ("preferred podAffinity", "host"),
        ("preferred podAntiAffinity", "os"),
        ("DoNotSchedule", "host"),
        ("DoNotSchedule", "zone"),
        ("ScheduleAnyway", "absent"),
    ] {
        let looks = |deployments: usize| {
            let mut fixture = with_nodes(deployments / 2);
            work::take();
            for number in 0..deployments {
                let app = format!("a{number}");
                fixture.spread(
                    3,
                    &member(&app, rule(form, topology, selector(number, &app))),
                );
            }
            work::take() as f64 / deployments as f64
        };
        let (few, many) = (looks(40), looks(320));
        assert!(
            many < 1.5 * few,
            "{form} by {topology}: {few} looks among few, {many} among many"
        );
    }
}

#[test]
fn the_indexes_miss_no_pod_and_no_term_while_pods_come_and_go() {
    let (mut fixture, mut rng) = (with_nodes(6), fastrand::Rng::with_seed(3));
    // The name, the node, the app and the app that its anti-affinity selects.
    let mut placed: Vec<(String, String, usize, usize)> = Vec::new();
    let mut refused = 0;
    for step in 0..1500 {
        if rng.u8(..5) < 2 && !placed.is_empty() {
            fixture.delete(&placed.swap_remove(rng.usize(..placed.len())).0);
            continue;
        }
        let (name, app, repelled) = (format!("p{step}"), rng.usize(..12), rng.usize(..12));
        // The extra term selects the same pods, and makes more domain counts than are kept.
        let mut selector = selector(rng.usize(..4), &format!("a{repelled}"));
        let extra = json!({"key": format!("absent-{}", rng.u8(..20)), "operator": "DoesNotExist"});
        let terms = selector["matchExpressions"]
            .as_array()
            .into_iter()
            .flatten()
            .cloned()
            .chain([extra]);
        selector["matchExpressions"] = terms.collect();
        let pod = member(
            &format!("a{app}"),
            rule("required podAntiAffinity", "host", selector),
        );
        let is_free = |node: &str| {
            !placed
                .iter()
                .any(|it| it.1 == node && (it.2 == repelled || it.3 == app))
        };
        match fixture.place_named(&name, &pod) {
            Ok(node) => {
                assert!(is_free(&node), "step {step}");
                placed.push((name, node, app, repelled));
            }
            Err(why) => {
                assert!(
                    !(0..6).any(|node| is_free(&format!("n{node}"))),
                    "step {step}: {why}"
                );
                fixture.delete(&name);
                refused += 1;
            }
        }
    }
    assert!(refused > 0, "no pod was ever kept off every node");
}

#[test]
fn a_preferred_neighbour_counts_only_while_its_node_fits_and_is_not_discouraged() {
    let (mut fixture, pod) = (
        with_nodes(3),
        member(
            "web",
            rule("preferred podAffinity", "host", selector(0, "db")),
        ),
    );
    fixture.see_on("n1", "db", member("db", json!({})));
    assert_eq!(fixture.choices(&pod), "n1");
    for effect in ["PreferNoSchedule", "NoSchedule"] {
        fixture.node(
            "n1",
            json!({"spec": {"taints": [{"key": "old", "effect": effect}]}}),
        );
        assert_eq!(fixture.choices(&pod), "n0 n2");
    }
}
