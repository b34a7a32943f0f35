//! Who may do what.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Client, PODS, Server, named, pod};

/// Every request for objects that discovery tells of, aimed at the object `theirs` in the namespace
/// `other`, and the same in the older forms of path.
fn object_routes(admin: &Client) -> BTreeSet<String> {
    let mut routes = BTreeSet::new();
    for root in roots(admin) {
        for resource in admin.get(&root)["resources"].as_array().unwrap() {
            let name = resource["name"].as_str().unwrap();
            let (plural, subresource) = name
                .find('/')
                .map_or((name, ""), |slash| name.split_at(slash));
            let namespace = if resource["namespaced"] == true {
                "/namespaces/other"
            } else {
                ""
            };
            let (all, one) = (
                format!("{namespace}/{plural}"),
                format!("{namespace}/{plural}/theirs{subresource}"),
            );
            let verbs = resource["verbs"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|_| !plural.starts_with("selfsubject"));
            for verb in verbs.map(|verb| verb.as_str().unwrap()) {
                routes.extend(match verb {
                    "get" => vec![format!("GET {root}{one}")],
                    "list" => vec![format!("GET {root}{all}"), format!("GET {root}/{plural}")],
                    "watch" => vec![
                        format!("GET {root}{all}?watch=1"),
                        format!("GET {root}/watch{one}"),
                    ],
                    "create" => vec![format!(
                        "POST {root}{}",
                        if subresource.is_empty() { &all } else { &one }
                    )],
                    "update" => vec![format!("PUT {root}{one}")],
                    "patch" => vec![format!("PATCH {root}{one}")],
                    "delete" => vec![format!("DELETE {root}{one}")],
                    "deletecollection" => vec![format!("DELETE {root}{all}")],
                    other => panic!("the walk does not know the verb {other}"),
                });
            }
        }
    }
    let mut old = vec![
        "POST bindings".to_owned(),
        "POST pods/theirs/binding".into(),
        "PUT pods/theirs/status".into(),
    ];
    old.extend(
        ["status", "finalize"].map(|subresource| format!("PUT namespaces/theirs/{subresource}")),
    );
    for plural in [
        "pods",
        "replicationControllers",
        "services",
        "minions",
        "nodes",
        "namespaces",
    ] {
        old.extend(["GET ", "POST ", "GET watch/"].map(|start| format!("{start}{plural}")));
        old.extend(
            ["GET ", "PUT ", "PATCH ", "DELETE ", "GET watch/"]
                .map(|start| format!("{start}{plural}/theirs")),
        );
    }
    routes.extend(
        old.iter()
            .map(|route| route.replace(' ', " /api/v1beta1/") + "?namespace=other"),
    );
    assert!(
        routes.len() > 150,
        "discovery told of only {} routes",
        routes.len()
    );
    routes
}

fn roots(admin: &Client) -> Vec<String> {
    let groups = admin.get("/apis");
    let versions = groups["groups"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|group| group["versions"].as_array().unwrap());
    let roots =
        versions.map(|version| format!("/apis/{}", version["groupVersion"].as_str().unwrap()));
    roots.chain(["/api/v1".to_owned()]).collect()
}

fn code(client: &Client, route: &str) -> u16 {
    let body = match route.starts_with("POST /api/v1beta1") && route.contains("binding") {
        true => json!({ "podID": "theirs", "host": "mine" }),
        false if route.contains("v1beta1") => json!({ "id": "theirs" }),
        false => named("theirs"),
    };
    client.call(route, &body).code
}

#[test]
fn nothing_but_health_answers_without_a_credential() {
    let server = Server::start();
    let admin = server.admin();
    let mut paths = roots(&admin);
    paths.extend(
        admin.get("/openapi/v3")["paths"]
            .as_object()
            .unwrap()
            .keys()
            .map(|path| format!("/openapi/v3/{path}")),
    );
    paths.extend(
        [
            "/api",
            "/apis",
            "/apis/apps",
            "/version",
            "/metrics",
            "/openapi/v2",
            "/openapi/v3",
        ]
        .map(String::from),
    );
    for path in &paths {
        assert_eq!(code(&admin, &format!("GET {path}")), 200, "{path}");
    }
    let mut routes = object_routes(&admin);
    routes.extend(paths.iter().map(|path| format!("GET {path}")));
    routes.extend(
        [
            "GET /",
            "GET /absent",
            "GET /healthz/../api",
            "POST /apis/authentication.k8s.io/v1/selfsubjectreviews",
        ]
        .map(String::from),
    );
    let (anonymous, stranger) = (
        Client {
            token: None,
            ..admin.clone()
        },
        Client {
            token: Some("wrong".into()),
            ..admin
        },
    );
    for route in routes {
        assert_eq!(
            [&anonymous, &stranger].map(|client| code(client, &route)),
            [401, 401],
            "{route}"
        );
    }
    assert_eq!(
        ["GET /healthz", "GET /livez", "GET /readyz"].map(|route| code(&anonymous, route)),
        [200; 3]
    );
}

#[test]
fn a_scoped_credential_is_refused_on_every_route_outside_its_scope() {
    let server = Server::start();
    let admin = server.admin();
    admin.create("/api/v1/namespaces", &named("other"));
    admin.create("/api/v1/namespaces/other/pods", &pod("theirs", "theirs"));
    admin.create("/api/v1/namespaces/other/secrets", &named("theirs"));
    admin.create("/api/v1/nodes", &named("theirs"));
    let (tenant, node) = (
        server.scoped("--namespace", "default"),
        server.scoped("--node", "mine"),
    );
    for route in object_routes(&admin)
        .into_iter()
        .chain(["GET /metrics".to_owned()])
    {
        assert_eq!(code(&tenant, &route), 403, "{route}");
        let reads_services =
            route.starts_with("GET") && route.contains("/services") && !route.contains("/status");
        let reports = route.contains(" /api/v1/namespaces/other/events")
            && ["POST", "PUT", "PATCH"]
                .iter()
                .any(|method| route.starts_with(method));
        assert_eq!(
            code(&node, &route) == 403,
            !reads_services && !reports,
            "{route}"
        );
    }
}

#[test]
fn a_namespace_credential_works_inside_and_cannot_reach_out_through_a_body() {
    let server = Server::start();
    let tenant = server.scoped("--namespace", "default");
    tenant.create(PODS, &pod("a", ""));
    assert_eq!(tenant.get(PODS)["items"][0]["metadata"]["name"], "a");
    tenant.get("/api/v1/namespaces/default");
    tenant.expect(403, "DELETE /api/v1/namespaces/default", &Value::Null);
    let elsewhere = json!({ "metadata": { "name": "a", "namespace": "kube-system" } });
    tenant.expect(400, "POST /api/v1/namespaces/default/secrets", &elsewhere);
    tenant.expect(400, &format!("PATCH {PODS}/a"), &elsewhere);
    tenant.expect(
        400,
        "POST /api/v1beta1/services",
        &json!({ "id": "a", "namespace": "kube-system", "port": 80 }),
    );
    let can = |namespace| {
        let question = json!({ "spec": { "resourceAttributes": { "verb": "list", "resource": "pods", "namespace": namespace } } });
        tenant.create(
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
            &question,
        )["status"]["allowed"]
            == true
    };
    assert_eq!(
        ["default", "kube-system", ""].map(can),
        [true, false, false]
    );
    assert_eq!(
        server
            .admin()
            .send(&format!("GET {PODS}"), &["Impersonate-User: guest"], b"")
            .code,
        403
    );
}

#[test]
fn a_node_credential_reaches_its_own_pods_and_only_the_secrets_that_they_use() {
    let server = Server::start();
    let (admin, node) = (server.admin(), server.scoped("--node", "mine"));
    let secrets = "/api/v1/namespaces/default/secrets";
    let using = |name: &str, on: &str, secret: &str| {
        let mut pod = pod(name, on);
        pod["spec"]["containers"][0]["envFrom"] = json!([{ "secretRef": { "name": secret } }]);
        pod
    };
    for name in ["mine", "theirs"] {
        admin.create(secrets, &named(name));
        admin.create(PODS, &using(name, name, name));
    }
    node.create("/api/v1/nodes", &named("mine"));
    node.create(
        "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases",
        &named("mine"),
    );
    node.expect(
        403,
        "POST /apis/coordination.k8s.io/v1/namespaces/default/leases",
        &named("mine"),
    );
    for plural in ["pods", "boundpods"] {
        assert_eq!(
            node.get(&format!(
                "/api/v1/{plural}?fieldSelector=spec.nodeName=mine"
            ))["items"]
                .as_array()
                .unwrap()
                .len(),
            1
        );
        node.expect(
            403,
            &format!("GET /api/v1/{plural}?fieldSelector=spec.nodeName!=mine"),
            &Value::Null,
        );
    }
    node.get(&format!("{secrets}/mine"));
    node.expect(403, &format!("GET {secrets}/theirs"), &Value::Null);
    node.expect(
        200,
        &format!("PATCH {PODS}/mine/status"),
        &json!({ "status": { "phase": "Running" } }),
    );
    node.expect(
        403,
        &format!("PUT {PODS}/theirs/status"),
        &pod("theirs", "mine"),
    );
    node.expect(404, &format!("GET {PODS}/gone"), &Value::Null);

    let mirror = |mut pod: Value| {
        pod["metadata"]["annotations"] = json!({ "kubernetes.io/config.mirror": "file" });
        pod
    };
    node.create(PODS, &mirror(pod("mirror", "mine")));
    for refused in [
        pod("a", "mine"),
        mirror(pod("a", "theirs")),
        mirror(using("a", "mine", "theirs")),
    ] {
        node.expect(403, &format!("POST {PODS}"), &refused);
    }
    let mut decoy = mirror(pod("a", "mine"));
    decoy["id"] = json!("a");
    decoy["desiredState"] =
        json!({ "host": "theirs", "manifest": { "containers": decoy["spec"]["containers"] } });
    node.expect(403, "POST /api/v1beta1/pods", &decoy);
    node.expect(
        200,
        &format!("DELETE {PODS}/mine?gracePeriodSeconds=0"),
        &Value::Null,
    );
    node.expect(403, &format!("GET {secrets}/mine"), &Value::Null);
}
