//! The shapes of answers.

use serde_json::{Value, json};

use super::{CONFIG_MAPS, PODS, Server, named, pod};
use crate::support::{have, kubectl};

const TABLE: &str = "Accept: application/json;as=Table;v=v1;g=meta.k8s.io,application/json";

#[test]
fn kubectl_applies_a_list_explains_scales_and_asks_who_it_is() {
    if !have(&["kubectl"]) {
        return;
    }
    let server = Server::start();
    let run = |line: &str| {
        let output = kubectl(&server.kubeconfig())
            .current_dir(server.folder.path())
            .args(line.split(' '))
            .output()
            .unwrap();
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && complaints.is_empty(),
            "{line}: {complaints}"
        );
        String::from_utf8(output.stdout).unwrap()
    };
    let item = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "a" } });
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": [item] });
    std::fs::write(server.folder.path().join("list.json"), list.to_string()).unwrap();
    assert_eq!(run("apply -f list.json"), "configmap/a created\n");
    assert!(run("explain deployment.spec").contains("replicas\t<integer>"));
    run("create deployment web --image=app:1 --replicas=0");
    run("scale deployment web --current-replicas=0 --replicas=2");
    assert!(run("get all").contains("deployment.apps/web   0/2"));
    assert!(run("auth whoami").contains("admin"));
    assert_eq!(run("auth can-i delete pods"), "yes\n");
}

#[test]
fn a_watch_sends_rows_or_whole_objects_as_each_client_asks_and_ends_cleanly_with_the_server() {
    let server = Server::start();
    let admin = server.admin();
    let mut watches = [&[TABLE][..], &[TABLE], &[]]
        .map(|accept| admin.send(&format!("GET {PODS}?watch=1"), accept, b""));
    let created = admin.create(PODS, &pod("a", ""));
    let [row, same, whole] = watches
        .each_mut()
        .map(|watch| watch.event().unwrap()["object"].take());
    assert_eq!(whole, created);
    for table in [row, same] {
        assert_eq!(
            (&table["kind"], &table["rows"][0]["cells"][0]),
            (&json!("Table"), &json!("a"))
        );
        assert_eq!(table["rows"][0]["object"]["metadata"], created["metadata"]);
    }
    server.stop();
    assert_eq!(
        watches.each_mut().map(|watch| watch.event()),
        [None, None, None]
    );
}

#[test]
fn a_long_list_arrives_whole_or_in_pages_and_minds_the_version_asked_for() {
    let server = Server::start_quiet();
    let admin = server.admin();
    let create = |n| {
        admin.create(
            CONFIG_MAPS,
            &json!({ "metadata": { "name": format!("c{n}") }, "data": { "x": "x".repeat(40_000) } }),
        )
    };
    let mut created: Vec<Value> = (0..5).map(create).collect();
    for item in &mut created {
        let fields = item.as_object_mut().unwrap();
        fields.retain(|name, _| name != "kind" && name != "apiVersion");
    }
    assert_eq!(admin.get(CONFIG_MAPS)["items"], json!(created));
    let first = admin.get(&format!("{CONFIG_MAPS}?limit=3"));
    let rest = admin.get(&format!(
        "{CONFIG_MAPS}?limit=3&continue={}",
        first["metadata"]["continue"].as_str().unwrap()
    ));
    assert_eq!(
        (&rest["items"], &rest["metadata"]["continue"]),
        (&json!(created[3..]), &Value::Null)
    );

    let version = |n: usize| created[n]["metadata"]["resourceVersion"].as_str().unwrap();
    let exact = format!("GET {CONFIG_MAPS}?resourceVersionMatch=Exact&resourceVersion=");
    admin.expect(200, &format!("{exact}{}", version(4)), &Value::Null);
    let earlier = admin.expect(200, &format!("{exact}{}", version(3)), &Value::Null);
    assert_eq!(earlier["items"], json!(created[..4]));
    admin.expect(
        504,
        &format!("GET {CONFIG_MAPS}?resourceVersion=999999"),
        &Value::Null,
    );
}

#[test]
fn a_repeated_or_unknown_field_is_named_without_breaking_the_head_of_the_answer() {
    let server = Server::start();
    let admin = server.admin();
    let body = br#"{"metadata": {"name": "a", "name": "b"}, "x\r\nInjected: 1": 1}"#;
    let strict = admin
        .send(
            &format!("POST {CONFIG_MAPS}?fieldValidation=Strict"),
            &[],
            body,
        )
        .json();
    assert_eq!(
        strict["message"],
        r#"strict decoding error: duplicate field "name""#
    );
    let warned = admin.send(&format!("POST {CONFIG_MAPS}"), &[], body);
    assert_eq!(
        (
            warned.code,
            warned.head.matches("\r\nwarning: 299 - \"").count()
        ),
        (201, 2),
        "{}",
        warned.head
    );
    assert!(!warned.head.contains("\nInjected"));
    assert_eq!(
        admin
            .send(&format!("GET {CONFIG_MAPS}"), &["Accept: text/html"], b"")
            .code,
        406
    );
}

#[test]
fn an_event_is_the_same_object_in_both_groups() {
    let server = Server::start();
    let admin = server.admin();
    let newer = "/apis/events.k8s.io/v1/namespaces/default/events";
    let regarding = json!({ "kind": "Pod", "namespace": "default", "name": "p" });
    let event = json!({
        "metadata": { "name": "a" }, "regarding": regarding, "note": "first", "type": "Normal", "reason": "Seen",
        "action": "Look", "eventTime": "2030-01-01T00:00:00.000001Z", "reportingController": "example.com/test",
        "reportingInstance": "one",
    });
    assert_eq!(
        admin.create(&format!("{newer}?fieldValidation=Strict"), &event)["regarding"],
        regarding
    );
    admin.expect(
        200,
        &format!("PATCH {newer}/a"),
        &json!({ "note": "second" }),
    );
    let core = admin.get("/api/v1/namespaces/default/events/a");
    assert_eq!(
        (&core["involvedObject"], &core["message"]),
        (&regarding, &json!("second"))
    );
    assert_eq!(
        admin.get(newer)["items"][0]["reportingController"],
        core["reportingComponent"]
    );
}

#[test]
fn metrics_have_the_names_that_dashboards_know() {
    let server = Server::start();
    server.admin().create(CONFIG_MAPS, &named("a"));
    let metrics = server.admin().call("GET /metrics", &Value::Null).text();
    for name in [
        "workqueue_depth{",
        "workqueue_adds_total{",
        "controller_runtime_reconcile_total{",
    ] {
        assert!(metrics.contains(name), "{name} is not in {metrics}");
    }
}
