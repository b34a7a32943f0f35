//! Requests to a backend, and its answers.

use serde_json::Value;

use super::{Document, Revision};
use crate::resource::{FieldSelector, Key, Kind, Selector};

/// Which objects of a kind are meant. The default is all.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Filter {
    pub(crate) namespace: Option<String>,
    pub(crate) labels: Selector,
    pub(crate) fields: FieldSelector,
    /// The reader needs only `metadata`; a backend may send more.
    pub(crate) metadata_only: bool,
}

impl Filter {
    pub(crate) fn matches(&self, document: &Document) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| namespace == document.key().namespace())
            && self.labels.matches_with(|key| document.label(key))
            && self.fields.matches_with(|path| document.field(path))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ListOptions {
    pub(crate) filter: Filter,
    pub(crate) limit: Option<usize>,
    /// From the page before.
    pub(crate) resume: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Page {
    pub(crate) items: Vec<Document>,
    pub(crate) revision: Revision,
    /// Present if more may follow.
    pub(crate) resume: Option<String>,
}

/// Changes, or none, and the revision up to which the watch has now delivered everything.
#[derive(Debug)]
pub(crate) struct Batch {
    pub(crate) changes: Vec<Change>,
    pub(crate) revision: Revision,
}

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Added(Document),
    Modified(Document),
    /// The last state, at the revision of the deletion.
    Deleted(Document),
}

#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub(crate) kind: Kind,
    /// The name is empty in a create that uses `generateName`.
    pub(crate) key: Key,
    pub(crate) action: Action,
    pub(crate) subresource: Option<String>,
    /// Who owns the fields that this sets. An apply needs one. Without one, a create starts no `managedFields`.
    pub(crate) manager: Option<String>,
    pub(crate) dry_run: bool,
}

impl Write {
    pub(crate) fn new(kind: &Kind, key: Key, action: Action) -> Self {
        Self { kind: kind.clone(), key, action, subresource: None, manager: None, dry_run: false }
    }
}

/// A `metadata.resourceVersion` or `metadata.uid` in a body or patch is a precondition.
#[derive(Clone, Debug)]
pub(crate) enum Action {
    /// POST: a new object, or with a subresource a request to it, such as a Binding.
    Create(Value),
    /// PUT.
    Replace(Value),
    Patch(Patch),
    Delete(DeleteOptions),
}

#[derive(Clone, Debug)]
pub(crate) enum Patch {
    Merge(Value),
    Json(Value),
    Strategic(Value),
    Apply { desired: Value, force: bool },
}

#[derive(Clone, Debug)]
pub(crate) struct Written {
    /// The object afterwards, or its last state if it was removed. Kubernetes does not always send it.
    pub(crate) document: Option<Document>,
    pub(crate) effect: Effect,
    pub(crate) warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Created,
    /// Also where a backend cannot tell whether anything changed.
    Changed,
    Unchanged,
    Removed,
}

/// How to delete. The default lets the kind choose the grace period, and collects dependents in the background.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeleteOptions {
    /// Seconds that the object may linger.
    pub grace_period: Option<i64>,
    /// What happens to dependents.
    pub propagation: Option<Propagation>,
    /// Refuse unless the object has this uid.
    pub uid: Option<String>,
    /// Refuse unless the object has this resource version.
    pub resource_version: Option<String>,
}

impl DeleteOptions {
    /// With no grace period.
    pub fn at_once() -> Self {
        Self { grace_period: Some(0), ..Self::default() }
    }
}

/// What the deletion of an owner does to its dependents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Propagation {
    /// The owner goes at once, and they follow.
    Background,
    /// The owner stays until they are gone.
    Foreground,
    /// They stay, without the owner.
    Orphan,
}
