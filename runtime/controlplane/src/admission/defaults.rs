//! The plug-ins DefaultTolerationSeconds, TaintNodesByCondition and DefaultIngressClass.

use serde_json::{Value, json};
use trimtab_admission::{Attributes, metadata};
use trimtab_core::backend::Document;
use trimtab_fields::merge_patch;
use trimtab_store::registry::Registry;

use crate::json::{Json, push};

const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

pub(super) fn tolerate_lost_nodes(attributes: &mut Attributes) {
    let Some(spec) = attributes
        .object
        .as_mut()
        .and_then(|pod| pod.get_mut("spec"))
    else {
        return;
    };
    for key in [NOT_READY, UNREACHABLE] {
        let covers = |own: &Value| {
            ["", key].contains(&own["key"].text())
                && ["", "NoExecute"].contains(&own["effect"].text())
        };
        if !spec["tolerations"].list().iter().any(covers) {
            let toleration = json!({ "key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300 });
            push(spec, "tolerations", toleration);
        }
    }
}

pub(super) fn taint_new_node(node: &mut Value) {
    let is_it = |taint: &Value| taint["key"] == NOT_READY && taint["effect"] == "NoSchedule";
    if !node["spec"]["taints"].list().iter().any(is_it) {
        merge_patch(node, &json!({ "spec": {} }));
        push(
            &mut node["spec"],
            "taints",
            json!({ "key": NOT_READY, "effect": "NoSchedule" }),
        );
    }
}

/// The name of the class with one of these annotations. Of several, the newest counts.
pub(super) fn default_class(registry: &Registry, kind: &str, marks: &[&str]) -> Option<Value> {
    let classes = registry.peek_all(kind, None);
    classes
        .iter()
        .rev()
        .map(Document::shared_value)
        .filter(|class| {
            marks
                .iter()
                .any(|mark| class["metadata"]["annotations"][mark] == "true")
        })
        .max_by_key(|class| metadata::text(class, "creationTimestamp").to_owned())
        .map(|class| class["metadata"]["name"].clone())
}

pub(super) fn ingress_class(registry: &Registry, ingress: &mut Value) {
    if !ingress["spec"]["ingressClassName"].is_null()
        || !ingress["metadata"]["annotations"]["kubernetes.io/ingress.class"].is_null()
    {
        return;
    }
    let marks = ["ingressclass.kubernetes.io/is-default-class"];
    if let Some(class) = default_class(registry, "ingressclasses.networking.k8s.io", &marks) {
        merge_patch(ingress, &json!({ "spec": { "ingressClassName": class } }));
    }
}
