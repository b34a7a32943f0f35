//! What is worked out from all objects of a kind, and kept until one of them changes.

use std::sync::Arc;

use parking_lot::Mutex;
use trimtab_core::backend::{Document, Revision};
use trimtab_store::registry::Registry;

type State = (u64, Revision);

pub(crate) struct Derived<T> {
    id: &'static str,
    build: fn(Vec<Document>) -> T,
    last: Mutex<Option<(State, Arc<T>)>>,
}

impl<T> Derived<T> {
    pub(crate) fn new(id: &'static str, build: fn(Vec<Document>) -> T) -> Self {
        Self {
            id,
            build,
            last: Mutex::default(),
        }
    }

    /// It is `None` while the kind has no objects.
    pub(crate) fn get(&self, registry: &Registry) -> Option<Arc<T>> {
        // Read first, so that a change during the build leads to another one.
        let state = registry.state_of(self.id)?;
        let mut last = self.last.lock();
        if last.as_ref().is_none_or(|(built_at, _)| *built_at != state) {
            *last = Some((
                state,
                Arc::new((self.build)(registry.peek_all(self.id, None))),
            ));
        }
        last.as_ref().map(|(_, value)| value.clone())
    }
}
