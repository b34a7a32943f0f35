//! The API server as the caller of admission and conversion webhooks.

mod mock;

use std::sync::{Mutex, mpsc};

use base64::prelude::{BASE64_STANDARD, Engine};

use self::mock::{Mock, SERVICE};
use super::*;
use crate::support::free_port;

const MUTATING: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
const VALIDATING: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

/// For the ConfigMaps that are labelled `test: NAME`.
fn configuration(name: &str, webhooks: &[Value]) -> Value {
    let whole = |(index, own): (usize, &Value)| {
        let mut webhook = json!({
            "name": format!("n{index}.example.com"),
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            "objectSelector": { "matchLabels": { "test": name } },
            "rules": [{ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["configmaps"] }],
        });
        webhook
            .as_object_mut()
            .unwrap()
            .extend(own.as_object().unwrap().clone());
        webhook
    };
    json!({ "metadata": { "name": name }, "webhooks": webhooks.iter().enumerate().map(whole).collect::<Vec<_>>() })
}

fn config_map(test: &str, name: &str) -> Value {
    json!({ "metadata": { "name": name, "labels": { "test": test } }, "data": { "trail": "" } })
}

fn respond(path: &str, request: &Value) -> Value {
    match path {
        "/deny" => {
            json!({ "allowed": false, "status": { "code": 409, "message": format!("no {}", request["operation"]) } })
        }
        "/convert" => {
            let convert = |object: &Value| {
                let (mut object, version) = (object.clone(), &request["desiredAPIVersion"]);
                let (from, to) = if version == "example.com/v1" {
                    ("width", "size")
                } else {
                    ("size", "width")
                };
                (object["spec"], object["apiVersion"]) =
                    (json!({ to: object["spec"][from] }), version.clone());
                object
            };
            let objects: Vec<_> = request["objects"]
                .as_array()
                .unwrap()
                .iter()
                .map(convert)
                .collect();
            json!({ "result": { "status": "Success" }, "convertedObjects": objects })
        }
        _ => {
            let trail = format!(
                "{}{path}",
                request["object"]["data"]["trail"].as_str().unwrap()
            );
            let patch = json!([{ "op": "replace", "path": "/data/trail", "value": trail }]);
            json!({ "allowed": true, "warnings": ["seen"], "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string()) })
        }
    }
}

#[test]
fn webhooks_are_called_as_by_kubernetes() {
    let mock = Mock::start(respond);
    on_both(|admin| {
        mutation(admin, &mock);
        denial(admin, &mock);
        failure(admin, &mock);
        conversion(admin, &mock);
    });
}

fn mutation(admin: &Client, mock: &Mock) {
    let webhooks = [
        json!({ "clientConfig": mock.client_config("/a"), "reinvocationPolicy": "IfNeeded" }),
        // envtest writes such paths.
        json!({ "clientConfig": mock.client_config("//b") }),
    ];
    admin.create(MUTATING, &configuration("trail", &webhooks));
    let mut answer = wait_until("a webhook warns", || {
        Some(admin.call(
            &format!("POST {CONFIG_MAPS}?dryRun=All"),
            &config_map("trail", "a"),
        ))
        .filter(|answer| answer.head.contains(r#"299 - "seen""#))
    });
    assert_eq!(answer.json()["data"]["trail"], "/a/b/a");
    assert_eq!(
        admin.create(CONFIG_MAPS, &config_map("other", "a"))["data"]["trail"],
        ""
    );
}

fn denial(admin: &Client, mock: &Mock) {
    admin.create(CONFIG_MAPS, &config_map("deny", "kept"));
    let conditions = json!([{ "name": "named", "expression": "request.name != 'free'" }]);
    let webhook =
        json!({ "clientConfig": mock.client_config("/deny"), "matchConditions": conditions });
    admin.create(VALIDATING, &configuration("deny", &[webhook]));
    let refusal = admin.eventually(
        409,
        &format!("POST {CONFIG_MAPS}?dryRun=All"),
        &config_map("deny", "b"),
    );
    assert_eq!(
        message(&refusal),
        r#"admission webhook "n0.example.com" denied the request: no "CREATE""#
    );
    let refusal = admin.expect(409, &format!("DELETE {CONFIG_MAPS}/kept"), &Value::Null);
    assert!(message(&refusal).ends_with(r#"no "DELETE""#), "{refusal}");
    admin.create(CONFIG_MAPS, &config_map("deny", "free"));
}

/// One that is dead and matches everything.
fn failure(admin: &Client, mock: &Mock) {
    let dead = Mock {
        port: free_port(),
        ca_bundle: mock.ca_bundle.clone(),
    };
    let everything = json!([{ "apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"] }]);
    let webhook = json!({ "clientConfig": dead.client_config("/"), "rules": everything, "objectSelector": {} });
    let mut configuration = configuration("dead", &[webhook]);
    admin.create(VALIDATING, &configuration);
    let request = format!("POST {CONFIG_MAPS}?dryRun=All");
    let refusal = admin.eventually(500, &request, &named("c"));
    assert!(
        message(&refusal).contains(r#"failed calling webhook "n0.example.com""#),
        "{refusal}"
    );
    configuration["webhooks"][0]["failurePolicy"] = "Ignore".into();
    admin.expect(200, &format!("PATCH {VALIDATING}/dead"), &configuration);
    admin.eventually(201, &request, &named("c"));
    admin.expect(200, &format!("DELETE {VALIDATING}/dead"), &Value::Null);
}

fn conversion(admin: &Client, mock: &Mock) {
    let version = |name: &str, field: &str| {
        let spec = json!({ "type": "object", "properties": { field: { "type": "integer" } } });
        let schema =
            json!({ "openAPIV3Schema": { "type": "object", "properties": { "spec": spec } } });
        json!({ "name": name, "served": true, "storage": name == "v1", "schema": schema })
    };
    let webhook = json!({ "clientConfig": mock.client_config("/convert"), "conversionReviewVersions": ["v1"] });
    let definition = json!({ "metadata": { "name": "tiles.example.com" }, "spec": {
        "group": "example.com",
        "scope": "Cluster",
        "names": { "kind": "Tile", "plural": "tiles" },
        "versions": [version("v1", "size"), version("v2", "width")],
        "conversion": { "strategy": "Webhook", "webhook": webhook },
    } });
    admin.create(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        &definition,
    );
    let [old, new] = ["v1", "v2"].map(|version| format!("/apis/example.com/{version}/tiles"));
    let tile = json!({ "apiVersion": "example.com/v2", "kind": "Tile", "metadata": { "name": "a" }, "spec": { "width": 3 } });
    assert_eq!(
        admin.eventually(201, &format!("POST {new}"), &tile)["spec"],
        tile["spec"]
    );
    assert_eq!(admin.get(&format!("{old}/a"))["spec"], json!({ "size": 3 }));
    let mut watch = admin.call(&format!("GET {new}?watch=1"), &Value::Null);
    assert_eq!(watch.event().unwrap()["object"]["spec"], tile["spec"]);
    admin.expect(
        200,
        &format!("PATCH {new}/a"),
        &json!({ "spec": { "width": 4 } }),
    );
    assert_eq!(
        watch.event().unwrap()["object"]["spec"],
        json!({ "width": 4 })
    );
    assert_eq!(admin.get(&old)["items"][0]["spec"], json!({ "size": 4 }));
    assert_eq!(admin.get(&new)["items"][0]["spec"], json!({ "width": 4 }));
}

#[test]
fn a_webhook_is_found_by_its_service() {
    let (server, mock) = (Server::start(), Mock::start(respond));
    let admin = server.admin();
    let reference =
        json!({ "namespace": "default", "name": SERVICE, "path": "/a", "port": mock.port });
    let webhook = json!({ "clientConfig": { "service": reference, "caBundle": mock.ca_bundle } });
    admin.create(MUTATING, &configuration("trail", &[webhook]));
    let services = "/api/v1/namespaces/default/services";
    admin.create(services, &json!({ "metadata": { "name": SERVICE }, "spec": { "clusterIP": "None", "ports": [{ "port": mock.port }] } }));
    let refusal = admin.expect(
        500,
        &format!("POST {CONFIG_MAPS}"),
        &config_map("trail", "a"),
    );
    assert!(
        message(&refusal).contains("no endpoints available"),
        "{refusal}"
    );
    let spec = json!({ "type": "ExternalName", "externalName": "localhost", "clusterIP": null, "clusterIPs": null });
    admin.expect(
        200,
        &format!("PATCH {services}/{SERVICE}"),
        &json!({ "spec": spec }),
    );
    assert_eq!(
        admin.create(CONFIG_MAPS, &config_map("trail", "a"))["data"]["trail"],
        "/a"
    );
}

#[test]
fn a_slow_webhook_holds_up_only_what_it_matches() {
    let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    let mock = Mock::start(move |_, _| {
        arrive.send(()).unwrap();
        let _ = released.lock().unwrap().recv();
        json!({ "allowed": true })
    });
    let server = Server::start();
    let admin = server.admin();
    for (name, seconds) in [("slow", 30), ("late", 1)] {
        let webhook = json!({ "clientConfig": mock.client_config("/"), "timeoutSeconds": seconds });
        admin.create(VALIDATING, &configuration(name, &[webhook]));
    }
    std::thread::scope(|scope| {
        let held = scope.spawn(|| admin.create(CONFIG_MAPS, &config_map("slow", "a")));
        arrived.recv().unwrap();
        admin.create(CONFIG_MAPS, &named("b"));
        let refusal = admin.expect(
            500,
            &format!("POST {CONFIG_MAPS}"),
            &config_map("late", "c"),
        );
        assert!(message(&refusal).contains("deadline exceeded"), "{refusal}");
        admin.expect(200, &format!("DELETE {VALIDATING}/slow"), &Value::Null);
        assert!(!held.is_finished());
        drop(release);
    });
    admin.get(&format!("{CONFIG_MAPS}/a"));
}
