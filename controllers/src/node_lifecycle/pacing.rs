//! When each node was heard, and whose turn it is to lose its pods.
//!
//! The times are this process's, so a node's clock may be wrong, and after an outage of the control plane every node
//! has its full time again.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;
use trimtab::Key;

use super::disruption::{Pace, Zone};

pub(super) const SOON: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Pacing {
    /// By lease.
    nodes: BTreeMap<Key, (Instant, Stage)>,
    last_turns: BTreeMap<Zone, Instant>,
}

#[derive(Clone, Copy)]
enum Stage {
    Waiting { not_before: Instant },
    Stopped,
    Evicting { since: Instant },
}

pub(super) enum Turn {
    /// The node got its turn this long ago. Its pods' times count from then, as from Kubernetes' taint.
    Since(Duration),
    AskAgain(Duration),
    Stopped {
        is_news: bool,
    },
}

impl Pacing {
    pub(super) fn hear(&mut self, lease: Key, now: Instant) {
        self.nodes.insert(lease, (now, Stage::Waiting { not_before: now }));
    }

    pub(super) fn forget(&mut self, lease: &Key) {
        self.nodes.remove(lease);
    }

    pub(super) fn silence(&self, lease: &Key, now: Instant) -> Duration {
        self.nodes.get(lease).map_or(Duration::ZERO, |(heard, _)| now - *heard)
    }

    /// Whether the pods of a node that may be silent for `allowed` are on their way out.
    pub(super) fn turn(&mut self, lease: &Key, zone: Zone, pace: Pace, allowed: Duration, now: Instant) -> Turn {
        // It may have been heard since the pass began.
        let Some((_, stage)) = self.nodes.get_mut(lease).filter(|(heard, _)| now - *heard >= allowed) else {
            return Turn::AskAgain(SOON);
        };
        match (pace, *stage) {
            (Pace::Stopped, _) => {
                Turn::Stopped { is_news: !matches!(std::mem::replace(stage, Stage::Stopped), Stage::Stopped) }
            }
            (Pace::Undecided, _) => Turn::AskAgain(SOON),
            // Nodes come back one by one, so the first must not cost the others their pods.
            (Pace::Every(_), Stage::Stopped) => {
                *stage = Stage::Waiting { not_before: now + allowed };
                Turn::AskAgain(allowed)
            }
            (Pace::Every(interval), Stage::Waiting { not_before }) => {
                let due = self.last_turns.get(&zone).map_or(not_before, |last| not_before.max(*last + interval));
                if now < due {
                    return Turn::AskAgain(due - now);
                }
                *stage = Stage::Evicting { since: now };
                self.last_turns.insert(zone, now);
                Turn::Since(Duration::ZERO)
            }
            (Pace::Every(_), Stage::Evicting { since }) => Turn::Since(now - since),
        }
    }
}
