//! The stand-ins for envtest's programs.

pub mod environment;
mod plugins;

use std::process::{Command, Stdio};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use self::environment::{Environment, assets, authority, prepare};
use super::{CONFIG_MAPS, Client, PODS, TRIMTAB, message, named};
use crate::support::{free_port, http_get, wait_until};

const NULL: &Value = &Value::Null;
const SERVICES: &str = "/api/v1/namespaces/default/services";

/// Runs a test on ours, and on the real programs to show that it expects what they do.
fn on_both(flags: &[&str], test: impl Fn(&mut Environment)) {
    println!("on trimtab");
    test(&mut Environment::ours(flags));
    if let Some(mut real) = Environment::real(flags) {
        println!("on Kubernetes");
        test(&mut real);
    }
}

fn who(client: &Client) -> Value {
    let review = json!({ "apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview" });
    client.eventually(
        201,
        "POST /apis/authentication.k8s.io/v1/selfsubjectreviews",
        &review,
    )["status"]["userInfo"]
        .take()
}

#[test]
fn users_are_known_by_certificate_or_token_and_objects_outlast_the_api_server() {
    on_both(&[], |environment| {
        let admin = environment.admin();
        let ada = environment.client(Some((&environment.authority, "ada", "crew")));
        assert_eq!(who(&ada)["groups"], json!(["crew", "system:authenticated"]));
        assert!(message(&ada.expect(403, &format!("GET {PODS}"), NULL)).contains(r#"User "ada""#));
        let forged = environment.client(Some((&authority(), "admin", "system:masters")));
        forged.expect(401, &format!("GET {PODS}"), NULL);
        let anonymous = environment.client(None);
        anonymous.get("/version");
        anonymous.expect(403, "GET /apis", NULL);
        anonymous.expect(403, &format!("GET {PODS}"), NULL);

        let accounts = "/api/v1/namespaces/default/serviceaccounts";
        admin.create(accounts, &named("robot"));
        let token = admin.create(&format!("{accounts}/robot/token"), &json!({ "spec": {} }))["status"]["token"].as_str().unwrap().to_owned();
        let part = |at| {
            serde_json::from_slice::<Value>(
                &BASE64_URL_SAFE_NO_PAD
                    .decode(token.split('.').nth(at).unwrap())
                    .unwrap(),
            )
            .unwrap()
        };
        let issuer = format!("https://127.0.0.1:{}/", environment.port);
        assert_eq!(
            [&part(0)["alg"], &part(1)["iss"], &part(1)["aud"][0]],
            ["ES256", &issuer, &issuer]
        );

        let service = admin.create(
            SERVICES,
            &json!({ "metadata": { "name": "web" }, "spec": { "ports": [{ "port": 80 }] } }),
        );
        assert!(
            service["spec"]["clusterIP"]
                .as_str()
                .unwrap()
                .starts_with("10.0.0.")
        );
        assert_eq!(
            admin.eventually(200, &format!("GET {SERVICES}/kubernetes"), NULL)["spec"]["clusterIP"],
            "10.0.0.1"
        );
        for only_ours in ["/api/v1beta1/pods", "/api/v1/boundpods"] {
            assert_eq!(admin.call(&format!("GET {only_ours}"), NULL).code, 404);
        }

        environment.api_server.kill();
        environment.api_server.restart();
        environment.until_ready();
        assert_eq!(admin.get(&format!("{SERVICES}/web")), service);
        assert_eq!(
            who(&Client {
                token: Some(token),
                ..anonymous
            })["username"],
            "system:serviceaccount:default:robot"
        );
    });
}

#[test]
fn flags_choose_authorization_plugins_tokens_and_the_service_range() {
    let tokens = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&tokens, "secret,ada,7,\"one,two\"\r\n").unwrap();
    let flags = [
        "--authorization-mode=AlwaysAllow",
        "--disable-admission-plugins=NamespaceLifecycle,TaintNodesByCondition",
        "--service-cluster-ip-range=172.20.0.0/16",
        &format!("--token-auth-file={}", tokens.path().display()),
    ];
    on_both(&flags, |environment| {
        let anonymous = environment.client(None);
        anonymous.expect(401, &format!("GET {PODS}"), NULL);
        let ada = Client {
            token: Some("secret".to_owned()),
            ..anonymous
        };
        assert_eq!(
            who(&ada)["groups"],
            json!(["one", "two", "system:authenticated"])
        );
        ada.create("/api/v1/namespaces/absent/configmaps", &named("a"));
        assert!(ada.create("/api/v1/nodes", &named("a"))["spec"]["taints"].is_null());
        let service = |address| json!({ "metadata": { "name": "a" }, "spec": { "clusterIP": address, "ports": [{ "port": 80 }] } });
        ada.expect(422, &format!("POST {SERVICES}"), &service("10.96.0.9"));
        ada.eventually(201, &format!("POST {SERVICES}"), &service("172.20.9.9"));

        let pod = json!({ "metadata": { "name": "a" }, "spec": { "containers": [{ "name": "a", "image": "a" }] } });
        assert!(
            message(&ada.expect(403, &format!("POST {PODS}"), &pod))
                .contains(r#"serviceaccount "default" not found"#)
        );
        let account =
            json!({ "metadata": { "name": "default" }, "imagePullSecrets": [{ "name": "pull" }] });
        ada.create("/api/v1/namespaces/default/serviceaccounts", &account);
        let spec = &ada.eventually(201, &format!("POST {PODS}"), &pod)["spec"];
        assert_eq!(
            (&spec["serviceAccount"], &spec["imagePullSecrets"]),
            (&json!("default"), &account["imagePullSecrets"])
        );
        assert_eq!(
            spec["containers"][0]["volumeMounts"][0]["name"],
            spec["volumes"][0]["name"]
        );
        assert_eq!(spec["volumes"][0]["projected"]["defaultMode"], 420);
    });
}

#[test]
fn one_variable_turns_on_the_controllers_and_the_collector() {
    let [plain, whole] = [&[][..], &["TRIMTAB_ENVTEST_CONTROLLERS=true"]].map(Environment::ours);
    let labels = json!({ "app": "web" });
    let template = json!({ "metadata": { "labels": labels }, "spec": { "containers": [{ "name": "a", "image": "a" }] } });
    let deployment = json!({ "metadata": { "name": "web" }, "spec": { "selector": { "matchLabels": labels }, "template": template } });
    let owner = json!({ "apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "1" });
    let deployments = "/apis/apps/v1/namespaces/default/deployments";
    let [plain, whole] = [&plain, &whole].map(Environment::admin);
    for admin in [&plain, &whole] {
        admin.create(deployments, &deployment);
        admin.create(
            CONFIG_MAPS,
            &json!({ "metadata": { "name": "orphan", "ownerReferences": [owner] } }),
        );
        admin.create("/api/v1/namespaces", &named("brief"));
        admin.expect(200, "DELETE /api/v1/namespaces/brief", NULL);
    }
    wait_until("the pod is ready", || {
        (whole.get(&format!("{deployments}/web"))["status"]["readyReplicas"] == 1).then_some(())
    });
    for path in [&format!("{CONFIG_MAPS}/orphan"), "/api/v1/namespaces/brief"] {
        whole.eventually(404, &format!("GET {path}"), NULL);
        plain.get(path);
    }
    assert_eq!(plain.get(PODS)["items"], json!([]));
}

#[test]
fn what_is_not_honoured_reaches_the_client() {
    let warned = Environment::ours(&["--feature-gates=Novel=true", "--v=4"]);
    let head = warned
        .admin()
        .call("GET /api/v1/namespaces/default", NULL)
        .head;
    assert!(
        head.contains("does not honour --feature-gates=Novel=true") && !head.contains("--v="),
        "{head}"
    );
    assert!(
        !Environment::ours(&[])
            .admin()
            .call("GET /api", NULL)
            .head
            .contains("warning")
    );

    let refusing = Environment::ours(&["TRIMTAB_ENVTEST_FAULTS=many"]);
    // envtest finds the default namespace by discovery.
    refusing.admin().get("/api/v1");
    let refusal = refusing.admin().expect(400, &format!("GET {PODS}"), NULL);
    assert!(
        message(&refusal).contains(r#"TRIMTAB_ENVTEST_FAULTS is "many": set it to a whole number"#)
    );
}

#[test]
fn faults_can_spare_the_admin() {
    let environment = Environment::ours(&[
        "TRIMTAB_ENVTEST_FAULTS=1",
        "TRIMTAB_ENVTEST_SPARE_ADMIN=true",
    ]);
    let operator = environment.client(Some((&environment.authority, "operator", "system:masters")));
    let failures = |client: &Client| {
        let object = json!({ "metadata": { "generateName": "a-" } });
        (0..60)
            .filter(|_| client.call(&format!("POST {CONFIG_MAPS}"), &object).code != 201)
            .count()
    };
    assert_eq!(failures(&environment.admin()), 0);
    let failed = failures(&operator);
    assert!(failed > 0);
    assert_eq!(
        environment
            .api_server
            .log()
            .matches(r#"create configmaps "default/" by "operator""#)
            .count(),
        failed
    );
}

#[test]
fn nothing_is_left_when_the_test_is_killed() {
    let (folder, ports) = (tempfile::tempdir().unwrap(), [free_port(), free_port()]);
    let [etcd, api_server] =
        prepare(folder.path(), &authority(), ports).map(|flags| flags.join(" "));
    let script = format!(r#""$0/etcd" {etcd} & read go; "$0/kube-apiserver" {api_server} & wait"#);
    let mut test = Command::new("sh")
        .args(["-c", &script])
        .arg(assets(folder.path()))
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("etcd is healthy", || http_get(ports[0], "/health"));
    drop(test.stdin.take());
    wait_until("the store is open", || {
        folder
            .path()
            .join("k8s_test_framework_1/trimtab-registry/store.db")
            .exists()
            .then_some(())
    });
    test.kill().unwrap();
    // It ends when both have closed their output.
    test.wait_with_output().unwrap();
    let left: Vec<_> = folder
        .path()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    assert_eq!(left, ["an asset's folder"]);
}

#[test]
fn the_directory_can_be_filled_again_but_real_programs_in_it_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    let dir = assets(folder.path());
    assert!(dir.is_absolute());
    assert_eq!(assets(folder.path()), dir);
    let help = Command::new(dir.join("kube-apiserver"))
        .arg("--help")
        .output()
        .unwrap();
    assert!(
        help.status.success() && !String::from_utf8_lossy(&help.stdout).contains("--insecure-port")
    );

    std::fs::write(folder.path().join("etcd"), "real").unwrap();
    let refused = Command::new(TRIMTAB)
        .arg("envtest")
        .arg(folder.path())
        .output()
        .unwrap();
    assert!(!refused.status.success() && refused.stdout.is_empty());
    assert_eq!(std::fs::read(folder.path().join("etcd")).unwrap(), b"real");
}

#[test]
fn a_signing_request_can_be_approved() {
    on_both(&[], |environment| {
        let (admin, path) = (
            environment.admin(),
            "/apis/certificates.k8s.io/v1/certificatesigningrequests",
        );
        let pem = rcgen::CertificateParams::default()
            .serialize_request(&rcgen::KeyPair::generate().unwrap())
            .unwrap()
            .pem()
            .unwrap();
        let spec = json!({ "request": base64::prelude::BASE64_STANDARD.encode(pem), "signerName": "example.com/a", "usages": ["client auth"] });
        admin.create(path, &json!({ "metadata": { "name": "a" }, "spec": spec }));
        let approval =
            json!({ "status": { "conditions": [{ "type": "Approved", "status": "True" }] } });
        admin.expect(200, &format!("PATCH {path}/a/approval"), &approval);
        assert_eq!(
            admin.get(&format!("{path}/a"))["status"]["conditions"][0]["type"],
            "Approved"
        );
    });
}
