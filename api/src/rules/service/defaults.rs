//! The defaults of a service, and what an update keeps of the stored one.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    has_address, has_health_port, has_node_ports, is_balanced, is_external, is_headless,
    stored_address,
};
use crate::rules::edit::{Json, by_name};

type Applies = fn(&Value) -> bool;

/// The fields that only some services have.
const DEPENDENT: [(&str, Applies); 9] = [
    ("clusterIP", has_address),
    ("clusterIPs", has_address),
    ("ipFamilies", has_address),
    ("ipFamilyPolicy", has_address),
    ("internalTrafficPolicy", has_address),
    ("healthCheckNodePort", has_health_port),
    ("allocateLoadBalancerNodePorts", is_balanced),
    ("loadBalancerClass", is_balanced),
    ("externalTrafficPolicy", is_external),
];

pub(super) fn fill(spec: &mut Value, old: Option<&Value>) {
    spec.fill("type", "ClusterIP");
    fill_affinity(spec);
    for port in spec.list_mut("ports") {
        port.fill("protocol", "TCP");
        if port["targetPort"].is_null() || port["targetPort"] == 0 || port["targetPort"] == "" {
            port.set("targetPort", port["port"].clone());
        }
    }
    if is_external(spec) {
        spec.fill("externalTrafficPolicy", "Cluster");
    }
    if is_balanced(spec) {
        spec.fill("allocateLoadBalancerNodePorts", true);
    }
    if let Some(old) = old {
        keep_allocations(spec, old);
        drop_leftovers(spec, old);
    }
    if has_address(spec) {
        spec.fill("internalTrafficPolicy", "Cluster");
        fill_addresses(spec, old);
    } else if matches!(spec["internalTrafficPolicy"].text(), "Cluster" | "Local") {
        spec.unset("internalTrafficPolicy");
    }
}

fn fill_affinity(spec: &mut Value) {
    spec.fill("sessionAffinity", "None");
    if spec["sessionAffinity"] == "ClientIP" {
        spec.within("sessionAffinityConfig", |config| {
            config.within("clientIP", |ip| ip.fill("timeoutSeconds", 10800))
        });
    } else {
        spec.unset("sessionAffinityConfig");
    }
}

fn node_ports(spec: &Value) -> BTreeSet<Option<i64>> {
    spec["ports"]
        .list()
        .iter()
        .map(|port| port["nodePort"].as_i64())
        .collect()
}

/// A manifest need not repeat what the server has allocated.
fn keep_allocations(spec: &mut Value, old: &Value) {
    if has_address(spec) {
        spec.fill("clusterIP", stored_address(old).clone());
        spec.fill("ipFamilyPolicy", old["ipFamilyPolicy"].clone());
    }
    if has_health_port(spec) {
        spec.fill("healthCheckNodePort", old["healthCheckNodePort"].clone());
    }
    if has_node_ports(spec) && spec["allocateLoadBalancerNodePorts"] != false {
        let (asked, old_ports) = (node_ports(spec), by_name(&old["ports"]));
        for port in spec.list_mut("ports") {
            let earlier = old_ports.get(port["name"].text());
            if let Some(earlier) =
                earlier.filter(|earlier| !asked.contains(&earlier["nodePort"].as_i64()))
            {
                port.fill("nodePort", earlier["nodePort"].clone());
            }
        }
    }
}

/// Nor need a change of type remove what only the earlier type had.
fn drop_leftovers(spec: &mut Value, old: &Value) {
    for (name, applies) in DEPENDENT {
        if !applies(spec) && spec[name] == old[name] {
            spec.unset(name);
        }
    }
    if !has_node_ports(spec) {
        let earlier = node_ports(old);
        for port in spec.list_mut("ports") {
            if earlier.contains(&port["nodePort"].as_i64()) {
                port.unset("nodePort");
            }
        }
    }
}

fn fill_addresses(spec: &mut Value, old: Option<&Value>) {
    let follows = spec["clusterIPs"].is_null()
        || old.is_some_and(|old| old["clusterIPs"] == spec["clusterIPs"]);
    if follows && spec["clusterIP"].is_string() {
        spec.set("clusterIPs", json!([spec["clusterIP"]]));
    }
    // Such a service only publishes names, so it is not bound to the cluster's family.
    let is_unbound = is_headless(spec) && spec["selector"].is_null();
    spec.fill(
        "ipFamilyPolicy",
        if is_unbound {
            "RequireDualStack"
        } else {
            "SingleStack"
        },
    );
    spec.fill("ipFamilies", json!(["IPv4"]));
    if is_unbound && spec["ipFamilyPolicy"] != "SingleStack" && spec["ipFamilies"].list().len() == 1
    {
        spec.append(
            "ipFamilies",
            if spec["ipFamilies"][0] == "IPv4" {
                "IPv6"
            } else {
                "IPv4"
            }
            .into(),
        );
    }
}
