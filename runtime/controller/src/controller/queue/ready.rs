//! The order in which queued keys get a worker.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

/// A key that has waited this long takes every other turn, whatever its priority.
const PATIENCE: Duration = Duration::from_secs(10);

/// Highest priority first, and within one priority first come, first served.
pub(super) struct Ready<K> {
    classes: BTreeMap<Reverse<i32>, VecDeque<(Instant, K)>>,
    turn_of_the_oldest: bool,
}

impl<K> Ready<K> {
    pub(super) fn new() -> Self {
        Self {
            classes: BTreeMap::new(),
            turn_of_the_oldest: false,
        }
    }

    pub(super) fn push(&mut self, key: K, priority: i32, now: Instant) {
        self.classes
            .entry(Reverse(priority))
            .or_default()
            .push_back((now, key));
    }

    /// The next key, and when it was queued.
    pub(super) fn pop(&mut self, now: Instant) -> Option<(Instant, K)> {
        self.turn_of_the_oldest = !self.turn_of_the_oldest;
        let fronts = self
            .classes
            .iter()
            .filter_map(|(class, keys)| Some((keys.front()?.0, *class)));
        let class = match self.turn_of_the_oldest.then(|| fronts.min()).flatten() {
            Some((queued, class)) if now.saturating_duration_since(queued) >= PATIENCE => class,
            _ => *self.classes.first_key_value()?.0,
        };
        let keys = self.classes.get_mut(&class)?;
        let next = keys.pop_front();
        if keys.is_empty() {
            self.classes.remove(&class);
        }
        next
    }
}
