//! The machines that run pods.

mod columns;

use trimtab::{ObjectMeta, Resource, Time};

use super::declare::{is_unset, parts, words};
use super::{ConditionStatus, ResourceList};
use crate::rules;

/// A machine that runs pods.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(
    group = "",
    version = "v1",
    builtin,
    cluster,
    short = "no",
    storage_folder = "minions"
)]
#[resource(hooks = rules::NodeRules)]
#[resource(selectable(spec.unschedulable))]
#[resource(column(name = "Status", with = columns::status))]
#[resource(column(name = "Roles", with = columns::roles))]
#[resource(column(name = "Version", with = |it| &it.status.node_info.kubelet_version))]
#[resource(column(name = "Internal-IP", with = |it| columns::address(it, "InternalIP"), wide))]
#[resource(column(name = "External-IP", with = |it| columns::address(it, "ExternalIP"), wide))]
#[resource(column(name = "OS-Image", with = |it| &it.status.node_info.os_image, wide))]
#[resource(column(name = "Kernel-Version", with = |it| &it.status.node_info.kernel_version, wide))]
#[resource(column(name = "Container-Runtime", with = |it| &it.status.node_info.container_runtime_version, wide))]
#[resource(also(crate::v1beta1::Minion))]
pub struct Node {
    /// Its name and labels.
    pub metadata: ObjectMeta,
    /// What it may be given.
    #[serde(default)]
    pub spec: NodeSpec,
    /// What it has, and how it is. Unlike other kinds, a node is created with it.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub status: NodeStatus,
}

parts! {
    /// What a node may be given.
    pub struct NodeSpec as "core.NodeSpec" {
        /// Whether it takes no new pods.
        unschedulable: bool,
        /// They keep away the pods that do not tolerate them.
        taints: Vec<Taint>,
        /// The range of its pods' addresses.
        #[serde(rename = "podCIDR")]
        pod_cidr: String,
        /// Its id in a cloud; v1beta1 has it.
        #[serde(rename = "externalID")]
        external_id: String,
    }

    /// Keeps pods away from a node.
    pub struct Taint as "core.Taint" {
        /// What tolerations name.
        key: String,
        /// What tolerations may compare.
        value: String,
        /// What happens to other pods.
        effect: TaintEffect = TaintEffect::NoSchedule,
        /// When it was added.
        time_added: Option<Time>,
    }

    /// What a node has, and how it is.
    pub struct NodeStatus as "core.NodeStatus" {
        /// All that it has.
        capacity: ResourceList,
        /// What pods may request; by default, its capacity.
        allocatable: ResourceList,
        /// v1beta1 has it; use the conditions.
        phase: String,
        /// Such as `Ready`.
        conditions: Vec<NodeCondition>,
        /// How it is reached.
        addresses: Vec<NodeAddress>,
        /// What it runs on.
        node_info: NodeSystemInfo,
    }

    /// One aspect of a node's state.
    pub struct NodeCondition as "core.NodeCondition" {
        /// The aspect, such as `Ready`.
        #[serde(rename = "type")]
        type_: String,
        /// Whether it holds.
        status: ConditionStatus = ConditionStatus::Unknown,
        /// When it was last reported.
        last_heartbeat_time: Option<Time>,
        /// When `status` last changed.
        last_transition_time: Option<Time>,
        /// Why, in one word.
        reason: String,
        /// Why, for people.
        message: String,
    }

    /// One way to reach a node.
    pub struct NodeAddress as "core.NodeAddress" {
        /// Such as `InternalIP`, `ExternalIP` or `Hostname`.
        #[serde(rename = "type")]
        type_: String,
        /// The address or name.
        address: String,
    }

    /// What a node runs on.
    pub struct NodeSystemInfo as "core.NodeSystemInfo" {
        /// Such as `amd64`.
        architecture: String = String::new(),
        /// Such as `linux`.
        operating_system: String = String::new(),
        /// The name of the distribution.
        os_image: String = String::new(),
        /// The kernel's release.
        kernel_version: String = String::new(),
        /// The version of its agent.
        kubelet_version: String = String::new(),
        /// What runs its containers, as `name://version`.
        container_runtime_version: String = String::new(),
    }
}

words! {
    /// What a taint does to pods that do not tolerate it.
    pub enum TaintEffect {
        /// They are not scheduled there.
        #[default]
        NoSchedule = "NoSchedule",
        /// They are scheduled elsewhere if they can be.
        PreferNoSchedule = "PreferNoSchedule",
        /// They may not stay there either.
        NoExecute = "NoExecute",
    }
}

impl Node {
    /// A ready node that offers all of this capacity.
    pub fn ready(name: impl Into<String>, capacity: impl Into<ResourceList>) -> Self {
        let capacity = capacity.into();
        let ready = NodeCondition {
            type_: "Ready".to_owned(),
            status: ConditionStatus::True,
            ..Default::default()
        };
        let status = NodeStatus {
            allocatable: capacity.clone(),
            capacity,
            conditions: vec![ready],
            ..Default::default()
        };
        Self {
            metadata: ObjectMeta::named(name),
            status,
            ..Self::default()
        }
    }

    /// Whether its `Ready` condition holds.
    pub fn is_ready(&self) -> bool {
        self.status
            .condition("Ready")
            .is_some_and(|ready| ready.status == ConditionStatus::True)
    }
}

impl NodeStatus {
    /// The condition of this type.
    pub fn condition(&self, type_: &str) -> Option<&NodeCondition> {
        self.conditions
            .iter()
            .find(|condition| condition.type_ == type_)
    }
}
