//! What to do about each pod, given all that has been seen and reserved.
//!
//! Room is reserved before a bind is sent, and given back only when the bind is known not to have
//! happened. So however far the cache lags, no room is given out twice.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use trimtab::{Key, Time};

use super::cluster::Cluster;
use super::inter_pod::Labels;
use super::nodes::{NodeId, NodeProperties};
use super::pod_info::{AssignedPod, PodInfo};
use super::queue::SchedulingQueue;
use super::token_bucket::TokenBucket;

/// How long a bound pod is assumed while the cache still shows it without a node. Then the server
/// is asked.
pub(super) const ASSUMED_POD_TTL: Duration = Duration::from_secs(30);
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// A pod that matters to this scheduler, as the cache shows it.
pub(super) enum ObservedPod<'a> {
    Unbound {
        uid: &'a str,
        pod_info: Arc<PodInfo>,
    },
    /// It cannot be placed with its claims as they are.
    Held { uid: &'a str },
    Bound {
        node: &'a str,
        assigned_pod: AssignedPod,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Decision {
    /// The pod is bound, gone or another than the one that was asked about.
    Nothing,
    /// Room is reserved on this node.
    Bind(String),
    /// Room is reserved on this node. Once the pod's volumes are ready for it, [`Planner::commit`]
    /// allows the bind.
    PrepareVolumes(String),
    /// Room is reserved, and the bind must wait for the rate limit.
    Throttled(Duration),
    /// The bind succeeded, and the cache has this long to show it.
    Assumed(Duration),
    NoFit {
        why: Arc<str>,
        retry: Duration,
    },
}

enum TrackedPod {
    Unbound(Box<Unbound>),
    Bound(NodeId, AssignedPod),
}

struct Unbound {
    uid: String,
    pod_info: Arc<PodInfo>,
    first_failure: Option<Time>,
    reservation: Option<(NodeId, BindStage)>,
}

#[derive(Clone, Copy)]
enum BindStage {
    Unsent {
        not_before: Time,
    },
    /// The bind may have happened, so it is only ever sent again to the same node.
    Sent,
    Assumed {
        until: Time,
    },
}

#[derive(Default)]
pub(super) struct Planner {
    cluster: Cluster,
    pods: HashMap<Key, TrackedPod>,
    queue: SchedulingQueue,
    bind_limit: Option<TokenBucket>,
}

impl Planner {
    pub(super) fn new(bind_limit: Option<TokenBucket>) -> Self {
        Self {
            bind_limit,
            ..Self::default()
        }
    }

    pub(super) fn see_node(&mut self, name: &str, properties: Option<NodeProperties>) {
        if self.cluster.set_node(name, properties) {
            // Also those that it does not help, since what they say of the nodes is out of date.
            self.queue.wake_all();
        }
    }

    pub(super) fn see_service(&mut self, key: &Key, selector: Option<&Labels>) {
        self.cluster.set_service(key, selector);
    }

    pub(super) fn see_namespace(&mut self, name: &str, labels: Option<&Labels>) {
        if self.cluster.placed_pods.namespaces().get(name) != labels {
            let namespaces = self.cluster.placed_pods.namespaces_mut();
            match labels {
                Some(labels) => namespaces.insert(name.to_owned(), labels.clone()),
                None => namespaces.remove(name),
            };
            self.queue.wake_first(|_| true);
        }
    }

    pub(super) fn see_pod(&mut self, key: &Key, observed: Option<ObservedPod<'_>>) {
        match observed {
            None => self.forget(key),
            Some(ObservedPod::Unbound { uid, pod_info }) => self.see_unbound(key, uid, pod_info),
            Some(ObservedPod::Held { uid }) => {
                if !self.unbound(key, uid).is_some_and(|pod| pod.may_be_bound()) {
                    self.forget(key);
                }
            }
            Some(ObservedPod::Bound { node, assigned_pod }) => {
                self.see_bound(key, node, assigned_pod)
            }
        }
    }

    fn see_unbound(&mut self, key: &Key, uid: &str, pod_info: Arc<PodInfo>) {
        if let Some(pod) = self.unbound(key, uid) {
            let is_reserved = pod.reservation.is_some();
            if is_reserved && pod_info.has_claims && !pod.may_be_bound() {
                // It keeps its room while its claims change. `decide` checks the node again.
                if pod.pod_info.assigned_pod() == pod_info.assigned_pod() {
                    pod.pod_info = pod_info;
                    return;
                }
            } else if is_reserved || pod.pod_info == pod_info {
                return;
            }
        }
        self.forget(key);
        self.queue.enter(key, &pod_info);
        let pod = Unbound {
            uid: uid.to_owned(),
            pod_info,
            first_failure: None,
            reservation: None,
        };
        self.pods
            .insert(key.clone(), TrackedPod::Unbound(Box::new(pod)));
    }

    fn see_bound(&mut self, key: &Key, node: &str, assigned_pod: AssignedPod) {
        let counted = self.pods.get(key).and_then(TrackedPod::place);
        let node = match counted
            .filter(|(id, old)| self.cluster.nodes[*id].name == node && *old == assigned_pod)
        {
            Some((id, _)) => id,
            None => {
                self.forget(key);
                let id = self.cluster.nodes.id(node);
                self.occupy(id, &assigned_pod);
                id
            }
        };
        self.pods
            .insert(key.clone(), TrackedPod::Bound(node, assigned_pod));
    }

    fn forget(&mut self, key: &Key) {
        let Some(tracked) = self.pods.remove(key) else {
            return;
        };
        if let Some((node, assigned_pod)) = tracked.place() {
            self.vacate(node, &assigned_pod);
        } else if let TrackedPod::Unbound(pod) = tracked {
            self.queue.leave(key, &pod.pod_info);
        }
    }

    fn occupy(&mut self, node: NodeId, assigned_pod: &AssignedPod) {
        self.cluster.add(node, assigned_pod);
        let namespaces = self.cluster.placed_pods.namespaces();
        self.queue
            .wake_first_awaiting(&assigned_pod.meta, namespaces);
    }

    fn vacate(&mut self, node: NodeId, assigned_pod: &AssignedPod) {
        self.cluster.remove(node, assigned_pod);
        let (info, namespaces) = (
            &self.cluster.nodes[node],
            self.cluster.placed_pods.namespaces(),
        );
        self.queue.wake_first(|pod_info| {
            pod_info.class.cost(info).is_some()
                || pod_info.depends_on(&assigned_pod.meta, namespaces)
        });
    }

    fn unbound(&mut self, key: &Key, uid: &str) -> Option<&mut Unbound> {
        self.pods
            .get_mut(key)?
            .as_unbound()
            .filter(|pod| pod.uid == uid)
    }

    /// Decides about a pod, after the pods of higher priority that are active have had their
    /// choice.
    pub(super) fn decide(
        &mut self,
        key: &Key,
        uid: &str,
        now: Time,
        random: &mut impl FnMut() -> u64,
    ) -> Decision {
        let Some(pod) = self.unbound(key, uid) else {
            return Decision::Nothing;
        };
        let (pod_info, reservation) = (pod.pod_info.clone(), pod.reservation);
        if let Some((node, BindStage::Unsent { .. })) = reservation
            && self.cluster.nodes[node]
                .properties
                .as_ref()
                .is_none_or(|node| pod_info.class.rules.check(node).is_err())
        {
            self.release(key, uid);
        }
        while let Some(other) = self.queue.active_above(pod_info.priority) {
            self.try_to_reserve(&other, now, random);
        }
        self.try_to_reserve(key, now, random);

        let Some(pod) = self.pods.get_mut(key).and_then(TrackedPod::as_unbound) else {
            return Decision::Nothing;
        };
        match &mut pod.reservation {
            Some((_, BindStage::Unsent { not_before })) if now < *not_before => {
                Decision::Throttled(not_before.since(now))
            }
            Some((_, BindStage::Assumed { until })) if now < *until => {
                Decision::Assumed(until.since(now))
            }
            Some((node, BindStage::Unsent { .. })) if pod_info.has_claims => {
                Decision::PrepareVolumes(self.cluster.nodes[*node].name.clone())
            }
            Some((node, stage)) => {
                *stage = BindStage::Sent;
                Decision::Bind(self.cluster.nodes[*node].name.clone())
            }
            None => {
                // Waiting as long again as it has failed doubles the delay, however often the pod
                // is woken between.
                let retry = (now.since(*pod.first_failure.get_or_insert(now)) + FIRST_BACKOFF)
                    .min(MAX_BACKOFF);
                let version = self.cluster.version;
                let why = self
                    .queue
                    .diagnosis(&pod_info, version, now, || self.cluster.diagnose(&pod_info));
                Decision::NoFit { why, retry }
            }
        }
    }

    /// Afterwards the pod has room or sleeps.
    fn try_to_reserve(&mut self, key: &Key, now: Time, random: &mut impl FnMut() -> u64) {
        let pod = self.pods.get_mut(key).and_then(TrackedPod::as_unbound);
        let Some(pod) = pod.filter(|pod| pod.reservation.is_none()) else {
            return;
        };
        let Some(node) = self.cluster.pick(&pod.pod_info, random) else {
            return self.queue.sleep(key, &pod.pod_info);
        };
        let not_before = self
            .bind_limit
            .as_mut()
            .map_or(now, |bucket| bucket.take(now));
        pod.reservation = Some((node, BindStage::Unsent { not_before }));
        self.queue.leave(key, &pod.pod_info);
        let assigned_pod = pod.pod_info.assigned_pod();
        self.occupy(node, &assigned_pod);
    }

    /// Notes that a bind is about to be sent, unless the room has been given up meanwhile.
    pub(super) fn commit(&mut self, key: &Key, uid: &str) -> bool {
        let reservation = self
            .unbound(key, uid)
            .and_then(|pod| pod.reservation.as_mut());
        reservation
            .map(|(_, stage)| *stage = BindStage::Sent)
            .is_some()
    }

    /// The server has the pod on `node`. Says whether the cache has yet to show that.
    pub(super) fn assume(&mut self, key: &Key, uid: &str, node: &str, now: Time) -> bool {
        let Some(pod) = self.unbound(key, uid) else {
            return false;
        };
        let (pod_info, reserved) = (pod.pod_info.clone(), pod.reservation.map(|(node, _)| node));
        let node = self.cluster.nodes.id(node);
        if reserved != Some(node) {
            self.release(key, uid);
            self.queue.leave(key, &pod_info);
            self.occupy(node, &pod_info.assigned_pod());
        }
        if let Some(pod) = self.unbound(key, uid) {
            pod.reservation = Some((
                node,
                BindStage::Assumed {
                    until: now + ASSUMED_POD_TTL,
                },
            ));
        }
        true
    }

    /// The server has the pod without a node, so its room is free again.
    pub(super) fn release(&mut self, key: &Key, uid: &str) {
        let Some(pod) = self.unbound(key, uid) else {
            return;
        };
        if let Some((node, _)) = pod.reservation.take() {
            let pod_info = pod.pod_info.clone();
            self.vacate(node, &pod_info.assigned_pod());
            self.queue.enter(key, &pod_info);
        }
    }

    /// The server no longer has the pod.
    pub(super) fn abandon(&mut self, key: &Key, uid: &str) {
        if self.unbound(key, uid).is_some() {
            self.forget(key);
        }
    }

    /// The pods that need a pass because of the calls so far.
    pub(super) fn take_woken(&mut self) -> Vec<Key> {
        self.queue.take_woken()
    }
}

impl Unbound {
    fn may_be_bound(&self) -> bool {
        matches!(
            self.reservation,
            Some((_, BindStage::Sent | BindStage::Assumed { .. }))
        )
    }
}

impl TrackedPod {
    fn as_unbound(&mut self) -> Option<&mut Unbound> {
        match self {
            Self::Unbound(pod) => Some(pod),
            Self::Bound(..) => None,
        }
    }

    /// Where it counts, and as what.
    fn place(&self) -> Option<(NodeId, AssignedPod)> {
        match self {
            Self::Unbound(pod) => pod
                .reservation
                .map(|(node, _)| (node, pod.pod_info.assigned_pod())),
            Self::Bound(node, assigned_pod) => Some((*node, assigned_pod.clone())),
        }
    }
}
