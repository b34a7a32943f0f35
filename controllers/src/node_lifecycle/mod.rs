//! Notices nodes whose heartbeat has stopped, and has their pods replaced.
//!
//! It handles leases and not nodes, so only a node that has sent a heartbeat can lose it.

mod disruption;
mod eviction_queue;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use trimtab::kinds::Lease;
use trimtab::prelude::*;
use trimtab::{Bundle, Change, DeleteOptions};
use trimtab_api::{
    ConditionStatus, Node, NodeCondition, NodeStatus, Pod, PodPhase, Taint, TaintEffect,
};

use self::disruption::{NodeHealth, Zone, ZoneStates};
use self::eviction_queue::{EvictionDecision, EvictionQueue};

pub(crate) const LEASE_NAMESPACE: &str = "kube-node-lease";
/// On a mirror pod: the hash of the pod that it shows.
pub(crate) const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
/// How often a lost node is looked at, for pods that have been put there since.
const RECHECK: Duration = Duration::from_secs(10);

/// How long after a node turns not ready its pods are deleted.
#[derive(Clone, Copy)]
struct EvictAfter(Duration);

#[derive(clap::Args)]
struct EvictionFlags {
    /// How long after a node has lost its heartbeat its pods are replaced
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = trimtab::cli::duration, help_heading = "Node")]
    evict_after: Duration,
}

pub(crate) fn bundle() -> Bundle {
    let lifecycle = Bundle::new()
        .given(EvictAfter(Duration::from_secs(60)))
        .controller::<NodeLifecycle>();
    lifecycle.flags(|flags: EvictionFlags, launch| {
        launch.given(EvictAfter(flags.evict_after));
        Ok(())
    })
}

/// Marks a node whose heartbeat has stopped as not ready, and later deletes its pods.
#[derive(Controller)]
#[controller(resource = Lease, name = "node-lifecycle", only = is_heartbeat, backoff(max = "10s"))]
struct NodeLifecycle {
    leases: Cache<Lease>,
    nodes: Cache<Node>,
    pods: Cache<Pod>,
    node_status: StatusWriter<Node>,
    #[controller(verbs(delete), subresources(status))]
    pod_client: Client<Pod>,
    #[controller(verbs(delete))]
    lease_client: Client<Lease>,
    events: Recorder,
    #[controller(given)]
    evict_after: EvictAfter,
    #[controller(default)]
    queue: Arc<Mutex<EvictionQueue>>,
    /// The latest look at all nodes, and its time.
    #[controller(default)]
    zone_states: Mutex<Option<(Instant, Arc<ZoneStates>)>>,
}

fn is_heartbeat(lease: &Lease) -> bool {
    lease.namespace() == LEASE_NAMESPACE
}

/// How long a node may be silent.
fn allowed_silence(lease: &Lease) -> Duration {
    Duration::from_secs(
        lease
            .spec
            .lease_duration_seconds
            .unwrap_or(40)
            .unsigned_abs()
            .into(),
    )
}

impl Handle for NodeLifecycle {
    async fn start(&self) -> Result<()> {
        let queue = self.queue.clone();
        self.leases.observe(move |change| match change {
            Change::Updated { old, new } if old.spec.renew_time == new.spec.renew_time => {}
            Change::Added(new) | Change::Updated { new, .. } => {
                queue.lock().record_heartbeat(new.key(), Instant::now())
            }
            Change::Deleted { last, .. } => queue.lock().forget(&last.key()),
        });
        Ok(())
    }

    async fn handle(&self, lease: &Lease) -> Result<Outcome> {
        let (silence, allowed) = (
            self.queue.lock().silence(&lease.key(), Instant::now()),
            allowed_silence(lease),
        );
        if silence < allowed {
            return Ok(Outcome::again_after(allowed - silence));
        }
        let pods = self
            .pods
            .peeking()
            .by(|pod: &Pod| Some(pod.spec.node_name.clone()), lease.name());
        match self.nodes.get(Key::cluster(lease.name())) {
            Some(node) => self.lost(lease, &node, &pods).await,
            None => self.gone(lease, &pods).await,
        }
    }
}

impl NodeLifecycle {
    async fn lost(&self, lease: &Lease, node: &Node, pods: &[Arc<Pod>]) -> Result<Outcome> {
        if node.is_ready() {
            let message = "the node's heartbeat has stopped";
            let unknown = |status: &mut _| {
                set_ready(
                    status,
                    ConditionStatus::Unknown,
                    "NodeStatusUnknown",
                    message,
                )
            };
            self.node_status.update(node, unknown).await?;
            self.events.warning(node, "NodeNotReady", message);
        }
        let pods = || pods.iter().filter(|pod| !pod.status.phase.has_ended());
        // A node with nothing to evict must not use up the rate limit.
        let has_work = pods().any(|pod| toleration_time(pod, self.evict_after.0).is_some());
        let (evicting_for, mut next) = match has_work.then(|| self.decide(lease, node)) {
            Some(EvictionDecision::EvictingFor(time)) => (Some(time), RECHECK),
            Some(EvictionDecision::AskAgain(delay)) => (None, delay.min(RECHECK)),
            Some(EvictionDecision::Stopped { is_new }) => {
                if is_new {
                    let why = "its pods stay, as so many nodes are not ready that the fault may be the network's";
                    self.events.warning(node, "EvictionStopped", why);
                }
                (
                    None,
                    allowed_silence(lease).clamp(eviction_queue::SOON, RECHECK),
                )
            }
            None => (None, RECHECK),
        };
        for pod in pods() {
            let times = toleration_time(pod, self.evict_after.0).zip(evicting_for);
            match times.map(|(toleration_time, passed)| toleration_time.saturating_sub(passed)) {
                Some(Duration::ZERO) => self.evict(pod).await?,
                left => {
                    next = next.min(left.unwrap_or(RECHECK));
                    let unready = |status: &mut trimtab_api::PodStatus| {
                        status.set_condition("Ready", false, "NodeNotReady", "")
                    };
                    self.pod_client.update_status(pod, unready).await?;
                }
            }
        }
        Ok(Outcome::again_after(next))
    }

    fn decide(&self, lease: &Lease, node: &Node) -> EvictionDecision {
        let (now, allowed, zone) = (Instant::now(), allowed_silence(lease), Zone::of(node));
        let eviction_rate = self
            .zone_states(now, (allowed / 8).min(Duration::from_secs(1)))
            .eviction_rate(&zone);
        self.queue
            .lock()
            .decide(&lease.key(), zone, eviction_rate, allowed, now)
    }

    /// The health of all nodes. Lost nodes share one look at them for as long as `life`.
    fn zone_states(&self, now: Instant, life: Duration) -> Arc<ZoneStates> {
        let mut latest = self.zone_states.lock();
        latest.take_if(|(made, _)| now > *made + life);
        let health = |node: &Node| {
            let lease = self.leases.peek(Key::new(LEASE_NAMESPACE, node.name()));
            let times = lease.map(|lease| {
                (
                    self.queue.lock().silence(&lease.key(), now),
                    allowed_silence(&lease),
                )
            });
            NodeHealth::of(node, times)
        };
        let make = || {
            (
                now,
                Arc::new(ZoneStates::of(
                    self.nodes
                        .peeking()
                        .list()
                        .iter()
                        .map(|node| (&**node, health(node))),
                )),
            )
        };
        latest.get_or_insert_with(make).1.clone()
    }

    /// No agent is there to end a graceful deletion.
    async fn evict(&self, pod: &Pod) -> Result<()> {
        if pod.metadata.deletion_grace_period_seconds != Some(0) {
            self.pod_client
                .delete_with(pod, DeleteOptions::at_once())
                .await?;
            self.events.warning(
                pod,
                "NodeLost",
                format!("Deleted, as the node {} is lost", pod.spec.node_name),
            );
        }
        Ok(())
    }

    /// The lease goes last: it is what tells a node that was deleted from one that never existed.
    async fn gone(&self, lease: &Lease, pods: &[Arc<Pod>]) -> Result<Outcome> {
        for pod in pods.iter().filter(|pod| !pod.status.phase.has_ended()) {
            let fail = |status: &mut trimtab_api::PodStatus| {
                (status.phase, status.reason) = (PodPhase::Failed, "NodeLost".to_owned());
                status.message = format!("The node {} was deleted", lease.name());
                status.set_condition("Ready", false, "PodFailed", "");
            };
            if pod.is_active() && !is_mirror(pod) {
                self.pod_client.update_status(pod, fail).await?;
            } else {
                self.evict(pod).await?;
            }
        }
        self.lease_client.delete(lease).await?;
        Ok(Outcome::done())
    }
}

fn is_mirror(pod: &Pod) -> bool {
    pod.metadata.annotations.contains_key(MIRROR_ANNOTATION)
}

/// How long a pod stays once the eviction of its node has begun; `None` is for ever.
fn toleration_time(pod: &Pod, usual: Duration) -> Option<Duration> {
    if !pod.is_active() {
        return Some(usual);
    }
    let taint = Taint {
        key: "node.kubernetes.io/unreachable".to_owned(),
        effect: TaintEffect::NoExecute,
        ..Taint::default()
    };
    let tolerations: Vec<_> = pod
        .spec
        .tolerations
        .iter()
        .filter(|toleration| toleration.tolerates(&taint))
        .collect();
    let shortest = tolerations
        .iter()
        .filter_map(|toleration| toleration.toleration_seconds)
        .min();
    let tolerated = shortest.map(|seconds| Duration::from_secs(seconds.max(0).unsigned_abs()));
    if tolerations.is_empty() {
        Some(usual)
    } else {
        tolerated
    }
    .filter(|_| !is_mirror(pod))
}

/// Sets a node's `Ready` condition, and changes nothing if it says this already.
pub(crate) fn set_ready(
    status: &mut NodeStatus,
    holds: ConditionStatus,
    reason: &str,
    message: &str,
) {
    if status
        .condition("Ready")
        .is_some_and(|ready| ready.status == holds && ready.reason == reason)
    {
        return;
    }
    let now = Some(Time::now().whole_seconds());
    status
        .conditions
        .retain(|condition| condition.type_ != "Ready");
    status.conditions.push(NodeCondition {
        type_: "Ready".to_owned(),
        status: holds,
        last_heartbeat_time: now,
        last_transition_time: now,
        reason: reason.to_owned(),
        message: message.to_owned(),
        ..NodeCondition::default()
    });
}
