//! Minion, which v1 calls Node.

use trimtab::convert::Convert;
use trimtab::{Result, Time, data};

use super::metadata::Metadata;
use super::values::{ConditionStatus, ResourceMap, fill, resource_map};
use crate::model as hub;

const INTERNAL: &str = "InternalIP";

/// A machine that runs pods.
#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::Node, version = "v1beta1", kind = "Minion", kind = "Node", flat, lenient)]
#[convert(within(spec: hub::NodeSpec), lacks(spec.taints, spec.rest))]
#[convert(before_up = Self::settle, after_down = Self::write_host_ip)]
pub(crate) struct Minion {
    #[serde(flatten)]
    metadata: Metadata,
    /// One of `status.addresses`.
    #[serde(rename = "hostIP")]
    #[convert(hub_lacks)]
    host_ip: String,
    #[convert(path = status.capacity)]
    resources: Resources,
    #[serde(rename = "podCIDR")]
    #[convert(path = spec.pod_cidr)]
    pod_cidr: String,
    #[convert(path = spec.unschedulable)]
    unschedulable: bool,
    #[serde(rename = "externalID")]
    #[convert(path = spec.external_id)]
    external_id: String,
    status: Status,
}

impl Minion {
    fn settle(&mut self) -> Result<()> {
        fill(&mut self.external_id, &self.metadata.id);
        let addresses = &mut self.status.addresses;
        for legacy in addresses
            .iter_mut()
            .filter(|address| address.type_ == "LegacyHostIP")
        {
            INTERNAL.clone_into(&mut legacy.type_);
        }
        if !self.host_ip.is_empty() && !addresses.iter().any(|known| known.address == self.host_ip)
        {
            addresses.push(hub::NodeAddress {
                type_: INTERNAL.into(),
                address: self.host_ip.clone(),
                ..Default::default()
            });
        }
        Ok(())
    }

    fn write_host_ip(&mut self) -> Result<()> {
        let internal = self
            .status
            .addresses
            .iter()
            .find(|address| address.type_ == INTERNAL);
        self.host_ip = internal
            .map(|internal| internal.address.clone())
            .unwrap_or_default();
        Ok(())
    }
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::ResourceList)]
struct Resources {
    /// `cpu` is in cores.
    #[convert(path = self, with = resource_map)]
    capacity: ResourceMap,
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::NodeStatus, lacks(capacity, allocatable, rest))]
struct Status {
    phase: String,
    conditions: Vec<Condition>,
    addresses: Vec<hub::NodeAddress>,
    node_info: hub::NodeSystemInfo,
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::NodeCondition, lacks(rest))]
struct Condition {
    #[convert(path = type_)]
    kind: String,
    #[field(default = ConditionStatus::Unknown)]
    status: ConditionStatus,
    #[convert(path = last_heartbeat_time)]
    last_probe_time: Option<Time>,
    last_transition_time: Option<Time>,
    reason: String,
    message: String,
}
