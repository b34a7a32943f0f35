//! The watches of a kind by what they select, so that a change wakes only those that it may
//! concern.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Notify;
use trimtab_core::backend::{Document, Filter, Revision};

const NOTHING: Revision = Revision::MAX;

/// What the mirror tells one watch. It is read and changed only under the mirror's lock.
pub(super) struct Watcher {
    /// Nothing that the watch has yet to read concerns it up to this revision.
    quiet_until: AtomicU64,
    pub(super) woken: Notify,
}

impl Watcher {
    /// Notes that there may be something to read after a revision.
    pub(super) fn mark(&self, after: Revision) {
        self.quiet_until.fetch_min(after, Ordering::Relaxed);
    }

    /// The revision after which there is something to read, if there is.
    pub(super) fn take_mark(&self) -> Option<Revision> {
        Some(self.quiet_until.swap(NOTHING, Ordering::Relaxed)).filter(|after| *after != NOTHING)
    }

    pub(super) fn is_marked(&self) -> bool {
        self.quiet_until.load(Ordering::Relaxed) != NOTHING
    }

    fn wake(&self, after: Revision) {
        self.mark(after);
        self.woken.notify_one();
    }
}

/// Where a watcher is listed: the fields that it requires a value of, and those values.
pub(super) struct Place {
    paths: Vec<String>,
    values: Vec<String>,
    number: u64,
}

/// The watchers that select by the same fields: by the values that they want, and then by their
/// numbers.
type ByValues = BTreeMap<Vec<String>, BTreeMap<u64, Arc<Watcher>>>;

#[derive(Default)]
pub(super) struct Watchers {
    by_paths: BTreeMap<Vec<String>, ByValues>,
    added: u64,
}

impl Watchers {
    /// The watcher starts with all after a revision to read.
    pub(super) fn add(&mut self, filter: &Filter, after: Revision) -> (Arc<Watcher>, Place) {
        // An absent field matches these two as well.
        let terms = filter
            .fields
            .equalities()
            .filter(|(_, value)| !matches!(*value, "false" | "0"));
        let mut required: BTreeMap<_, _> = terms
            .map(|(path, value)| (path.to_owned(), value.to_owned()))
            .collect();
        required.extend(
            filter
                .namespace
                .clone()
                .map(|namespace| ("metadata.namespace".to_owned(), namespace)),
        );
        let (paths, values): (Vec<_>, Vec<_>) = required.into_iter().unzip();
        let watcher = Arc::new(Watcher {
            quiet_until: after.into(),
            woken: Notify::new(),
        });
        self.added += 1;
        let alike = self
            .by_paths
            .entry(paths.clone())
            .or_default()
            .entry(values.clone())
            .or_default();
        alike.insert(self.added, watcher.clone());
        (
            watcher,
            Place {
                paths,
                values,
                number: self.added,
            },
        )
    }

    pub(super) fn remove(&mut self, place: &Place) {
        let Some(by_values) = self.by_paths.get_mut(&place.paths) else {
            return;
        };
        let Some(alike) = by_values.get_mut(&place.values) else {
            return;
        };
        alike.remove(&place.number);
        if alike.is_empty() {
            by_values.remove(&place.values);
        }
        if by_values.is_empty() {
            self.by_paths.remove(&place.paths);
        }
    }

    /// Wakes those that may select a state which an object had or got at a revision.
    pub(super) fn wake_for(&self, state: &Document, revision: Revision) {
        for (paths, by_values) in &self.by_paths {
            let values: Vec<_> = paths
                .iter()
                .map(|path| state.field(path).to_owned())
                .collect();
            let alike = by_values
                .get(&values)
                .into_iter()
                .flat_map(BTreeMap::values);
            alike.for_each(|watcher| watcher.wake(revision.saturating_sub(1)));
        }
    }

    /// Wakes all, since what happened after a revision is not known.
    pub(super) fn wake_all(&self, after: Revision) {
        let all = self
            .by_paths
            .values()
            .flat_map(BTreeMap::values)
            .flat_map(BTreeMap::values);
        all.for_each(|watcher| watcher.wake(after));
    }
}
