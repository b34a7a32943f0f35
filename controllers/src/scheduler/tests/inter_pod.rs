use super::*;

fn zoned() -> Fixture {
    let mut fixture = Fixture::with_nodes(&["nowhere"]);
    for node in ["a1", "a2", "b1"] {
        fixture.node(node, labelled(json!({"zone": &node[..1]})));
    }
    fixture
}

/// Its requests are zero, so that it leaves the scores alone.
fn app(name: &str) -> Value {
    merged(
        labelled(json!({"app": name})),
        asking(json!({"cpu": "0", "memory": "0"})),
    )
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
    let constraint = merged(
        term("web", "zone"),
        json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}),
    );
    merged(
        app("web"),
        json!({"spec": {"topologySpreadConstraints": [merged(constraint, more)]}}),
    )
}

#[test]
fn affinity_waits_for_its_pod_and_then_joins_its_domain() {
    let (mut fixture, pod) = (zoned(), requiring("web", "podAffinity", term("db", "zone")));
    let why = fixture.place_named("web", &pod).unwrap_err();
    assert_eq!(
        why,
        "0/4 nodes are available: 4 against the pod's pod affinity"
    );
    fixture.see_on("a1", "bystander", app("cache"));
    assert!(fixture.woken().is_empty());
    fixture.see_on("a1", "db", app("db"));
    assert_eq!(fixture.woken(), ["web"]);
    assert_eq!(fixture.choices(&pod), "a1 a2");
    fixture.node("a2", labelled(json!({"zone": "b"})));
    assert_eq!(fixture.choices(&pod), "a1");
}

#[test]
fn the_first_of_a_group_that_wants_to_be_together_may_go_to_any_domain() {
    let (mut fixture, pod) = (
        zoned(),
        requiring("web", "podAffinity", term("web", "zone")),
    );
    assert_eq!(fixture.choices(&pod), "a1 a2 b1");
    fixture.see_on("b1", "first", pod.clone());
    assert_eq!(fixture.choices(&pod), "b1");
}

#[test]
fn anti_affinity_counts_reserved_pods_and_binds_both_sides() {
    let (mut fixture, loner) = (
        zoned(),
        requiring("web", "podAntiAffinity", term("web", "host")),
    );
    assert_eq!(fixture.spread(4, &loner).len(), 4);
    assert_eq!(
        fixture.probe(&loner).unwrap_err(),
        "0/4 nodes are available: 4 against the pod's pod anti-affinity"
    );
    let why = fixture.place_named("plain", &app("web")).unwrap_err();
    assert_eq!(
        why,
        "0/4 nodes are available: 4 against another pod's anti-affinity"
    );
    fixture.delete("pod-1");
    assert_eq!(fixture.woken(), ["plain"]);
    assert!(matches!(fixture.decide("plain"), Decision::Bind(_)));
}

#[test]
fn a_term_sees_its_own_namespace_unless_it_names_or_selects_others() {
    let mut fixture = zoned();
    fixture.see_on(
        "b1",
        "db",
        merged(app("db"), json!({"metadata": {"namespace": "data"}})),
    );
    let near = |more: Value| requiring("web", "podAffinity", merged(term("db", "zone"), more));
    let by_label = near(json!({"namespaceSelector": {"matchLabels": {"team": "x"}}}));
    assert_eq!(fixture.choices(&near(json!({}))), "");
    assert_eq!(
        fixture.choices(&near(json!({"namespaces": ["data"]}))),
        "b1"
    );
    assert_eq!(
        fixture.choices(&near(json!({"namespaceSelector": {}}))),
        "b1"
    );
    assert_eq!(fixture.choices(&by_label), "");
    fixture.planner.see_namespace(
        "data",
        Some(&BTreeMap::from([("team".to_owned(), "x".to_owned())])),
    );
    assert_eq!(fixture.choices(&by_label), "b1");
}

#[test]
fn label_keys_narrow_a_term_by_the_pods_own_labels() {
    let mut fixture = zoned();
    let version = |version: &str, pod: Value| merged(pod, labelled(json!({"version": version})));
    fixture.see_on("a1", "one", version("1", app("web")));
    fixture.see_on("b1", "two", version("2", app("web")));
    let near = |keys: &str| {
        requiring(
            "x",
            "podAffinity",
            merged(term("web", "host"), json!({keys: ["version"]})),
        )
    };
    assert_eq!(fixture.choices(&version("1", near("matchLabelKeys"))), "a1");
    assert_eq!(
        fixture.choices(&version("1", near("mismatchLabelKeys"))),
        "b1"
    );
    assert_eq!(fixture.choices(&near("matchLabelKeys")), "a1 b1");
}

#[test]
fn preferences_about_other_pods_steer_but_never_bar() {
    let mut fixture = zoned();
    fixture.see_on("a1", "db", app("db"));
    let near = preferring("web", "podAffinity", term("db", "zone"));
    assert_eq!(fixture.choices(&near), "a1 a2");
    assert_eq!(
        fixture.choices(&preferring("web", "podAntiAffinity", term("db", "zone"))),
        "b1 nowhere"
    );
    assert_eq!(
        fixture.choices(&merged(
            near,
            json!({"spec": {"nodeSelector": {"zone": "b"}}})
        )),
        "b1"
    );
}

#[test]
fn spreading_keeps_the_domains_within_the_skew() {
    let mut fixture = zoned();
    for _ in 0..5 {
        assert_eq!(fixture.spread(2, &spreading(json!({}))).get("b1"), Some(&1));
    }
    fixture.see_on("a1", "extra", app("web"));
    assert_eq!(fixture.choices(&spreading(json!({}))), "b1");
    assert_eq!(
        fixture.choices(&spreading(json!({"maxSkew": 2}))),
        "a1 a2 b1"
    );
    assert_eq!(
        fixture
            .probe(&spreading(json!({"minDomains": 3})))
            .unwrap_err(),
        "0/4 nodes are available: 3 past the maxSkew of a topology spread constraint, 1 without the topology label zone"
    );
    fixture.see_on(
        "a1",
        "extra",
        merged(
            app("web"),
            json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}),
        ),
    );
    assert_eq!(fixture.choices(&spreading(json!({}))), "a1 a2 b1");
}

#[test]
fn the_policies_of_a_spread_say_which_domains_count() {
    let mut fixture = zoned();
    fixture.see_on("a1", "first", app("web"));
    let in_a = |more: Value| {
        merged(
            spreading(more),
            json!({"spec": {"nodeSelector": {"zone": "a"}}}),
        )
    };
    assert_eq!(fixture.choices(&in_a(json!({}))), "a1 a2");
    assert_eq!(
        fixture.choices(&in_a(json!({"nodeAffinityPolicy": "Ignore"}))),
        ""
    );
    let tainted = json!({"spec": {"taints": [{"key": "x", "effect": "NoSchedule"}]}});
    fixture.node("b1", merged(labelled(json!({"zone": "b"})), tainted));
    assert_eq!(fixture.choices(&spreading(json!({}))), "");
    assert_eq!(
        fixture.choices(&spreading(json!({"nodeTaintsPolicy": "Honor"}))),
        "a1 a2"
    );
}

#[test]
fn a_spread_that_schedules_anyway_prefers_the_emptiest_domain() {
    let (mut fixture, pod) = (
        zoned(),
        spreading(json!({"whenUnsatisfiable": "ScheduleAnyway"})),
    );
    fixture.see_on("a1", "first", app("web"));
    assert_eq!(fixture.choices(&pod), "b1");
    fixture.node(
        "b1",
        merged(
            labelled(json!({"zone": "b"})),
            json!({"spec": {"unschedulable": true}}),
        ),
    );
    assert_eq!(fixture.choices(&pod), "a1 a2");
}
