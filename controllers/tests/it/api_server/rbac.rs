//! Service accounts, roles and impersonation.

use super::*;

const ACCOUNTS: &str = "/api/v1/namespaces/default/serviceaccounts";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/roles";
const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings";

fn role(name: &str, group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({ "metadata": { "name": name }, "rules": [{ "apiGroups": [group], "resources": resources, "verbs": verbs }] })
}

fn binding(kind: &str, role: &str, account: &str) -> Value {
    json!({
        "metadata": { "name": format!("{account}-{role}") },
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role },
        "subjects": [{ "kind": "ServiceAccount", "namespace": "default", "name": account }],
    })
}

fn token_of(asker: &Client, account: &str, spec: Value) -> Client {
    let answer = asker.create(
        &format!("{ACCOUNTS}/{account}/token"),
        &json!({ "spec": spec }),
    );
    Client {
        token: answer["status"]["token"].as_str().map(str::to_owned),
        ..asker.clone()
    }
}

fn account(admin: &Client, name: &str) -> Client {
    admin.create(ACCOUNTS, &named(name));
    token_of(admin, name, json!({}))
}

#[test]
fn accounts_have_what_is_bound_to_them_as_in_kubernetes() {
    on_both(|admin| {
        a_role_counts_while_it_is_bound(admin);
        nobody_grants_what_they_lack(admin);
        impersonation_needs_the_right(admin);
        a_token_is_for_its_audience(admin);
    });
}

fn a_role_counts_while_it_is_bound(admin: &Client) {
    let (reader, list) = (account(admin, "reader"), format!("GET {PODS}"));
    assert_eq!(
        reader.expect(403, &list, &Value::Null)["message"],
        r#"pods is forbidden: User "system:serviceaccount:default:reader" cannot list resource "pods" in API group "" in the namespace "default""#
    );
    admin.create(ROLES, &role("pods", "", &["pods"], &["list"]));
    admin.create(BINDINGS, &binding("Role", "pods", "reader"));
    reader.eventually(200, &list, &Value::Null);
    for request in [
        "GET /api/v1/pods",
        "GET /api/v1/namespaces/kube-system/pods",
        &format!("GET {PODS}?watch=1"),
        &format!("DELETE {PODS}"),
    ] {
        reader.expect(403, request, &Value::Null);
    }
    let review = reader.create(
        "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
        &json!({ "spec": { "namespace": "default" } }),
    );
    let rule = json!({ "verbs": ["list"], "apiGroups": [""], "resources": ["pods"] });
    assert!(
        review["status"]["resourceRules"]
            .as_array()
            .unwrap()
            .contains(&rule),
        "{review}"
    );
    admin.expect(200, &format!("DELETE {BINDINGS}/reader-pods"), &Value::Null);
    reader.eventually(403, &list, &Value::Null);
}

fn nobody_grants_what_they_lack(admin: &Client) {
    let granter = account(admin, "granter");
    admin.create(
        ROLES,
        &role(
            "grant",
            "rbac.authorization.k8s.io",
            &["roles", "rolebindings"],
            &["create", "patch"],
        ),
    );
    admin.create(BINDINGS, &binding("Role", "grant", "granter"));
    granter.eventually(
        201,
        &format!("POST {ROLES}"),
        &role("less", "rbac.authorization.k8s.io", &["roles"], &["create"]),
    );
    let more = role("more", "", &["secrets"], &["get"]);
    for (request, body) in [
        (format!("POST {ROLES}"), more.clone()),
        (
            format!("PATCH {ROLES}/less"),
            json!({ "rules": more["rules"] }),
        ),
        (
            format!("POST {BINDINGS}"),
            binding("ClusterRole", "cluster-admin", "granter"),
        ),
    ] {
        let refusal = granter.expect(403, &request, &body);
        assert!(
            message(&refusal)
                .contains("is attempting to grant RBAC permissions not currently held"),
            "{refusal}"
        );
    }
}

fn impersonation_needs_the_right(admin: &Client) {
    let (actor, request) = (account(admin, "actor"), format!("GET {CONFIG_MAPS}"));
    let as_master = [
        "Impersonate-User: root",
        "Impersonate-Group: system:masters",
    ];
    assert_eq!(actor.send(&request, &as_master, b"").code, 403);
    assert_eq!(admin.send(&request, &as_master, b"").code, 200);
    assert_eq!(admin.send(&request, &as_master[..1], b"").code, 403);
}

fn a_token_is_for_its_audience(admin: &Client) {
    admin.create(ACCOUNTS, &named("vault"));
    let other = token_of(admin, "vault", json!({ "audiences": ["vault"] }));
    other.expect(401, "GET /api", &Value::Null);
    let review = json!({ "spec": { "token": other.token, "audiences": ["vault"] } });
    let review = admin.create("/apis/authentication.k8s.io/v1/tokenreviews", &review);
    assert_eq!(
        review["status"]["user"]["username"],
        "system:serviceaccount:default:vault"
    );
    admin.expect(
        422,
        &format!("POST {ACCOUNTS}/vault/token"),
        &json!({ "spec": { "expirationSeconds": 5 } }),
    );
}

#[test]
fn a_token_dies_with_its_account_and_with_its_object() {
    let server = Server::start();
    let admin = server.admin();
    let free = account(&admin, "app");
    admin.create("/api/v1/namespaces/default/secrets", &named("key"));
    let bound = token_of(
        &admin,
        "app",
        json!({ "boundObjectRef": { "kind": "Secret", "name": "key" } }),
    );
    bound.get("/api");
    admin.expect(
        200,
        "DELETE /api/v1/namespaces/default/secrets/key",
        &Value::Null,
    );
    bound.expect(401, "GET /api", &Value::Null);
    free.get("/api");
    admin.expect(200, &format!("DELETE {ACCOUNTS}/app"), &Value::Null);
    admin.create(ACCOUNTS, &named("app"));
    free.expect(401, "GET /api", &Value::Null);
}

#[test]
fn a_namespace_s_token_reaches_no_further_by_a_binding_or_a_token() {
    let server = Server::start();
    let (admin, tenant) = (server.admin(), server.scoped("--namespace", "default"));
    let cluster_bindings = format!("{RBAC}/clusterrolebindings");
    let mighty = account(&admin, "mighty");
    let binding = binding("ClusterRole", "cluster-admin", "mighty");
    tenant.expect(403, &format!("POST {cluster_bindings}"), &binding);
    admin.create(&cluster_bindings, &binding);
    mighty.get("/api/v1/nodes");

    let borrowed = token_of(&tenant, "mighty", json!({}));
    let again = token_of(&borrowed, "mighty", json!({}));
    for client in [&tenant, &borrowed, &again] {
        client.get(PODS);
        for request in [
            "GET /api/v1/nodes",
            "GET /api/v1/secrets",
            "GET /api/v1/namespaces/kube-system/secrets",
            "DELETE /api/v1/namespaces/default",
            "GET /metrics",
        ] {
            assert_eq!(client.call(request, &Value::Null).code, 403, "{request}");
        }
        let as_master = [
            "Impersonate-User: root",
            "Impersonate-Group: system:masters",
        ];
        assert_eq!(client.send("GET /api/v1/nodes", &as_master, b"").code, 403);
    }
    let node = server.scoped("--node", "one");
    node.expect(403, &format!("POST {ACCOUNTS}/mighty/token"), &json!({}));
    node.expect(403, &format!("GET {ROLES}"), &Value::Null);
}
