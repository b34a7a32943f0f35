//! The computed cells of `kubectl get services`.

use super::{Service, ServiceType};
use crate::columns::listed;

pub(super) fn external_addresses(service: &Service) -> String {
    let spec = &service.spec;
    let ingress = service
        .status
        .load_balancer
        .as_ref()
        .and_then(|status| status.get("ingress"))
        .unwrap_or_default();
    let balanced = ingress.as_array().into_iter().flatten();
    let balanced = balanced.filter_map(|entry| entry["ip"].as_str().or(entry["hostname"].as_str()));
    let addresses: Vec<&str> = balanced
        .chain(spec.external_ips.iter().map(String::as_str))
        .collect();
    match spec.type_ {
        ServiceType::ExternalName => spec.external_name.clone(),
        ServiceType::LoadBalancer if addresses.is_empty() => "<pending>".to_owned(),
        _ => listed(addresses),
    }
}

pub(super) fn ports(service: &Service) -> String {
    listed(service.spec.ports.iter().map(|port| match port.node_port {
        0 => format!("{}/{}", port.port, port.protocol),
        node_port => format!("{}:{node_port}/{}", port.port, port.protocol),
    }))
}
