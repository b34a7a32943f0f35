//! The addresses behind a service, in the older form.

use trimtab::{ObjectMeta, Resource};

use super::declare::{is_unset, parts, tight_list};
use super::{ObjectReference, Protocol};
use crate::columns::network;
use crate::rules;

/// The addresses behind the service of the same name.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "", version = "v1", builtin)]
#[resource(plural = "endpoints", short = "ep")]
#[resource(hooks = rules::ENDPOINTS)]
#[resource(column(name = "Endpoints", with = network::endpoints))]
pub struct Endpoints {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The addresses, grouped by their ports.
    #[serde(
        default,
        skip_serializing_if = "is_unset",
        deserialize_with = "tight_list"
    )]
    pub subsets: Vec<EndpointSubset>,
}

parts! {
    /// Addresses that have the same ports.
    pub struct EndpointSubset as "core.EndpointSubset" {
        /// Those that are ready.
        addresses: Vec<EndpointAddress>,
        /// The others.
        not_ready_addresses: Vec<EndpointAddress>,
        /// Their ports.
        ports: Vec<EndpointPort>,
    }

    /// One address behind a service.
    pub struct EndpointAddress as "core.EndpointAddress" {
        /// The address. It may be a loopback one only with `node_name`.
        ip: String,
        /// Its name within the service's domain.
        hostname: String,
        /// Its node.
        node_name: Option<String>,
        /// Its pod.
        target_ref: Option<ObjectReference>,
    }

    /// One port of the addresses in an Endpoints.
    pub struct EndpointPort as "core.EndpointPort" {
        /// That of the service's port.
        name: String,
        /// Its number.
        port: i32 = 0,
        /// Its protocol.
        protocol: Protocol = Protocol::Tcp,
        /// What is spoken there.
        app_protocol: Option<String>,
    }
}
