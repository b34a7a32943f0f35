//! Which keys of a controller read which objects of a cache in their last pass.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use trimtab_core::resource::Key;

use crate::client::pass;

pub struct Dependents {
    controller: Arc<str>,
    links: Mutex<Links>,
}

#[derive(Default)]
struct Links {
    readers: BTreeMap<Key, BTreeSet<Key>>,
    reads: BTreeMap<Key, Vec<Key>>,
}

impl Dependents {
    pub fn new(controller: Arc<str>) -> Arc<Self> {
        Arc::new(Self {
            controller,
            links: Mutex::default(),
        })
    }

    /// Notes that the running pass, if it is this controller's, reads an object. Call it before the
    /// read.
    pub(crate) fn note_read(&self, object: &Key) {
        pass::with_current(|pass| {
            let mut links = self.links.lock();
            if Arc::ptr_eq(&pass.controller, &self.controller)
                && links
                    .readers
                    .entry(object.clone())
                    .or_default()
                    .insert(pass.key.clone())
            {
                links
                    .reads
                    .entry(pass.key.clone())
                    .or_default()
                    .push(object.clone());
            }
        });
    }

    pub(crate) fn readers_of(&self, object: &Key) -> Vec<Key> {
        self.links
            .lock()
            .readers
            .get(object)
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    pub(crate) fn forget(&self, reader: &Key) {
        let mut links = self.links.lock();
        for object in links.reads.remove(reader).unwrap_or_default() {
            if links
                .readers
                .get_mut(&object)
                .is_some_and(|readers| readers.remove(reader) && readers.is_empty())
            {
                links.readers.remove(&object);
            }
        }
    }
}
