//! Requests and clients that go too far.

use serde_json::{Value, json};

use super::{CONFIG_MAPS, PODS, Server, named, pod};

#[test]
fn a_body_past_a_limit_is_refused_with_its_cause_and_stores_nothing() {
    let server = Server::start_quiet();
    let admin = server.admin();
    let deep = format!(
        r#"{{"metadata":{{"name":"a"}},"x":{}{}}}"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    let doubling = (1..40).map(|n| format!("x{n}: &x{n} [*x{0}, *x{0}]\n", n - 1));
    let aliases: String = ["metadata: {name: a}\nx0: &x0 [a, a]\n".to_owned()]
        .into_iter()
        .chain(doubling)
        .collect();
    for (media_type, body, code, cause) in [
        ("json", " ".repeat((3 << 20) + 1), 413, "limit is 3145728"),
        ("json", deep.clone(), 400, "deeper than 100"),
        ("yaml", deep, 400, "deep"),
        ("yaml", aliases, 400, "alias"),
        ("xml", "<a/>".to_owned(), 415, "application/json"),
        (
            "vnd.kubernetes.protobuf",
            "k8s\0\u{7f}".to_owned(),
            400,
            "protobuf",
        ),
    ] {
        let header = format!("Content-Type: application/{media_type}");
        let status = admin
            .send(&format!("POST {CONFIG_MAPS}"), &[&header], body.as_bytes())
            .json();
        assert!(
            status["code"] == code && status["message"].as_str().unwrap().contains(cause),
            "{cause}: {status}"
        );
    }
    assert_eq!(admin.get(CONFIG_MAPS)["items"], json!([]));
}

#[test]
fn a_refusal_is_small_however_much_is_wrong() {
    let server = Server::start();
    let admin = server.admin();
    let with = |pointer: &str, field: &str, value: Value| {
        let mut pod = pod("a", "");
        pod.pointer_mut(pointer).unwrap()[field] = value;
        pod
    };
    let long = "x".repeat(500_000);
    let table = [
        (
            with("/metadata", "finalizers", vec!["!"; 5000].into()),
            422,
            100,
        ),
        (
            with(
                "/spec/containers/0",
                "volumeMounts",
                vec![json!({ "name": "absent" }); 5000].into(),
            ),
            422,
            100,
        ),
        (with("/spec", "dnsPolicy", long.as_str().into()), 422, 1),
        (with("/metadata", "name", long.as_str().into()), 422, 1),
        (with("/spec", &long, 1.into()), 400, 1),
        (with("", "kind", long.as_str().into()), 400, 0),
    ];
    for (pod, code, causes) in table {
        let status = admin.expect(code, &format!("POST {PODS}?fieldValidation=Strict"), &pod);
        let listed = status["details"]["causes"].as_array().map_or(0, Vec::len);
        assert_eq!(
            (listed, status.to_string().len() < 64 << 10),
            (causes, true)
        );
        assert_eq!(
            status.to_string().contains("further faults are not listed"),
            causes == 100
        );
    }
    admin.expect(
        400,
        &format!(
            "GET {PODS}?fieldSelector={}",
            "metadata.name!=a,".repeat(1001)
        ),
        &Value::Null,
    );
}

#[test]
fn a_mistaken_parameter_never_widens_what_a_request_does() {
    let server = Server::start();
    let admin = server.admin();
    admin.create(CONFIG_MAPS, &named("a"));
    let too_long = format!("labelSelector=a!={}", "x".repeat(64));
    for selector in [
        too_long.as_str(),
        "labelSelector=a+notin",
        "fieldSelector=spec.absent!=1",
        "fieldSelector=name",
    ] {
        for (method, more) in [("GET", ""), ("GET", "&watch=1"), ("DELETE", "")] {
            admin.expect(
                400,
                &format!("{method} {CONFIG_MAPS}?{selector}{more}"),
                &Value::Null,
            );
        }
    }
    for option in ["dryRun=all", "dryRun=", "propagationPolicy=orphan"] {
        admin.expect(
            422,
            &format!("DELETE {CONFIG_MAPS}/a?{option}"),
            &Value::Null,
        );
    }
    admin.expect(
        200,
        &format!("DELETE {CONFIG_MAPS}"),
        &json!({ "dryRun": ["All"] }),
    );
    admin.expect(
        200,
        &format!("DELETE {CONFIG_MAPS}/a?dryRun=All"),
        &json!({ "kind": "DeleteOptions" }),
    );
    // What a script sends when the variable with the name is empty.
    admin.expect(404, &format!("DELETE {CONFIG_MAPS}/"), &Value::Null);
    admin.expect(405, "DELETE /api/v1/configmaps", &Value::Null);
    admin.expect(405, "DELETE /api/v1/namespaces", &Value::Null);
    admin.expect(
        400,
        "GET /api/v1/namespaces/default%2Fa/configmaps",
        &Value::Null,
    );
    assert_eq!(
        admin
            .call(
                &format!("GET {CONFIG_MAPS}?watch=1&timeoutSeconds={}", u64::MAX),
                &Value::Null
            )
            .code,
        200
    );
    admin.get(&format!("{CONFIG_MAPS}/a"));
}

#[test]
fn a_watcher_that_lags_holds_up_nobody_and_is_dropped_between_two_events() {
    const WRITES: usize = 40;
    let server = Server::start_quiet();
    let admin = server.admin();
    let watch = |from: &Value| {
        let version = from["metadata"]["resourceVersion"].as_str().unwrap();
        admin.call(
            &format!("GET {CONFIG_MAPS}?watch=1&resourceVersion={version}"),
            &Value::Null,
        )
    };
    let created = admin.create(
        CONFIG_MAPS,
        &json!({ "metadata": { "name": "a" }, "data": { "x": "x".repeat(900_000) } }),
    );
    let mut lagging = watch(&created);
    let metadata_only = "Accept: application/json;as=PartialObjectMetadata;v=v1;g=meta.k8s.io";
    let mut prompt = admin.send(&format!("GET {CONFIG_MAPS}?watch=1"), &[metadata_only], b"");
    prompt.event().unwrap();
    for number in 0..WRITES {
        let patch = json!({ "metadata": { "labels": { "n": number.to_string() } } }).to_string();
        let headers = [metadata_only, "Content-Type: application/merge-patch+json"];
        assert_eq!(
            admin
                .send(
                    &format!("PATCH {CONFIG_MAPS}/a"),
                    &headers,
                    patch.as_bytes()
                )
                .code,
            200
        );
        assert_eq!(
            prompt.event().unwrap()["object"]["metadata"]["labels"]["n"],
            number.to_string()
        );
    }
    let mut heard = 0;
    while let Some(event) = lagging.event() {
        assert_eq!(
            event["object"]["metadata"]["labels"]["n"],
            heard.to_string(),
            "{}",
            event["type"]
        );
        heard += 1;
        assert!(heard < WRITES, "the watcher never lagged");
    }
    let expired = watch(&created).event().unwrap();
    assert_eq!(
        (&expired["type"], &expired["object"]["code"]),
        (&json!("ERROR"), &json!(410))
    );
}
