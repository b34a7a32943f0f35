//! The validation of a service's spec.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde_json::Value;

use super::{
    has_address, has_health_port, has_node_ports, is_balanced, is_external, is_headless,
    stored_address,
};
use crate::rules::edit::Json;
use crate::rules::field::{Field, PORTS};
use crate::rules::formats::{cidr, dns_label, dns_subdomain, ip, label_key, port_name};
use crate::rules::labels::labels;

pub(super) fn check(spec: Field, old: Option<&Value>) {
    spec.get("type")
        .one_of(&["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"]);
    spec.get("sessionAffinity").one_of(&["ClientIP", "None"]);
    spec.get("sessionAffinityConfig")
        .get("clientIP")
        .get("timeoutSeconds")
        .in_range(1..=86400);
    labels(spec.get("selector"));
    ports(spec);
    traffic(spec);
    if has_address(spec.value) {
        addresses(spec)
    } else {
        external_name(spec)
    }
    if let Some(old) = old {
        update(spec, old);
    }
}

fn ports(spec: Field) {
    let ports = spec.get("ports").unique_by("name");
    if has_address(spec.value) && !is_headless(spec.value) {
        ports.needed();
    }
    let (mut inner, mut outer) = (BTreeSet::new(), BTreeSet::new());
    for port in ports.items() {
        if ports.value.list().len() > 1 {
            port.needs(&["name"]);
        }
        port.get("name").format(dns_label);
        port.get("protocol").one_of(&["SCTP", "TCP", "UDP"]);
        port.get("targetPort").in_range(PORTS).format(port_name);
        port.get("appProtocol").if_set(label_key);
        let protocol = port.value["protocol"].text();
        port.distinct(
            &mut inner,
            (protocol, port.get("port").in_range(PORTS).number()),
        );
        port.with("nodePort", |node_port| {
            node_port.forbidden_if(
                spec.value["type"] == "ClusterIP",
                "may not be used when `type` is 'ClusterIP'",
            );
            node_port.distinct(&mut outer, (protocol, node_port.number()));
        });
    }
}

fn traffic(spec: Field) {
    let policies = ["Cluster", "Local"];
    spec.get("internalTrafficPolicy").if_set_one_of(&policies);
    spec.get("externalTrafficPolicy")
        .one_of(&policies)
        .must(is_external(spec.value), "is only for external services");
    spec.get("trafficDistribution")
        .one_of(&["PreferClose", "PreferSameZone", "PreferSameNode"]);
    spec.get("healthCheckNodePort").must(
        has_health_port(spec.value),
        "is only for a LoadBalancer with the Local policy",
    );
    // Kubernetes spells it with a capital in errors.
    let ranges = spec.child_with(
        "LoadBalancerSourceRanges",
        &spec.value["loadBalancerSourceRanges"],
    );
    for field in [
        ranges,
        spec.get("loadBalancerClass"),
        spec.get("allocateLoadBalancerNodePorts"),
    ] {
        field.forbidden_if(
            !is_balanced(spec.value),
            "may only be used when `type` is 'LoadBalancer'",
        );
    }
    spec.get("loadBalancerClass").if_set(label_key);
    ranges
        .items()
        .for_each(|range| range.format_of(range.text().trim(), cidr));
    spec.each("externalIPs", |address| {
        address.format_of(address.text(), ip);
        address.must(
            !address.text().parse().is_ok_and(is_local),
            "may not be unspecified, loopback or link-local",
        );
    });
}

fn is_local(address: IpAddr) -> bool {
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    is_link_local || address.is_unspecified() || address.is_loopback()
}

fn addresses(spec: Field) {
    let (all, families, policy) = (
        spec.get("clusterIPs"),
        spec.get("ipFamilies"),
        spec.get("ipFamilyPolicy"),
    );
    all.must(
        all.value.list() == std::slice::from_ref(&spec.value["clusterIP"]),
        "must hold clusterIP and nothing else",
    );
    for address in all.items() {
        match address.text() {
            "None" => address.must(
                !has_node_ports(spec.value),
                "may not be None for NodePort and LoadBalancer services",
            ),
            _ => address.format(ip),
        };
    }
    policy.if_set_one_of(&["PreferDualStack", "RequireDualStack", "SingleStack"]);
    let is_unbound = is_headless(spec.value) && !spec.has("selector");
    policy.must(
        is_unbound || policy.text() != "RequireDualStack",
        "this cluster has only IPv4 addresses",
    );
    let mut seen = BTreeSet::new();
    for family in families.items() {
        family
            .if_set_one_of(&["IPv4", "IPv6"])
            .distinct(&mut seen, family.text());
        family.must(
            is_unbound || family.text() != "IPv6",
            "this cluster has only IPv4 addresses",
        );
    }
}

fn external_name(spec: Field) {
    let name = spec.get("externalName");
    if !name.needed().is_empty() {
        name.format_of(
            name.text().strip_suffix('.').unwrap_or(name.text()),
            dns_subdomain,
        );
    }
    let address = spec.child_with("clusterIPs", stored_address(spec.value));
    for field in [address, spec.get("ipFamilies"), spec.get("ipFamilyPolicy")] {
        field.forbidden_if(true, "may not be set for ExternalName services");
    }
}

fn update(spec: Field, old: &Value) {
    let address = stored_address(old);
    if has_address(spec.value)
        && has_address(old)
        && !address.is_null()
        && spec.value["clusterIP"] != *address
    {
        spec.get("clusterIPs")
            .items()
            .take(1)
            .for_each(|address| address.invalid("may not change once set"));
    }
    if has_health_port(spec.value) && has_health_port(old) && !old["healthCheckNodePort"].is_null()
    {
        spec.get("healthCheckNodePort")
            .immutable(&old["healthCheckNodePort"]);
    }
    if is_balanced(spec.value) && is_balanced(old) {
        spec.get("loadBalancerClass")
            .immutable(&old["loadBalancerClass"]);
    }
}
