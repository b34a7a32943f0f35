//! Keys that come due.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

/// Longer delays mean the same, and would overflow the clock.
const LONGEST: Duration = Duration::from_secs(30 * 365 * 86_400);

/// The instant after a delay of any length.
pub(crate) fn after(now: Instant, delay: Duration) -> Instant {
    now + delay.min(LONGEST)
}

/// One deadline for each key; the earliest comes first.
pub(crate) struct DelayQueue<K> {
    deadlines: BTreeMap<K, Instant>,
    order: BTreeSet<(Instant, K)>,
}

impl<K> Default for DelayQueue<K> {
    fn default() -> Self {
        Self {
            deadlines: BTreeMap::new(),
            order: BTreeSet::new(),
        }
    }
}

impl<K: Ord + Clone> DelayQueue<K> {
    /// Replaces the key's deadline.
    pub(crate) fn set(&mut self, key: K, deadline: Instant) {
        self.remove(&key);
        self.deadlines.insert(key.clone(), deadline);
        self.order.insert((deadline, key));
    }

    pub(crate) fn remove(&mut self, key: &K) {
        if let Some((key, deadline)) = self.deadlines.remove_entry(key) {
            self.order.remove(&(deadline, key));
        }
    }

    pub(crate) fn deadline(&self, key: &K) -> Option<Instant> {
        self.deadlines.get(key).copied()
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.order.first().map(|(deadline, _)| *deadline)
    }

    pub(crate) fn pop_due(&mut self, now: Instant) -> Option<K> {
        self.next_deadline().filter(|deadline| *deadline <= now)?;
        let (_, key) = self.order.pop_first()?;
        self.deadlines.remove(&key);
        Some(key)
    }
}

/// Sleeps until a deadline, or for ever.
pub(crate) async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
