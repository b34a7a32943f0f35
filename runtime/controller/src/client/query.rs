//! What a list or a watch asks for, and what it gives.

use trimtab_core::backend::{ApiResult, Filter};
use trimtab_core::resource::{FieldSelector, Kind, Selector, SelectorError};

/// Which objects to list or watch. An invalid selector fails the call that uses it.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Query {
    filter: Filter,
    mistake: Option<SelectorError>,
}

impl Query {
    /// Every object.
    pub fn all() -> Self {
        Self::default()
    }

    /// Only those in a namespace.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.filter.namespace = Some(namespace.into());
        self
    }

    /// Only those that a label selector matches, given as text or as a [`Selector`].
    pub fn labels(mut self, selector: impl ToString) -> Self {
        match selector.to_string().parse::<Selector>() {
            Ok(labels) => self.filter.labels = labels,
            Err(mistake) => self.mistake = Some(mistake),
        }
        self
    }

    /// Only those that a field selector matches, given as text or as a [`FieldSelector`].
    pub fn fields(mut self, selector: impl ToString) -> Self {
        match selector.to_string().parse::<FieldSelector>() {
            Ok(fields) => self.filter.fields = fields,
            Err(mistake) => self.mistake = Some(mistake),
        }
        self
    }

    pub(crate) fn into_filter(self, kind: &Kind) -> ApiResult<Filter> {
        self.mistake.map_or(Ok(()), Err)?;
        self.filter.fields.check(kind)?;
        let namespace = self
            .filter
            .namespace
            .filter(|namespace| kind.is_namespaced() && !namespace.is_empty());
        Ok(Filter {
            namespace,
            ..self.filter
        })
    }
}

/// The objects that matched a query at one moment, in key order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct List<K> {
    /// The objects.
    pub items: Vec<K>,
    /// The moment, from which a watch can go on.
    pub resource_version: String,
}

impl<K> std::ops::Deref for List<K> {
    type Target = [K];

    fn deref(&self) -> &[K] {
        &self.items
    }
}

impl<K> IntoIterator for List<K> {
    type Item = K;
    type IntoIter = std::vec::IntoIter<K>;

    fn into_iter(self) -> Self::IntoIter {
        self.items.into_iter()
    }
}

impl<'a, K> IntoIterator for &'a List<K> {
    type Item = &'a K;
    type IntoIter = std::slice::Iter<'a, K>;

    fn into_iter(self) -> Self::IntoIter {
        self.items.iter()
    }
}

/// A change that a watch saw.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum WatchEvent<K> {
    /// The object was created, or began to match.
    Added(K),
    /// The object changed.
    Modified(K),
    /// The object was deleted, or ceased to match. This is its last state.
    Deleted(K),
}
