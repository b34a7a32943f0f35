//! The traffic that pods may have.

use trimtab::resource::{IntOrString, LabelSelector};
use trimtab::{ObjectMeta, Resource};

use super::Protocol;
use super::declare::{parts, words};
use crate::columns::workload as cell;
use crate::rules;

/// Limits the traffic of some pods to what it lists.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "networking.k8s.io", version = "v1", builtin)]
#[resource(short = "netpol")]
#[resource(hooks = rules::NETWORK_POLICY)]
#[resource(column(name = "Pod-Selector", with = |it| cell::selector(&it.spec.pod_selector)))]
pub struct NetworkPolicy {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The pods and their traffic.
    #[serde(default)]
    pub spec: NetworkPolicySpec,
}

parts! {
    /// Some pods, and the traffic that they may have.
    pub struct NetworkPolicySpec as "networking.NetworkPolicySpec" {
        /// Chooses the pods. An empty one chooses all of the namespace.
        pod_selector: LabelSelector,
        /// The directions that are limited: by default ingress, and egress if it has rules.
        policy_types: Vec<PolicyType>,
        /// What may come in.
        ingress: Vec<NetworkPolicyIngressRule>,
        /// What may go out.
        egress: Vec<NetworkPolicyEgressRule>,
    }

    /// Traffic that may come in.
    pub struct NetworkPolicyIngressRule as "networking.NetworkPolicyIngressRule" {
        /// From where; by default, anywhere.
        from: Vec<NetworkPolicyPeer>,
        /// To which ports; by default, all.
        ports: Vec<NetworkPolicyPort>,
    }

    /// Traffic that may go out.
    pub struct NetworkPolicyEgressRule as "networking.NetworkPolicyEgressRule" {
        /// To where; by default, anywhere.
        to: Vec<NetworkPolicyPeer>,
        /// To which ports; by default, all.
        ports: Vec<NetworkPolicyPort>,
    }

    /// The other end of some traffic: pods, or a range of addresses.
    pub struct NetworkPolicyPeer as "networking.NetworkPolicyPeer" {
        /// Chooses pods.
        pod_selector: Option<LabelSelector>,
        /// Chooses their namespaces; by default, the policy's.
        namespace_selector: Option<LabelSelector>,
        /// The range.
        ip_block: Option<IpBlock>,
    }

    /// A range of addresses.
    pub struct IpBlock as "networking.IPBlock" {
        /// Such as `10.0.0.0/8`.
        cidr: String,
        /// Ranges within it that are left out.
        except: Vec<String>,
    }

    /// A port, or a range of them.
    pub struct NetworkPolicyPort as "networking.NetworkPolicyPort" {
        /// Its protocol.
        protocol: Protocol = Protocol::Tcp,
        /// Its number or name; by default, all.
        port: Option<IntOrString>,
        /// The last of a range.
        end_port: Option<i32>,
    }
}

words! {
    /// A direction of traffic.
    pub enum PolicyType {
        /// To the pods.
        #[default]
        Ingress = "Ingress",
        /// From them.
        Egress = "Egress",
    }
}
