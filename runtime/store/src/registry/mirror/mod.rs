//! This process's copy of the store, which answers every read.

mod reset;

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::{RwLock, RwLockReadGuard};
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Dictionaries, Document, Revision};
use trimtab_core::resource::{Key, Kind};

use super::history::{Event, History};
use super::layout;
use super::served::Served;
use super::snapshots::Snapshots;
use crate::{ABSENT, Commit, Follower, Path, Snapshot};

/// The JSON of a kind with fewer objects is not worth the time to compress.
const COMPRESSED_FROM: usize = 128;

#[derive(Default)]
pub(super) struct Mirror(RwLock<Contents>);

#[derive(Default)]
pub(super) struct Contents {
    pub(super) revision: Revision,
    /// By the kind's id.
    tables: BTreeMap<String, Table>,
    /// The kind of each top-level folder.
    folders: BTreeMap<String, Kind>,
    companions: Vec<Kind>,
    /// All that is not a readable object of a served kind: claims, records, and objects of other
    /// kinds.
    plain: BTreeMap<Path, (Revision, Bytes)>,
    pub(super) snapshots: Snapshots,
    dictionaries: Dictionaries,
}

pub(super) struct Table {
    pub(super) served: Arc<Served>,
    pub(super) objects: BTreeMap<Key, Document>,
    pub(super) history: History,
}

/// A change of an object. `after` is `None` if that is gone or unreadable.
struct Read {
    kind: Kind,
    key: Key,
    after: Option<Document>,
}

impl Table {
    /// The objects after a key, in one namespace or in all.
    pub(super) fn range<'a>(
        &'a self,
        namespace: Option<&'a str>,
        after: Option<&Key>,
    ) -> impl Iterator<Item = (&'a Key, &'a Document)> + use<'a> {
        let first = namespace.map(|namespace| Key::new(namespace, ""));
        let start = after
            .max(first.as_ref())
            .map_or(Bound::Unbounded, Bound::Excluded);
        let objects = self.objects.range((start, Bound::Unbounded));
        objects.take_while(move |(key, _)| {
            namespace.is_none_or(|namespace| key.namespace() == namespace)
        })
    }
}

impl Contents {
    pub(super) fn find_table(&self, id: &str) -> Option<&Table> {
        self.tables.get(id)
    }

    pub(super) fn table(&self, kind: &Kind) -> ApiResult<&Table> {
        self.find_table(kind.id()).ok_or_else(|| {
            ApiError::new(
                ApiReason::NotFound,
                format!("the kind {kind} is not served here; add it to the app"),
            )
        })
    }

    pub(super) fn served(&self) -> impl Iterator<Item = &Arc<Served>> {
        self.tables.values().map(|table| &table.served)
    }

    pub(super) fn object(&self, kind: &Kind, key: &Key) -> Option<&Document> {
        self.find_table(kind.id())?.objects.get(key)
    }

    pub(super) fn plain(&self, path: &str) -> Option<&Bytes> {
        self.plain.get(path).map(|entry| &entry.1)
    }

    pub(super) fn plain_revision(&self, path: &str) -> Revision {
        self.plain.get(path).map_or(ABSENT, |entry| entry.0)
    }

    pub(super) fn plain_under<'a>(
        &'a self,
        prefix: &'a str,
    ) -> impl Iterator<Item = (&'a Path, &'a Bytes)> {
        let from = self
            .plain
            .range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from.take_while(move |(path, _)| path.starts_with(prefix))
            .map(|(path, entry)| (path, &entry.1))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.tables.values().all(|table| table.objects.is_empty())
    }

    fn locate(&self, path: &str) -> Option<(Kind, Key)> {
        let (folder, _) = path.split_once('/')?;
        let (kind, key) = match self.folders.get(folder) {
            Some(kind) => (kind, layout::key_in(kind, path)?),
            None => self
                .companions
                .iter()
                .find_map(|kind| Some((kind, layout::key_in(kind, path)?)))?,
        };
        Some((kind.clone(), key))
    }

    /// Takes in one change. The entries that a reset brings are not `historic`.
    fn change(&mut self, path: &Path, revision: Revision, value: Option<&Bytes>, historic: bool) {
        let mut dictionaries = std::mem::take(&mut self.dictionaries);
        let read = self.read(path, revision, value, historic, &mut dictionaries);
        self.dictionaries = dictionaries;
        self.insert(path, revision, value, read, historic);
    }

    /// `None` if the path is not that of an object of a served kind.
    fn read(
        &self,
        path: &Path,
        revision: Revision,
        value: Option<&Bytes>,
        historic: bool,
        dictionaries: &mut Dictionaries,
    ) -> Option<Read> {
        let (kind, key) = self.locate(path)?;
        let table = self.find_table(kind.id())?;
        let after = value.and_then(|stored| {
            let mut after = Document::from_stored(&kind, key.clone(), revision, stored)
                .inspect_err(
                    |error| tracing::error!(?path, %error, "a stored object is unreadable"),
                )
                .ok()?;
            if !historic && kind.spec().definition.is_some() {
                after = as_defined_now(&table.served, &after, stored).unwrap_or(after);
            }
            Some(match self.snapshots.attach(after) {
                after if table.objects.len() < COMPRESSED_FROM => after,
                after => after.compressed(dictionaries),
            })
        });
        Some(Read { kind, key, after })
    }

    fn insert(
        &mut self,
        path: &Path,
        revision: Revision,
        value: Option<&Bytes>,
        read: Option<Read>,
        historic: bool,
    ) {
        let located = read.and_then(|read| Some((self.tables.get_mut(read.kind.id())?, read)));
        let Some((table, Read { key, after, .. })) = located else {
            self.snapshots.change(path, value);
            return self.set_plain(path, revision, value);
        };
        let unreadable = value.filter(|_| after.is_none());
        let before = match &after {
            Some(after) => table.objects.insert(key.clone(), after.clone()),
            None => table.objects.remove(&key),
        };
        let was_unlisted = before.is_none();
        if historic {
            let watchers = table.served.watchers.lock();
            before
                .iter()
                .chain(&after)
                .for_each(|document| watchers.wake_for(document, revision));
            if before.is_none() && after.is_none() {
                watchers.wake_all(revision.saturating_sub(1));
            }
            drop(watchers);
            table.history.push(
                Event::new(revision, key, before, after),
                table.objects.len(),
            );
        }
        if unreadable.is_some() || (was_unlisted && historic) {
            self.set_plain(path, revision, unreadable);
        }
    }

    fn set_plain(&mut self, path: &Path, revision: Revision, value: Option<&Bytes>) {
        match value {
            // A copy, since the value may be a part of a larger buffer.
            Some(value) => self
                .plain
                .insert(path.clone(), (revision, Bytes::copy_from_slice(value))),
            None => self.plain.remove(path),
        };
    }

    /// Stops serving a kind. What is left of its objects is kept, in case it comes back.
    fn remove(&mut self, kind: &Kind) -> Option<History> {
        let table = self.tables.remove(kind.id())?;
        self.folders.retain(|_, known| known != kind);
        self.companions.retain(|known| known != kind);
        for (key, document) in table.objects {
            let path = layout::object(layout::folder(&table.served.kind), &key);
            // Converted JSON would hide that the store still has the old version, and a rewrite
            // would be skipped.
            let value = document
                .unmigrated()
                .cloned()
                .unwrap_or_else(|| document.stored_json());
            self.plain.insert(path, (document.revision(), value));
        }
        table.served.watchers.lock().wake_all(self.revision);
        Some(table.history)
    }
}

/// A stored object as its kind's present schema shows it, if that differs: a default that was added
/// since is filled in, and a field that was removed is gone.
fn as_defined_now(served: &Served, document: &Document, stored: &[u8]) -> Option<Document> {
    let before = document.value().ok()?;
    let mut object = before.clone();
    served.strategy.normalize(&mut object).ok()?;
    let changed = (object != before).then(|| trimtab_core::backend::stored::encode(&object))?;
    let shown = Document::from_stored(
        &served.kind,
        document.key().clone(),
        document.revision(),
        &changed,
    );
    Some(shown.ok()?.read_from(stored))
}

impl Mirror {
    pub(super) fn read(&self) -> RwLockReadGuard<'_, Contents> {
        self.0.read()
    }

    /// Serves a kind, in place of an earlier form of it.
    pub(super) fn serve(&self, served: Served) -> ApiResult<()> {
        let served = Arc::new(served);
        let kind = &served.kind;
        let (mut contents, folder) = (self.0.write(), layout::folder(kind));
        let reserved = folder.starts_with('_')
            || folder.contains('/')
            || [layout::CLAIMS, layout::SNAPSHOTS]
                .iter()
                .any(|taken| taken.strip_suffix('/') == Some(folder));
        if reserved
            || contents
                .folders
                .get(folder)
                .is_some_and(|holder| holder != kind)
        {
            let message = format!(
                "{kind} cannot be stored: the folder {folder:?} is taken; give the kind a group"
            );
            return Err(ApiError::new(ApiReason::Invalid, message));
        }
        let floor = contents
            .remove(kind)
            .map_or(contents.revision, |history| history.last_change());
        let table = Table {
            served: served.clone(),
            objects: BTreeMap::new(),
            history: History::starting_at(floor),
        };
        contents.tables.insert(kind.id().to_owned(), table);
        contents.folders.insert(folder.to_owned(), kind.clone());
        if kind.spec().read_only {
            contents.companions.push(kind.clone());
        }
        let prefix = if kind.spec().read_only { "" } else { folder };
        let waiting = contents
            .plain_under(prefix)
            .filter(|(path, _)| layout::key_in(kind, path).is_some());
        for path in waiting.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            if let Some((revision, value)) = contents.plain.remove(&path) {
                contents.change(&path, revision, Some(&value), false);
            }
        }
        Ok(())
    }

    pub(super) fn stop_serving(&self, kind: &Kind) {
        self.0.write().remove(kind);
    }
}

impl Follower for Mirror {
    fn reset(&self, snapshot: Snapshot) {
        self.0.write().reset(snapshot);
    }

    fn apply(&self, commits: &[Commit]) {
        let mut contents = self.0.write();
        for commit in commits {
            contents.revision = commit.revision;
            for (path, value) in &commit.changes {
                contents.change(path, commit.revision, value.as_ref(), true);
            }
        }
    }
}
