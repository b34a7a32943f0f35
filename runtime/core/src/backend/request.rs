//! Requests to a backend, and its answers.

use serde_json::Value;

use super::{Document, Revision};
use crate::resource::{FieldSelector, Key, Kind, Selector};

/// Which objects of a kind are meant. The default is all.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Filter {
    pub namespace: Option<String>,
    pub labels: Selector,
    pub fields: FieldSelector,
    /// The reader needs only `metadata`; a backend may send more.
    pub metadata_only: bool,
}

impl Filter {
    pub fn matches(&self, document: &Document) -> bool {
        self.namespace
            .as_ref()
            .is_none_or(|namespace| namespace == document.key().namespace())
            && self.labels.matches_with(|key| document.label(key))
            && self.fields.matches_with(|path| document.field(path))
    }
}

#[derive(Clone, Debug, Default)]
pub struct ListOptions {
    pub filter: Filter,
    pub limit: Option<usize>,
    /// From the page before.
    pub resume: Option<String>,
}

#[derive(Debug)]
pub struct Page {
    pub items: Vec<Document>,
    pub revision: Revision,
    /// Present if more may follow.
    pub resume: Option<String>,
}

/// Changes, or none, and the revision up to which the watch has now delivered everything.
#[derive(Debug)]
pub struct Batch {
    pub changes: Vec<Change>,
    pub revision: Revision,
}

#[derive(Clone, Debug)]
pub enum Change {
    Added(Document),
    Modified(Document),
    /// The last state, at the revision of the deletion.
    Deleted(Document),
}

#[derive(Clone, Debug)]
pub struct Write {
    pub kind: Kind,
    /// The name is empty in a create that uses `generateName`.
    pub key: Key,
    pub action: Action,
    pub subresource: Option<String>,
    /// Who owns the fields that this sets. An apply needs one. Without one, a create starts no
    /// `managedFields`.
    pub manager: Option<String>,
    pub dry_run: bool,
    /// The controller whose field makes the write.
    pub controller: Option<&'static str>,
}

impl Write {
    pub fn new(kind: &Kind, key: Key, action: Action) -> Self {
        Self {
            kind: kind.clone(),
            key,
            action,
            subresource: None,
            manager: None,
            dry_run: false,
            controller: None,
        }
    }
}

/// A `metadata.resourceVersion` or `metadata.uid` in a body or patch is a precondition.
#[derive(Clone, Debug)]
pub enum Action {
    /// POST: a new object, or with a subresource a request to it, such as a Binding.
    Create(Value),
    /// PUT.
    Replace(Value),
    Patch(Patch),
    Delete(DeleteOptions),
}

#[derive(Clone, Debug)]
pub enum Patch {
    Merge(Value),
    Json(Value),
    Strategic(Value),
    Apply { desired: Value, force: bool },
}

#[derive(Clone, Debug)]
pub struct Written {
    /// The object afterwards, or its last state if it was removed. Kubernetes does not always send
    /// it.
    pub document: Option<Document>,
    pub effect: Effect,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Created,
    /// Also where a backend cannot tell whether anything changed.
    Changed,
    Unchanged,
    Removed,
}

/// How to delete. The default lets the kind choose the grace period, and collects dependents in the
/// background.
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
        Self {
            grace_period: Some(0),
            ..Self::default()
        }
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
