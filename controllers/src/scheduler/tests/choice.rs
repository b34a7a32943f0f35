use super::*;

fn of(controller: &str, more: Value) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "x", "uid": controller, "controller": true});
    merged(more, json!({"metadata": {"ownerReferences": [owner]}}))
}

#[test]
fn the_emptiest_node_wins_and_a_container_without_requests_counts_as_a_small_one() {
    let mut fixture = Fixture::with_nodes(&["a", "b", "c"]);
    fixture.see_on("a", "big", asking(json!({"cpu": "2"})));
    assert_eq!(fixture.choices(&json!({})), "b c");
    (0..4).for_each(|number| fixture.see_on("b", &format!("silent-{number}"), json!({})));
    assert_eq!(fixture.choices(&json!({})), "c");
    fixture.delete("big");
    assert_eq!(fixture.choices(&json!({})), "a c");
}

#[test]
fn ties_are_broken_evenly() {
    let mut fixture = Fixture::with_nodes(&["a", "b", "c", "d", "e"]);
    fixture.see_on(
        "e",
        "sibling",
        of("web", asking(json!({"cpu": "0", "memory": "0"}))),
    );
    let mut wins = BTreeMap::<_, u32>::new();
    (0..2000).for_each(|_| {
        *wins
            .entry(fixture.probe(&of("web", json!({}))).unwrap())
            .or_default() += 1
    });
    assert!(
        wins.len() == 4 && wins.values().all(|count| (420..580).contains(count)),
        "{wins:?}"
    );
}

#[test]
fn preferred_node_affinity_outweighs_free_room_and_a_discouraging_taint_outweighs_both() {
    let prefer = |weight: u32, key: &str| json!({"weight": weight, "preference": {"matchExpressions": [{"key": key, "operator": "Exists"}]}});
    let affinity = json!({"preferredDuringSchedulingIgnoredDuringExecution": [prefer(3, "x"), prefer(2, "y"), prefer(2, "z")]});
    let pod = merged(
        asking(json!({"cpu": "1"})),
        json!({"spec": {"affinity": {"nodeAffinity": affinity}}}),
    );
    let mut fixture = Fixture::with_nodes(&["none"]);
    fixture.node("x", labelled(json!({"x": ""})));
    fixture.node("yz", labelled(json!({"y": "", "z": ""})));
    let discouraged = json!({"spec": {"taints": [{"key": "old", "effect": "PreferNoSchedule"}]}});
    fixture.node(
        "xyz",
        merged(labelled(json!({"x": "", "y": "", "z": ""})), discouraged),
    );
    for node in ["yz", "x", "none", "xyz"] {
        assert_eq!(
            fixture.spread(4, &pod),
            BTreeMap::from([(node.to_owned(), 4)])
        );
    }
}

#[test]
fn a_controllers_pods_are_spread_before_free_room_counts() {
    let mut fixture = Fixture::with_nodes(&["a", "b", "c"]);
    fixture.see_on("a", "big", asking(json!({"cpu": "3", "memory": "3Gi"})));
    assert_eq!(
        Vec::from_iter(fixture.spread(6, &of("web", json!({}))).into_values()),
        [2, 2, 2]
    );
}

#[test]
fn a_services_pods_are_spread_while_it_exists() {
    let mut fixture = Fixture::with_nodes(&["busy", "idle"]);
    let web = labelled(json!({"app": "web"}));
    fixture.see_on("busy", "big", asking(json!({"cpu": "3"})));
    fixture.see_on("idle", "first", web.clone());
    let selector = BTreeMap::from([("app".to_owned(), "web".to_owned())]);
    fixture
        .planner
        .see_service(&Key::new("elsewhere", "web"), Some(&selector));
    assert_eq!(fixture.choices(&web), "idle");
    fixture.planner.see_service(&key("web"), Some(&selector));
    assert_eq!(fixture.choices(&web), "busy");
    fixture.planner.see_service(&key("web"), None);
    assert_eq!(fixture.choices(&web), "idle");
}

/// The rankings are lazy, so this compares each choice with a look at every node, while pods and
/// nodes come and go.
#[test]
fn every_choice_is_one_that_a_full_scan_could_make() {
    let (mut fixture, mut rng) = (Fixture::new(), fastrand::Rng::with_seed(1));
    let mut millicores = BTreeMap::new();
    let mut placed: Vec<(String, String, u64)> = Vec::new();
    let mut refused = 0;
    for step in 0..4000 {
        if step < 40 || rng.u8(..50) == 0 {
            let (node, room) = (format!("n{}", step % 40), rng.u64(1..4) * 2000);
            fixture.node(
                &node,
                offering(json!({"cpu": format!("{room}m"), "memory": "1Ei"})),
            );
            millicores.insert(node, room);
        } else if rng.u8(..5) < 2 && !placed.is_empty() {
            fixture.delete(&placed.swap_remove(rng.usize(..placed.len())).0);
        } else {
            let (name, group) = (format!("p{step}"), rng.u64(..6));
            let ask = |group: u64| 200 + group % 2 * 300;
            let cost = |node: &String| {
                let here = || placed.iter().filter(|pod| pod.1 == *node).map(|pod| pod.2);
                let free =
                    millicores[node].checked_sub(here().map(ask).sum::<u64>() + ask(group))?;
                Some((
                    here().filter(|each| *each == group).count(),
                    10 - (free * 10 / millicores[node] + 9) / 2,
                ))
            };
            let pod = of(
                &group.to_string(),
                asking(json!({"cpu": format!("{}m", ask(group))})),
            );
            let node = fixture.place_named(&name, &pod).ok();
            assert_eq!(
                node.as_ref().map(|node| cost(node).unwrap()),
                millicores.keys().filter_map(cost).min()
            );
            match node {
                Some(node) => placed.push((name, node, group)),
                None => {
                    fixture.delete(&name);
                    refused += 1;
                }
            }
        }
    }
    assert!(refused > 0, "the cluster never filled");
}

/// Prints the cost of a choice at two sizes of cluster. Run it in a release build, with
/// `--ignored --nocapture`.
#[test]
#[ignore = "a measurement"]
fn measure_the_cost_of_a_choice() {
    for (nodes, pods) in [(500, 10_000), (5000, 150_000)] {
        let mut fixture = Fixture::new();
        (0..nodes).for_each(|node| {
            fixture.node(
                &format!("n{node}"),
                offering(json!({"cpu": "12", "memory": "32Gi"})),
            )
        });
        for pod in 0..pods {
            let group = pod % (pods / (nodes / 5));
            let requests = json!({"cpu": format!("{}m", 50 * (1 + group % 4)), "memory": "128Mi"});
            fixture.see(&format!("p{pod}"), of(&group.to_string(), asking(requests)));
        }
        let started = std::time::Instant::now();
        (0..pods).for_each(|pod| {
            assert!(matches!(
                fixture.decide(&format!("p{pod}")),
                Decision::Bind(_)
            ))
        });
        println!(
            "{nodes} nodes, {pods} pods: {:?} a pod",
            started.elapsed() / pods
        );
    }
}
