//! The container manifest, which is a pod's spec.

use trimtab::convert::Convert;
use trimtab::resource::Rest;
use trimtab::{Result, data};

use super::container::Container;
use super::volume::Volume;
use crate::model as hub;

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::PodSpec, before_up = Self::settle, after_down = Self::write_version)]
// These three stand beside the manifest.
#[convert(lacks(node_name, node_selector, service_account_name))]
#[convert(lacks(
    init_containers,
    enable_service_links,
    security_context,
    readiness_gates,
    scheduler_name,
    priority
))]
#[convert(lacks(
    affinity,
    tolerations,
    topology_spread_constraints,
    scheduling_gates,
    resource_claims,
    resources
))]
#[convert(lacks(overhead, rest))]
pub(super) struct Manifest {
    /// Matters only in a manifest that stands alone.
    #[convert(hub_lacks)]
    pub(super) version: String,
    /// The pod's name, in a manifest that stands alone.
    #[convert(hub_lacks)]
    pub(super) id: String,
    /// The pod's uid, in a manifest that stands alone.
    #[convert(hub_lacks)]
    pub(super) uuid: String,
    containers: Vec<Container>,
    volumes: Vec<Volume>,
    #[convert(with = restart_policy)]
    restart_policy: RestartPolicy,
    dns_policy: Option<hub::DnsPolicy>,
    host_network: bool,
    image_pull_secrets: Vec<hub::LocalObjectReference>,
    termination_grace_period_seconds: Option<i64>,
    active_deadline_seconds: Option<i64>,
}

impl Manifest {
    fn settle(&mut self) -> Result<()> {
        self.dns_policy.get_or_insert(hub::DnsPolicy::ClusterFirst);
        if self.host_network {
            let ports = self
                .containers
                .iter_mut()
                .flat_map(|container| &mut container.ports);
            ports
                .filter(|port| port.host_port == 0)
                .for_each(|port| port.host_port = port.container_port);
        }
        Ok(())
    }

    fn write_version(&mut self) -> Result<()> {
        "v1beta2".clone_into(&mut self.version);
        Ok(())
    }
}

#[data(sparse)]
struct RestartPolicy {
    always: Option<Rest>,
    on_failure: Option<Rest>,
    never: Option<Rest>,
}

mod restart_policy {
    use trimtab::Result;

    use super::hub::RestartPolicy::{self as Policy, Always, Never, OnFailure};
    use super::{Rest, RestartPolicy};

    pub(super) fn down(hub: &Policy) -> Result<RestartPolicy> {
        let set_if = |policy| (*hub == policy).then(Rest::default);
        Ok(RestartPolicy {
            always: set_if(Always),
            on_failure: set_if(OnFailure),
            never: set_if(Never),
        })
    }

    pub(super) fn up(old: RestartPolicy, _: Option<&Policy>) -> Result<Policy> {
        Ok(old
            .always
            .map(|_| Always)
            .or(old.never.map(|_| Never))
            .or(old.on_failure.map(|_| OnFailure))
            .unwrap_or(Always))
    }
}

/// What a pod or a template asks for.
#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::PodSpec)]
pub(super) struct DesiredState {
    #[convert(path = self)]
    manifest: Manifest,
    #[convert(path = node_name)]
    pub(super) host: String,
}
