//! Which keys of a controller read which parts of a cache in their last pass.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use trimtab_core::resource::{Key, Meta, Object, Selector};

use super::{Informers, Notification};
use crate::client::pass;
use crate::client::trace::Read;

pub struct Dependents {
    controller: Arc<str>,
    links: Mutex<Links>,
}

/// What a changed object is looked up by, so that a change costs only as much as it wakes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Bucket {
    Object(Key),
    All,
    Namespace(String),
    /// A namespace, and `key` or `key=value`.
    Label(String, String),
    Indexed(TypeId, String),
}

#[derive(Default)]
struct Links {
    readers: BTreeMap<Bucket, BTreeMap<Selector, BTreeSet<Key>>>,
    reads: BTreeMap<Key, BTreeMap<Read, Vec<Bucket>>>,
    /// The indexes that have ever been read, and whether any other set of objects has.
    indexes: BTreeSet<TypeId>,
    has_sets: bool,
}

impl Dependents {
    pub fn new(controller: Arc<str>) -> Arc<Self> {
        Arc::new(Self {
            controller,
            links: Mutex::default(),
        })
    }

    /// Notes what the running pass reads, if it is this controller's. Call it before the read.
    pub(crate) fn note_read(&self, read: impl FnOnce() -> Read) {
        pass::with_current(|pass| {
            if Arc::ptr_eq(&pass.controller, &self.controller) {
                self.links.lock().link(&pass.key, read());
            }
        });
    }

    /// The keys that read the object, or a set that it entered, left or changed in.
    pub(crate) fn readers_of<K: Object>(
        &self,
        notification: &Notification<'_, K>,
        informers: &Informers<K>,
    ) -> Vec<Key> {
        let (links, mut found) = (self.links.lock(), BTreeSet::new());
        if links.readers.is_empty() {
            return Vec::new();
        }
        let mut collect = |bucket: Bucket, labels: &BTreeMap<String, String>| {
            let selections = links.readers.get(&bucket).into_iter().flatten();
            found.extend(
                selections
                    .filter(|(selector, _)| selector.matches(labels))
                    .flat_map(|(_, keys)| keys.iter().cloned()),
            );
        };
        collect(Bucket::Object(notification.key.clone()), &BTreeMap::new());
        for object in notification
            .change
            .into_iter()
            .flat_map(|change| change.states())
        {
            let (namespace, labels) = (object.namespace(), object.meta().labels());
            if links.has_sets {
                collect(Bucket::All, labels);
                collect(Bucket::Namespace(namespace.to_owned()), labels);
                for entry in labels
                    .iter()
                    .flat_map(|(key, value)| [key.clone(), format!("{key}={value}")])
                {
                    collect(Bucket::Label(namespace.to_owned(), entry), labels);
                }
            }
            for index in &links.indexes {
                for value in informers.index_values(*index, notification.key, object) {
                    collect(Bucket::Indexed(*index, value), labels);
                }
            }
        }
        found.into_iter().collect()
    }

    pub(crate) fn forget(&self, reader: &Key) {
        let links = &mut *self.links.lock();
        for (read, buckets) in links.reads.remove(reader).unwrap_or_default() {
            let selector = selector_of(&read);
            for bucket in buckets {
                let Some(selections) = links.readers.get_mut(&bucket) else {
                    continue;
                };
                if selections
                    .get_mut(&selector)
                    .is_some_and(|keys| keys.remove(reader) && keys.is_empty())
                {
                    selections.remove(&selector);
                }
                if selections.is_empty() {
                    links.readers.remove(&bucket);
                }
            }
        }
    }
}

fn selector_of(read: &Read) -> Selector {
    match read {
        Read::Selected(_, selector) => selector.clone(),
        _ => Selector::default(),
    }
}

impl Links {
    fn link(&mut self, reader: &Key, read: Read) {
        if self
            .reads
            .get(reader)
            .is_some_and(|reads| reads.contains_key(&read))
        {
            return;
        }
        let buckets = match &read {
            Read::Object(key) => vec![Bucket::Object(key.clone())],
            Read::All => vec![Bucket::All],
            Read::Selected(namespace, selector) => self.emptiest(namespace, selector),
            Read::Indexed(index, value) => {
                self.indexes.insert(*index);
                vec![Bucket::Indexed(*index, value.clone())]
            }
        };
        self.has_sets |= matches!(read, Read::All | Read::Selected(..));
        for bucket in &buckets {
            let selections = self.readers.entry(bucket.clone()).or_default();
            selections
                .entry(selector_of(&read))
                .or_default()
                .insert(reader.clone());
        }
        self.reads
            .entry(reader.clone())
            .or_default()
            .insert(read, buckets);
    }

    /// Any one term would do. If all keys went under one that they share, such as `app=db`, each change
    /// would be tried against them all.
    fn emptiest(&self, namespace: &str, selector: &Selector) -> Vec<Bucket> {
        let bucket = |entry| Bucket::Label(namespace.to_owned(), entry);
        let load = |buckets: &Vec<Bucket>| -> usize {
            buckets
                .iter()
                .filter_map(|it| self.readers.get(it))
                .map(BTreeMap::len)
                .sum()
        };
        let choices = selector
            .index_entries()
            .map(|entries| entries.into_iter().map(bucket).collect());
        choices
            .min_by_key(load)
            .unwrap_or_else(|| vec![Bucket::Namespace(namespace.to_owned())])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_that_share_a_term_do_not_share_a_bucket() {
        let mut links = Links::default();
        for number in 0..1000 {
            let selector = format!("app=db,instance in (a{number},b{number}),!old")
                .parse()
                .unwrap();
            links.link(
                &Key::cluster(&number.to_string()),
                Read::Selected("shop".into(), selector),
            );
        }
        assert_eq!(links.readers.values().map(BTreeMap::len).max(), Some(1));

        let dependents = Dependents {
            controller: "test".into(),
            links: links.into(),
        };
        (0..1000).for_each(|number| dependents.forget(&Key::cluster(&number.to_string())));
        assert!(dependents.links.lock().readers.is_empty());
    }
}
