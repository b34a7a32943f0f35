//! The RuntimeClass plug-in: gives a new pod the overhead and placement of its class.

use serde_json::json;
use trimtab_admission::Attributes;
use trimtab_core::Key;
use trimtab_core::backend::ApiResult;
use trimtab_fields::merge_patch;
use trimtab_store::registry::Registry;

use crate::json::{Json, push};

pub(super) fn fill(registry: &Registry, attributes: &mut Attributes) -> ApiResult<()> {
    let Some(pod) = &attributes.object else {
        return Ok(());
    };
    let refuse = |why: &str| Err(attributes.forbidden(why));
    let has_overhead = pod["spec"]["overhead"].entries().next().is_some();
    let unmatched =
        "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead";
    let Some(name) = pod["spec"]["runtimeClassName"].as_str() else {
        return if has_overhead {
            refuse(unmatched)
        } else {
            Ok(())
        };
    };
    let Some(class) = registry.peek_at("runtimeclasses.node.k8s.io", &Key::cluster(name)) else {
        return refuse(&format!("pod rejected: RuntimeClass {name:?} not found"));
    };
    let (class, mut pod) = (class.shared_value(), pod.clone());
    let (spec, overhead) = (&mut pod["spec"], &class["overhead"]["podFixed"]);
    match (has_overhead, overhead.is_null()) {
        (true, true) => return refuse(unmatched),
        (true, false) if spec["overhead"] != *overhead => {
            return refuse(
                "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead",
            );
        }
        _ => merge_patch(spec, &json!({ "overhead": overhead })),
    }
    for (key, value) in class["scheduling"]["nodeSelector"].entries() {
        if let Some(own) = spec["nodeSelector"].get(key).filter(|own| *own != value) {
            return refuse(&format!(
                "conflict: runtimeClass.scheduling.nodeSelector[{key}] = {}; pod.spec.nodeSelector[{key}] = {}",
                value.text(),
                own.text()
            ));
        }
        merge_patch(spec, &json!({ "nodeSelector": { key: value } }));
    }
    for toleration in class["scheduling"]["tolerations"].list() {
        if !spec["tolerations"].list().contains(toleration) {
            push(spec, "tolerations", toleration.clone());
        }
    }
    attributes.replace_object(pod)
}
