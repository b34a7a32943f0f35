//! What a cache's handlers are told.

use std::sync::Arc;

/// A change of a cache.
#[derive(Debug)]
pub enum Change<'a, K> {
    /// The object is new to the cache.
    Added(&'a Arc<K>),
    /// The object changed, and kept its uid.
    Updated {
        /// Its state before.
        old: &'a Arc<K>,
        /// Its state now.
        new: &'a Arc<K>,
    },
    /// The object left the cache.
    #[non_exhaustive]
    Deleted {
        /// The last state that the cache held.
        last: &'a Arc<K>,
        /// The deletion itself was missed, so the object may have changed after `last`.
        final_state_unknown: bool,
    },
}

impl<K> Clone for Change<'_, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Change<'_, K> {}

impl<'a, K> Change<'a, K> {
    /// What the cache held before.
    pub fn before(self) -> Option<&'a Arc<K>> {
        match self {
            Self::Added(_) => None,
            Self::Updated { old, .. } | Self::Deleted { last: old, .. } => Some(old),
        }
    }

    /// What the cache holds now.
    pub fn after(self) -> Option<&'a Arc<K>> {
        match self {
            Self::Added(new) | Self::Updated { new, .. } => Some(new),
            Self::Deleted { .. } => None,
        }
    }

    pub(crate) fn states(self) -> impl Iterator<Item = &'a Arc<K>> {
        self.before().into_iter().chain(self.after())
    }
}
