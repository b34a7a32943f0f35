//! What a controller remembers of each owner between passes. A restart loses it.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use trimtab::{Cache, Change, Object};

/// A value by the uid of its owner. Defaults are not kept.
#[derive(Default)]
pub(crate) struct Memory<T>(Arc<Mutex<BTreeMap<String, T>>>);

impl<T: Clone + Default + PartialEq + Send + 'static> Memory<T> {
    /// Forgets each owner that goes.
    pub(crate) fn follow<O: Object>(&self, owners: &Cache<O>) {
        let values = self.0.clone();
        owners.observe(move |change| {
            if let Change::Deleted { last, .. } = change {
                values.lock().remove(last.uid());
            }
        });
    }

    pub(crate) fn get(&self, owner: &impl Object) -> T {
        self.0.lock().get(owner.uid()).cloned().unwrap_or_default()
    }

    pub(crate) fn set(&self, owner: &impl Object, value: T) {
        if value == T::default() {
            self.0.lock().remove(owner.uid());
        } else {
            self.0.lock().insert(owner.uid().to_owned(), value);
        }
    }
}
