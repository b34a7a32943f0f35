//! Finds the pods that a selector may match, and the selectors that may match a pod, without a look
//! at all of them.
//!
//! An index gives candidates, which the caller then tests.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use trimtab::resource::LabelSelector;

/// A selector that names more namespaces is looked up across all of them.
const MAX_NAMESPACES: usize = 8;

/// The hash of a namespace, a label and its value, where `None` is any. A collision only adds a
/// candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct IndexKey(u64);

fn key(namespace: Option<&str>, label: Option<&str>, value: Option<&str>) -> IndexKey {
    let mut hasher = DefaultHasher::new();
    (namespace, label, value).hash(&mut hasher);
    IndexKey(hasher.finish())
}

/// Every key by which a pod can be asked for.
pub(super) fn keys_of(namespace: &str, labels: &BTreeMap<String, String>) -> Vec<IndexKey> {
    let mut keys = Vec::with_capacity(2 + 4 * labels.len());
    for namespace in [Some(namespace), None] {
        keys.push(key(namespace, None, None));
        for (label, value) in labels {
            keys.extend(
                [None, Some(value.as_str())].map(|value| key(namespace, Some(label), value)),
            );
        }
    }
    keys
}

/// The ways to look up the pods of a selector. Each such pod has one key of every list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Lookups(Vec<Vec<IndexKey>>);

impl Lookups {
    /// No `selector` matches no pod, and no `namespaces` stands for any.
    pub(super) fn new(selector: Option<&LabelSelector>, namespaces: Option<&[String]>) -> Self {
        let Some(selector) = selector else {
            return Self(Vec::new());
        };
        let namespaces = match namespaces.filter(|names| names.len() <= MAX_NAMESPACES) {
            Some(names) => names.iter().map(|name| Some(name.as_str())).collect(),
            None => vec![None],
        };
        let keys = |label: Option<&str>, value: Option<&str>| -> Vec<IndexKey> {
            namespaces
                .iter()
                .map(|namespace| key(*namespace, label, value))
                .collect()
        };
        let mut ways: Vec<_> = selector
            .match_labels
            .iter()
            .map(|(label, value)| keys(Some(label), Some(value)))
            .collect();
        let with = |operator: &'static str| {
            selector
                .match_expressions
                .iter()
                .filter(move |it| it.operator == operator)
        };
        for term in with("In") {
            ways.push(
                term.values
                    .iter()
                    .flat_map(|value| keys(Some(&term.key), Some(value)))
                    .collect(),
            );
        }
        ways.extend(with("Exists").map(|term| keys(Some(&term.key), None)));
        if ways.is_empty() {
            ways.push(keys(None, None));
        }
        Self(ways)
    }
}

/// Items by key.
pub(super) struct Index<T>(HashMap<IndexKey, BTreeSet<T>>);

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Ord + Clone> Index<T> {
    pub(super) fn insert(&mut self, keys: &[IndexKey], item: &T) {
        for key in keys {
            self.0.entry(*key).or_default().insert(item.clone());
        }
    }

    pub(super) fn remove(&mut self, keys: &[IndexKey], item: &T) {
        for key in keys {
            if self
                .0
                .get_mut(key)
                .is_some_and(|items| items.remove(item) && items.is_empty())
            {
                self.0.remove(key);
            }
        }
    }

    /// Of items that are filed under [`keys_of`], those that a selector may match.
    pub(super) fn candidates(&self, lookups: &Lookups) -> BTreeSet<&T> {
        self.under(self.narrowest(lookups))
    }

    fn under(&self, keys: &[IndexKey]) -> BTreeSet<&T> {
        keys.iter()
            .filter_map(|key| self.0.get(key))
            .flatten()
            .collect()
    }

    fn narrowest<'a>(&self, lookups: &'a Lookups) -> &'a [IndexKey] {
        let size = |keys: &&Vec<IndexKey>| {
            keys.iter()
                .filter_map(|key| self.0.get(key))
                .map(BTreeSet::len)
                .sum::<usize>()
        };
        lookups.0.iter().min_by_key(size).map_or(&[], Vec::as_slice)
    }
}

/// Items that have selectors. Each is filed by the label that the fewest others are filed by, so a
/// label that many selectors share does not make them all candidates.
pub(super) struct SelectorIndex<T> {
    index: Index<T>,
    filed: BTreeMap<T, Vec<IndexKey>>,
}

impl<T> Default for SelectorIndex<T> {
    fn default() -> Self {
        Self {
            index: Index::default(),
            filed: BTreeMap::new(),
        }
    }
}

impl<T: Ord + Clone> SelectorIndex<T> {
    /// Does nothing if the item is there.
    pub(super) fn insert<'a>(
        &mut self,
        item: &T,
        selectors: impl IntoIterator<Item = &'a Lookups>,
    ) {
        if !self.filed.contains_key(item) {
            let keys: Vec<_> = selectors
                .into_iter()
                .flat_map(|each| self.index.narrowest(each))
                .copied()
                .collect();
            self.index.insert(&keys, item);
            self.filed.insert(item.clone(), keys);
        }
    }

    pub(super) fn remove<Q: Ord>(&mut self, item: &Q)
    where
        T: std::borrow::Borrow<Q>,
    {
        if let Some((item, keys)) = self.filed.remove_entry(item) {
            self.index.remove(&keys, &item);
        }
    }

    /// The items with a selector that may match such a pod.
    pub(super) fn candidates(
        &self,
        namespace: &str,
        labels: &BTreeMap<String, String>,
    ) -> BTreeSet<&T> {
        if self.filed.is_empty() {
            BTreeSet::new()
        } else {
            self.index.under(&keys_of(namespace, labels))
        }
    }
}
