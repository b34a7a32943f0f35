//! Keeps the Node and its heartbeat in the API.

use std::sync::Arc;
use std::time::Duration;

use nix::sys::utsname::uname;
use tokio::sync::watch;
use trimtab::kinds::Lease;
use trimtab::resource::Quantity;
use trimtab::{ApiError, Key, ObjectMeta, Time};
use trimtab_api::{ConditionStatus, Node, NodeAddress, NodeStatus, NodeSystemInfo, ResourceList};

use super::context::{Context, Retry, with_api_timeout};
use super::streams;
use crate::node_lifecycle::{LEASE_NAMESPACE, set_ready};

const MOST_PODS: i64 = 110;
/// A node is lost once this many heartbeats in a row are missing.
const MISSED_BEATS: u32 = 4;

/// The cores and memory that this process may use.
pub(super) fn capacity() -> ResourceList {
    let cores = std::thread::available_parallelism()
        .map_or(1, |cores| i64::try_from(cores.get()).unwrap_or(1));
    let mut capacity = ResourceList::from([
        ("cpu", Quantity::from_millis(cores.saturating_mul(1000))),
        ("pods", Quantity::from_millis(MOST_PODS * 1000)),
    ]);
    memory()
        .into_iter()
        .for_each(|bytes| capacity.insert("memory", Quantity::from_bytes(bytes)));
    capacity
}

fn memory() -> Option<i64> {
    let read = |path| std::fs::read_to_string(path).ok();
    let installed = read("/proc/meminfo").and_then(|table| {
        let kibibytes = table
            .lines()
            .find_map(|line| line.strip_prefix("MemTotal:"))?
            .trim_end_matches("kB");
        kibibytes.trim().parse::<i64>().ok()?.checked_mul(1024)
    });
    let allowed = read("/sys/fs/cgroup/memory.max").and_then(|limit| limit.trim().parse().ok());
    installed.into_iter().chain(allowed).min()
}

pub(super) struct Registration {
    pub(super) context: Arc<Context>,
    pub(super) heartbeat: Duration,
    /// The value of the annotation that leads to the agent's listener.
    pub(super) endpoint: String,
}

impl Registration {
    /// `tried` turns true after the first beat, however that went.
    pub(super) async fn keep(self, tried: watch::Sender<bool>) {
        let (mut retry, mut was_ours) = (Retry::default(), false);
        loop {
            // The lease is first, so that a node which is seen ready is not then found lost.
            let outcome =
                with_api_timeout(async { self.renew().await.and(self.register(was_ours).await) })
                    .await;
            tried.send_replace(true);
            match outcome {
                Ok(()) => {
                    retry.succeeded();
                    was_ours = true;
                    tokio::time::sleep(self.heartbeat).await;
                }
                Err(error) => retry.after("send the node's heartbeat", error).await,
            }
        }
    }

    async fn renew(&self) -> Result<(), ApiError> {
        let (leases, name) = (self.context.cluster.client::<Lease>(), &self.context.node);
        let lasts = self
            .heartbeat
            .saturating_mul(MISSED_BEATS)
            .as_millis()
            .div_ceil(1000);
        let renew = |lease: &mut Lease| {
            lease.spec.holder_identity.clone_from(name);
            lease.spec.lease_duration_seconds = Some(i32::try_from(lasts).unwrap_or(i32::MAX));
            lease.spec.renew_time = Some(Time::now());
        };
        match leases.get(Key::new(LEASE_NAMESPACE, name)).await? {
            Some(lease) => leases.update(&lease, renew).await.map(drop),
            None => {
                let metadata = ObjectMeta::named(name).in_namespace(LEASE_NAMESPACE);
                let mut lease = Lease {
                    metadata,
                    ..Lease::default()
                };
                renew(&mut lease);
                leases.create(&lease).await.map(drop)
            }
        }
    }

    /// Writes only what is not so already.
    async fn register(&self, was_ours: bool) -> Result<(), ApiError> {
        let nodes = self.context.cluster.client::<Node>();
        let Some(node) = nodes.get(Key::cluster(&self.context.node)).await? else {
            let mut node = Node {
                metadata: ObjectMeta::named(&self.context.node),
                ..Node::default()
            };
            self.describe(&mut node.metadata);
            self.report(&mut node.status);
            return nodes.create(&node).await.map(drop);
        };
        let endpoint = node.metadata.annotations.get(streams::ENDPOINT_ANNOTATION);
        if was_ours && endpoint.is_some_and(|endpoint| *endpoint != self.endpoint) {
            tracing::warn!(
                "another agent has registered this node, so its pods run twice: give each its own --node"
            );
        }
        let node = nodes
            .update(&node, |node| self.describe(&mut node.metadata))
            .await?;
        nodes
            .update_status(&node, |status| self.report(status))
            .await
            .map(drop)
    }

    fn describe(&self, metadata: &mut ObjectMeta) {
        let hostname = super::names::shortened(&self.context.node, super::names::MAX_LABEL_VALUE);
        let labels = [
            ("os", operating_system()),
            ("arch", architecture()),
            ("hostname", hostname.as_str()),
        ];
        metadata
            .labels
            .extend(labels.map(|(key, value)| (format!("kubernetes.io/{key}"), value.to_owned())));
        metadata.annotations.insert(
            streams::ENDPOINT_ANNOTATION.to_owned(),
            self.endpoint.clone(),
        );
    }

    fn report(&self, status: &mut NodeStatus) {
        // Others may have added resources of their own.
        for (name, amount) in self.context.capacity.iter() {
            status.capacity.insert(name, amount);
            status.allocatable.insert(name, amount);
        }
        let address = |type_: &str, address| NodeAddress {
            type_: type_.to_owned(),
            address,
            ..NodeAddress::default()
        };
        status.addresses = vec![
            address("InternalIP", self.context.host_ip()),
            address("Hostname", self.context.node.clone()),
        ];
        let version = env!("CARGO_PKG_VERSION");
        status.node_info = NodeSystemInfo {
            architecture: architecture().to_owned(),
            operating_system: operating_system().to_owned(),
            kernel_version: uname()
                .map(|system| system.release().to_string_lossy().into_owned())
                .unwrap_or_default(),
            kubelet_version: format!("v{version}"),
            container_runtime_version: format!("process://{version}"),
            ..std::mem::take(&mut status.node_info)
        };
        set_ready(
            status,
            ConditionStatus::True,
            "AgentReady",
            "the agent runs pods as plain processes",
        );
    }
}

/// Tells the scheduler at once, and not only when the heartbeat is missed.
pub(super) async fn mark_not_ready(context: &Context) -> Result<(), ApiError> {
    let nodes = context.cluster.client::<Node>();
    if let Some(node) = nodes.get(Key::cluster(&context.node)).await? {
        let stopped = |status: &mut _| {
            set_ready(
                status,
                ConditionStatus::False,
                "AgentStopped",
                "the agent was stopped",
            )
        };
        nodes.update_status(&node, stopped).await?;
    }
    Ok(())
}

/// In Go's words, which is what node selectors use.
fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    }
}

fn operating_system() -> &'static str {
    if cfg!(target_os = "macos") {
        "darwin"
    } else {
        std::env::consts::OS
    }
}
