//! The snapshots that the store holds, in the form in which the mirror keeps them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::RwLock;
use serde_json::Value;
use trimtab_core::backend::{Document, Revision};

use super::record::{PRIVATE, Record, Reference, SeriesId};

#[derive(Default)]
pub(in crate::registry) struct Snapshots(BTreeMap<SeriesId, Arc<RwLock<Series>>>);

#[derive(Default)]
pub(super) struct Series {
    /// By key, each state of an excerpt with the position of its record. Null is none.
    states: BTreeMap<String, Vec<(usize, Value)>>,
    pub(super) records: usize,
    /// Whether the last record is.
    pub(super) is_partial: bool,
    /// The number of states, and of the excerpts that the last snapshot has.
    pub(super) changes: usize,
    pub(super) live: usize,
    /// The last snapshot agrees with the objects as of this revision, but perhaps for the keys in
    /// `unchecked`.
    pub(super) checked: Revision,
    pub(super) unchecked: BTreeSet<String>,
}

impl Series {
    fn push(&mut self, record: Record) {
        self.is_partial = record.partial;
        for (key, excerpt) in record.changes {
            self.live = self.live + usize::from(!excerpt.is_null())
                - usize::from(!self.last(&key).is_null());
            self.changes += 1;
            self.unchecked.insert(key.clone());
            self.states
                .entry(key)
                .or_default()
                .push((self.records, excerpt));
        }
        self.records += 1;
    }

    pub(super) fn last(&self, key: &str) -> &Value {
        self.states
            .get(key)
            .and_then(|states| states.last())
            .map_or(&Value::Null, |(_, excerpt)| excerpt)
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &String> {
        self.states.keys()
    }

    fn snapshot(&self, position: usize) -> BTreeMap<&str, &Value> {
        let excerpts = self.states.iter().filter_map(|(key, states)| {
            let (_, excerpt) =
                states[..states.partition_point(|(since, _)| *since <= position)].last()?;
            Some((key.as_str(), excerpt))
        });
        excerpts.filter(|(_, excerpt)| !excerpt.is_null()).collect()
    }
}

impl Snapshots {
    /// Takes in a change of any path. The records of a series must come in their order.
    pub(in crate::registry) fn change(&mut self, path: &str, value: Option<&Bytes>) {
        let Some(Reference {
            series: id,
            position,
        }) = Reference::from_path(path)
        else {
            return;
        };
        let Some(value) = value else {
            self.0.remove(&id);
            return;
        };
        if position == 0 {
            self.0.insert(id.clone(), Arc::default());
        }
        if let Some(mut series) = self
            .0
            .get(&id)
            .map(|series| series.write())
            .filter(|it| it.records == position)
        {
            series.push(serde_json::from_slice(value).unwrap_or_else(|error| {
                tracing::error!(path, %error, "a record of a snapshot is unreadable, so companions lack what it held");
                Record::default()
            }));
        }
    }

    /// Makes a companion that refers to a snapshot show that snapshot to its readers.
    pub(in crate::registry) fn attach(&self, companion: Document) -> Document {
        if self.0.is_empty() || !companion.kind().spec().read_only {
            return companion;
        }
        let Some(reference) = reference_in(&companion) else {
            return companion;
        };
        let Some(series) = self.0.get(&reference.series).cloned() else {
            return companion;
        };
        let (kind, text, position) = (
            companion.kind().clone(),
            reference.text(companion.uid()),
            reference.position,
        );
        companion.expanded_by(Arc::new(move |object| {
            let series = series.read();
            let snapshot = series.snapshot(position);
            kind.spec()
                .hooks
                .iter()
                .for_each(|hooks| hooks.expand(object, &text, &snapshot));
        }))
    }

    /// The series that new snapshots of a kind go into.
    pub(super) fn newest(
        &self,
        namespace: &str,
        source: &str,
    ) -> Option<(&SeriesId, &Arc<RwLock<Series>>)> {
        let id = |number| SeriesId {
            namespace: namespace.into(),
            source: source.into(),
            number,
        };
        self.0.range(id(PRIVATE + 1)..=id(u64::MAX)).next_back()
    }
}

pub(super) fn reference_in(companion: &Document) -> Option<Reference> {
    Reference::find(
        &companion.stored_json(),
        companion.key().namespace(),
        companion.uid(),
    )
}
