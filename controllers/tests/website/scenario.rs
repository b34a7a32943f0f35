//! What a user does with a Website, all through kubectl.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{self, Process};

const NEW: &str = "websites.v1.example.com/shop";
const OLD: &str = "websites.v1alpha1.example.com/shop";
const CONTAINER: &str = "/spec/template/spec/containers/0";

struct User<'a> {
    kubeconfig: &'a Path,
    operator: &'a mut Process,
}

pub fn play(kubeconfig: &Path, operator: &mut Process) {
    let mut user = User {
        kubeconfig,
        operator,
    };
    for step in [
        create,
        report_ready_pods,
        edit_as_v1alpha1,
        disturb_the_children,
        delete,
    ] {
        step(&mut user);
    }
}

fn create(user: &mut User) {
    let spec = json!({ "image": "shop:1", "scale": { "min": 2, "max": 5 }, "hosts": ["a", "b"], "configMap": "settings" });
    let site = json!({ "apiVersion": "example.com/v1", "kind": "Website", "metadata": { "name": "shop" }, "spec": spec });
    // On Kubernetes the webhook may not be trusted yet.
    user.insist(&["create", "-f", "-"], &site);
    user.expect(NEW, "/metadata/finalizers", json!(["example.com/dns"]));
    assert_eq!(
        user.get("deployment/shop"),
        Value::Null,
        "it must wait for its ConfigMap"
    );

    user.run(&[
        "create",
        "configmap",
        "settings",
        "--from-literal=COLOUR=red",
    ]);
    user.expect(
        "deployment/shop",
        &format!("{CONTAINER}/env"),
        json!([{ "name": "COLOUR", "value": "red" }]),
    );
    user.expect("deployment/shop", "/spec/replicas", json!(2));
    user.expect(
        "service/shop",
        "/metadata/ownerReferences/0/kind",
        json!("Website"),
    );
    user.expect(NEW, "/status/conditions/0/reason", json!("PodsStarting"));
    user.expect(
        "events --field-selector=reason=Published",
        "/items/0/message",
        json!("serving a, b"),
    );
}

fn report_ready_pods(user: &mut User) {
    let ready = r#"{"status":{"replicas":2,"readyReplicas":2}}"#;
    user.run(&[
        "patch",
        "deployment/shop",
        "--subresource=status",
        "--type=merge",
        "-p",
        ready,
    ]);
    user.expect(NEW, "/status/conditions/0/status", json!("True"));
    let table = user.run(&["get", "ws"]);
    assert!(
        table
            .split_whitespace()
            .filter(|word| *word != "AGE")
            .take(6)
            .eq(["NAME", "READY", "AVAILABLE", "shop", "2", "True"]),
        "{table}"
    );
}

fn edit_as_v1alpha1(user: &mut User) {
    user.expect(
        OLD,
        "/spec",
        json!({ "image": "shop:1", "replicas": 2, "host": "a" }),
    );
    let mut old = user.get(OLD);
    old["spec"]["image"] = "shop:2".into();
    kubectl(user.kubeconfig, &["replace", "-f", "-"], &old).unwrap();
    user.run(&[
        "patch",
        OLD,
        "--type=merge",
        "-p",
        r#"{"spec":{"host":"c"}}"#,
    ]);
    let mut partial = json!({ "apiVersion": "example.com/v1alpha1", "kind": "Website", "metadata": { "name": "shop" } });
    partial["spec"] = json!({ "replicas": 3 });
    kubectl(
        user.kubeconfig,
        &["apply", "--server-side", "--force-conflicts", "-f", "-"],
        &partial,
    )
    .unwrap();

    let new = user.get(NEW);
    let spec = json!({ "image": "shop:2", "scale": { "min": 3, "max": 5 }, "hosts": ["c", "b"], "configMap": "settings" });
    assert_eq!(
        (&new["spec"], &new["metadata"]["annotations"]),
        (&spec, &Value::Null)
    );
    user.expect("deployment/shop", "/spec/replicas", json!(3));
    user.expect(
        "deployment/shop",
        &format!("{CONTAINER}/image"),
        json!("shop:2"),
    );

    let refusal = kubectl(
        user.kubeconfig,
        &[
            "patch",
            NEW,
            "--type=merge",
            "-p",
            r#"{"spec":{"scale":{"min":6}}}"#,
        ],
        &Value::Null,
    );
    assert!(
        refusal
            .as_ref()
            .is_err_and(|why| why.contains("min must not exceed max")),
        "{refusal:?}"
    );
}

fn disturb_the_children(user: &mut User) {
    user.run(&["delete", "service/shop", "--wait=false"]);
    user.expect("service/shop", "/spec/ports/0/port", json!(80));
    user.run(&["scale", "deployment/shop", "--replicas=9"]);
    user.expect("deployment/shop", "/spec/replicas", json!(5));
    user.run(&[
        "patch",
        "configmap/settings",
        "-p",
        r#"{"data":{"COLOUR":"blue"}}"#,
    ]);
    user.expect(
        "deployment/shop",
        &format!("{CONTAINER}/env/0/value"),
        json!("blue"),
    );
}

fn delete(user: &mut User) {
    user.run(&["delete", NEW, "--wait=false"]);
    for kind in [
        "websites",
        "deployments",
        "services --field-selector=metadata.name=shop",
    ] {
        user.expect(kind, "/items", json!([]));
    }
}

impl User<'_> {
    fn run(&self, arguments: &[&str]) -> String {
        kubectl(self.kubeconfig, arguments, &Value::Null)
            .unwrap_or_else(|why| panic!("{why}\n{}", self.operator.log()))
    }

    fn insist(&mut self, arguments: &[&str], input: &Value) {
        self.operator
            .wait_until(&format!("kubectl {arguments:?}"), || {
                kubectl(self.kubeconfig, arguments, input).ok()
            });
    }

    fn get(&self, what: &str) -> Value {
        get(self.kubeconfig, what)
    }

    fn expect(&mut self, what: &str, pointer: &str, wanted: Value) {
        let holds = || (get(self.kubeconfig, what).pointer(pointer) == Some(&wanted)).then_some(());
        self.operator
            .wait_until(&format!("{pointer} of {what} to be {wanted}"), holds);
    }
}

/// Null if it cannot be read.
fn get(kubeconfig: &Path, what: &str) -> Value {
    let arguments: Vec<_> = ["get", "-o", "json"]
        .into_iter()
        .chain(what.split(' '))
        .collect();
    kubectl(kubeconfig, &arguments, &Value::Null)
        .map_or(Value::Null, |text| serde_json::from_str(&text).unwrap())
}

fn kubectl(kubeconfig: &Path, arguments: &[&str], input: &Value) -> Result<String, String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write!(file, "{input}").unwrap();
    let output = support::kubectl(kubeconfig)
        .args(arguments)
        .stdin(Stdio::from(file.reopen().unwrap()))
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() {
        Ok(text(output.stdout))
    } else {
        Err(format!("kubectl {arguments:?}: {}", text(output.stderr)))
    }
}
