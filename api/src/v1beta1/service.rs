//! Service.

use std::collections::BTreeMap;

use trimtab::convert::Convert;
use trimtab::resource::IntOrString;
use trimtab::{Result, data};

use super::metadata::Metadata;
use super::values::{fill, protocol};
use crate::model as hub;

/// A stable address for a set of pods.
#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::Service, version = "v1beta1", flat, lenient, within(spec: hub::ServiceSpec))]
#[convert(lacks(spec.external_name, spec.rest, status), before_up = Self::settle, after_down = Self::write_both_forms)]
pub(crate) struct Service {
    #[serde(flatten)]
    metadata: Metadata,
    /// With the next three, the only port, if `ports` is empty.
    #[convert(hub_lacks)]
    port: i32,
    #[convert(hub_lacks)]
    port_name: String,
    #[convert(hub_lacks)]
    #[schemars(example = &"TCP")]
    protocol: String,
    #[convert(hub_lacks)]
    container_port: IntOrString,
    #[convert(path = spec.ports)]
    ports: Vec<Port>,
    #[convert(path = spec.selector)]
    selector: BTreeMap<String, String>,
    #[convert(path = spec.session_affinity)]
    session_affinity: String,
    #[serde(rename = "portalIP")]
    #[convert(path = spec.cluster_ip)]
    portal_ip: String,
    #[convert(path = spec.type_, with = trimtab::convert::same_json)]
    r#type: Option<hub::ServiceType>,
    /// Decides the type, if none is given.
    #[convert(hub_lacks)]
    create_external_load_balancer: bool,
    #[serde(rename = "publicIPs")]
    #[convert(path = spec.external_ips)]
    public_ips: Vec<String>,
    /// Ignored.
    #[convert(hub_lacks)]
    proxy_port: i32,
}

impl Service {
    fn settle(&mut self) -> Result<()> {
        if self.ports.is_empty() && self.port != 0 {
            self.ports.push(Port {
                name: self.port_name.clone(),
                protocol: self.protocol.clone(),
                port: self.port,
                container_port: self.container_port.clone(),
                node_port: 0,
            });
        }
        let balanced = self.create_external_load_balancer;
        self.r#type.get_or_insert(if balanced {
            hub::ServiceType::LoadBalancer
        } else {
            hub::ServiceType::ClusterIp
        });
        fill(&mut self.session_affinity, "None");
        Ok(())
    }

    fn write_both_forms(&mut self) -> Result<()> {
        if let Some(Port {
            name,
            protocol,
            port,
            container_port,
            ..
        }) = self.ports.first().cloned()
        {
            (
                self.port_name,
                self.protocol,
                self.port,
                self.container_port,
            ) = (name, protocol, port, container_port);
        }
        self.create_external_load_balancer = self.r#type == Some(hub::ServiceType::LoadBalancer);
        Ok(())
    }
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::ServicePort, lacks(rest), before_up = Self::settle)]
struct Port {
    name: String,
    #[convert(with = protocol)]
    #[schemars(example = &"UDP")]
    protocol: String,
    port: i32,
    #[convert(path = target_port)]
    container_port: IntOrString,
    node_port: i32,
}

impl Port {
    fn settle(&mut self) -> Result<()> {
        if [IntOrString::from(0), IntOrString::from("")].contains(&self.container_port) {
            self.container_port = self.port.into();
        }
        Ok(())
    }
}
