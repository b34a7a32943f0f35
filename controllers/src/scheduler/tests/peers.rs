use super::*;

fn zoned() -> Bench {
    let mut bench = Bench::with_nodes(&["nowhere"]);
    for node in ["a1", "a2", "b1"] {
        bench.node(node, labelled(json!({"zone": &node[..1]})));
    }
    bench
}

/// Its requests are zero, so that it leaves the scores alone.
fn app(name: &str) -> Value {
    merged(labelled(json!({"app": name})), asking(json!({"cpu": "0", "memory": "0"})))
}

fn term(app: &str, topology: &str) -> Value {
    json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": topology})
}

fn requiring(name: &str, affinity: &str, term: Value) -> Value {
    merged(
        app(name),
        json!({"spec": {"affinity": {affinity: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}}),
    )
}

fn preferring(name: &str, affinity: &str, term: Value) -> Value {
    let terms = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 5, "podAffinityTerm": term}]});
    merged(app(name), json!({"spec": {"affinity": {affinity: terms}}}))
}

fn spreading(more: Value) -> Value {
    let constraint = merged(term("web", "zone"), json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}));
    merged(app("web"), json!({"spec": {"topologySpreadConstraints": [merged(constraint, more)]}}))
}

#[test]
fn affinity_waits_for_its_peer_and_then_joins_its_domain() {
    let (mut bench, pod) = (zoned(), requiring("web", "podAffinity", term("db", "zone")));
    let why = bench.place_named("web", &pod).unwrap_err();
    assert_eq!(why, "0/4 nodes are available: 4 against the pod's pod affinity");
    bench.see_on("a1", "bystander", app("cache"));
    assert!(bench.woken().is_empty());
    bench.see_on("a1", "db", app("db"));
    assert_eq!(bench.woken(), ["web"]);
    assert_eq!(bench.choices(&pod), "a1 a2");
    bench.node("a2", labelled(json!({"zone": "b"})));
    assert_eq!(bench.choices(&pod), "a1");
}

#[test]
fn the_first_of_a_group_that_wants_to_be_together_may_go_to_any_domain() {
    let (mut bench, pod) = (zoned(), requiring("web", "podAffinity", term("web", "zone")));
    assert_eq!(bench.choices(&pod), "a1 a2 b1");
    bench.see_on("b1", "first", pod.clone());
    assert_eq!(bench.choices(&pod), "b1");
}

#[test]
fn anti_affinity_counts_reserved_pods_and_binds_both_sides() {
    let (mut bench, loner) = (zoned(), requiring("web", "podAntiAffinity", term("web", "host")));
    assert_eq!(bench.spread(4, &loner).len(), 4);
    assert_eq!(bench.probe(&loner).unwrap_err(), "0/4 nodes are available: 4 against the pod's pod anti-affinity");
    let why = bench.place_named("plain", &app("web")).unwrap_err();
    assert_eq!(why, "0/4 nodes are available: 4 against another pod's anti-affinity");
    bench.delete("pod-1");
    assert_eq!(bench.woken(), ["plain"]);
    assert!(matches!(bench.decide("plain"), Decision::Bind(_)));
}

#[test]
fn a_term_sees_its_own_namespace_unless_it_names_or_selects_others() {
    let mut bench = zoned();
    bench.see_on("b1", "db", merged(app("db"), json!({"metadata": {"namespace": "data"}})));
    let near = |more: Value| requiring("web", "podAffinity", merged(term("db", "zone"), more));
    let by_label = near(json!({"namespaceSelector": {"matchLabels": {"team": "x"}}}));
    assert_eq!(bench.choices(&near(json!({}))), "");
    assert_eq!(bench.choices(&near(json!({"namespaces": ["data"]}))), "b1");
    assert_eq!(bench.choices(&near(json!({"namespaceSelector": {}}))), "b1");
    assert_eq!(bench.choices(&by_label), "");
    bench.planner.see_namespace("data", Some(&BTreeMap::from([("team".to_owned(), "x".to_owned())])));
    assert_eq!(bench.choices(&by_label), "b1");
}

#[test]
fn label_keys_narrow_a_term_by_the_pods_own_labels() {
    let mut bench = zoned();
    let version = |version: &str, pod: Value| merged(pod, labelled(json!({"version": version})));
    bench.see_on("a1", "one", version("1", app("web")));
    bench.see_on("b1", "two", version("2", app("web")));
    let near = |keys: &str| requiring("x", "podAffinity", merged(term("web", "host"), json!({keys: ["version"]})));
    assert_eq!(bench.choices(&version("1", near("matchLabelKeys"))), "a1");
    assert_eq!(bench.choices(&version("1", near("mismatchLabelKeys"))), "b1");
    assert_eq!(bench.choices(&near("matchLabelKeys")), "a1 b1");
}

#[test]
fn preferences_about_other_pods_steer_but_never_bar() {
    let mut bench = zoned();
    bench.see_on("a1", "db", app("db"));
    let near = preferring("web", "podAffinity", term("db", "zone"));
    assert_eq!(bench.choices(&near), "a1 a2");
    assert_eq!(bench.choices(&preferring("web", "podAntiAffinity", term("db", "zone"))), "b1 nowhere");
    assert_eq!(bench.choices(&merged(near, json!({"spec": {"nodeSelector": {"zone": "b"}}}))), "b1");
}

#[test]
fn spreading_keeps_the_domains_within_the_skew() {
    let mut bench = zoned();
    for _ in 0..5 {
        assert_eq!(bench.spread(2, &spreading(json!({}))).get("b1"), Some(&1));
    }
    bench.see_on("a1", "extra", app("web"));
    assert_eq!(bench.choices(&spreading(json!({}))), "b1");
    assert_eq!(bench.choices(&spreading(json!({"maxSkew": 2}))), "a1 a2 b1");
    assert_eq!(
        bench.probe(&spreading(json!({"minDomains": 3}))).unwrap_err(),
        "0/4 nodes are available: 3 past the maxSkew of a topology spread constraint, 1 without the topology label zone"
    );
    bench.see_on("a1", "extra", merged(app("web"), json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}})));
    assert_eq!(bench.choices(&spreading(json!({}))), "a1 a2 b1");
}

#[test]
fn the_policies_of_a_spread_say_which_domains_count() {
    let mut bench = zoned();
    bench.see_on("a1", "first", app("web"));
    let in_a = |more: Value| merged(spreading(more), json!({"spec": {"nodeSelector": {"zone": "a"}}}));
    assert_eq!(bench.choices(&in_a(json!({}))), "a1 a2");
    assert_eq!(bench.choices(&in_a(json!({"nodeAffinityPolicy": "Ignore"}))), "");
    let tainted = json!({"spec": {"taints": [{"key": "x", "effect": "NoSchedule"}]}});
    bench.node("b1", merged(labelled(json!({"zone": "b"})), tainted));
    assert_eq!(bench.choices(&spreading(json!({}))), "");
    assert_eq!(bench.choices(&spreading(json!({"nodeTaintsPolicy": "Honor"}))), "a1 a2");
}

#[test]
fn a_spread_that_schedules_anyway_prefers_the_emptiest_domain() {
    let (mut bench, pod) = (zoned(), spreading(json!({"whenUnsatisfiable": "ScheduleAnyway"})));
    bench.see_on("a1", "first", app("web"));
    assert_eq!(bench.choices(&pod), "b1");
    bench.node("b1", merged(labelled(json!({"zone": "b"})), json!({"spec": {"unschedulable": true}})));
    assert_eq!(bench.choices(&pod), "a1 a2");
}
