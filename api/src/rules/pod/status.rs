//! The part of a pod's status that the server keeps.

use serde_json::{Value, json};
use trimtab::Time;

use super::resources::qos_class;
use crate::rules::edit::Json;
use crate::rules::field::{Field, NOT_NEGATIVE};
use crate::rules::formats::{dns_subdomain, ip, label_key};

pub(super) fn first(spec: &Value) -> Value {
    let mut status = json!({ "phase": "Pending", "qosClass": qos_class(spec) });
    if !spec["schedulingGates"].list().is_empty() {
        let gated = json!({
            "type": "PodScheduled", "status": "False", "reason": "SchedulingGated",
            "message": "Scheduling is blocked due to non-empty scheduling gates",
            "lastProbeTime": null, "lastTransitionTime": Time::now(),
        });
        status.append("conditions", gated);
    }
    status
}

pub(super) fn complete(status: &mut Value, old: &Value) {
    if status["qosClass"].is_null() {
        status.set("qosClass", old["qosClass"].clone());
    }
    if status["podIP"].is_null() {
        status.set("podIP", status["podIPs"][0]["ip"].clone());
    } else if status["podIPs"][0]["ip"] != status["podIP"] {
        status.set("podIPs", json!([{ "ip": status["podIP"] }]));
    }
}

pub(super) fn check(status: Field, old: &Value) {
    if !old["qosClass"].is_null() {
        status.get("qosClass").immutable(&old["qosClass"]);
    }
    if status.value["phase"] != old["phase"] {
        status
            .get("phase")
            .one_of(&["Pending", "Running", "Succeeded", "Failed", "Unknown"]);
    }
    status.get("observedGeneration").in_range(NOT_NEGATIVE);
    status.get("nominatedNodeName").format(dns_subdomain);
    status.each("conditions", |condition| {
        // Kubernetes spells it with a capital in errors.
        _ = condition
            .child_with("Type", &condition.value["type"])
            .always(label_key)
    });
    for name in ["podIPs", "hostIPs"] {
        status.each(name, |address| {
            address.format_of(address.get("ip").text(), ip)
        });
    }
    let host_ips = status.get("hostIPs");
    host_ips.must(
        host_ips.value[0]["ip"] == status.value["hostIP"],
        "must start with hostIP",
    );
}
