//! What a scoped credential may have a controller do.

use serde_json::{Value, json};

use super::{CONFIG_MAPS, Client, PODS, Server, named, pod};
use crate::support::wait_until;

const NODE: &str = "/api/v1/nodes/mine";

/// The codes of a replace and of each kind of patch, all of which would set one field of an object.
fn edits(client: &Client, path: &str, pointer: &str, value: &Value) -> [u16; 4] {
    let nested = pointer.rsplit('/').filter(|step| !step.is_empty());
    let merge = nested.fold(value.clone(), |inner, step| json!({ step: inner }));
    let send = |request: String, media_type: &str, body: &Value| {
        client
            .send(
                &request,
                &[&format!("Content-Type: application/{media_type}")],
                body.to_string().as_bytes(),
            )
            .code
    };
    let whole = || {
        let mut object = client.get(path);
        object["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("managedFields");
        let (parent, field) = pointer.rsplit_once('/').unwrap();
        object.pointer_mut(parent).unwrap()[field] = value.clone();
        object
    };
    // A controller may write between the read and the write.
    let with_whole = |request: String, media_type| {
        wait_until("no conflict", || {
            Some(send(request.clone(), media_type, &whole())).filter(|code| *code != 409)
        })
    };
    [
        with_whole(format!("PUT {path}"), "json"),
        send(format!("PATCH {path}"), "merge-patch+json", &merge),
        send(
            format!("PATCH {path}"),
            "json-patch+json",
            &json!([{ "op": "add", "path": pointer, "value": value }]),
        ),
        with_whole(
            format!("PATCH {path}?fieldManager=test&force=true"),
            "apply-patch+yaml",
        ),
    ]
}

#[cfg(feature = "openshift")]
#[test]
fn a_namespace_keeps_the_foreign_image_streams_that_the_admin_named_and_adds_none() {
    let server = Server::start();
    let (admin, tenant) = (server.admin(), server.scoped("--namespace", "default"));
    let template = json!({ "metadata": { "labels": { "a": "b" } }, "spec": pod("", "")["spec"] });
    let docker = json!({ "strategy": { "dockerStrategy": {} } });
    type Field = fn(Value) -> Value;
    let table: [(_, _, _, Field); 4] = [
        (
            "deploymentconfigs",
            json!({ "template": template }),
            "triggers",
            |from| json!([{ "type": "ImageChange", "imageChangeParams": { "from": from, "containerNames": ["main"] } }]),
        ),
        (
            "buildconfigs",
            docker.clone(),
            "triggers",
            |from| json!([{ "type": "ImageChange", "imageChange": { "from": from, "paused": true } }]),
        ),
        (
            "buildconfigs",
            docker.clone(),
            "strategy",
            |from| json!({ "dockerStrategy": { "from": from } }),
        ),
        (
            "buildconfigs",
            docker.clone(),
            "output",
            |to| json!({ "to": to }),
        ),
    ];
    let tag =
        |namespace, name| json!({ "kind": "ImageStreamTag", "namespace": namespace, "name": name });
    for (plural, spec, field, holding) in table {
        let group = if plural == "buildconfigs" {
            "build"
        } else {
            "apps"
        };
        let all = format!("/apis/{group}.openshift.io/v1/namespaces/default/{plural}");
        let (path, pointer) = (format!("{all}/{field}"), format!("/spec/{field}"));
        let mut object = json!({ "metadata": { "name": field }, "spec": spec });
        object["spec"][field] = holding(tag("other", "app:1"));
        let refusal = tenant.expect(403, &format!("POST {all}"), &object);
        assert!(
            refusal["message"].as_str().unwrap().contains("other/app:1"),
            "{refusal}"
        );
        if plural == "buildconfigs" && field != "triggers" {
            tenant.expect(
                403,
                &format!("POST {}", all.replace(plural, "builds")),
                &object,
            );
        }
        admin.create(&all, &object);
        assert_eq!(
            edits(&tenant, &path, "/metadata/labels", &json!({ "x": "y" })),
            [200; 4],
            "{path}"
        );
        for other in [
            tag("other", "app:2"),
            tag("other", "db:1"),
            tag("third", "app:1"),
        ] {
            assert_eq!(
                edits(&tenant, &path, &pointer, &holding(other)),
                [403; 4],
                "{path}"
            );
        }
        assert_eq!(
            edits(&tenant, &path, &pointer, &holding(tag("default", "app:1"))),
            [200; 4],
            "{path}"
        );
        assert_eq!(
            edits(&tenant, &path, &pointer, &holding(tag("other", "app:1"))),
            [403; 4],
            "{path}"
        );
    }

    // The right to read a tag is not the right to push to it, and it reaches the builds of the
    // config.
    let root = "/apis/build.openshift.io/v1/namespaces/default";
    let spec = json!({ "strategy": { "dockerStrategy": { "from": tag("other", "app:1") } } });
    admin.create(
        &format!("{root}/buildconfigs"),
        &json!({ "metadata": { "name": "a" }, "spec": spec }),
    );
    let path = format!("{root}/buildconfigs/a");
    assert_eq!(
        edits(
            &tenant,
            &path,
            "/spec/output",
            &json!({ "to": tag("other", "app:1") })
        ),
        [403; 4]
    );
    tenant.create(&format!("{path}/instantiate"), &json!({}));
    let build = format!("{root}/builds/a-1");
    wait_until("the build exists", || {
        (tenant.call(&format!("GET {build}"), &Value::Null).code == 200).then_some(())
    });
    tenant.expect(
        200,
        &format!("PATCH {build}/status"),
        &json!({ "status": { "cancelled": true } }),
    );
}

fn owners(kind: &str, name: &str, uid: &Value) -> Value {
    json!([{ "apiVersion": "v1", "kind": kind, "name": name, "uid": uid, "blockOwnerDeletion": true }])
}

#[test]
fn a_node_names_no_owner_but_its_own_node() {
    let server = Server::start();
    let (admin, node) = (server.admin(), server.scoped("--node", "mine"));
    let absent = owners("Namespace", "absent", &json!("0"));
    let owned = |mut object: Value, owners: &Value| {
        object["metadata"]["ownerReferences"] = owners.clone();
        object
    };
    node.expect(403, "POST /api/v1/nodes", &owned(named("mine"), &absent));
    let own = owners(
        "Node",
        "mine",
        &node.create("/api/v1/nodes", &named("mine"))["metadata"]["uid"],
    );
    let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
    node.create(leases, &named("mine"));
    let (lease, mut mirror) = (format!("{leases}/mine"), pod("mirror", "mine"));
    mirror["metadata"]["annotations"] = json!({ "kubernetes.io/config.mirror": "file" });
    for wrong in [&absent, &owners("Node", "mine", &json!("0"))] {
        for path in [NODE, &lease] {
            assert_eq!(
                edits(&node, path, "/metadata/ownerReferences", wrong),
                [403; 4],
                "{path}"
            );
            node.expect(
                200,
                &format!("PATCH {NODE}/status"),
                &owned(json!({}), wrong),
            );
        }
        node.expect(403, &format!("POST {PODS}"), &owned(mirror.clone(), wrong));
    }
    assert!(node.get(NODE)["metadata"]["ownerReferences"].is_null());
    assert_eq!(
        edits(&node, &lease, "/metadata/ownerReferences", &own),
        [200; 4]
    );
    node.create(PODS, &owned(mirror, &own));

    let by_admin = owners(
        "Namespace",
        "default",
        &admin.get("/api/v1/namespaces/default")["metadata"]["uid"],
    );
    admin.expect(200, &format!("PATCH {NODE}"), &owned(json!({}), &by_admin));
    assert_eq!(
        edits(&node, NODE, "/metadata/labels", &json!({ "x": "y" })),
        [200; 4]
    );
}

#[test]
fn a_workload_does_not_count_a_mirror_pod_that_matches_its_selector() {
    let server = Server::start();
    let (admin, node) = (server.admin(), server.scoped("--node", "mine"));
    let (labels, mut mirror) = (json!({ "app": "web" }), pod("mirror", "mine"));
    mirror["metadata"]["annotations"] = json!({ "kubernetes.io/config.mirror": "file" });
    mirror["metadata"]["labels"] = labels.clone();
    node.create(PODS, &mirror);
    let spec =
        json!({ "template": { "metadata": { "labels": labels }, "spec": pod("", "")["spec"] } });
    let all = "/api/v1/namespaces/default/replicationcontrollers";
    admin.create(all, &json!({ "metadata": { "name": "web" }, "spec": spec }));
    wait_until("it has a pod", || {
        (admin.get(&format!("{all}/web"))["status"]["replicas"] == 1).then_some(())
    });
    assert_eq!(admin.get(PODS)["items"].as_array().unwrap().len(), 2);
}

#[test]
fn a_namespace_cannot_hold_up_the_deletion_of_a_node() {
    let server = Server::start();
    let (admin, tenant) = (server.admin(), server.scoped("--namespace", "default"));
    let mut owner = owners(
        "Node",
        "mine",
        &admin.create("/api/v1/nodes", &named("mine"))["metadata"]["uid"],
    );
    tenant.create(CONFIG_MAPS, &named("a"));
    let path = format!("{CONFIG_MAPS}/a");
    assert_eq!(
        edits(&tenant, &path, "/metadata/ownerReferences", &owner),
        [403; 4]
    );
    let strategic = json!({ "metadata": { "ownerReferences": owner } }).to_string();
    let headers = ["Content-Type: application/strategic-merge-patch+json"];
    assert_eq!(
        tenant
            .send(&format!("PATCH {path}"), &headers, strategic.as_bytes())
            .code,
        403
    );
    owner[0]["blockOwnerDeletion"] = false.into();
    assert_eq!(
        edits(&tenant, &path, "/metadata/ownerReferences", &owner),
        [200; 4]
    );
}

#[test]
fn an_owners_uid_alone_does_not_hold_up_its_deletion() {
    let server = Server::start();
    let (admin, tenant) = (server.admin(), server.scoped("--namespace", "default"));
    admin.create("/api/v1/namespaces", &named("other"));
    let theirs = "/api/v1/namespaces/other/configmaps";
    let owner = owners(
        "ConfigMap",
        "a",
        &admin.create(theirs, &named("a"))["metadata"]["uid"],
    );
    let metadata =
        json!({ "name": "held", "ownerReferences": owner, "finalizers": ["example.com/hold"] });
    tenant.create(CONFIG_MAPS, &json!({ "metadata": metadata }));
    admin.expect(
        200,
        &format!("DELETE {theirs}/a?propagationPolicy=Foreground"),
        &Value::Null,
    );
    wait_until("it is gone", || {
        (admin.call(&format!("GET {theirs}/a"), &Value::Null).code == 404).then_some(())
    });
}
