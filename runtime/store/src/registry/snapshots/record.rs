//! The stored form of a snapshot's records, and of a reference to one.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::{Map, Value, json};
use trimtab_admission::metadata;
use trimtab_core::backend::stored;
use trimtab_core::resource::Kind;

use crate::Path;
use crate::registry::layout::SNAPSHOTS;

/// About how much one record holds, so that each fits into a transaction.
const RECORD_BYTES: usize = 256 << 10;

/// The number of a series that belongs to one companion. Those that companions share count from 1.
pub(super) const PRIVATE: u64 = 0;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SeriesId {
    pub(super) namespace: String,
    /// The id of the kind that the excerpts are of, or the uid of the companion whose own they are.
    pub(super) source: String,
    pub(super) number: u64,
}

/// Names a record, and so the snapshot that ends with it.
#[derive(Clone, Debug)]
pub(in crate::registry) struct Reference {
    pub(super) series: SeriesId,
    pub(super) position: usize,
}

impl Reference {
    /// The records of a series sort in their order.
    fn name(&self) -> String {
        format!("{:08}-{:08}", self.series.number, self.position)
    }

    fn parse(namespace: &str, source_and_name: &str) -> Option<Self> {
        let (source, name) = source_and_name.split_once('/')?;
        let (number, position) = name.split_once('-')?;
        let series = SeriesId {
            namespace: namespace.into(),
            source: source.into(),
            number: number.parse().ok()?,
        };
        Some(Self {
            series,
            position: position.parse().ok()?,
        })
    }

    pub(super) fn path(&self) -> Path {
        format!(
            "{SNAPSHOTS}{}/{}/{}",
            self.series.namespace,
            self.series.source,
            self.name()
        )
        .into()
    }

    pub(super) fn from_path(path: &str) -> Option<Self> {
        let (namespace, rest) = path.strip_prefix(SNAPSHOTS)?.split_once('/')?;
        Self::parse(namespace, rest)
    }

    /// The string that a companion holds. It has the companion's uid, so that nothing a user wrote
    /// is taken for it.
    pub(in crate::registry) fn text(&self, uid: &str) -> String {
        format!("{uid}/{}/{}", self.series.source, self.name())
    }

    /// Finds that string in a companion's JSON.
    pub(super) fn find(json: &[u8], namespace: &str, uid: &str) -> Option<Self> {
        let start = format!("\"{uid}/");
        str::from_utf8(json)
            .ok()?
            .split(&start)
            .skip(1)
            .find_map(|rest| Self::parse(namespace, rest.split_once('"')?.0))
    }
}

/// Records that hold these changes, from `first` on. A null removes an excerpt. There is at least
/// one.
pub(super) fn encode(first: &Reference, changes: BTreeMap<String, Value>) -> Vec<(Path, Bytes)> {
    let (mut parts, mut part, mut bytes) = (Vec::new(), Map::new(), 0);
    for (key, excerpt) in changes {
        let size = key.len() + excerpt.to_string().len();
        if bytes + size > RECORD_BYTES && !part.is_empty() {
            parts.push(std::mem::take(&mut part));
            bytes = 0;
        }
        bytes += size;
        part.insert(key, excerpt);
    }
    let last = first.position + parts.len();
    parts.push(part);
    let record = |(position, changes): (usize, Map<String, Value>)| {
        let reference = Reference {
            series: first.series.clone(),
            position,
        };
        let metadata = json!({ "name": reference.name(), "uid": reference.name() });
        let mut record = json!({ "apiVersion": "trimtab.dev/v1", "kind": "SnapshotRecord", "metadata": metadata });
        (record["changes"], record["partial"]) = (changes.into(), (position < last).into());
        (reference.path(), stored::encode(&record))
    };
    (first.position..).zip(parts).map(record).collect()
}

#[derive(Default, serde::Deserialize)]
pub(super) struct Record {
    #[serde(deserialize_with = "trimtab_core::resource::json::map")]
    pub(super) changes: Map<String, Value>,
    /// The changes go on in the next record, so no snapshot ends with this one.
    pub(super) partial: bool,
}

/// Moves what its hooks can spare of a companion into a snapshot of its own, and gives the records
/// of that.
pub(in crate::registry) fn contract(kind: &Kind, companion: &mut Value) -> Vec<(Path, Bytes)> {
    let [namespace, uid] =
        ["namespace", "uid"].map(|field| metadata::text(companion, field).to_owned());
    let first = Reference {
        series: SeriesId {
            namespace,
            source: uid.clone(),
            number: PRIVATE,
        },
        position: 0,
    };
    let mut contracted = companion.clone();
    let split = |companion: &mut Value, reference: &Reference| -> BTreeMap<_, _> {
        kind.spec()
            .hooks
            .iter()
            .flat_map(|hooks| hooks.contract(companion, &reference.text(&uid)))
            .collect()
    };
    // The reference names the last record, so a trial has to find how many there are.
    let excerpts = split(&mut contracted, &first);
    if excerpts.is_empty() || uid.contains(['/', '"', '\\']) {
        return Vec::new();
    }
    let records = encode(&first, excerpts);
    split(
        companion,
        &Reference {
            position: records.len() - 1,
            ..first
        },
    );
    records
}
