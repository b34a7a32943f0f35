//! The pods that each Service or budget selects, tallied as they change.
//!
//! A pod in a namespace without such an owner costs one look-up. Elsewhere pods are indexed only by
//! the label keys that selectors there require.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use trimtab::resource::Selector;
use trimtab::{Cache, Change, Key, Object, Resource, Trigger};
use trimtab_api::Pod;

/// What a controller keeps about the pods of one owner.
pub(crate) trait Tally: Default + Send + 'static {
    /// Notes a pod's state, or with `None` that it is not selected. It may hear the same twice.
    /// Says whether the owner needs a pass.
    fn see(&mut self, key: &Key, pod: Option<&Arc<Pod>>) -> bool;
}

#[derive(Default)]
pub(crate) struct Selected<T>(Arc<Mutex<HashMap<String, Namespace<T>>>>);

#[derive(Default)]
struct Namespace<T> {
    owners: BTreeMap<Key, Owner<T>>,
    /// By key and value.
    labels: BTreeMap<String, BTreeMap<String, Bucket>>,
    /// The owners whose selector requires no one label.
    unindexed: BTreeSet<Key>,
}

struct Owner<T> {
    selector: Selector,
    /// The bucket that it is in.
    label: Option<(String, String)>,
    tally: T,
}

#[derive(Default)]
struct Bucket {
    owners: BTreeSet<Key>,
    pods: BTreeSet<Key>,
}

impl<T: Tally> Selected<T> {
    pub(crate) fn follow<O: Resource>(
        &self,
        owners: &Cache<O>,
        pods: &Cache<Pod>,
        trigger: &Trigger<O>,
    ) {
        let (namespaces, trigger) = (self.0.clone(), trigger.clone());
        pods.observe(move |change| {
            let (old, new) = (change.before(), change.after());
            if let Some(pod) = new.or(old)
                && let Some(namespace) = namespaces.lock().get_mut(pod.namespace())
            {
                namespace.see(pod, old, new, |owner| trigger.wake(owner));
            }
        });
        let selected = Self(self.0.clone());
        owners.observe(move |change| {
            if let Change::Deleted { last, .. } = change {
                selected.forget(&last.key());
            }
        });
    }

    /// Reads an owner's tally, which starts afresh if its selector is new. `None` if the owner is
    /// gone. Every change of a pod waits for `read`.
    pub(crate) fn with<O: Resource, R>(
        &self,
        (key, selector): (&Key, &Selector),
        owners: &Cache<O>,
        pods: &Cache<Pod>,
        read: impl FnOnce(&mut T) -> R,
    ) -> Option<R> {
        let mut namespaces = self.0.lock();
        // Under the lock, so that a pass cannot bring back what a deletion has removed.
        owners.peek(key)?;
        let namespace = namespaces.entry(key.namespace().to_owned()).or_default();
        if (namespace.owners.get(key)).is_none_or(|known| known.selector != *selector) {
            namespace.remove(key);
            namespace.add(key, selector, pods);
        }
        Some(read(&mut namespace.owners.get_mut(key)?.tally))
    }

    pub(crate) fn forget(&self, key: &Key) {
        let mut namespaces = self.0.lock();
        if let Some(namespace) = namespaces.get_mut(key.namespace()) {
            namespace.remove(key);
            if namespace.owners.is_empty() {
                namespaces.remove(key.namespace());
            }
        }
    }
}

impl<T: Tally> Namespace<T> {
    fn see(
        &mut self,
        pod: &Pod,
        old: Option<&Arc<Pod>>,
        new: Option<&Arc<Pod>>,
        wake: impl Fn(&Key),
    ) {
        let mut key = None;
        let mut key = || key.get_or_insert_with(|| pod.key()).clone();
        let mut concerned: Vec<Key> = self.unindexed.iter().cloned().collect();
        for (label, buckets) in &mut self.labels {
            let [was, is] = [old, new].map(|pod| pod.and_then(|pod| pod.label(label)));
            if let Some(value) = was.filter(|_| was != is) {
                edit_bucket(buckets, value, |bucket| {
                    bucket.pods.remove(&key());
                    concerned.extend(bucket.owners.iter().cloned());
                });
            }
            if let Some(value) = is {
                edit_bucket(buckets, value, |bucket| {
                    if was != is {
                        bucket.pods.insert(key());
                    }
                    concerned.extend(bucket.owners.iter().cloned());
                });
            }
        }
        for name in concerned {
            if let Some(owner) = self.owners.get_mut(&name) {
                let selected = new.filter(|pod| owner.selector.matches(&pod.metadata.labels));
                if owner.tally.see(&key(), selected) {
                    wake(&name);
                }
            }
        }
    }

    /// The cache may be one change ahead of `see`, which then only repeats what is found here.
    fn add(&mut self, key: &Key, selector: &Selector, pods: &Cache<Pod>) {
        for (label, _) in selector.required_labels() {
            (self.labels.entry(label.to_owned())).or_insert_with(|| {
                buckets_of(label, &pods.peeking().in_namespace(key.namespace()))
            });
        }
        let bucket = |(label, value): (&str, &str)| self.labels.get(label)?.get(value);
        let rarest = (selector.required_labels())
            .min_by_key(|label| bucket(*label).map_or(0, |it| it.pods.len() + it.owners.len()));
        let candidates = match rarest {
            Some(label) => {
                let keys = bucket(label).into_iter().flat_map(|bucket| &bucket.pods);
                keys.filter_map(|pod| pods.peek(pod)).collect()
            }
            None => pods.peeking().in_namespace(key.namespace()),
        };
        let mut tally = T::default();
        for pod in &candidates {
            if selector.matches(&pod.metadata.labels) {
                tally.see(&pod.key(), Some(pod));
            }
        }
        let label = rarest.map(|(label, value)| (label.to_owned(), value.to_owned()));
        self.edit_owners(label.as_ref(), |owners| owners.insert(key.clone()));
        let selector = selector.clone();
        let owner = Owner {
            selector,
            label,
            tally,
        };
        self.owners.insert(key.clone(), owner);
    }

    fn remove(&mut self, key: &Key) {
        if let Some(owner) = self.owners.remove(key) {
            self.edit_owners(owner.label.as_ref(), |owners| owners.remove(key));
        }
    }

    fn edit_owners(
        &mut self,
        label: Option<&(String, String)>,
        edit: impl FnOnce(&mut BTreeSet<Key>) -> bool,
    ) {
        match label.and_then(|(label, value)| Some((self.labels.get_mut(label)?, value))) {
            Some((buckets, value)) => edit_bucket(buckets, value, |it| _ = edit(&mut it.owners)),
            None => _ = edit(&mut self.unindexed),
        }
    }
}

fn buckets_of(label: &str, pods: &[Arc<Pod>]) -> BTreeMap<String, Bucket> {
    let mut buckets = BTreeMap::new();
    for pod in pods {
        if let Some(value) = pod.label(label) {
            edit_bucket(&mut buckets, value, |it| _ = it.pods.insert(pod.key()));
        }
    }
    buckets
}

/// No empty bucket is kept.
fn edit_bucket(
    buckets: &mut BTreeMap<String, Bucket>,
    value: &str,
    edit: impl FnOnce(&mut Bucket),
) {
    let bucket = match buckets.get_mut(value) {
        Some(bucket) => bucket,
        None => buckets.entry(value.to_owned()).or_default(),
    };
    edit(bucket);
    if bucket.pods.is_empty() && bucket.owners.is_empty() {
        buckets.remove(value);
    }
}
