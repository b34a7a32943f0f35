//! The computed cells of the tables that `kubectl get` shows.

pub(crate) mod access;
pub(crate) mod autoscaler;
pub(crate) mod job;
pub(crate) mod network;
pub(crate) mod storage;
pub(crate) mod workload;

use std::collections::BTreeMap;

/// Joins items with commas, or says that there are none.
pub(crate) fn listed(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items: Vec<_> = items
        .into_iter()
        .filter(|item| !item.as_ref().is_empty())
        .collect();
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    if items.is_empty() {
        "<none>".to_owned()
    } else {
        items.join(",")
    }
}

pub(crate) fn or_none(text: &str) -> String {
    listed([text])
}

pub(crate) fn labels(labels: &BTreeMap<String, String>) -> String {
    listed(labels.iter().map(|(key, value)| format!("{key}={value}")))
}

/// Joins the first `shown` items with commas, and counts the others.
fn abridged(items: impl IntoIterator<Item = String>, shown: usize, total: usize) -> String {
    let first: Vec<_> = items.into_iter().take(shown).collect();
    match total.saturating_sub(shown) {
        0 => first.join(","),
        more => format!("{} + {more} more...", first.join(",")),
    }
}
