use super::*;

fn refusal(why: &str) -> Result<String, String> {
    Err(format!("0/1 nodes are available: 1 {why}"))
}

#[test]
fn requests_add_up_to_exactly_what_the_node_has() {
    let mut fixture = Fixture::new();
    fixture.node(
        "a",
        offering(json!({"cpu": "1", "memory": "1Gi", "pods": "3"})),
    );
    fixture
        .place(&asking(json!({"cpu": "600m", "memory": "512Mi"})))
        .unwrap();
    assert_eq!(
        fixture.probe(&asking(json!({"cpu": "401m"}))),
        refusal("Insufficient cpu")
    );
    assert_eq!(
        fixture.probe(&asking(json!({"memory": "513Mi"}))),
        refusal("Insufficient memory")
    );
    fixture
        .place(&asking(json!({"cpu": "0.4", "memory": "0.5Gi"})))
        .unwrap();
    fixture
        .place(&json!({}))
        .expect("a pod that asks for nothing needs only the count");
    assert_eq!(fixture.probe(&json!({})), refusal("Too many pods"));
}

#[test]
fn ended_pods_take_no_room_and_terminating_ones_do() {
    let (mut fixture, all) = (Fixture::with_nodes(&["a"]), asking(json!({"cpu": "4"})));
    fixture.see_on(
        "a",
        "old",
        merged(
            all.clone(),
            json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}),
        ),
    );
    assert_eq!(fixture.choices(&all), "");
    for phase in ["Succeeded", "Failed"] {
        fixture.see_on(
            "a",
            "old",
            merged(all.clone(), json!({"status": {"phase": phase}})),
        );
        assert_eq!(fixture.choices(&all), "a");
    }
}

#[test]
fn init_containers_sidecars_overhead_and_pod_level_requests_count() {
    let container = |cpu: &str| json!({"name": "c", "resources": {"requests": {"cpu": cpu}}});
    let sidecar = |cpu: &str| merged(container(cpu), json!({"restartPolicy": "Always"}));
    let table = [
        (json!({"containers": [container("1"), container("2")]}), 3),
        (
            json!({"containers": [container("1")], "initContainers": [container("3"), container("2")]}),
            3,
        ),
        (
            json!({"containers": [container("2")], "initContainers": [sidecar("1")]}),
            3,
        ),
        (
            json!({"containers": [container("1")], "initContainers": [sidecar("1"), container("3")]}),
            4,
        ),
        (
            json!({"containers": [container("1")], "initContainers": [container("3"), sidecar("1")]}),
            3,
        ),
        (
            json!({"containers": [container("1")], "overhead": {"cpu": "1"}}),
            2,
        ),
        (
            json!({"containers": [container("1")], "resources": {"requests": {"cpu": "3"}}}),
            3,
        ),
    ];
    for (spec, cores) in table {
        let mut fixture = Fixture::new();
        fixture.node("enough", offering(json!({"cpu": cores.to_string()})));
        fixture.node(
            "short",
            offering(json!({"cpu": format!("{}m", cores * 1000 - 1)})),
        );
        assert_eq!(fixture.choices(&json!({"spec": spec})), "enough", "{spec}");
    }
}

#[test]
fn an_extended_resource_must_be_offered() {
    let (mut fixture, gpu) = (
        Fixture::with_nodes(&["plain"]),
        asking(json!({"example.com/gpu": "1"})),
    );
    fixture.node("gpu", offering(json!({"example.com/gpu": "1"})));
    assert_eq!(fixture.place(&gpu).unwrap(), "gpu");
    assert_eq!(
        fixture.place(&gpu).unwrap_err(),
        "0/2 nodes are available: 2 Insufficient example.com/gpu"
    );
}

#[test]
fn an_amount_past_64_bits_fits_no_node_and_leaves_no_trace() {
    let mut fixture = Fixture::new();
    fixture.node("a", offering(json!({"cpu": "1e30", "memory": "1e30"})));
    for huge in [
        "9223372036854775807",
        "9223372036854775808",
        "18446744073709551616",
        "8Ei",
        "1e30",
    ] {
        assert_eq!(
            fixture.probe(&asking(json!({"cpu": huge}))),
            refusal("Insufficient cpu"),
            "{huge}"
        );
        assert_eq!(
            fixture.probe(&asking(json!({"memory": huge}))),
            refusal("Insufficient memory"),
            "{huge}"
        );
    }
    fixture.node("a", json!({}));
    fixture.place(&asking(json!({"cpu": "3"}))).unwrap();
    ["x", "y", "z"]
        .iter()
        .for_each(|name| fixture.see_on("a", name, asking(json!({"cpu": "1e30"}))));
    assert_eq!(fixture.choices(&asking(json!({"cpu": "1m"}))), "");
    ["x", "y", "z"].iter().for_each(|name| fixture.delete(name));
    assert_eq!(fixture.choices(&asking(json!({"cpu": "1"}))), "a");
    assert_eq!(fixture.choices(&asking(json!({"cpu": "1001m"}))), "");
}

#[test]
fn a_node_that_states_no_capacity_has_no_limit_and_one_that_states_zero_has_no_room() {
    let mut fixture = Fixture::new();
    fixture.node("silent", json!({"status": {"allocatable": null}}));
    fixture.node("zero", offering(json!({"cpu": "0"})));
    assert_eq!(fixture.choices(&asking(json!({"cpu": "64"}))), "silent");
}

#[test]
fn host_ports_clash_by_port_protocol_and_address() {
    let with = |port: Value| {
        let port = merged(
            json!({"containerPort": 80, "hostPort": 80, "protocol": "TCP"}),
            port,
        );
        json!({"spec": {"containers": [{"name": "main", "ports": [port]}]}})
    };
    let mut fixture = Fixture::with_nodes(&["a"]);
    fixture.place(&with(json!({"hostIP": "10.0.0.1"}))).unwrap();
    fixture.place(&with(json!({"hostPort": 0}))).unwrap();
    for free in [
        json!({"hostPort": 81}),
        json!({"hostPort": 0}),
        json!({"protocol": "UDP"}),
        json!({"hostIP": "10.0.0.2"}),
    ] {
        assert_eq!(fixture.choices(&with(free)), "a");
    }
    for taken in [
        json!({}),
        json!({"hostIP": "0.0.0.0"}),
        json!({"hostIP": "10.0.0.1"}),
    ] {
        assert_eq!(
            fixture.probe(&with(taken)),
            refusal("with a wanted host port in use")
        );
    }
}

#[test]
fn only_read_only_gce_disks_are_shared() {
    let with = |volume: Value| json!({"spec": {"volumes": [merged(json!({"name": "v"}), volume)]}});
    let gce = |name: &str, read_only: bool| {
        with(json!({"gcePersistentDisk": {"pdName": name, "readOnly": read_only}}))
    };
    let aws =
        |name: &str| with(json!({"awsElasticBlockStore": {"volumeID": name, "readOnly": true}}));
    let mut fixture = Fixture::with_nodes(&["a"]);
    for first in [gce("read", true), gce("write", false), aws("x")] {
        fixture.place(&first).unwrap();
    }
    for free in [gce("read", true), gce("x", false), aws("y")] {
        assert_eq!(fixture.choices(&free), "a");
    }
    for taken in [gce("read", false), gce("write", true), aws("x")] {
        assert_eq!(fixture.probe(&taken), refusal("with a wanted disk in use"));
    }
}

#[test]
fn the_node_selector_and_one_affinity_term_must_both_match() {
    let mut fixture = Fixture::new();
    fixture.node("a", labelled(json!({"disk": "ssd", "age": "1"})));
    fixture.node("b", labelled(json!({"disk": "ssd", "age": "5"})));
    fixture.node("c", labelled(json!({"age": "5"})));
    let terms = |terms: Value| {
        let affinity =
            json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
        json!({"spec": {"affinity": {"nodeAffinity": affinity}}})
    };
    let old = json!({"matchExpressions": [{"key": "age", "operator": "Gt", "values": ["3"]}]});
    let named = |operator: &str| json!({"matchFields": [{"key": "metadata.name", "operator": operator, "values": ["a"]}]});
    let ssd = json!({"spec": {"nodeSelector": {"disk": "ssd"}}});
    assert_eq!(fixture.choices(&ssd), "a b");
    assert_eq!(fixture.choices(&terms(json!([old]))), "b c");
    assert_eq!(fixture.choices(&merged(ssd, terms(json!([old])))), "b");
    assert_eq!(fixture.choices(&terms(json!([old, named("In")]))), "a b c");
    assert_eq!(fixture.choices(&terms(json!([named("NotIn")]))), "b c");
    assert_eq!(fixture.choices(&terms(json!([{}]))), "");
}

#[test]
fn taints_and_cordons_keep_out_the_pods_that_do_not_tolerate_them() {
    let taint = |effect: &str| json!({"spec": {"taints": [{"key": "for", "value": "db", "effect": effect}]}});
    let mut fixture = Fixture::new();
    fixture.node("execute", taint("NoExecute"));
    fixture.node("schedule", taint("NoSchedule"));
    fixture.node("cordoned", json!({"spec": {"unschedulable": true}}));
    fixture.node(
        "down",
        json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}),
    );
    let table = [
        (json!({"key": "for", "value": "db"}), "execute schedule"),
        (json!({"key": "for", "value": "web"}), ""),
        (
            json!({"key": "for", "operator": "Exists", "effect": "NoSchedule"}),
            "schedule",
        ),
        (json!({"operator": "Exists"}), "cordoned execute schedule"),
    ];
    for (toleration, nodes) in table {
        assert_eq!(
            fixture.choices(&json!({"spec": {"tolerations": [toleration]}})),
            nodes
        );
    }
    assert_eq!(
        fixture.probe(&json!({})).unwrap_err(),
        "0/4 nodes are available: 2 with the untolerated taint for=db, 1 not ready, 1 marked unschedulable"
    );
}

#[test]
fn pods_count_on_a_node_that_is_seen_after_them() {
    let (mut fixture, all) = (Fixture::new(), asking(json!({"cpu": "4"})));
    fixture.see_on("a", "early", all.clone());
    assert_eq!(
        fixture.probe(&all).unwrap_err(),
        "0/0 nodes are available: the cluster has no nodes"
    );
    fixture.node("a", json!({}));
    assert_eq!(fixture.probe(&all), refusal("Insufficient cpu"));
    fixture.planner.see_node("a", None);
    fixture.delete("early");
    fixture.node("b", json!({}));
    assert_eq!(fixture.choices(&all), "b");
}

#[test]
fn a_pod_that_is_being_resized_counts_at_the_most_that_it_may_hold() {
    let cpu = |cores: u32| json!({"cpu": cores.to_string()});
    let container = |allocated, in_force| json!([{"name": "main", "allocatedResources": cpu(allocated), "resources": {"requests": cpu(in_force)}}]);
    let pending =
        |reason: &str| json!([{"type": "PodResizePending", "status": "True", "reason": reason}]);
    let sidecar =
        json!([{"name": "main", "restartPolicy": "Always", "resources": {"requests": cpu(1)}}]);
    let sidecar = json!({"spec": {"containers": [{"name": "other"}], "initContainers": sidecar}});
    let whole = json!({"spec": {"resources": {"requests": cpu(1)}}});
    for (spec, status, cores) in [
        (
            asking(cpu(1)),
            json!({"containerStatuses": container(3, 2)}),
            3,
        ),
        (
            asking(cpu(1)),
            json!({"containerStatuses": container(1, 3)}),
            3,
        ),
        (
            asking(cpu(3)),
            json!({"containerStatuses": container(1, 1), "conditions": pending("Deferred")}),
            3,
        ),
        (
            asking(cpu(9)),
            json!({"containerStatuses": container(1, 1), "conditions": pending("Infeasible")}),
            1,
        ),
        (
            asking(cpu(9)),
            json!({"containerStatuses": container(1, 1), "resize": "Infeasible"}),
            1,
        ),
        (
            sidecar,
            json!({"initContainerStatuses": container(2, 2)}),
            2,
        ),
        (whole, json!({"resources": {"requests": cpu(3)}}), 3),
    ] {
        let mut fixture = Fixture::with_nodes(&["a"]);
        fixture.see_on("a", "old", merged(spec, json!({"status": status})));
        assert_eq!(fixture.choices(&asking(cpu(4 - cores))), "a", "{status}");
        assert!(
            fixture.place_named("new", &asking(cpu(5 - cores))).is_err(),
            "{status}"
        );
        fixture.see_on("a", "old", asking(cpu(0)));
        assert_eq!(fixture.woken(), ["new"]);
    }
}

#[test]
fn a_pod_with_an_unknown_operator_is_counted_and_tolerates_nothing_by_it() {
    let mut fixture = Fixture::with_nodes(&["a"]);
    let newer =
        json!({"spec": {"tolerations": [{"key": "level", "operator": "Gt", "value": "5"}]}});
    fixture.node(
        "b",
        json!({"spec": {"taints": [{"key": "level", "value": "5", "effect": "NoSchedule"}]}}),
    );
    assert_eq!(fixture.choices(&newer), "a");
    fixture.see_on("a", "newer", merged(newer, asking(json!({"cpu": "4"}))));
    assert_eq!(fixture.choices(&asking(json!({"cpu": "1"}))), "");
}
