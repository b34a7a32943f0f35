//! One kind with every form that serde has: Kubernetes accepts its schema, and both servers keep
//! each value.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroI32;

use serde_json::Value;
use trimtab::prelude::*;
use trimtab::resource::{IntOrString, Quantity};
use trimtab::testing::TestCluster;

use crate::support::Kubernetes;

#[derive(Resource, Clone, Debug)]
#[resource(group = "example.com", version = "v1")]
struct Zoo {
    metadata: ObjectMeta,
    spec: Forms,
}

#[data]
struct Forms {
    external: Option<External>,
    internal: Option<Internal>,
    adjacent: Option<Adjacent>,
    untagged: Option<Untagged>,
    mixed: Option<Mixed>,
    plain: Vec<Option<Plain>>,
    choice: Option<Plain>,
    both: Option<Both>,
    maybe: Option<Maybe>,
    open: Option<Open>,
    tree: Option<Tree>,
    port: Option<IntOrString>,
    amount: Option<Quantity>,
    pair: Option<(u8, String)>,
    by_number: BTreeMap<u8, bool>,
    unique: BTreeSet<String>,
    anything: Option<Value>,
    nonzero: Option<NonZeroI32>,
    small: Option<u8>,
    ratio: Option<f64>,
    when: Option<Time>,
    #[field(keys(name), max_length = 9)]
    keyed: Vec<Keyed>,
    conditions: Conditions,
    template: Option<Template>,
}

#[data]
enum External {
    Path(String),
    Disk { size_gb: u8 },
}

#[data]
#[serde(tag = "type")]
enum Internal {
    Off,
    Http {
        #[field(default = 80)]
        port: u16,
    },
    Keyed(Keyed),
}

#[data]
#[serde(tag = "type", content = "value")]
enum Adjacent {
    None,
    Number(u8),
    List(Vec<String>),
}

#[data]
#[serde(untagged)]
enum Untagged {
    Named { name: String },
    Numbered { number: u8 },
}

#[data]
enum Mixed {
    Off,
    On(bool),
}

#[data]
enum Plain {
    /// The first.
    A,
    B,
}

#[data]
struct Both {
    #[serde(flatten)]
    external: External,
    #[serde(flatten)]
    internal: Internal,
}

#[data]
struct Maybe {
    #[serde(flatten)]
    external: Option<External>,
}

#[data]
struct Open {
    name: String,
    #[serde(flatten)]
    others: BTreeMap<String, String>,
}

#[data]
#[serde(deny_unknown_fields)]
struct Tree {
    children: Vec<Tree>,
}

#[data]
struct Keyed {
    #[field(pattern = "^[a-z]+$", max_length = 9, rule("self != 'root'"))]
    name: String,
}

#[data]
struct Template {
    metadata: ObjectMeta,
}

fn accepted() -> Vec<Value> {
    let first = json!({
        "external": { "path": "/" }, "internal": { "type": "Off" }, "adjacent": { "type": "None" },
        "untagged": { "name": "a" }, "mixed": "Off", "plain": ["A", null, "B"], "both": { "path": "/", "type": "Off" },
        "maybe": {}, "open": { "name": "a", "other": "b" }, "tree": { "children": [{ "children": [{ "children": [{}] }] }] },
        "port": 8080, "amount": "1Gi", "pair": [1, "a"], "byNumber": { "1": true }, "unique": ["a", "b"],
        "anything": { "a": [null, 1] }, "nonzero": -1, "small": 255, "ratio": 0.5, "when": "2030-01-02T03:04:05Z",
        "keyed": [{ "name": "a" }], "conditions": [{ "type": "Ready", "status": "True" }],
        "template": { "metadata": { "labels": { "a": "b" } } },
    });
    let second = json!({
        "external": { "disk": { "sizeGb": 1 } }, "internal": { "type": "Http", "port": 1 },
        "adjacent": { "type": "Number", "value": 1 }, "untagged": { "number": 1 }, "mixed": { "on": true },
        "both": { "disk": { "sizeGb": 1 }, "type": "Keyed", "name": "a" }, "maybe": { "path": "/" }, "port": "http",
    });
    let third = json!({ "internal": { "type": "Keyed", "name": "a" }, "adjacent": { "type": "List", "value": ["a"] }, "anything": 1 });
    vec![first, second, third]
}

fn refused() -> [Value; 10] {
    [
        json!({ "external": {} }),
        json!({ "external": { "path": "/", "disk": { "sizeGb": 1 } } }),
        json!({ "internal": { "type": "Keyed" } }),
        json!({ "both": { "type": "Off" } }),
        json!({ "choice": "C" }),
        json!({ "port": true }),
        json!({ "small": 256 }),
        json!({ "nonzero": 0 }),
        json!({ "keyed": [{ "name": "a" }, { "name": "a" }] }),
        json!({ "keyed": [{ "name": "A" }] }),
    ]
}

fn zoo(name: usize, spec: &Value) -> Value {
    json!({ "apiVersion": "example.com/v1", "kind": "Zoo", "metadata": { "name": format!("zoo-{name}") }, "spec": spec })
}

#[tokio::test(start_paused = true)]
async fn a_store_keeps_every_form() -> Result<()> {
    let cluster = TestCluster::start(App::new("zoo").resource::<Zoo>()).await?;
    for (name, spec) in accepted().iter().enumerate() {
        cluster.apply(zoo(name, spec)).await?;
        assert_eq!(
            json!(cluster.get::<Zoo>(&*format!("zoo-{name}")).await?.spec),
            *spec
        );
    }
    for spec in refused() {
        assert!(cluster.apply(zoo(9, &spec)).await.is_err(), "{spec}");
    }
    Ok(())
}

#[test]
fn an_int_or_string_is_marked_and_has_no_type() {
    let schema = Zoo::kind().spec().schema.as_ref().unwrap()().unwrap();
    let port = &schema["properties"]["spec"]["properties"]["port"];
    assert_eq!(
        (&port["x-kubernetes-int-or-string"], port.get("type")),
        (&json!(true), None)
    );
}

#[test]
fn kubernetes_keeps_every_form() {
    let Some(cluster) = Kubernetes::start() else {
        return;
    };
    let mut schema = Zoo::kind().spec().schema.as_ref().unwrap()().unwrap();
    // As `manifests` does: only this project's own server knows the key.
    schema["properties"]["spec"]["properties"]["amount"]
        .as_object_mut()
        .unwrap()
        .remove("x-trimtab-v1-type");
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": { "name": "zoos.example.com" },
        "spec": {
            "group": "example.com", "scope": "Namespaced", "names": { "kind": "Zoo", "plural": "zoos" },
            "versions": [{ "name": "v1", "served": true, "storage": true, "schema": { "openAPIV3Schema": schema } }],
        },
    });
    cluster.kubectl(&["create", "-f", "-"], &definition.to_string());
    cluster.kubectl(
        &[
            "wait",
            "--for=condition=Established",
            "--timeout=2m",
            "crd/zoos.example.com",
        ],
        "",
    );
    for (name, spec) in accepted().iter().enumerate() {
        let stored = cluster.kubectl(
            &["create", "-o", "json", "-f", "-"],
            &zoo(name, spec).to_string(),
        );
        assert_eq!(
            serde_json::from_str::<Value>(&stored).unwrap()["spec"],
            *spec
        );
    }
    cluster.kubectl(
        &["create", "-f", "-"],
        &zoo(8, &json!({ "choice": null, "external": null })).to_string(),
    );
    for spec in refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, zoo(9, &spec).to_string()).unwrap();
        let output = crate::support::kubectl(&cluster.kubeconfig())
            .args(["create", "-f"])
            .arg(file.path())
            .output()
            .unwrap();
        assert!(
            String::from_utf8_lossy(&output.stderr).contains("is invalid"),
            "{spec}: {output:?}"
        );
    }
}
