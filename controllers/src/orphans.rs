//! Finding the owners that may adopt an object.

use trimtab::resource::Selector;
use trimtab::{Cache, Key, Meta, Object, ObjectMeta};

/// The owners whose selector matches an object that has no controller. `selector_of` captures
/// nothing.
///
/// Owners are indexed by one label that they require, so the cost does not grow with their number.
pub(crate) fn adopters<O: Object>(
    orphan: &ObjectMeta,
    owners: &Cache<O>,
    selector_of: impl Fn(&O) -> Option<Selector> + Copy + Send + Sync + 'static,
) -> Vec<Key> {
    if orphan.controller().is_some() {
        return Vec::new();
    }
    let entry = |namespace: &str, label: Option<(&str, &str)>| {
        let (key, value) = label.unwrap_or_default();
        format!("{namespace} {key}={value}")
    };
    let index = move |owner: &O| {
        Some(entry(
            owner.namespace(),
            selector_of(owner)?.required_labels().next(),
        ))
    };
    let labels = orphan
        .labels
        .iter()
        .map(|(key, value)| Some((key.as_str(), value.as_str())))
        .chain([None]);
    let candidates = labels.flat_map(|label| owners.by(index, &entry(&orphan.namespace, label)));
    let matching = candidates.filter(|owner| {
        selector_of(owner).is_some_and(|selector| selector.matches(&orphan.labels))
    });
    matching.map(|owner| owner.key()).collect()
}
