//! kube-apiserver's default admission plug-ins, where a store is more lenient.

use serde_json::{Value, json};

use super::{Client, PODS, message, named, on_both};
use crate::support::wait_until;

fn pod(mut spec: Value) -> Value {
    if spec["containers"].is_null() {
        spec["containers"] = json!([{ "name": "a", "image": "a" }]);
    }
    json!({ "metadata": { "generateName": "pod-" }, "spec": spec })
}

fn refusal(admin: &Client, pod: &Value) -> String {
    message(&admin.eventually(403, &format!("POST {PODS}?dryRun=All"), pod)).to_owned()
}

#[test]
fn the_default_plugins_run() {
    on_both(&[], |environment| {
        let admin = environment.admin();
        pods_and_nodes(&admin);
        classes(&admin);
        quotas(&admin);
    });
}

fn pods_and_nodes(admin: &Client) {
    let own = json!({ "key": "node.kubernetes.io/not-ready", "operator": "Exists" });
    let added = json!({ "key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300 });
    assert_eq!(
        admin.create(PODS, &pod(json!({ "tolerations": [own] })))["spec"]["tolerations"],
        json!([own, added])
    );
    assert_eq!(
        admin.create("/api/v1/nodes", &named("a"))["spec"]["taints"],
        json!([{ "key": "node.kubernetes.io/not-ready", "effect": "NoSchedule" }])
    );
    assert!(
        refusal(admin, &pod(json!({ "priorityClassName": "absent" })))
            .contains("no PriorityClass with name absent")
    );
    refusal(admin, &pod(json!({ "priority": 7 })));
    let subsets = json!([{ "addresses": [{ "ip": "127.0.0.1", "nodeName": "a" }], "ports": [{ "port": 80 }] }]);
    admin.expect(
        422,
        "POST /api/v1/namespaces/default/endpoints",
        &json!({ "metadata": { "name": "a" }, "subsets": subsets }),
    );
}

fn classes(admin: &Client) {
    let sandboxed = pod(json!({ "runtimeClassName": "sandbox" }));
    assert!(refusal(admin, &sandboxed).contains(r#"RuntimeClass "sandbox" not found"#));
    admin.create("/apis/node.k8s.io/v1/runtimeclasses", &json!({
        "metadata": { "name": "sandbox" }, "handler": "box",
        "overhead": { "podFixed": { "cpu": "100m" } }, "scheduling": { "nodeSelector": { "box": "yes" } },
    }));
    let spec = &admin.eventually(201, &format!("POST {PODS}"), &sandboxed)["spec"];
    assert_eq!(
        [&spec["overhead"]["cpu"], &spec["nodeSelector"]["box"]],
        ["100m", "yes"]
    );

    admin.create("/apis/networking.k8s.io/v1/ingressclasses", &json!({
        "metadata": { "name": "usual", "annotations": { "ingressclass.kubernetes.io/is-default-class": "true" } },
        "spec": { "controller": "example.com/ingress" },
    }));
    let ingress = json!({ "metadata": { "name": "a" }, "spec": { "defaultBackend": { "service": { "name": "a", "port": { "number": 80 } } } } });
    wait_until("an ingress gets the class", || {
        let made = admin.create(
            "/apis/networking.k8s.io/v1/namespaces/default/ingresses?dryRun=All",
            &ingress,
        );
        (made["spec"]["ingressClassName"] == "usual").then_some(())
    });
}

fn quotas(admin: &Client) {
    let (quotas, hard) = (
        "/api/v1/namespaces/default/resourcequotas",
        json!({ "requests.cpu": "1" }),
    );
    admin.create(
        quotas,
        &json!({ "metadata": { "name": "small" }, "spec": { "hard": hard } }),
    );
    let status = json!({ "status": { "hard": hard, "used": { "requests.cpu": "0" } } });
    admin.expect(200, &format!("PATCH {quotas}/small/status"), &status);
    assert!(
        refusal(admin, &pod(json!({})))
            .ends_with("failed quota: small: must specify requests.cpu for: a")
    );
    let large = pod(
        json!({ "containers": [{ "name": "a", "image": "a", "resources": { "requests": { "cpu": "600m" } } }] }),
    );
    admin.create(PODS, &large);
    assert_eq!(
        admin.get(&format!("{quotas}/small"))["status"]["used"]["requests.cpu"],
        "600m"
    );
    assert!(refusal(admin, &large).ends_with("exceeded quota: small, requested: requests.cpu=600m, used: requests.cpu=600m, limited: requests.cpu=1"));
}
