//! The kinds that are written, each as a template.
//!
//! In a template, a key that ends in `?` may be left out, `{"one": [..]}` is one of the values, and
//! `{"some": [..]}` is a list of some of them in any order.

use serde_json::{Value, json};

pub struct Subject {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub collection: &'static str,
    pub fields: Value,
    pub status: Option<Value>,
    /// The field of the spec behind the scale subresource.
    pub scaled: Option<&'static str>,
}

fn labels() -> Value {
    json!({ "a?": { "one": ["1", "2"] }, "example.com/b?": { "one": ["", "x"] } })
}

pub fn metadata() -> Value {
    let finalizers = json!({ "some": ["example.com/a", "example.com/b"] });
    json!({ "labels?": labels(), "annotations?": { "note?": { "one": ["x", "y"] } }, "finalizers?": finalizers })
}

fn container(name: &str) -> Value {
    let variable = |name| json!({ "name": name, "value?": { "one": ["", "1"] } });
    json!({
        "name": name,
        "image": { "one": ["app:1", "app:2", "app"] },
        "args?": { "some": ["a", "b"] },
        "env?": { "some": [variable("A"), variable("B"), variable("C")] },
        "ports?": { "some": [{ "containerPort": 80, "name?": "http" }, { "containerPort": 53, "protocol": "UDP" }] },
        "resources?": { "limits?": { "cpu?": { "one": ["500m", "1"] }, "memory?": "1Gi" } },
        "readinessProbe?": { "tcpSocket": { "port": { "one": [80, "http"] } }, "periodSeconds?": { "one": [0, 5] } },
        "securityContext?": { "runAsUser?": { "one": [0, 1000] } },
        "tty?": { "one": [true, false] },
    })
}

fn deployment() -> Subject {
    let volume = json!({ "one": [{ "name": "v", "emptyDir": {} }, { "name": "v", "configMap": { "name": "c" } }] });
    let pod = json!({
        "containers": { "one": [[container("a")], [container("b"), container("a")], [container("a"), container("c"), container("b")]] },
        "nodeSelector?": labels(),
        "tolerations?": { "some": [{ "key": "k", "operator": "Exists" }] },
        "volumes?": { "some": [volume] },
        "terminationGracePeriodSeconds?": { "one": [0, 10] },
    });
    let spec = json!({
        "replicas?": { "one": [0, 1, 2, 3, 4, -1] },
        "minReadySeconds?": { "one": [0, 5] },
        "selector": { "matchLabels": { "app": "a" } },
        "template": { "metadata": { "labels": { "app": "a", "tier?": "web" } }, "spec": pod },
    });
    let condition = |name| json!({ "type": name, "status": "True", "lastUpdateTime": "2030-01-01T00:00:00Z", "lastTransitionTime": "2030-01-01T00:00:00Z" });
    Subject {
        api_version: "apps/v1",
        kind: "Deployment",
        collection: "/apis/apps/v1/namespaces/default/deployments",
        fields: json!({ "spec": spec }),
        status: Some(
            json!({ "replicas?": { "one": [0, 2] }, "conditions?": { "some": [condition("A"), condition("B")] } }),
        ),
        scaled: Some("replicas"),
    }
}

fn config_map() -> Subject {
    let data = json!({ "x?": { "one": ["1", "2", ""] }, "y?": { "one": ["1", "2", "3", "4", "5", 6] }, "z?": "1" });
    Subject {
        api_version: "v1",
        kind: "ConfigMap",
        collection: "/api/v1/namespaces/default/configmaps",
        fields: json!({ "data?": data, "binaryData?": { "b?": { "one": ["eA==", "eQ=="] } } }),
        status: None,
        scaled: None,
    }
}

fn widget() -> Subject {
    let part = |name| json!({ "name": name, "weight?": { "one": [1, 2] }, "note?": "n" });
    let spec = json!({
        "size": { "one": [0, 1, 2, 3, 4, 5, 11] },
        "colour?": { "one": ["red", "blue"] },
        "parts?": { "some": [part("a"), part("b"), part("c")] },
        "tags?": { "some": ["x", "y", "z"] },
        "steps?": { "some": [1, 2] },
        "labels?": labels(),
        "selector?": labels(),
        "free?": { "a?": { "b": { "one": [1, "x"] }, "c?": true }, "list?": { "some": [1, 2] } },
        "port?": { "one": [80, "http"] },
    });
    Subject {
        api_version: "example.com/v1",
        kind: "Widget",
        collection: "/apis/example.com/v1/namespaces/default/widgets",
        fields: json!({ "spec": spec }),
        status: Some(json!({ "size?": { "one": [0, 2] }, "phase?": { "one": ["a", "b"] } })),
        scaled: Some("size"),
    }
}

pub fn all() -> [Subject; 3] {
    [config_map(), deployment(), widget()]
}

pub fn definition() -> Value {
    let (text, number) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    let part = json!({
        "type": "object", "required": ["name"],
        "properties": { "name": text, "note": text, "weight": { "type": "integer", "default": 1 } },
    });
    let spec = json!({
        "size": { "type": "integer", "minimum": 0, "maximum": 10 },
        "colour": { "type": "string", "enum": ["red", "blue"], "default": "red" },
        "parts": { "type": "array", "items": part, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] },
        "tags": { "type": "array", "items": text, "x-kubernetes-list-type": "set" },
        "steps": { "type": "array", "items": number },
        "labels": { "type": "object", "additionalProperties": text },
        "selector": { "type": "object", "additionalProperties": text, "x-kubernetes-map-type": "atomic" },
        "free": { "type": "object", "x-kubernetes-preserve-unknown-fields": true },
        "port": { "x-kubernetes-int-or-string": true },
    });
    let rules = json!([{ "rule": "self.size != 5 || self.colour == 'blue'" }]);
    let properties = json!({
        "spec": { "type": "object", "required": ["size"], "properties": spec, "x-kubernetes-validations": rules },
        "status": { "type": "object", "properties": { "size": number, "phase": text } },
    });
    let version = json!({
        "name": "v1", "served": true, "storage": true,
        "schema": { "openAPIV3Schema": { "type": "object", "properties": properties } },
        "subresources": { "status": {}, "scale": { "specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size" } },
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": { "name": "widgets.example.com" },
        "spec": { "group": "example.com", "scope": "Namespaced", "names": { "kind": "Widget", "plural": "widgets" }, "versions": [version] },
    })
}
