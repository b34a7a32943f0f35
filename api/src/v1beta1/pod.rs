//! Pod, and its Binding and BoundPod.

use std::collections::BTreeMap;

use trimtab::convert::Convert;
use trimtab::resource::Rest;
use trimtab::{Result, data};

use super::manifest::{DesiredState, Manifest};
use super::metadata::Metadata;
use super::values::ConditionStatus;
use crate::model as hub;

/// Containers that run together on one node.
#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::Pod, version = "v1beta1", flat, lenient, after_down = Self::write_current_host)]
pub(crate) struct Pod {
    #[serde(flatten)]
    metadata: Metadata,
    #[convert(path = spec)]
    desired_state: DesiredState,
    #[convert(path = spec.node_selector)]
    node_selector: BTreeMap<String, String>,
    #[convert(path = spec.service_account_name)]
    service_account: String,
    #[convert(path = status)]
    current_state: CurrentState,
}

impl Pod {
    fn write_current_host(&mut self) -> Result<()> {
        self.current_state.host.clone_from(&self.desired_state.host);
        Ok(())
    }
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::PodStatus, lacks(observed_generation, reason, host_ips, pod_ips, nominated_node_name, start_time))]
#[convert(lacks(init_container_statuses, qos_class, rest))]
struct CurrentState {
    #[convert(path = phase)]
    status: Phase,
    message: String,
    /// A copy of `desiredState.host`, which is ignored when it is read.
    #[convert(hub_lacks)]
    host: String,
    #[serde(rename = "hostIP")]
    host_ip: String,
    #[serde(rename = "podIP")]
    pod_ip: String,
    #[serde(rename = "Condition")]
    conditions: Vec<Condition>,
    #[convert(path = container_statuses, with = by_name)]
    info: BTreeMap<String, ContainerStatus>,
    /// Ignored.
    #[convert(hub_lacks)]
    manifest: Option<Rest>,
}

#[data]
#[derive(Convert)]
#[convert(hub = hub::PodPhase, lacks(Other = Self::Unknown))]
pub(super) enum Phase {
    #[default]
    #[serde(rename = "")]
    Unset,
    #[convert(path = Pending)]
    Waiting,
    Running,
    Succeeded,
    #[convert(path = Failed)]
    Terminated,
    Unknown,
    // The earliest names, which are only read.
    Pending,
    #[convert(path = Failed)]
    Stopped,
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::PodCondition, lacks(last_transition_time, last_probe_time, reason, message, rest))]
struct Condition {
    #[convert(path = type_)]
    kind: String,
    #[field(default = ConditionStatus::Unknown)]
    status: ConditionStatus,
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::ContainerStatus, lacks(name, started, rest))]
struct ContainerStatus {
    state: ContainerState,
    last_state: ContainerState,
    ready: bool,
    restart_count: i32,
    image: String,
    #[serde(rename = "imageID")]
    image_id: String,
    #[serde(rename = "containerID")]
    container_id: String,
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::ContainerState, lacks(rest))]
struct ContainerState {
    waiting: Option<Box<hub::ContainerWaiting>>,
    running: Option<hub::ContainerRunning>,
    #[convert(path = terminated)]
    termination: Option<Box<hub::ContainerTerminated>>,
}

mod by_name {
    use trimtab::convert::{Convert, FromHub};

    use super::{BTreeMap, ContainerStatus, Result, hub};

    type Info = BTreeMap<String, ContainerStatus>;

    pub(super) fn down(hub: &[hub::ContainerStatus]) -> Result<Info> {
        hub.iter()
            .map(|status| Ok((status.name.clone(), ContainerStatus::down(status)?)))
            .collect()
    }

    pub(super) fn up(
        old: Info,
        previous: Option<&[hub::ContainerStatus]>,
    ) -> Result<Vec<hub::ContainerStatus>> {
        let previous: BTreeMap<_, _> = previous
            .into_iter()
            .flatten()
            .rev()
            .map(|each| (&each.name, each))
            .collect();
        let up = |(name, status): (String, ContainerStatus)| {
            let status = status.up(previous.get(&name).copied())?;
            Ok(hub::ContainerStatus { name, ..status })
        };
        old.into_iter().map(up).collect()
    }
}

/// Asks that a pod be put on a node.
#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::Binding, version = "v1beta1", flat, lenient, after_down = Self::clear_id)]
pub(crate) struct Binding {
    #[serde(flatten)]
    metadata: Metadata,
    #[serde(rename = "podID")]
    #[convert(path = metadata.name)]
    pod_id: String,
    #[convert(path = target, with = node_reference)]
    host: String,
}

impl Binding {
    /// The id is the binding's own, and it has none.
    fn clear_id(&mut self) -> Result<()> {
        self.metadata.id.clear();
        Ok(())
    }
}

mod node_reference {
    use super::Result;
    use super::hub::ObjectReference;

    pub(super) fn down(hub: &ObjectReference) -> Result<String> {
        Ok(hub.name.clone())
    }

    pub(super) fn up(host: String, _: Option<&ObjectReference>) -> Result<ObjectReference> {
        let mut node = ObjectReference::default();
        (node.kind, node.name) = ("Node".to_owned(), host);
        Ok(node)
    }
}

/// What a node must run for one pod.
#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::BoundPod, version = "v1beta1", flat, lenient, after_down = Self::write_link)]
pub(crate) struct BoundPod {
    #[serde(flatten)]
    metadata: Metadata,
    spec: BoundSpec,
}

impl BoundPod {
    fn write_link(&mut self) -> Result<()> {
        self.metadata.self_link = format!("/api/v1beta1/boundPods/{}", self.metadata.id);
        self.spec.manifest.version.clear();
        Ok(())
    }
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::PodSpec)]
struct BoundSpec {
    #[serde(flatten)]
    #[convert(path = self)]
    manifest: Manifest,
    node_selector: BTreeMap<String, String>,
    #[convert(path = node_name)]
    host: String,
}
