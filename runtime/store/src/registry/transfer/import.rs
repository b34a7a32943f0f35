//! Restoring an export. A marker is written first and removed last, and no process serves a store
//! that has it.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use trimtab_admission::{metadata, size};
use trimtab_core::backend::{ApiResult, Document, stored};
use trimtab_core::resource::{Kind, names};

use super::{CLAIMS_ANNOTATION, FOLDER_ANNOTATION, kind_of, take_annotation};
use crate::registry::mirror::Contents;
use crate::registry::setup::refusal;
use crate::registry::{Registry, format, layout, snapshots};
use crate::{ABSENT, Path, Store, Txn, TxnResult};

/// Both keep a transaction within etcd's limits. Nobody watches yet, so it may change many objects
/// of a kind.
const BATCH_ENTRIES: usize = 100;
const BATCH_BYTES: usize = 1 << 20;
const BATCHES_IN_FLIGHT: usize = 16;

/// The entries that an export stands for.
pub struct Import<'a> {
    kinds: &'a [Kind],
    entries: BTreeMap<Path, Bytes>,
}

impl<'a> Import<'a> {
    pub fn new(kinds: &'a [Kind]) -> Self {
        Self {
            kinds,
            entries: BTreeMap::new(),
        }
    }

    /// Checks one exported object and keeps it. A failure says what is wrong with it.
    pub fn add(&mut self, mut object: Value) -> Result<(), String> {
        let label = format!(
            "{} {}",
            object["kind"].as_str().unwrap_or("object"),
            metadata::key(&object)
        );
        let claims =
            take_annotation(&mut object, CLAIMS_ANNOTATION).unwrap_or_else(|| "[]".to_owned());
        let claims: Vec<String> = serde_json::from_str(&claims)
            .map_err(|error| format!("{label}: {CLAIMS_ANNOTATION}: {error}"))?;
        let mut records = Vec::new();
        let (path, value) = self
            .entry(object, &mut records)
            .map_err(|problem| format!("{label}: {problem}"))?;
        let holder = Bytes::copy_from_slice(path.as_bytes());
        let claims = claims
            .iter()
            .map(|claim| (layout::claim(claim), holder.clone()));
        for (path, value) in [(path, value)].into_iter().chain(claims).chain(records) {
            if self.entries.insert(path.clone(), value).is_some() {
                return Err(format!("{label}: {path} is there twice"));
            }
        }
        Ok(())
    }

    /// A companion that is too large to store leaves its bulk in `records`.
    fn entry(
        &self,
        mut object: Value,
        records: &mut Vec<(Path, Bytes)>,
    ) -> Result<(Path, Bytes), String> {
        let (key, kind) = (metadata::key(&object), kind_of(self.kinds, &object));
        if metadata::text(&object, "uid").is_empty() {
            return Err(
                "it has no uid, so it is not from `export`; load manifests with `run -f`"
                    .to_owned(),
            );
        }
        kind.map_or_else(
            || names::check_dns_subdomain(key.name()),
            |kind| kind.check_name(key.name()),
        )
        .map_err(|rule| format!("metadata.name {rule}"))?;
        if !key.namespace().is_empty() {
            names::check_dns_label(key.namespace())
                .map_err(|rule| format!("metadata.namespace {rule}"))?;
        }
        let folder = take_annotation(&mut object, FOLDER_ANNOTATION);
        let folder = folder.as_deref().or(kind.map(layout::folder));
        let path = layout::object(
            folder.ok_or("this program lacks its kind; import with the one that exported")?,
            &key,
        );
        if !layout::is_object(&path)
            || kind.is_some_and(|kind| layout::key_in(kind, &path).as_ref() != Some(&key))
        {
            return Err(format!("it cannot be stored at {path}"));
        }
        let mut value = stored::encode(&object);
        if let Some(kind) = kind.filter(|kind| kind.spec().read_only && value.len() > size::LARGEST)
        {
            *records = snapshots::contract(kind, &mut object);
            value = stored::encode(&object);
        }
        if value.len() > size::LARGEST {
            return Err(format!(
                "it would take {} bytes, and the limit is {}",
                value.len(),
                size::LARGEST
            ));
        }
        let value = Bytes::copy_from_slice(&value);
        if let Some(kind) = kind {
            Document::from_stored(kind, key, ABSENT, &value).map_err(|error| error.to_string())?;
        }
        Ok((path, value))
    }

    /// The number of objects.
    pub fn count(&self) -> usize {
        self.entries
            .keys()
            .filter(|path| layout::is_object(path))
            .count()
    }

    /// Writes to a store that is empty, or that holds a part of this very import.
    pub async fn restore(mut self, store: Arc<dyn Store>) -> ApiResult<()> {
        // With no kinds, the mirror keeps every entry as it is stored.
        let registry = Registry::attach(store.clone(), Vec::new()).await?;
        let marking = self.prepare(&registry.shared.mirror.read())?;
        let commit = async |txn| match store.commit(txn).await? {
            TxnResult::Committed(revision) => Ok(revision),
            TxnResult::Stale(path) => Err(refusal(format!(
                "another process wrote {path} during the import; stop it"
            ))),
        };
        let Some(marking) = marking else {
            return Ok(());
        };
        let marked = commit(marking).await?;
        let marker = (Path::from(layout::IMPORT), marked);
        let batches = stream::iter(batches(self.entries, &marker))
            .map(&commit)
            .buffer_unordered(BATCHES_IN_FLIGHT);
        batches.try_for_each(async |_| Ok(())).await?;
        commit(Txn {
            expected: vec![marker.clone()],
            changes: vec![(marker.0, None)],
        })
        .await
        .map(drop)
    }

    /// Drops what the store already has, and gives the transaction that marks it; or `None` if all
    /// is done.
    fn prepare(&mut self, contents: &Contents) -> ApiResult<Option<Txn>> {
        let format = format::check(contents.plain(layout::FORMAT), contents.is_empty())?;
        let is_unfinished = contents.plain(layout::IMPORT).is_some();
        let occupied = |what: &str| match is_unfinished {
            true => refusal(format!(
                "the store holds a part of another import ({what}); finish that, or use an empty store"
            )),
            false => refusal(format!(
                "the store is not empty ({what}); name a new --data-dir or --etcd-prefix"
            )),
        };
        for (path, value) in contents
            .plain_under("")
            .filter(|(path, _)| !path.starts_with('_'))
        {
            if self.entries.remove(path).as_ref() != Some(value) {
                return Err(occupied(&format!("it has {path}")));
            }
        }
        if !is_unfinished && !contents.is_empty() {
            return if self.entries.is_empty() {
                Ok(None)
            } else {
                Err(occupied("it has been used"))
            };
        }
        let mut marking = Txn::default();
        for (path, value) in [(layout::FORMAT, format), (layout::IMPORT, Bytes::new())] {
            marking.swap(path.into(), contents.plain_revision(path), Some(value));
        }
        Ok(Some(marking))
    }
}

fn batches(entries: BTreeMap<Path, Bytes>, marker: &(Path, u64)) -> Vec<Txn> {
    let (mut batches, mut bytes) = (Vec::<Txn>::new(), 0);
    for (path, value) in entries {
        bytes += value.len();
        match batches
            .last_mut()
            .filter(|last| last.changes.len() < BATCH_ENTRIES && bytes <= BATCH_BYTES)
        {
            Some(last) => last.changes.push((path, Some(value))),
            None => {
                bytes = value.len();
                batches.push(Txn {
                    expected: vec![marker.clone()],
                    changes: vec![(path, Some(value))],
                });
            }
        }
    }
    batches
}
