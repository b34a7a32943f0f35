//! The addresses behind a service.

use trimtab::{ObjectMeta, Resource};

use super::declare::{is_unset, parts, tight_list, words};
use super::{ObjectReference, Protocol};
use crate::columns::network;
use crate::rules;

/// Some addresses of the service that its label `kubernetes.io/service-name` names.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "discovery.k8s.io", version = "v1", builtin)]
#[resource(hooks = rules::ENDPOINT_SLICE)]
#[resource(column(name = "AddressType", with = |it| it.address_type))]
#[resource(column(name = "Ports", with = network::slice_ports))]
#[resource(column(name = "Endpoints", with = network::slice_addresses))]
pub struct EndpointSlice {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The form of the addresses. It cannot be changed.
    #[serde(default)]
    pub address_type: AddressType,
    /// At most 1,000.
    #[serde(
        default,
        skip_serializing_if = "is_unset",
        deserialize_with = "tight_list"
    )]
    pub endpoints: Vec<Endpoint>,
    /// The ports that they all have.
    #[serde(
        default,
        skip_serializing_if = "is_unset",
        deserialize_with = "tight_list"
    )]
    pub ports: Vec<EndpointSlicePort>,
}

parts! {
    /// One pod or host behind a service.
    pub struct Endpoint as "discovery.Endpoint" {
        /// Only the first counts. It may be a loopback one only with `node_name`.
        addresses: Vec<String>,
        /// Whether it takes traffic.
        conditions: EndpointConditions,
        /// Its name within the service's domain.
        hostname: Option<String>,
        /// Its node.
        node_name: Option<String>,
        /// Its node's zone.
        zone: Option<String>,
        /// Its pod.
        target_ref: Option<ObjectReference>,
        /// From where it is best used.
        hints: Option<EndpointHints>,
    }

    /// Whether an endpoint takes traffic.
    pub struct EndpointConditions as "discovery.EndpointConditions" {
        /// It serves and is not being deleted. `None` means true.
        ready: Option<bool>,
        /// Its pod is ready. `None` means true.
        serving: Option<bool>,
        /// Its pod is being deleted. `None` means false.
        terminating: Option<bool>,
    }

    /// From where an endpoint is best used.
    pub struct EndpointHints as "discovery.EndpointHints" {
        /// The zones.
        for_zones: Vec<EndpointHint>,
        /// The nodes.
        for_nodes: Vec<EndpointHint>,
    }

    /// Names a zone or a node.
    pub struct EndpointHint as "discovery.ForZone" {
        /// Its name.
        name: String,
    }

    /// One port of the endpoints in a slice.
    pub struct EndpointSlicePort as "discovery.EndpointPort" {
        /// That of the service's port.
        name: String = String::new(),
        /// Its number. `None` stands for all.
        port: Option<i32>,
        /// Its protocol.
        protocol: Protocol = Protocol::Tcp,
        /// What is spoken there.
        app_protocol: Option<String>,
    }
}

words! {
    /// The form of the addresses in a slice.
    pub enum AddressType {
        /// IPv4 addresses.
        #[default]
        Ipv4 = "IPv4",
        /// IPv6 addresses.
        Ipv6 = "IPv6",
        /// Domain names.
        Fqdn = "FQDN",
    }
}
