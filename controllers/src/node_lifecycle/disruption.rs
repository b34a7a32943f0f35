//! How fast a zone's lost nodes may lose their pods, by Kubernetes' rules.
//!
//! When many nodes are silent at once, the fault is more likely between them and the control plane.
//! Their pods then still run, and there is no room to replace them.

use std::collections::BTreeMap;
use std::time::Duration;

use trimtab::Object;
use trimtab_api::Node;

const USUAL_INTERVAL: Duration = Duration::from_secs(10);
const UNHEALTHY_INTERVAL: Duration = Duration::from_secs(100);
/// A zone is unhealthy once this many of its nodes, and this share of them, are not ready.
const UNHEALTHY_NODES: usize = 3;
const UNHEALTHY_PERCENT: usize = 55;
/// An unhealthy zone of up to this many nodes evicts nothing.
const SMALL_ZONE: usize = 50;
const UNCOUNTED_LABEL: &str = "node.kubernetes.io/exclude-disruption";

/// A region and a zone in it. The nodes without these labels form one zone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Zone([String; 2]);

impl Zone {
    pub(super) fn of(node: &Node) -> Self {
        Self(["region", "zone"].map(|part| {
            let label = |prefix: &str| {
                node.label(&format!("{prefix}.kubernetes.io/{part}"))
                    .map(str::to_owned)
            };
            label("topology")
                .or_else(|| label("failure-domain.beta"))
                .unwrap_or_default()
        }))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NodeHealth {
    Ready,
    /// It has missed heartbeats, but is not lost yet. Nodes that go silent together are found lost
    /// one by one.
    Late,
    NotReady,
}

impl NodeHealth {
    /// `heartbeat` is how long the node has been silent and how long it may be, if it has a lease.
    pub(super) fn of(node: &Node, heartbeat: Option<(Duration, Duration)>) -> Self {
        match heartbeat {
            _ if !node.is_ready() => Self::NotReady,
            Some((silence, allowed)) if silence >= allowed => Self::NotReady,
            Some((silence, allowed)) if silence > allowed / 2 => Self::Late,
            _ => Self::Ready,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EvictionRate {
    /// One node in this time.
    Every(Duration),
    /// It depends on whether the late nodes are heard again.
    Undecided,
    Stopped,
}

#[derive(Clone, Copy, Default)]
struct NodeCounts {
    all: usize,
    ready: usize,
    late: usize,
}

#[derive(Default)]
pub(super) struct ZoneStates {
    zones: BTreeMap<Zone, NodeCounts>,
    cluster: NodeCounts,
}

impl ZoneStates {
    pub(super) fn of<'a>(nodes: impl Iterator<Item = (&'a Node, NodeHealth)>) -> Self {
        let mut zone_states = Self::default();
        for (node, health) in nodes.filter(|(node, _)| node.label(UNCOUNTED_LABEL).is_none()) {
            for count in [
                zone_states.zones.entry(Zone::of(node)).or_default(),
                &mut zone_states.cluster,
            ] {
                count.all += 1;
                count.ready += usize::from(health == NodeHealth::Ready);
                count.late += usize::from(health == NodeHealth::Late);
            }
        }
        zone_states
    }

    pub(super) fn eviction_rate(&self, zone: &Zone) -> EvictionRate {
        let zone = self.zones.get(zone).copied().unwrap_or_default();
        let at_best = interval(
            zone.all,
            zone.ready + zone.late,
            self.cluster.ready + self.cluster.late,
        );
        match (at_best, interval(zone.all, zone.ready, self.cluster.ready)) {
            (None, _) => EvictionRate::Stopped,
            (Some(_), None) => EvictionRate::Undecided,
            (Some(one), Some(other)) => EvictionRate::Every(one.max(other)),
        }
    }
}

fn interval(nodes: usize, ready: usize, ready_in_cluster: usize) -> Option<Duration> {
    let not_ready = nodes - ready;
    let is_unhealthy = not_ready >= UNHEALTHY_NODES && not_ready * 100 >= nodes * UNHEALTHY_PERCENT;
    if ready_in_cluster == 0 {
        None
    } else if ready == 0 || !is_unhealthy {
        // The pods of a zone that is down as a whole move to the others.
        Some(USUAL_INTERVAL)
    } else {
        (nodes > SMALL_ZONE).then_some(UNHEALTHY_INTERVAL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The eviction rate of the first zone. Each has a number of ready, late and lost nodes.
    fn eviction_rate(zones: &[[usize; 3]]) -> EvictionRate {
        let mut nodes = Vec::new();
        for (zone, counts) in zones.iter().enumerate() {
            let mut node = Node::default();
            node.metadata
                .labels
                .insert("topology.kubernetes.io/zone".to_owned(), zone.to_string());
            for (health, count) in [NodeHealth::Ready, NodeHealth::Late, NodeHealth::NotReady]
                .into_iter()
                .zip(counts)
            {
                nodes.extend(std::iter::repeat_n((node.clone(), health), *count));
            }
        }
        ZoneStates::of(nodes.iter().map(|(node, health)| (node, *health)))
            .eviction_rate(&Zone::of(&nodes[0].0))
    }

    #[test]
    fn the_eviction_rate_falls_as_more_of_a_zone_is_lost() {
        let (usual, slow) = (
            EvictionRate::Every(USUAL_INTERVAL),
            EvictionRate::Every(UNHEALTHY_INTERVAL),
        );
        assert_eq!(eviction_rate(&[[1, 0, 2]]), usual);
        assert_eq!(eviction_rate(&[[10, 0, 10]]), usual);
        assert_eq!(eviction_rate(&[[9, 0, 11]]), EvictionRate::Stopped);
        assert_eq!(
            eviction_rate(&[[1, 0, 49], [100, 0, 0]]),
            EvictionRate::Stopped
        );
        assert_eq!(eviction_rate(&[[1, 0, 50]]), slow);
        assert_eq!(eviction_rate(&[[0, 0, 5], [1, 0, 0]]), usual);
        assert_eq!(
            eviction_rate(&[[0, 0, 60], [0, 0, 1]]),
            EvictionRate::Stopped
        );
        assert_eq!(eviction_rate(&[[0, 2, 1]]), EvictionRate::Undecided);
        assert_eq!(eviction_rate(&[[5, 1, 1]]), usual);
    }
}
