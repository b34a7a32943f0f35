//! Which pods and revisions belong to an owner: finding, adopting and releasing them.

use std::sync::Arc;

use trimtab::resource::Selector;
use trimtab::{Cache, Error, Key, Meta, Object, ObjectMeta, Owned, Resource, Result};
use trimtab_api::{LabelSelector, PodTemplateSpec};

use crate::node_lifecycle::MIRROR_ANNOTATION;

/// A kind that makes pods from a template, and selects them.
pub(crate) trait Owner: Resource + Object<Meta = ObjectMeta> {
    const KIND: &'static str;

    fn label_selector(&self) -> Option<&LabelSelector>;

    fn template(&self) -> &PodTemplateSpec;

    fn selector(&self) -> Result<Selector> {
        let compiled = self
            .label_selector()
            .map(LabelSelector::compile)
            .transpose()
            .map_err(Error::fatal)?;
        // Any other would have it make pods, or adopt them, without end.
        compiled
            .filter(|selector| {
                !selector.is_empty() && selector.matches(&self.template().metadata.labels)
            })
            .ok_or_else(|| {
                Error::fatal(
                    "spec.selector must not be empty, and must match spec.template.metadata.labels",
                )
            })
    }
}

/// The uid of the controller, if that is an `O`. Unlike the index of `Owned::of`, it holds and
/// allocates nothing for the many pods of other kinds.
pub(crate) fn controller_uid<O: Owner, K: Object>(child: &K) -> Option<String> {
    let controller = child.meta().controller()?;
    (controller.kind == O::KIND).then(|| controller.uid.clone())
}

/// The children that an owner controls.
pub(crate) fn children<O: Owner, K: Object>(owner: &O, cache: &Cache<K>) -> Vec<Arc<K>> {
    let mut children = cache.peeking().by(controller_uid::<O, K>, owner.uid());
    children.retain(|child| child.namespace() == owner.namespace());
    children
}

/// The owners that may want an object that has no controller.
pub(crate) fn adopters<K: Object<Meta = ObjectMeta>, O: Owner>(
    child: &K,
    owners: &Cache<O>,
) -> Vec<Key> {
    crate::orphans::adopters(child.meta(), owners, |owner: &O| {
        owner.label_selector()?.compile().ok()
    })
}

fn orphan_entry(namespace: &str, label: Option<(&str, &str)>) -> String {
    let (key, value) = label.unwrap_or_default();
    format!("{namespace} {key}={value}")
}

/// An object that may be adopted is found by each of its labels, and by its namespace alone.
fn orphan_entries<K: Object>(object: &K) -> Vec<String> {
    let meta = object.meta();
    // A node could otherwise have a workload's pods deleted, by making mirror pods that match.
    if meta.controller().is_some()
        || meta.is_deleting()
        || object.annotation(MIRROR_ANNOTATION).is_some()
    {
        return Vec::new();
    }
    let labels = meta
        .labels()
        .iter()
        .map(|(key, value)| Some((key.as_str(), value.as_str())));
    labels
        .chain([None])
        .map(|label| orphan_entry(meta.namespace(), label))
        .collect()
}

/// Releases those of `held` that no longer belong to the owner and adopts the orphans that do, and
/// gives all that are then its own. To belong is to be selected and to pass `is_member`.
pub(crate) async fn claim<O: Owner, K: Resource>(
    owner: &O,
    cache: &Owned<K>,
    held: Vec<Arc<K>>,
    is_member: impl Fn(&K) -> bool,
) -> Result<Vec<Arc<K>>> {
    let selector = owner.selector()?;
    let belongs = |child: &K| selector.matches(child.meta().labels()) && is_member(child);
    let (mut own, strangers): (Vec<_>, Vec<_>) = held.into_iter().partition(|child| belongs(child));
    if owner.meta().is_deleting() {
        return Ok(own);
    }
    for child in strangers {
        cache.release(owner, &child).await?;
    }
    let entry = orphan_entry(owner.namespace(), selector.required_labels().next());
    for orphan in cache.peeking().by(orphan_entries::<K>, &entry) {
        if belongs(&orphan) {
            own.push(cache.adopt(owner, &orphan).await?);
        }
    }
    Ok(own)
}
