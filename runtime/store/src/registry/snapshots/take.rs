//! Writing snapshots when a hook asks for one, and removing those that nothing refers to.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde_json::Value;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Document};
use trimtab_core::resource::{Key, Kind};

use super::record::{self, Reference, SeriesId};
use super::series::reference_in;
use crate::registry::mirror::Contents;
use crate::registry::{Registry, layout};
use crate::{ABSENT, Path, Txn, TxnResult};

const ATTEMPTS: usize = 64;
/// A series may hold this many states besides twice those that are current.
const SPARE_CHANGES: usize = 64;
/// Within etcd's limit for the keys of a transaction.
const REMOVALS_AT_ONCE: usize = 100;

/// What a hook wants a snapshot of.
#[derive(Clone)]
pub(in crate::registry) struct Wanted {
    pub(in crate::registry) kind: Kind,
    pub(in crate::registry) namespace: String,
    pub(in crate::registry) also: Vec<Key>,
    pub(in crate::registry) excerpt: fn(&Value) -> Option<Value>,
}

/// A write that refers to a snapshot requires that this is unchanged, and it changes before a
/// series can be removed.
pub(in crate::registry) fn guard(namespace: &str) -> Path {
    layout::guard(&folder(namespace))
}

fn folder(namespace: &str) -> String {
    format!("{}{namespace}/", layout::SNAPSHOTS)
}

impl Wanted {
    /// The last snapshot, unless it is empty.
    pub(in crate::registry) fn last(&self, contents: &Contents) -> Option<Reference> {
        let (id, series) = contents.snapshots.newest(&self.namespace, self.kind.id())?;
        let series = series.read();
        (series.live > 0).then(|| Reference {
            series: id.clone(),
            position: series.records - 1,
        })
    }

    /// Whether the last snapshot is whole and, unless it `may_lag`, known to show the objects as
    /// they are.
    pub(in crate::registry) fn is_taken(&self, contents: &Contents, may_lag: bool) -> bool {
        let Some(table) = contents.find_table(self.kind.id()) else {
            return true;
        };
        match contents
            .snapshots
            .newest(&self.namespace, self.kind.id())
            .map(|(_, series)| series.read())
        {
            Some(series) if series.is_partial => false,
            _ if may_lag => true,
            Some(series) => {
                series.unchecked.is_empty() && series.checked >= table.history.last_change()
            }
            None => self.keys(contents).next().is_none(),
        }
    }

    fn keys<'a>(&'a self, contents: &'a Contents) -> impl Iterator<Item = &'a Key> {
        let own = contents
            .find_table(self.kind.id())
            .into_iter()
            .flat_map(|it| it.range(Some(&self.namespace), None));
        own.map(|(key, _)| key).chain(
            self.also
                .iter()
                .filter(|key| contents.object(&self.kind, key).is_some()),
        )
    }

    fn covers(&self, key: &Key) -> bool {
        key.namespace() == self.namespace || self.also.contains(key)
    }

    /// Where the next record goes, and the objects that may differ from the snapshot before it.
    fn candidates(&self, contents: &Contents) -> (Reference, BTreeMap<String, Option<Document>>) {
        let all = || self.keys(contents).map(Key::to_string);
        let newest = contents
            .snapshots
            .newest(&self.namespace, self.kind.id())
            .map(|(id, series)| (id, series.read()));
        let (next, keys): (_, BTreeSet<String>) =
            match newest.filter(|(_, it)| it.changes <= 2 * it.live + SPARE_CHANGES) {
                Some((id, series)) => {
                    let events = contents
                        .find_table(self.kind.id())
                        .and_then(|table| table.history.after(series.checked));
                    let keys = match events {
                        Some(events) => {
                            let changed = events
                                .filter(|event| self.covers(&event.key))
                                .map(|event| event.key.to_string());
                            changed.chain(series.unchecked.iter().cloned()).collect()
                        }
                        None => all().chain(series.keys().cloned()).collect(),
                    };
                    (
                        Reference {
                            series: id.clone(),
                            position: series.records,
                        },
                        keys,
                    )
                }
                None => (
                    Reference {
                        series: self.unused_series(contents),
                        position: 0,
                    },
                    all().collect(),
                ),
            };
        let found = |key: &str| {
            contents
                .object(&self.kind, &key.into())
                .filter(|it| self.covers(it.key()))
                .cloned()
        };
        (
            next,
            keys.into_iter()
                .map(|key| (key.clone(), found(&key)))
                .collect(),
        )
    }

    /// It goes by the paths, among which may be what is left of a series whose removal was cut off.
    fn unused_series(&self, contents: &Contents) -> SeriesId {
        let prefix = format!("{}{}/", folder(&self.namespace), self.kind.id());
        let used = contents
            .plain_under(&prefix)
            .filter_map(|(path, _)| Reference::from_path(path));
        let number = used
            .map(|reference| reference.series.number)
            .max()
            .unwrap_or(0)
            .saturating_add(1);
        SeriesId {
            namespace: self.namespace.clone(),
            source: self.kind.id().to_owned(),
            number,
        }
    }
}

impl Registry {
    /// Stores what the last snapshot lacks of the objects as they are now.
    pub(in crate::registry) async fn take_snapshot(&self, wanted: &Wanted) -> ApiResult<()> {
        // Of many writes that want the same snapshot, one takes it and the others find it taken.
        let _lock = self.shared.snapshot_locks.lock(&wanted.namespace).await;
        for _ in 0..ATTEMPTS {
            let Some((first, changes)) = self.unrecorded(wanted) else {
                return Ok(());
            };
            if self.append(&first, changes).await? {
                if first.position == 0 {
                    self.remove_unused_snapshots(&wanted.namespace, false).await;
                }
                return Ok(());
            }
        }
        let message = format!(
            "a snapshot of {} lost {ATTEMPTS} races in a row; try again",
            wanted.kind
        );
        Err(ApiError::new(ApiReason::Conflict, message))
    }

    fn unrecorded(&self, wanted: &Wanted) -> Option<(Reference, BTreeMap<String, Value>)> {
        let contents = self.shared.mirror.read();
        if wanted.is_taken(&contents, false) {
            return None;
        }
        let (revision, (next, candidates)) = (contents.revision, wanted.candidates(&contents));
        let newest = contents
            .snapshots
            .newest(&wanted.namespace, wanted.kind.id());
        let series = newest
            .filter(|_| next.position > 0)
            .map(|(_, series)| series.clone());
        drop(contents);

        let excerpt = |object: Option<Document>| (wanted.excerpt)(&object?.value().ok()?);
        let mut changes: BTreeMap<_, _> = candidates
            .into_iter()
            .map(|(key, object)| (key, excerpt(object).unwrap_or_default()))
            .collect();
        let Some(series) = series else {
            changes.retain(|_, excerpt| !excerpt.is_null());
            return Some((next, changes));
        };
        let mut series = series.write();
        // If another replica has added a record since, the append fails, and all is worked out
        // again.
        if series.records == next.position {
            changes.retain(|key, excerpt| series.last(key) != excerpt);
            (series.checked, series.unchecked) = (revision, changes.keys().cloned().collect());
            if changes.is_empty() && !series.is_partial {
                return None;
            }
        }
        Some((next, changes))
    }

    /// False if another process was first.
    async fn append(&self, first: &Reference, changes: BTreeMap<String, Value>) -> ApiResult<bool> {
        for (index, (path, record)) in record::encode(first, changes).into_iter().enumerate() {
            let mut txn = Txn::default();
            txn.swap(path, ABSENT, Some(record));
            if first.position + index == 0 {
                txn.changes
                    .push((guard(&first.series.namespace), Some(Bytes::new())));
            }
            if let TxnResult::Stale(_) = self.shared.store.commit(txn).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Removes the series that no companion refers to. The newest of a kind stays for as long as
    /// its namespace.
    pub(in crate::registry) async fn remove_unused_snapshots(
        &self,
        namespace: &str,
        is_removed: bool,
    ) {
        let unused = unused_records(&self.shared.mirror.read(), namespace, is_removed);
        // From the end, so that what a crash leaves of a series is a shorter one.
        for records in unused.rchunks(REMOVALS_AT_ONCE) {
            let mut txn = Txn::default();
            records
                .iter()
                .for_each(|(path, revision)| txn.swap(path.clone(), *revision, None));
            match self.shared.store.commit(txn).await {
                Ok(TxnResult::Committed(_)) => {}
                Ok(TxnResult::Stale(_)) => return,
                Err(error) => {
                    return tracing::warn!(
                        namespace,
                        "unused snapshots stay in the store: {error}"
                    );
                }
            }
        }
    }
}

fn unused_records(contents: &Contents, namespace: &str, is_removed: bool) -> Vec<(Path, u64)> {
    let prefix = folder(namespace);
    let kinds = contents
        .served()
        .map(|served| &served.kind)
        .filter(|kind| kind.spec().read_only);
    let tables: Vec<_> = kinds
        .filter_map(|kind| contents.find_table(kind.id()))
        .collect();
    // A program without the companions' kind cannot tell what they refer to.
    if tables.is_empty() || contents.plain_under(&prefix).next().is_none() {
        return Vec::new();
    }
    let companions = tables
        .iter()
        .flat_map(|table| table.range(Some(namespace), None));
    let used: BTreeSet<_> = companions
        .filter_map(|(_, it)| reference_in(it))
        .map(|it| it.series)
        .collect();
    let is_newest = |id: &SeriesId| {
        contents
            .snapshots
            .newest(namespace, &id.source)
            .is_some_and(|(it, _)| it == id)
    };
    let is_unused = |id: &SeriesId| !used.contains(id) && (is_removed || !is_newest(id));
    let paths = contents.plain_under(&prefix).map(|(path, _)| path);
    let unused =
        paths.filter(|path| Reference::from_path(path).is_some_and(|it| is_unused(&it.series)));
    unused
        .map(|path| (path.clone(), contents.plain_revision(path)))
        .collect()
}
