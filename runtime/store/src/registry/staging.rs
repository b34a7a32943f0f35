//! What hooks add to an object's transaction: claims, guards and companions.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;
use trimtab_admission::metadata;
use trimtab_admission::size::KEY_COPIES;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Document, Revision, stored};
use trimtab_core::resource::{Key, Kind, Time, Transaction, json};

use super::layout;
use super::mirror::Mirror;
use super::snapshots::{self, Wanted};
use crate::{ABSENT, Path, Txn};

pub(super) struct Staging<'a> {
    mirror: &'a Mirror,
    /// The path of the object that is written.
    holder: &'a Path,
    subresource: Option<&'a str>,
    /// The mirror's revision before the hooks read anything.
    began: Revision,
    expected: BTreeMap<Path, Revision>,
    changes: BTreeMap<Path, Option<Bytes>>,
    guards: BTreeMap<Path, Revision>,
    /// The kinds of which an object is changed, each with that object's path.
    written: Vec<(Kind, Path)>,
    mistake: Option<String>,
    /// Whether the last snapshot will do, even if its objects have changed again.
    has_snapshot: bool,
    /// A snapshot that must be taken before the write can be planned.
    pub(super) lacks: Option<Wanted>,
    /// The bytes of the stored companions that are replaced.
    pub(super) replaced: usize,
}

impl<'a> Staging<'a> {
    pub(super) fn new(
        mirror: &'a Mirror,
        holder: &'a Path,
        subresource: Option<&'a str>,
        has_snapshot: bool,
    ) -> Self {
        Self {
            mirror,
            holder,
            subresource,
            began: mirror.read().revision,
            expected: BTreeMap::new(),
            changes: BTreeMap::new(),
            guards: BTreeMap::new(),
            written: Vec::new(),
            mistake: None,
            has_snapshot,
            lacks: None,
            replaced: 0,
        }
    }

    pub(super) fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// What it adds to a request to etcd.
    pub(super) fn bytes(&self) -> usize {
        self.changes
            .iter()
            .map(|(path, value)| KEY_COPIES * path.len() + value.as_ref().map_or(0, Bytes::len))
            .sum()
    }

    pub(super) fn add_to(self, txn: &mut Txn) -> ApiResult<()> {
        if let Some(mistake) = self.mistake {
            return Err(ApiError::new(
                ApiReason::Internal,
                format!("a hook of {} {mistake}", self.holder),
            ));
        }
        txn.expected.extend(self.expected);
        txn.changes.extend(self.changes);
        self.guards
            .into_iter()
            .for_each(|(path, revision)| txn.swap(path, revision, Some(Bytes::new())));
        Ok(())
    }

    /// Whether this object holds a claim in the store, or `None` if it is free.
    fn holds(&mut self, path: &Path) -> Option<bool> {
        let contents = self.mirror.read();
        self.expected
            .entry(path.clone())
            .or_insert(contents.plain_revision(path));
        contents
            .plain(path)
            .map(|holder| holder == self.holder.as_bytes())
    }

    fn stored_companion(&self, kind: &Kind, key: &Key) -> Option<Document> {
        self.mirror.read().object(kind, key).cloned()
    }

    /// Why a companion cannot be stored at a path.
    fn objection(&self, kind: &Kind, path: &Path, key: &Key) -> Option<String> {
        if !kind.spec().read_only || layout::key_in(kind, path).as_ref() != Some(key) {
            let folder = layout::folder(kind);
            return Some(format!(
                "wrote {path}: a companion's kind is read-only, and its folder ends in {folder:?}"
            ));
        }
        let second = self
            .written
            .iter()
            .any(|written| written.0 == *kind && written.1 != *path);
        second.then(|| {
            format!("wrote two {kind} in one transaction, between which no watch could resume")
        })
    }
}

impl trimtab_core::resource::sealed::Sealed for Staging<'_> {}

impl Transaction for Staging<'_> {
    fn subresource(&self) -> Option<&str> {
        self.subresource
    }

    fn claim(&mut self, claim: &str) -> bool {
        let path = layout::claim(claim);
        match self.holds(&path) {
            Some(false) => return false,
            Some(true) => self.changes.remove(&path),
            None => self
                .changes
                .insert(path, Some(Bytes::copy_from_slice(self.holder.as_bytes()))),
        };
        true
    }

    fn release(&mut self, claim: &str) {
        let path = layout::claim(claim);
        match self.holds(&path) {
            Some(true) => self.changes.insert(path, None),
            _ => self.changes.remove(&path),
        };
    }

    fn claims(&self, prefix: &str) -> Vec<String> {
        let (contents, prefix) = (self.mirror.read(), layout::claim(prefix));
        let of_others = contents
            .plain_under(&prefix)
            .filter(|(_, holder)| *holder != self.holder.as_bytes());
        of_others
            .filter_map(|(path, _)| path.strip_prefix(layout::CLAIMS))
            .map(str::to_owned)
            .collect()
    }

    fn guard(&mut self, name: &str) {
        let path = layout::guard(name);
        // A guard that has moved since the hooks began may cover what they read, so it must fail
        // the comparison.
        let revision = self.mirror.read().plain_revision(&path).min(self.began);
        self.guards.entry(path).or_insert(revision);
    }

    fn get(&self, kind: &Kind, key: &Key) -> Option<Arc<Value>> {
        let document = self.mirror.read().object(kind, key).cloned();
        document.as_ref().map(Document::shared_value)
    }

    fn list(&self, kind: &Kind, namespace: &str) -> Vec<Arc<Value>> {
        let documents: Vec<Document> = match self.mirror.read().find_table(kind.id()) {
            Some(table) => table
                .range(Some(namespace), None)
                .map(|(_, document)| document.clone())
                .collect(),
            None => Vec::new(),
        };
        documents.iter().map(Document::shared_value).collect()
    }

    fn snapshot(
        &mut self,
        companion: &Value,
        kind: &Kind,
        also: &[Key],
        excerpt: fn(&Value) -> Option<Value>,
    ) -> Option<String> {
        let namespace = metadata::text(companion, "namespace").to_owned();
        let (wanted, contents) = (
            Wanted {
                kind: kind.clone(),
                namespace,
                also: also.to_vec(),
                excerpt,
            },
            self.mirror.read(),
        );
        if !wanted.is_taken(&contents, self.has_snapshot) {
            self.lacks = Some(wanted);
            return None;
        }
        let (reference, guard) = (wanted.last(&contents)?, snapshots::guard(&wanted.namespace));
        self.expected
            .entry(guard.clone())
            .or_insert(contents.plain_revision(&guard));
        Some(reference.text(metadata::text(companion, "uid")))
    }

    fn companion(&self, kind: &Kind, key: &Key) -> Option<Value> {
        json::parse(&self.stored_companion(kind, key)?.stored_json()).ok()
    }

    fn set_companion(&mut self, kind: &Kind, folder: &str, key: &Key, object: Option<Value>) {
        let path = layout::object(folder, key);
        if let Some(mistake) = self.objection(kind, &path, key) {
            self.mistake = Some(mistake);
            return;
        }
        let current = self.stored_companion(kind, key);
        let old = current
            .as_ref()
            .filter(|_| object.is_some())
            .and_then(|it| json::parse(&it.stored_json()).ok());
        let value = object.map(|object| encode_companion(object, old.as_ref(), kind, key));
        self.changes.remove(&path);
        let is_same = match &value {
            Some(value) => old.is_some_and(|old| stored::encode(&old) == value),
            None => current.is_none(),
        };
        if !is_same {
            self.replaced += current
                .as_ref()
                .map_or(0, |current| KEY_COPIES * path.len() + current.size());
            self.expected.insert(
                path.clone(),
                current.map_or(ABSENT, |current| current.revision()),
            );
            self.written.push((kind.clone(), path.clone()));
            self.changes.insert(path, value);
        }
    }
}

fn encode_companion(mut object: Value, old: Option<&Value>, kind: &Kind, key: &Key) -> Bytes {
    metadata::identify(&mut object, kind, key);
    type Make = fn() -> String;
    let fresh: [(&str, Make); 2] = [
        ("uid", trimtab_core::env::new_uid),
        ("creationTimestamp", || {
            Time::now().whole_seconds().to_string()
        }),
    ];
    for (field, fresh) in fresh {
        if metadata::text(&object, field).is_empty() {
            let value = old.map_or_else(fresh, |old| metadata::text(old, field).to_owned());
            metadata::set(&mut object, field, Some(value.into()));
        }
    }
    stored::encode(&object)
}
