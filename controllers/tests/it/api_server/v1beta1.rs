//! The v1beta1 routes, over the same objects as v1.

use serde_json::{Value, json};

use super::{PODS, Server, named, pod};

fn ids(list: &Value) -> Vec<&str> {
    list["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["id"].as_str().unwrap())
        .collect()
}

#[test]
fn a_pod_created_in_v1beta1_reads_back_in_v1() {
    let server = Server::start();
    let admin = server.admin();
    let loose = br#"{"id": "old", "labels": {"app": "web",}, "unknown": 1, "desiredState": {"manifest": {
        "version": "v1beta1", "restartPolicy": {"never": {}},
        "containers": [{"name": "main", "image": "app:1", "command": ["serve"], "cpu": 100, "env": [{"key": "A", "value": "b"}],}]}}}"#;
    let mut answer = admin.send(
        "POST /api/v1beta1/pods",
        &["Content-Type: application/x-www-form-urlencoded"],
        loose,
    );
    let created = answer.json();
    assert_eq!(answer.code, 201, "{created}");
    assert!(
        created["resourceVersion"].is_u64() && created["currentState"]["status"] == "Waiting",
        "{created}"
    );

    let read = admin.get(&format!("{PODS}/old"));
    let container = &read["spec"]["containers"][0];
    assert_eq!(read["metadata"]["uid"], created["uid"]);
    assert_eq!(
        json!([
            read["metadata"]["labels"],
            read["spec"]["restartPolicy"],
            container["args"],
            container["resources"]["limits"],
            container["env"]
        ]),
        json!([{ "app": "web" }, "Never", ["serve"], { "cpu": "100m" }, [{ "name": "A", "value": "b" }]])
    );
}

#[test]
fn an_edit_in_v1beta1_keeps_what_only_v1_has() {
    let server = Server::start();
    let admin = server.admin();
    let mut new = pod("new", "");
    new["metadata"]["finalizers"] = json!(["example.com/keep"]);
    new["spec"]["tolerations"] = json!([{ "key": "a", "operator": "Exists" }]);
    new["spec"]["containers"][0]["command"] = json!(["run"]);
    new["spec"]["containers"][0]["startupProbe"] = json!({ "tcpSocket": { "port": 80 } });
    let mut expected = admin.create(PODS, &new);

    let mut old = admin.get("/api/v1beta1/pods/new");
    assert_eq!(
        old["desiredState"]["manifest"]["containers"][0]["entrypoint"],
        json!(["run"])
    );
    old["desiredState"]["manifest"]["containers"][0]["image"] = json!("app:2");
    admin.expect(200, "PUT /api/v1beta1/pods/new", &old);
    let stale = admin.expect(409, "PUT /api/v1beta1/pods/new", &old);
    assert_eq!(
        (&stale["apiVersion"], &stale["details"]["id"]),
        (&json!("v1beta1"), &json!("new"))
    );
    admin.expect(
        200,
        "PATCH /api/v1beta1/pods/new",
        &json!({ "labels": { "edited": "yes" } }),
    );

    let read = admin.get(&format!("{PODS}/new"));
    expected["spec"]["containers"][0]["image"] = json!("app:2");
    assert_eq!(
        (&read["spec"], &read["status"]),
        (&expected["spec"], &expected["status"])
    );
    let metadata = ["labels", "finalizers", "annotations"].map(|field| &read["metadata"][field]);
    assert_eq!(
        json!(metadata),
        json!([{ "edited": "yes" }, ["example.com/keep"], null])
    );
}

#[test]
fn old_names_select_bind_and_watch() {
    let server = Server::start();
    let admin = server.admin();
    admin.create("/api/v1beta1/namespaces", &json!({ "id": "other" }));
    admin.create("/api/v1beta1/minions", &json!({ "id": "n1" }));
    for (namespace, name) in [("default", "a"), ("other", "b"), ("other", "c")] {
        admin.create(
            &format!("/api/v1/namespaces/{namespace}/pods"),
            &pod(name, ""),
        );
    }
    let listed = admin.get("/api/v1beta1/pods");
    assert_eq!(
        (&listed["kind"], ids(&listed)),
        (&json!("PodList"), vec!["a", "b", "c"])
    );
    let mut watch = admin.call(
        &format!(
            "GET /api/v1beta1/watch/pods?resourceVersion={}",
            listed["resourceVersion"]
        ),
        &Value::Null,
    );

    admin.create(
        "/api/v1beta1/bindings?namespace=other",
        &json!({ "id": "ignored", "podID": "b", "host": "n1" }),
    );
    admin.create(
        "/api/v1beta1/pods/a/binding",
        &json!({ "podID": "a", "host": "n2" }),
    );
    admin.create(
        "/api/v1/namespaces/other/bindings",
        &json!({ "metadata": { "name": "c" }, "target": { "name": "n2" } }),
    );
    let bound = watch.event().unwrap();
    assert_eq!(
        (
            &bound["object"]["id"],
            &bound["object"]["desiredState"]["host"]
        ),
        (&json!("b"), &json!("n1"))
    );
    admin.expect(405, "GET /api/v1beta1/bindings", &Value::Null);

    let mut running = admin.get("/api/v1beta1/pods/a");
    running["currentState"]["status"] = json!("Running");
    admin.expect(200, "PUT /api/v1beta1/pods/a/status", &running);
    for (query, expected) in [
        ("namespace=other", vec!["b", "c"]),
        ("fields=name=c", vec!["c"]),
        ("fields=DesiredState.Host=n1", vec!["b"]),
        ("fields=DesiredState.Status=Waiting", vec!["b", "c"]),
        ("labels=a=b", vec![]),
    ] {
        assert_eq!(
            ids(&admin.get(&format!("/api/v1beta1/pods?{query}"))),
            expected,
            "{query}"
        );
    }
    admin.expect(
        400,
        "GET /api/v1beta1/pods?fields=spec.nodeName=n1",
        &Value::Null,
    );

    let minions = admin.get("/api/v1beta1/nodes?fields=unschedulable=false");
    assert_eq!(
        (&minions["kind"], ids(&minions), &minions["minions"]),
        (&json!("MinionList"), vec!["n1"], &minions["items"])
    );
    assert_eq!(
        admin.get("/api/v1beta1/replicationControllers")["kind"],
        "ReplicationControllerList"
    );
    admin.create("/api/v1/namespaces", &named("held"));
    let finalizers = json!({ "finalizers": ["example.com/hold"] });
    admin.expect(
        200,
        "PUT /api/v1beta1/namespaces/held/finalize",
        &json!({ "id": "held", "spec": finalizers }),
    );
    assert_eq!(admin.get("/api/v1/namespaces/held")["spec"], finalizers);
}
