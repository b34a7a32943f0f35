//! What has become of a pod.

use trimtab::Time;

use crate::model::ConditionStatus;
use crate::model::declare::{parts, words};

parts! {
    /// What has become of a pod.
    pub struct PodStatus as "core.PodStatus" {
        /// The generation that this describes.
        observed_generation: i64,
        /// Where it is in its life.
        phase: PodPhase,
        /// Such as `PodScheduled` and `Ready`.
        conditions: Vec<PodCondition>,
        /// Why it is in this phase, in one word.
        reason: String,
        /// Why it is in this phase, for people.
        message: String,
        /// The node's address.
        #[serde(rename = "hostIP")]
        host_ip: String,
        /// The node's addresses, `host_ip` first.
        #[serde(rename = "hostIPs")]
        host_ips: Vec<IpAddress>,
        /// The pod's address.
        #[serde(rename = "podIP")]
        pod_ip: String,
        /// The pod's addresses. The server keeps `pod_ip` first.
        #[serde(rename = "podIPs")]
        pod_ips: Vec<IpAddress>,
        /// The node that is being cleared for it.
        nominated_node_name: String,
        /// When the node took it on.
        start_time: Option<Time>,
        /// One for each init container.
        init_container_statuses: Vec<ContainerStatus>,
        /// One for each container.
        container_statuses: Vec<ContainerStatus>,
        /// Follows from its requests and limits.
        qos_class: Option<QosClass>,
    }

    /// An address of a pod or its node.
    pub struct IpAddress as "core.PodIP" {
        /// IPv4 or IPv6.
        ip: String,
    }

    /// One aspect of a pod's state.
    pub struct PodCondition as "core.PodCondition" {
        /// The aspect, such as `Ready`.
        #[serde(rename = "type")]
        type_: String,
        /// Whether it holds.
        status: ConditionStatus = ConditionStatus::Unknown,
        /// When `status` last changed.
        last_transition_time: Option<Time>,
        /// When it was last tested.
        last_probe_time: Option<Time>,
        /// Why, in one word.
        reason: String,
        /// Why, for people.
        message: String,
    }

    /// What has become of a container.
    pub struct ContainerStatus as "core.ContainerStatus" {
        /// The container's name.
        name: String,
        /// Its present state.
        state: ContainerState = ContainerState::default(),
        /// How its last run ended.
        last_state: ContainerState = ContainerState::default(),
        /// Whether it may be sent work.
        ready: bool = false,
        /// Whether it runs and has passed its startup probe.
        started: Option<bool>,
        /// How often it was started again.
        restart_count: i32 = 0,
        /// The image that it runs.
        image: String = String::new(),
        /// The image, as the node resolved it.
        #[serde(rename = "imageID")]
        image_id: String = String::new(),
        /// What the node calls this run.
        #[serde(rename = "containerID")]
        container_id: String,
    }

    /// The state of a container. At most one is set.
    pub struct ContainerState as "core.ContainerState" {
        /// It has not started.
        waiting: Option<Box<ContainerWaiting>>,
        /// It runs.
        running: Option<ContainerRunning>,
        /// It has ended.
        terminated: Option<Box<ContainerTerminated>>,
    }

    /// Why a container has not started.
    pub struct ContainerWaiting as "core.ContainerStateWaiting" {
        /// In one word.
        reason: String,
        /// For people.
        message: String,
    }

    /// A container that runs.
    pub struct ContainerRunning as "core.ContainerStateRunning" {
        /// Since when.
        started_at: Option<Time>,
    }

    /// How a container ended.
    pub struct ContainerTerminated as "core.ContainerStateTerminated" {
        /// Its exit code.
        exit_code: i32 = 0,
        /// The signal that ended it, or 0.
        signal: i32,
        /// Why, in one word.
        reason: String,
        /// Why, for people.
        message: String,
        /// When it started.
        started_at: Option<Time>,
        /// When it ended.
        finished_at: Option<Time>,
        /// What the node called this run.
        #[serde(rename = "containerID")]
        container_id: String,
    }
}

words! {
    /// Where a pod is in its life.
    pub enum PodPhase {
        /// It has not been stored yet.
        #[default]
        Unset = "",
        /// Not all its containers have started.
        Pending = "Pending",
        /// A container runs or will run again.
        Running = "Running",
        /// All containers ended well.
        Succeeded = "Succeeded",
        /// All containers ended, and not all well.
        Failed = "Failed",
        /// Its node does not report.
        Unknown = "Unknown",
    }

    /// How firmly a pod holds its resources.
    pub enum QosClass {
        /// It names no CPU or memory.
        #[default]
        BestEffort = "BestEffort",
        /// It may use more than it requests.
        Burstable = "Burstable",
        /// Its requests of CPU and memory are its limits.
        Guaranteed = "Guaranteed",
    }
}

impl PodPhase {
    /// Whether it is `Succeeded` or `Failed`.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

impl PodStatus {
    /// The condition of this type.
    pub fn condition(&self, type_: &str) -> Option<&PodCondition> {
        self.conditions
            .iter()
            .find(|condition| condition.type_ == type_)
    }

    /// Sets a condition. Its transition time moves only if its status changes.
    pub fn set_condition(&mut self, type_: &str, holds: bool, reason: &str, message: &str) {
        let status = if holds {
            ConditionStatus::True
        } else {
            ConditionStatus::False
        };
        let index = self
            .conditions
            .iter()
            .position(|condition| condition.type_ == type_)
            .unwrap_or_else(|| {
                self.conditions.push(PodCondition {
                    type_: type_.to_owned(),
                    ..PodCondition::default()
                });
                self.conditions.len() - 1
            });
        let condition = &mut self.conditions[index];
        if condition.status != status {
            condition.last_transition_time = Some(Time::now().whole_seconds());
        }
        (condition.status, condition.reason, condition.message) =
            (status, reason.to_owned(), message.to_owned());
    }
}

impl ContainerState {
    /// Not started, for a reason.
    pub fn waiting(reason: impl Into<String>, message: impl Into<String>) -> Self {
        let waiting = ContainerWaiting {
            reason: reason.into(),
            message: message.into(),
            ..Default::default()
        };
        Self {
            waiting: Some(Box::new(waiting)),
            ..Self::default()
        }
    }

    /// Running since a time.
    pub fn running(since: Time) -> Self {
        Self {
            running: Some(ContainerRunning {
                started_at: Some(since),
                ..Default::default()
            }),
            ..Self::default()
        }
    }

    /// Ended.
    pub fn terminated(how: ContainerTerminated) -> Self {
        Self {
            terminated: Some(Box::new(how)),
            ..Self::default()
        }
    }
}
