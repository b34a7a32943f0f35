//! An interner and an LRU cache, which avoid keeping or computing the same thing twice.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Shares equal values, so that the pods of one template cost one description.
pub(super) struct Interner<T> {
    values: BTreeSet<Arc<T>>,
    sweep_at: usize,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self {
            values: BTreeSet::new(),
            sweep_at: 0,
        }
    }
}

impl<T: Ord> Interner<T> {
    pub(super) fn share(&mut self, value: T) -> Arc<T> {
        if let Some(shared) = self.values.get(&value) {
            return shared.clone();
        }
        if self.values.len() >= self.sweep_at {
            self.values.retain(|each| Arc::strong_count(each) > 1);
            self.sweep_at = 2 * self.values.len() + 64;
        }
        let shared = Arc::new(value);
        self.values.insert(shared.clone());
        shared
    }
}

/// A map of values that can be made again, which keeps those that were used last.
pub(super) struct LruCache<K, V> {
    entries: BTreeMap<K, (u64, V)>,
    clock: u64,
}

impl<K, V> Default for LruCache<K, V> {
    fn default() -> Self {
        Self {
            entries: BTreeMap::new(),
            clock: 0,
        }
    }
}

impl<K: Ord, V> LruCache<K, V> {
    const KEPT: usize = 256;

    pub(super) fn get(&self, key: &K) -> Option<&V> {
        self.entries.get(key).map(|(_, value)| value)
    }

    pub(super) fn get_or_make(&mut self, key: K, make: impl FnOnce(&K) -> V) -> &mut V {
        self.clock += 1;
        let (used, value) = self
            .entries
            .entry(key)
            .or_insert_with_key(|key| (0, make(key)));
        *used = self.clock;
        value
    }

    pub(super) fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.entries.get_mut(key).map(|(_, value)| value)
    }

    /// Drops the older half once there are too many, and gives their keys. Nothing else drops a
    /// value, so one pod may use any number.
    pub(super) fn trim(&mut self) -> Vec<K> {
        if self.entries.len() <= Self::KEPT {
            return Vec::new();
        }
        let mut uses: Vec<u64> = self.entries.values().map(|(used, _)| *used).collect();
        let oldest_kept = *uses
            .select_nth_unstable(self.entries.len() - Self::KEPT / 2)
            .1;
        self.entries
            .extract_if(.., |_, (used, _)| *used < oldest_kept)
            .map(|(key, _)| key)
            .collect()
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
    }
}
