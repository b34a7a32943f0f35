//! What makes an object somebody's child.

use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::api_error::bad_request;
use trimtab_core::resource::{Key, Kind, Meta, Object, Resource, Selector};
use trimtab_core::{ApiError, Result};

use crate::cache::Cache;
use crate::controller::FieldOptions;

/// The label and the annotation of a remote child, in place of an owner reference.
const OWNER_UID: &str = "trimtab.dev/owner-uid";
const OWNER: &str = "trimtab.dev/owner";

pub(super) struct Ownership {
    /// The cache's. A child that it does not match would be made again by each pass.
    labels: Selector,
    is_remote: bool,
    /// Whether an apply may take over an object that has no controller.
    pub(super) adopts: bool,
}

/// Whose an object is, as an owner sees it.
#[derive(PartialEq)]
pub(super) enum Holder {
    Nobody,
    Owner,
    /// A deleted object of the owner's kind and name.
    Namesake,
    Other(String),
}

fn name_of<R: Resource>(owner: &R) -> String {
    format!("{}/{}", R::kind(), owner.key())
}

impl Ownership {
    pub(super) fn new(options: &FieldOptions) -> Result<Self> {
        Ok(Self {
            labels: options.labels.parse()?,
            is_remote: options.remote,
            adopts: !options.never_adopts && !options.remote,
        })
    }

    pub(super) fn children<K: Object>(
        &self,
        cache: &Cache<K>,
        owner: &impl Resource,
    ) -> Vec<Arc<K>> {
        if self.is_remote {
            return cache.by(
                |child: &K| child.label(OWNER_UID).map(str::to_owned),
                owner.uid(),
            );
        }
        let mut children = cache.by(controller_uid::<K>, owner.uid());
        children
            .retain(|child| owner.namespace().is_empty() || child.namespace() == owner.namespace());
        children
    }

    /// The child's owner, if that is of this kind.
    pub(super) fn owner_key(&self, child: &impl Object, kind: &Kind) -> Option<Key> {
        if self.is_remote {
            return Some(
                child
                    .annotation(OWNER)?
                    .strip_prefix(kind.id())?
                    .strip_prefix('/')?
                    .into(),
            );
        }
        let owner = child.meta().controller()?;
        let group = owner
            .api_version
            .rsplit_once('/')
            .map_or("", |(group, _)| group);
        (owner.kind == kind.name() && group == kind.group())
            .then(|| Key::new(child.namespace(), &owner.name))
    }

    pub(super) fn holder<R: Resource>(&self, owner: &R, child: &impl Object) -> Holder {
        match (
            child.meta().controller(),
            child.annotation(OWNER).filter(|_| self.is_remote),
        ) {
            (Some(it), _) if it.uid == owner.uid() => Holder::Owner,
            (Some(it), _) if it.name == owner.name() && it.kind == R::kind().name() => {
                Holder::Namesake
            }
            (Some(it), _) => Holder::Other(format!("{} {}", it.kind, it.name)),
            (None, Some(_)) if child.label(OWNER_UID) == Some(owner.uid()) => Holder::Owner,
            (None, Some(name)) if name == name_of(owner) => Holder::Namesake,
            (None, Some(name)) => Holder::Other(name.to_owned()),
            (None, None) => Holder::Nobody,
        }
    }

    /// Fails unless the owner may write this object as its child.
    pub(super) fn check_may_take<K: Resource>(
        &self,
        owner: &impl Resource,
        child: &K,
    ) -> ApiResult<()> {
        let why = match self.holder(owner, child) {
            Holder::Other(other) => format!("it belongs to {other}; give this child another name"),
            Holder::Nobody if !self.adopts => {
                format!(
                    "{} exists and is not a child of {} through this field; delete it, or give this child another name",
                    child.key(),
                    owner.key()
                )
            }
            _ => return Ok(()),
        };
        Err(ApiError::conflict(&K::kind(), &child.key(), why))
    }

    /// Adds the owner, and the labels of the cache, to a child's JSON.
    pub(super) fn mark(
        &self,
        owner: &impl Resource,
        kind: &Kind,
        key: &Key,
        mut child: Value,
    ) -> ApiResult<Value> {
        let mut metadata = if self.is_remote {
            json!({ "labels": { OWNER_UID: owner.uid() }, "annotations": { OWNER: name_of(owner) } })
        } else if owner.namespace().is_empty() || owner.namespace() == key.namespace() {
            let given = child["metadata"]["ownerReferences"]
                .as_array()
                .into_iter()
                .flatten();
            let others = given.filter(|other| other["uid"] != owner.uid()).cloned();
            json!({ "ownerReferences": Value::from_iter(others.chain([json!(owner.owner_reference())])) })
        } else {
            let why = "an owner in a namespace can own only objects in that namespace; mark the field #[controller(remote)]";
            return Err(bad_request(format!(
                "{} cannot own {kind} {key}: {why}",
                owner.key()
            )));
        };
        metadata["namespace"] =
            json!(Some(key.namespace()).filter(|namespace| !namespace.is_empty()));
        for (name, value) in self.labels.required_labels() {
            if child["metadata"]["labels"][name].is_null() {
                metadata["labels"][name] = value.into();
            }
        }
        json_patch::merge(&mut child, &json!({ "metadata": metadata }));
        self.check_labels(kind, key, &child).map(|()| child)
    }

    fn check_labels(&self, kind: &Kind, key: &Key, child: &Value) -> ApiResult<()> {
        if self.labels.is_empty() {
            return Ok(());
        }
        let labels =
            serde_json::from_value(child["metadata"]["labels"].clone()).unwrap_or_default();
        self.labels.unmet(&labels).map_or(Ok(()), |term| {
            Err(bad_request(format!(
                "{kind} {key} would be missing from its cache, since its labels do not meet `{term}`; set that label on it"
            )))
        })
    }

    /// The merge patch of `metadata` that gives a stored object its owner, or takes that away.
    pub(super) fn patch(
        &self,
        owner: &impl Resource,
        child: &impl Object,
        is_owned: bool,
    ) -> Value {
        let mut metadata = if self.is_remote {
            json!({ "labels": { OWNER_UID: is_owned.then(|| owner.uid()) }, "annotations": { OWNER: is_owned.then(|| name_of(owner)) } })
        } else {
            let mut owners = child.meta().owners().into_owned();
            owners.retain(|other| other.uid != owner.uid());
            owners.extend(is_owned.then(|| owner.owner_reference()));
            json!({ "ownerReferences": Some(owners).filter(|owners| !owners.is_empty()) })
        };
        for (name, value) in self.labels.required_labels().filter(|_| is_owned) {
            metadata["labels"][name] = value.into();
        }
        metadata
    }
}

fn controller_uid<K: Object>(child: &K) -> Option<String> {
    child.meta().controller().map(|owner| owner.uid.clone())
}
