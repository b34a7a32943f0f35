//! Stable addresses for sets of pods.

mod columns;

use std::collections::BTreeMap;

use trimtab::resource::{IntOrString, Rest};
use trimtab::{ObjectMeta, Resource};

use super::Protocol;
use super::declare::{is_unset, parts, words};
use crate::columns::{labels, or_none};
use crate::rules;

/// One name and address for a set of pods.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "", version = "v1", builtin, short = "svc", category = "all")]
#[resource(hooks = rules::ServiceRules)]
#[resource(selectable(spec.cluster_ip, spec.type_))]
#[resource(column(name = "Type", with = |it| it.spec.type_))]
#[resource(column(name = "Cluster-IP", with = |it| or_none(&it.spec.cluster_ip)))]
#[resource(column(name = "External-IP", with = columns::external_addresses))]
#[resource(column(name = "Port(s)", with = columns::ports))]
#[resource(column(name = "Selector", with = |it| labels(&it.spec.selector), wide))]
#[resource(also(crate::v1beta1::Service))]
pub struct Service {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// Its pods, ports and address.
    #[serde(default)]
    pub spec: ServiceSpec,
    /// What a load balancer says of it.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub status: ServiceStatus,
}

parts! {
    /// The pods, ports and address of a service.
    pub struct ServiceSpec as "core.ServiceSpec" {
        /// From where it is reached.
        #[serde(rename = "type")]
        type_: ServiceType = ServiceType::ClusterIp,
        /// The labels of its pods.
        selector: BTreeMap<String, String>,
        /// Its ports.
        ports: Vec<ServicePort>,
        /// Its address. The server allocates one if it is empty, and none if it is `None`.
        #[serde(rename = "clusterIP")]
        cluster_ip: String,
        /// Further addresses that lead to it.
        #[serde(rename = "externalIPs")]
        external_ips: Vec<String>,
        /// The DNS name for which an `ExternalName` service stands.
        external_name: String,
        /// `ClientIP` keeps a client with one pod; `None` by default.
        session_affinity: String,
    }

    /// One port of a service.
    pub struct ServicePort as "core.ServicePort" {
        /// Needed if there are several.
        name: String,
        /// Its protocol.
        protocol: Protocol = Protocol::Tcp,
        /// The port on the service's address.
        port: i32 = 0,
        /// The number or name of the pods' port; 0 means `port`.
        target_port: IntOrString,
        /// The port on every node. For the types that have one, the server allocates it if it is 0.
        node_port: i32,
    }

    /// What a load balancer says of a service.
    pub struct ServiceStatus as "core.ServiceStatus" {
        /// Its addresses.
        load_balancer: Option<Rest>,
    }
}

words! {
    /// From where a service is reached.
    pub enum ServiceType {
        /// Within the cluster.
        #[default]
        ClusterIp = "ClusterIP",
        /// Also on a port of every node.
        NodePort = "NodePort",
        /// Also through a load balancer.
        LoadBalancer = "LoadBalancer",
        /// It is only another name for a host.
        ExternalName = "ExternalName",
    }
}

impl Service {
    /// A service within the cluster, on one TCP port of the pods with these labels.
    pub fn new(
        name: impl Into<String>,
        selector: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
        port: i32,
    ) -> Self {
        let spec = ServiceSpec {
            selector: selector
                .into_iter()
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            ports: vec![ServicePort {
                port,
                ..Default::default()
            }],
            ..Default::default()
        };
        Self {
            metadata: ObjectMeta::named(name),
            spec,
            ..Self::default()
        }
    }
}
