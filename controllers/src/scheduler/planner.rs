//! What to do about each pod, given all that has been seen and reserved.
//!
//! Room is reserved before a bind is sent, and given back only when the bind is known not to have happened. So however
//! far the cache lags, no room is given out twice.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use trimtab::{Key, Time};

use super::bucket::TokenBucket;
use super::cluster::Cluster;
use super::demand::{Demand, Footprint};
use super::nodes::{NodeId, Traits};
use super::peers::Labels;
use super::waiting::Waiting;

/// How long a bound pod is taken on trust while the cache still shows it without a node. Then the server is asked.
pub(super) const ASSUMPTION_LIFE: Duration = Duration::from_secs(30);
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// A pod that matters to this scheduler, as the cache shows it.
pub(super) enum Sighting<'a> {
    Unbound { uid: &'a str, demand: Arc<Demand> },
    Bound { node: &'a str, footprint: Footprint },
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Decision {
    /// The pod is bound, gone or another than the one that was asked about.
    Nothing,
    /// Room is reserved on this node.
    Bind(String),
    /// Room is reserved, and the bind must wait for the rate limit.
    Throttled(Duration),
    /// The bind succeeded, and the cache has this long to show it.
    Assumed(Duration),
    NoFit {
        why: Arc<str>,
        retry: Duration,
    },
}

enum Tracked {
    Unbound(Box<Unbound>),
    Bound(NodeId, Footprint),
}

struct Unbound {
    uid: String,
    demand: Arc<Demand>,
    first_failure: Option<Time>,
    reservation: Option<(NodeId, Stage)>,
}

#[derive(Clone, Copy)]
enum Stage {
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
    pods: HashMap<Key, Tracked>,
    waiting: Waiting,
    bind_limit: Option<TokenBucket>,
}

impl Planner {
    pub(super) fn new(bind_limit: Option<TokenBucket>) -> Self {
        Self { bind_limit, ..Self::default() }
    }

    pub(super) fn see_node(&mut self, name: &str, traits: Option<Traits>) {
        if self.cluster.set_node(name, traits) {
            // Also those that it does not help, since what they say of the nodes is out of date.
            self.waiting.wake_all();
        }
    }

    pub(super) fn see_service(&mut self, key: &Key, selector: Option<&Labels>) {
        self.cluster.set_service(key, selector);
    }

    pub(super) fn see_namespace(&mut self, name: &str, labels: Option<&Labels>) {
        if self.cluster.population.namespaces().get(name) != labels {
            let namespaces = self.cluster.population.namespaces_mut();
            match labels {
                Some(labels) => namespaces.insert(name.to_owned(), labels.clone()),
                None => namespaces.remove(name),
            };
            self.waiting.wake_first(|_| true);
        }
    }

    pub(super) fn see_pod(&mut self, key: &Key, sighting: Option<Sighting<'_>>) {
        match sighting {
            None => self.forget(key),
            Some(Sighting::Unbound { uid, demand }) => self.see_unbound(key, uid, demand),
            Some(Sighting::Bound { node, footprint }) => self.see_bound(key, node, footprint),
        }
    }

    fn see_unbound(&mut self, key: &Key, uid: &str, demand: Arc<Demand>) {
        if self.unbound(key, uid).is_some_and(|pod| pod.reservation.is_some() || pod.demand == demand) {
            return;
        }
        self.forget(key);
        self.waiting.enter(key, &demand);
        let pod = Unbound { uid: uid.to_owned(), demand, first_failure: None, reservation: None };
        self.pods.insert(key.clone(), Tracked::Unbound(Box::new(pod)));
    }

    fn see_bound(&mut self, key: &Key, node: &str, footprint: Footprint) {
        let counted = self.pods.get(key).and_then(Tracked::place);
        let node = match counted.filter(|(id, old)| self.cluster.nodes[*id].name == node && *old == footprint) {
            Some((id, _)) => id,
            None => {
                self.forget(key);
                let id = self.cluster.nodes.id(node);
                self.occupy(id, &footprint);
                id
            }
        };
        self.pods.insert(key.clone(), Tracked::Bound(node, footprint));
    }

    fn forget(&mut self, key: &Key) {
        let Some(tracked) = self.pods.remove(key) else { return };
        if let Some((node, footprint)) = tracked.place() {
            self.vacate(node, &footprint);
        } else if let Tracked::Unbound(pod) = tracked {
            self.waiting.leave(key, &pod.demand);
        }
    }

    fn occupy(&mut self, node: NodeId, footprint: &Footprint) {
        self.cluster.add(node, footprint);
        let namespaces = self.cluster.population.namespaces();
        self.waiting.wake_first_awaiting(&footprint.cohort, namespaces);
    }

    fn vacate(&mut self, node: NodeId, footprint: &Footprint) {
        self.cluster.remove(node, footprint);
        let (slot, namespaces) = (&self.cluster.nodes[node], self.cluster.population.namespaces());
        self.waiting
            .wake_first(|demand| demand.shape.cost(slot).is_some() || demand.depends_on(&footprint.cohort, namespaces));
    }

    fn unbound(&mut self, key: &Key, uid: &str) -> Option<&mut Unbound> {
        self.pods.get_mut(key)?.as_unbound().filter(|pod| pod.uid == uid)
    }

    /// Decides about a pod, after the pods of higher priority that are due have had their choice.
    pub(super) fn decide(&mut self, key: &Key, uid: &str, now: Time, random: &mut impl FnMut() -> u64) -> Decision {
        let Some(pod) = self.unbound(key, uid) else { return Decision::Nothing };
        let (demand, reservation) = (pod.demand.clone(), pod.reservation);
        if let Some((node, Stage::Unsent { .. })) = reservation
            && self.cluster.nodes[node].traits.as_ref().is_none_or(|node| demand.shape.rules.check(node).is_err())
        {
            self.release(key, uid);
        }
        while let Some(other) = self.waiting.due_above(demand.priority) {
            self.try_to_reserve(&other, now, random);
        }
        self.try_to_reserve(key, now, random);

        let Some(pod) = self.pods.get_mut(key).and_then(Tracked::as_unbound) else { return Decision::Nothing };
        match &mut pod.reservation {
            Some((_, Stage::Unsent { not_before })) if now < *not_before => Decision::Throttled(not_before.since(now)),
            Some((_, Stage::Assumed { until })) if now < *until => Decision::Assumed(until.since(now)),
            Some((node, stage)) => {
                *stage = Stage::Sent;
                Decision::Bind(self.cluster.nodes[*node].name.clone())
            }
            None => {
                // Waiting as long again as it has failed doubles the delay, however often the pod is woken between.
                let retry = (now.since(*pod.first_failure.get_or_insert(now)) + FIRST_BACKOFF).min(MAX_BACKOFF);
                let version = self.cluster.version;
                let why = self.waiting.explanation(&demand, version, now, || self.cluster.explain(&demand));
                Decision::NoFit { why, retry }
            }
        }
    }

    /// Afterwards the pod has room or sleeps.
    fn try_to_reserve(&mut self, key: &Key, now: Time, random: &mut impl FnMut() -> u64) {
        let pod = self.pods.get_mut(key).and_then(Tracked::as_unbound);
        let Some(pod) = pod.filter(|pod| pod.reservation.is_none()) else { return };
        let Some(node) = self.cluster.pick(&pod.demand, random) else {
            return self.waiting.sleep(key, &pod.demand);
        };
        let not_before = self.bind_limit.as_mut().map_or(now, |bucket| bucket.take(now));
        pod.reservation = Some((node, Stage::Unsent { not_before }));
        self.waiting.leave(key, &pod.demand);
        let footprint = pod.demand.footprint();
        self.occupy(node, &footprint);
    }

    /// The server has the pod on `node`. Says whether the cache has yet to show that.
    pub(super) fn assume(&mut self, key: &Key, uid: &str, node: &str, now: Time) -> bool {
        let Some(pod) = self.unbound(key, uid) else { return false };
        let (demand, reserved) = (pod.demand.clone(), pod.reservation.map(|(node, _)| node));
        let node = self.cluster.nodes.id(node);
        if reserved != Some(node) {
            self.release(key, uid);
            self.waiting.leave(key, &demand);
            self.occupy(node, &demand.footprint());
        }
        if let Some(pod) = self.unbound(key, uid) {
            pod.reservation = Some((node, Stage::Assumed { until: now + ASSUMPTION_LIFE }));
        }
        true
    }

    /// The server has the pod without a node, so its room is free again.
    pub(super) fn release(&mut self, key: &Key, uid: &str) {
        let Some(pod) = self.unbound(key, uid) else { return };
        if let Some((node, _)) = pod.reservation.take() {
            let demand = pod.demand.clone();
            self.vacate(node, &demand.footprint());
            self.waiting.enter(key, &demand);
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
        self.waiting.take_woken()
    }
}

impl Tracked {
    fn as_unbound(&mut self) -> Option<&mut Unbound> {
        match self {
            Self::Unbound(pod) => Some(pod),
            Self::Bound(..) => None,
        }
    }

    /// Where it counts, and as what.
    fn place(&self) -> Option<(NodeId, Footprint)> {
        match self {
            Self::Unbound(pod) => pod.reservation.map(|(node, _)| (node, pod.demand.footprint())),
            Self::Bound(node, footprint) => Some((*node, footprint.clone())),
        }
    }
}
