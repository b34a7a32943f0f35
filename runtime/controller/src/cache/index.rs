//! A secondary index of a cache.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use trimtab_core::resource::Key;

pub(super) type IndexFn<T> = Box<dyn Fn(&T) -> Vec<String> + Send + Sync>;

pub(super) struct Index<T> {
    values_of: IndexFn<T>,
    keys: BTreeMap<String, BTreeSet<Key>>,
}

impl<T> Index<T> {
    pub(super) fn new(values_of: IndexFn<T>) -> Self {
        Self {
            values_of,
            keys: BTreeMap::new(),
        }
    }

    pub(super) fn keys(&self, value: &str) -> impl Iterator<Item = &Key> {
        self.keys.get(value).into_iter().flatten()
    }

    pub(super) fn update(&mut self, key: &Key, old: Option<&T>, new: Option<&T>) {
        let (old, new) = (self.values(key, old), self.values(key, new));
        if old == new {
            return;
        }
        for value in old {
            if self
                .keys
                .get_mut(&value)
                .is_some_and(|keys| keys.remove(key) && keys.is_empty())
            {
                self.keys.remove(&value);
            }
        }
        for value in new {
            self.keys.entry(value).or_default().insert(key.clone());
        }
    }

    pub(super) fn values(&self, key: &Key, object: Option<&T>) -> Vec<String> {
        let Some(object) = object else {
            return Vec::new();
        };
        catch_unwind(AssertUnwindSafe(|| (self.values_of)(object))).unwrap_or_else(|_| {
            tracing::error!(%key, "an index function panicked, so the object is not in that index");
            Vec::new()
        })
    }
}
