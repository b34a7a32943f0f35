//! The content of a cache, and the rule that it never goes back in time.
//!
//! It hears of an object from the watch, from lists, and from the answers to this process's own
//! requests, in any order. Revisions decide which is newer; a tombstone stands in for the revision
//! of an object that has left.
//!
//! Only a restore of the backend takes it back, through [`Indexer::rewind`].

use std::any::TypeId;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;
use trimtab_core::backend::{Cacheable, Document, Revision};
use trimtab_core::resource::Key;

use super::index::{Index, IndexFn};
use super::slot::Slot;

/// How long a tombstone that no event can confirm is kept. A watch that lags more has long been
/// replaced by a list.
const TOMBSTONE_LIFE: Duration = Duration::from_secs(600);
const SWEEP_PERIOD: Duration = Duration::from_secs(5);
/// An object stays decoded for this many changes of the cache, since a pass is likely to follow.
pub(super) const RECENT: usize = 2048;

pub(super) struct Entry<T> {
    pub(super) revision: Revision,
    /// The last state that could be decoded.
    pub(super) object: Slot<T>,
    /// Why the newest state cannot be decoded.
    pub(super) fault: Option<Box<Fault>>,
    pub(super) lacks_status: bool,
    /// The number of the last list that showed it.
    pub(super) listed: u32,
    /// The digests of the applies that it holds. They are worked out only for a list.
    pub(super) applies: Box<[u64]>,
}

impl<T: Cacheable> Entry<T> {
    pub(super) fn uid(&self) -> Option<&str> {
        self.fault
            .as_ref()
            .map(|fault| &*fault.uid)
            .or(self.object.uid())
    }
}

pub(super) struct Fault {
    pub(super) uid: String,
    pub(super) message: String,
}

struct Tombstone {
    /// States up to this revision are older than the removal.
    up_to: Revision,
    /// So are all states of this object.
    uid: Option<String>,
    made: Instant,
}

impl Tombstone {
    fn covers(&self, document: &Document) -> bool {
        document.revision() <= self.up_to || self.uid.as_deref() == Some(document.uid())
    }
}

/// What a cache knew when it sent a request. A list reads the newest state, so its answer cannot be
/// older.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub(super) revision: Revision,
    at: Instant,
}

pub(super) struct Indexer<T> {
    pub(super) entries: BTreeMap<Key, Entry<T>>,
    /// The watch has delivered everything up to here.
    pub(super) revision: Revision,
    /// The newest revision of any entry so far. An own write can be ahead of the watch.
    newest_entry: Revision,
    tombstones: BTreeMap<Key, Tombstone>,
    swept: Instant,
    indexes: Vec<(TypeId, Index<T>)>,
    /// The last changes whose objects can be evicted.
    recent: VecDeque<(Key, Revision)>,
}

impl<T: Cacheable> Indexer<T> {
    pub(super) fn new() -> Self {
        let (entries, tombstones) = (BTreeMap::new(), BTreeMap::new());
        Self {
            entries,
            revision: 0,
            newest_entry: 0,
            tombstones,
            swept: Instant::now(),
            indexes: Vec::new(),
            recent: VecDeque::new(),
        }
    }

    /// The entry of a document's key, if there is one; or `None` unless the document is newer than
    /// all that is known.
    pub(super) fn replaced_by(&self, document: &Document) -> Option<Option<&Entry<T>>> {
        let entry = self.entries.get(document.key());
        let is_newer = entry.is_none_or(|entry| entry.revision < document.revision())
            && self
                .tombstones
                .get(document.key())
                .is_none_or(|tombstone| !tombstone.covers(document));
        is_newer.then_some(entry)
    }

    pub(super) fn known(&self) -> Known {
        Known {
            revision: self.revision.max(self.newest_entry),
            at: Instant::now(),
        }
    }

    /// Whether a listed document is older than what was known of its key before the list began.
    pub(super) fn is_contradicted_by(&self, document: &Document, known: Known) -> bool {
        let (key, revision) = (document.key(), document.revision());
        self.entries
            .get(key)
            .is_some_and(|entry| revision < entry.revision && entry.revision <= known.revision)
            || self
                .tombstones
                .get(key)
                .is_some_and(|tombstone| tombstone.made < known.at && tombstone.covers(document))
    }

    /// Makes all that it holds older than any document, so that the next list replaces it. Readers
    /// see no gap.
    pub(super) fn rewind(&mut self, revision: Revision) {
        self.entries
            .values_mut()
            .for_each(|entry| entry.revision = 0);
        self.tombstones.clear();
        (self.revision, self.newest_entry) = (revision, 0);
    }

    /// Gives the entry that was there.
    pub(super) fn put(&mut self, key: &Key, entry: Option<Entry<T>>) -> Option<Entry<T>> {
        self.newest_entry = self
            .newest_entry
            .max(entry.as_ref().map_or(0, |entry| entry.revision));
        let new = entry.as_ref().and_then(|entry| entry.object.get());
        if let Some(entry) = entry.as_ref().filter(|entry| entry.object.can_evict()) {
            self.evict_oldest();
            self.recent.push_back((key.clone(), entry.revision));
        }
        let old = match entry {
            Some(entry) => self.entries.insert(key.clone(), entry),
            None => self.entries.remove(key),
        };
        let before = old.as_ref().and_then(|entry| entry.object.get());
        for (_, index) in &mut self.indexes {
            index.update(key, before.as_deref(), new.as_deref());
        }
        old
    }

    fn evict_oldest(&mut self) {
        if self.recent.len() == RECENT
            && let Some((key, revision)) = self.recent.pop_front()
            && let Some(entry) = (self.entries.get_mut(&key)).filter(|it| it.revision == revision)
        {
            entry.object.evict();
        }
    }

    pub(super) fn bury(&mut self, key: &Key, up_to: Revision, uid: Option<&str>) {
        let up_to = self
            .tombstones
            .get(key)
            .map_or(up_to, |earlier| earlier.up_to.max(up_to));
        self.tombstones.insert(
            key.clone(),
            Tombstone {
                up_to,
                uid: uid.map(str::to_owned),
                made: Instant::now(),
            },
        );
    }

    /// The watch has shown this deletion, so only the tombstone's revision is still needed.
    pub(super) fn confirm_deletion(&mut self, document: &Document) {
        if let Some(tombstone) = self.tombstones.get_mut(document.key()) {
            tombstone.uid.take_if(|uid| uid == document.uid());
        }
    }

    pub(super) fn advance(&mut self, revision: Revision) {
        self.revision = self.revision.max(revision);
        if !self.tombstones.is_empty() && self.swept.elapsed() > SWEEP_PERIOD {
            self.swept = Instant::now();
            self.tombstones.retain(|_, t| {
                t.up_to > revision || (t.uid.is_some() && t.made.elapsed() < TOMBSTONE_LIFE)
            });
        }
    }

    pub(super) fn index(&self, id: TypeId) -> Option<&Index<T>> {
        self.indexes
            .iter()
            .find(|(known, _)| *known == id)
            .map(|(_, index)| index)
    }

    pub(super) fn add_index(&mut self, id: TypeId, values_of: IndexFn<T>) {
        if self.index(id).is_none() {
            let mut index = Index::new(values_of);
            self.entries
                .iter()
                .for_each(|(key, entry)| index.update(key, None, entry.object.peek().as_deref()));
            self.indexes.push((id, index));
        }
    }
}
