//! Fills the mirror from a snapshot of the store.

use std::collections::BTreeMap;

use trimtab_core::backend::Dictionaries;

use super::Contents;
use crate::registry::history::History;
use crate::registry::snapshots::Snapshots;
use crate::registry::{format, layout};
use crate::{Entry, Snapshot};

/// Reading takes most of a restart, so two threads read this many entries each at a time.
const PART: usize = 4096;

impl Contents {
    pub(super) fn reset(&mut self, snapshot: Snapshot) {
        self.served()
            .for_each(|served| served.watchers.lock().wake_all(self.revision));
        self.revision = snapshot.revision;
        self.plain.clear();
        self.snapshots = Snapshots::default();
        for table in self.tables.values_mut() {
            (table.objects, table.history) =
                (BTreeMap::new(), History::starting_at(snapshot.revision));
        }
        // A store of another format is about to be refused, and reading its entries would only fill
        // the log.
        let format = snapshot
            .entries
            .iter()
            .find(|entry| &*entry.path == layout::FORMAT);
        if format::check(format.map(|entry| &entry.value), false).is_err() {
            for entry in &snapshot.entries {
                self.set_plain(&entry.path, entry.revision, Some(&entry.value));
            }
            return;
        }
        // Companions refer to the records of snapshots, so those go first, in their order.
        let mut entries = snapshot.entries;
        let mut records: Vec<_> = entries
            .extract_if(.., |entry| entry.path.starts_with(layout::SNAPSHOTS))
            .collect();
        records.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        self.load(records);
        self.load(entries);
    }

    /// Each value is let go of soon after it is read.
    fn load(&mut self, entries: Vec<Entry>) {
        let (mut entries, mut ours, mut helpers) = (
            entries.into_iter(),
            Dictionaries::default(),
            Dictionaries::default(),
        );
        while entries.len() >= 2 * PART {
            let batch: Vec<_> = entries.by_ref().take(2 * PART).collect();
            let read = |part: &[Entry], dictionaries: &mut Dictionaries| {
                let read = |it: &Entry| {
                    self.read(&it.path, it.revision, Some(&it.value), false, dictionaries)
                };
                Vec::from_iter(part.iter().map(read))
            };
            let mut second = Vec::new();
            let first = std::thread::scope(|scope| {
                scope.spawn(|| second = read(&batch[PART..], &mut helpers));
                read(&batch[..PART], &mut ours)
            });
            for (entry, read) in batch.iter().zip(first.into_iter().chain(second)) {
                self.insert(&entry.path, entry.revision, Some(&entry.value), read, false);
            }
        }
        entries.for_each(|it| self.change(&it.path, it.revision, Some(&it.value), false));
    }
}
