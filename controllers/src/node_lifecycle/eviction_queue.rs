//! The last heartbeat of each node, and the rate limit on starting evictions.
//!
//! The times are this process's, so a node's clock may be wrong, and after an outage of the control
//! plane every node has its full time again.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;
use trimtab::Key;

use super::disruption::{EvictionRate, Zone};

pub(super) const SOON: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct EvictionQueue {
    /// By lease.
    nodes: BTreeMap<Key, (Instant, EvictionStage)>,
    last_evictions: BTreeMap<Zone, Instant>,
}

#[derive(Clone, Copy)]
enum EvictionStage {
    Waiting { not_before: Instant },
    Stopped,
    Evicting { since: Instant },
}

pub(super) enum EvictionDecision {
    /// Eviction began this long ago. `tolerationSeconds` count from then, as from Kubernetes'
    /// NoExecute taint.
    EvictingFor(Duration),
    AskAgain(Duration),
    Stopped {
        is_new: bool,
    },
}

impl EvictionQueue {
    pub(super) fn record_heartbeat(&mut self, lease: Key, now: Instant) {
        self.nodes
            .insert(lease, (now, EvictionStage::Waiting { not_before: now }));
    }

    pub(super) fn forget(&mut self, lease: &Key) {
        self.nodes.remove(lease);
    }

    pub(super) fn silence(&self, lease: &Key, now: Instant) -> Duration {
        self.nodes
            .get(lease)
            .map_or(Duration::ZERO, |(heard, _)| now - *heard)
    }

    /// Whether the pods of a node that may be silent for `allowed` are being evicted.
    pub(super) fn decide(
        &mut self,
        lease: &Key,
        zone: Zone,
        eviction_rate: EvictionRate,
        allowed: Duration,
        now: Instant,
    ) -> EvictionDecision {
        // It may have been heard since the pass began.
        let Some((_, stage)) = self
            .nodes
            .get_mut(lease)
            .filter(|(heard, _)| now - *heard >= allowed)
        else {
            return EvictionDecision::AskAgain(SOON);
        };
        match (eviction_rate, *stage) {
            (EvictionRate::Stopped, _) => EvictionDecision::Stopped {
                is_new: !matches!(
                    std::mem::replace(stage, EvictionStage::Stopped),
                    EvictionStage::Stopped
                ),
            },
            (EvictionRate::Undecided, _) => EvictionDecision::AskAgain(SOON),
            // Nodes come back one by one, so the first must not cost the others their pods.
            (EvictionRate::Every(_), EvictionStage::Stopped) => {
                *stage = EvictionStage::Waiting {
                    not_before: now + allowed,
                };
                EvictionDecision::AskAgain(allowed)
            }
            (EvictionRate::Every(interval), EvictionStage::Waiting { not_before }) => {
                let due = self
                    .last_evictions
                    .get(&zone)
                    .map_or(not_before, |last| not_before.max(*last + interval));
                if now < due {
                    return EvictionDecision::AskAgain(due - now);
                }
                *stage = EvictionStage::Evicting { since: now };
                self.last_evictions.insert(zone, now);
                EvictionDecision::EvictingFor(Duration::ZERO)
            }
            (EvictionRate::Every(_), EvictionStage::Evicting { since }) => {
                EvictionDecision::EvictingFor(now - since)
            }
        }
    }
}
