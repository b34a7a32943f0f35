//! The variables of services in a BoundPod.

use super::*;

const SERVICES: &str = "/api/v1/namespaces/default/services";

fn add_service(admin: &Client, name: &str) {
    admin.create(
        SERVICES,
        &json!({ "metadata": { "name": name }, "spec": { "ports": [{ "port": 80 }] } }),
    );
}

/// The services whose addresses a container has.
fn linked(container: &Value) -> Vec<&str> {
    let names = container["env"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|variable| variable["name"].as_str().unwrap());
    names
        .filter_map(|name| name.strip_suffix("_SERVICE_HOST"))
        .collect()
}

#[test]
fn every_reader_gets_the_services_as_they_were_at_binding_also_after_a_restart_and_a_restore() {
    let server = Store::Embedded.serve(tempfile::tempdir().unwrap());
    let admin = server.admin();
    let mut watch = admin.call(
        &format!("GET {BOUND_PODS}?watch=true&fieldSelector=spec.nodeName=n"),
        &Value::Null,
    );
    add_service(&admin, "gone");
    add_service(&admin, "kept");
    admin.create(PODS, &pod("a", ""));
    bind(&admin, "a", "n");
    admin.expect(200, &format!("DELETE {SERVICES}/gone"), &Value::Null);
    add_service(&admin, "late");
    admin.create(PODS, &pod("b", "n"));
    admin.expect(
        200,
        &format!("PATCH {PODS}/a"),
        &json!({ "spec": { "activeDeadlineSeconds": 900 } }),
    );
    let mut unlinked = pod("c", "other");
    unlinked["spec"]["enableServiceLinks"] = false.into();
    admin.create(PODS, &unlinked);

    let check = |server: &Server| {
        let (admin, expected) = (
            server.admin(),
            [
                &["GONE", "KEPT", "KUBERNETES"][..],
                &["KEPT", "KUBERNETES", "LATE"],
                &["KUBERNETES"],
            ],
        );
        let listed = admin.get(BOUND_PODS);
        for ((index, name), expected) in ["a", "b", "c"].into_iter().enumerate().zip(expected) {
            let bound = admin.get(&format!("{BOUND_PODS}/{name}"));
            assert_eq!(linked(&bound["spec"]["containers"][0]), expected);
            assert_eq!(
                bound["spec"]["containers"][0]["env"]
                    .as_array()
                    .map_or(0, Vec::len),
                // The port of `kubernetes` has a name, which makes one more.
                7 * expected.len() + 1
            );
            assert_eq!(listed["items"][index]["spec"], bound["spec"]);
            let old = admin
                .get(&format!("/api/v1beta1/boundPods/{name}"))
                .to_string();
            assert_eq!(
                old.contains("KEPT_SERVICE_HOST"),
                expected.contains(&"KEPT"),
                "{old}"
            );
        }
    };
    check(&server);
    check(&Store::Embedded.restore(&Store::Embedded.export(&server)));
    admin.create(PODS, &pod("d", "n"));
    admin.expect(
        200,
        &format!("DELETE {PODS}/d?gracePeriodSeconds=0"),
        &Value::Null,
    );
    for (change, first) in [
        ("ADDED", "GONE"),
        ("ADDED", "KEPT"),
        ("MODIFIED", "GONE"),
        ("ADDED", "KEPT"),
        ("DELETED", "KEPT"),
    ] {
        let event = watch.event().unwrap();
        assert_eq!(
            (
                &event["type"],
                linked(&event["object"]["spec"]["containers"][0])[0]
            ),
            (&json!(change), first)
        );
    }
    check(&Store::Embedded.serve(server.stop()));
}

#[test]
fn a_pod_and_its_service_add_as_much_to_the_store_among_many_as_among_few() {
    let server = Store::Embedded.serve(tempfile::tempdir().unwrap());
    let (admin, mut sizes) = (server.admin(), Vec::new());
    for number in 100..160 {
        add_service(&admin, &format!("s{number}"));
        admin.create(PODS, &pod(&format!("p{number}"), "n"));
        sizes.extend(
            [100, 110, 149, 159]
                .contains(&number)
                .then(|| Store::Embedded.export(&server).len()),
        );
    }
    assert!(
        sizes[3] - sizes[2] < (sizes[1] - sizes[0]) * 11 / 10,
        "{sizes:?}"
    );
    assert_eq!(
        linked(&admin.get(&format!("{BOUND_PODS}/p129"))["spec"]["containers"][0]).len(),
        31
    );
}

/// A BoundPod of format 1 may hold the variables themselves, and then be of any size.
fn an_oversized_bound_pod_is_restored_updated_and_deleted(first: Store, second: Store) {
    let mut export: Value =
        serde_json::from_str(include_str!("../../../format-1/export.json")).unwrap();
    let mut items = export["items"].as_array_mut().unwrap().iter_mut();
    let bound = items.find(|item| item["kind"] == "BoundPod").unwrap();
    let variable =
        |number| json!({ "name": format!("S{number}_SERVICE_HOST"), "value": "x".repeat(500) });
    bound["spec"]["containers"][0]["env"] = (0..5000).map(variable).collect();
    let (name, mut spec) = (
        bound["metadata"]["name"].as_str().unwrap().to_owned(),
        bound["spec"].clone(),
    );
    let [pod, bound] =
        ["pods", "boundpods"].map(|plural| format!("/api/v1/namespaces/shop/{plural}/{name}"));

    let server = first.restore(export.to_string().as_bytes());
    assert!(server.admin().get(&bound)["spec"] == spec);
    server.admin().expect(
        200,
        &format!("PATCH {pod}"),
        &json!({ "spec": { "activeDeadlineSeconds": 900 } }),
    );
    spec["activeDeadlineSeconds"] = 900.into();
    let copy = second.restore(&first.export(&server));
    assert!(copy.admin().get(&bound)["spec"] == spec);
    copy.admin().expect(
        200,
        &format!("DELETE {pod}?gracePeriodSeconds=0"),
        &Value::Null,
    );
    copy.admin()
        .expect(404, &format!("GET {bound}"), &Value::Null);
}

#[test]
fn an_oversized_bound_pod_moves_between_embedded_stores() {
    an_oversized_bound_pod_is_restored_updated_and_deleted(Store::Embedded, Store::Embedded);
}

#[cfg(feature = "etcd")]
#[test]
fn an_oversized_bound_pod_moves_to_etcd() {
    let Some(etcd) = Etcd::start() else { return };
    an_oversized_bound_pod_is_restored_updated_and_deleted(
        Store::Etcd(&etcd, "/a"),
        Store::Etcd(&etcd, "/b"),
    );
}

#[cfg(feature = "etcd")]
#[test]
fn a_pod_with_more_host_ports_than_etcd_can_bind_is_refused() {
    let Some(etcd) = Etcd::cluster(1, &["--max-txn-ops=40"]) else {
        return;
    };
    let server = Store::Etcd(&etcd, "/a").serve(tempfile::tempdir().unwrap());
    let admin = server.admin();
    add_service(&admin, "web");
    let mut codes = Vec::new();
    for count in 32..40 {
        let (name, port) = (
            format!("p{count}"),
            |port| json!({ "containerPort": port, "hostPort": port }),
        );
        let mut pod = pod(&name, "");
        pod["spec"]["containers"][0]["ports"] = (1..=count).map(port).collect();
        codes.push(admin.call(&format!("POST {PODS}"), &pod).code);
        if codes.ends_with(&[201]) {
            bind(&admin, &name, &name);
        }
    }
    codes.dedup();
    assert_eq!(codes, [201, 413]);
}
