//! The informers of one type and filter, read as one: there is one for each watched namespace.

use std::any::TypeId;
use std::sync::Arc;

use parking_lot::Mutex;
use trimtab_core::backend::Cacheable;
use trimtab_core::resource::{Key, Kind};

use super::{Informer, Notification, Subscription, Synced};

pub struct Informers<T> {
    pub(crate) kind: Kind,
    /// In the order of keys.
    parts: Vec<Arc<Informer<T>>>,
}

impl<T: Cacheable> Informers<T> {
    pub(crate) fn new(kind: Kind, parts: Vec<Arc<Informer<T>>>) -> Arc<Self> {
        Arc::new(Self { kind, parts })
    }

    pub(crate) fn synced(&self) -> impl Iterator<Item = Arc<dyn Synced>> {
        self.parts
            .iter()
            .map(|part| part.clone() as Arc<dyn Synced>)
    }

    pub(crate) fn replay(&self) {
        self.parts.iter().for_each(|part| part.replay());
    }

    /// The handler hears of one change at a time, from the next replay on. A manager replays its
    /// caches once it has built its controllers.
    pub(crate) fn subscribe_later(
        &self,
        handler: impl Fn(&Notification<'_, T>) + Send + Sync + 'static,
    ) -> Vec<Subscription> {
        if let [only] = &self.parts[..] {
            return vec![only.subscribe_later(handler)];
        }
        let handler = Arc::new(Mutex::new(handler));
        let subscribe = |part: &Arc<Informer<T>>| {
            let handler = handler.clone();
            part.subscribe_later(move |notification| (handler.lock())(notification))
        };
        self.parts.iter().map(subscribe).collect()
    }

    fn part_for(&self, namespace: &str) -> Option<&Informer<T>> {
        let covers = |part: &&Arc<Informer<T>>| {
            part.filter
                .namespace
                .as_ref()
                .is_none_or(|own| own == namespace)
        };
        self.parts.iter().find(covers).map(|part| &**part)
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Arc<T>> {
        self.part_for(key.namespace())?.get(key)
    }

    pub(crate) fn was_listed_with(&self, key: &Key, digest: impl FnOnce() -> Option<u64>) -> bool {
        self.part_for(key.namespace())
            .is_some_and(|part| part.was_listed_with(key, digest))
    }

    pub(crate) fn newest(&self, key: &Key) -> Option<Result<Arc<T>, String>> {
        self.part_for(key.namespace())?.newest(key)
    }

    pub(crate) fn list(&self, namespace: Option<&str>) -> Vec<Arc<T>> {
        self.gather(|part| part.list(namespace))
    }

    pub(crate) fn by<F, I>(&self, values_of: F, value: &str) -> Vec<Arc<T>>
    where
        F: Fn(&T) -> I + Send + Sync + 'static,
        I: IntoIterator<Item: Into<String>>,
    {
        const {
            assert!(
                size_of::<F>() == 0,
                "an index is known by its type: use a function that captures nothing"
            )
        };
        let id = TypeId::of::<F>();
        if self
            .parts
            .iter()
            .any(|part| part.indexer.read().index(id).is_none())
        {
            let values_of = Arc::new(values_of);
            for part in &self.parts {
                let values_of = values_of.clone();
                let values_of =
                    move |object: &T| values_of(object).into_iter().map(Into::into).collect();
                part.indexer.write().add_index(id, Box::new(values_of));
            }
        }
        self.gather(|part| part.by(id, value))
    }

    /// The values that an index gives for an object; none while that index is not built.
    pub(super) fn index_values(&self, id: TypeId, key: &Key, object: &T) -> Vec<String> {
        let values =
            |part: &Informer<T>| Some(part.indexer.read().index(id)?.values(key, Some(object)));
        self.part_for(key.namespace())
            .and_then(values)
            .unwrap_or_default()
    }

    pub(crate) fn is_served(&self) -> bool {
        self.parts.iter().all(|part| *part.is_served.borrow())
    }

    /// One for each part, which tells when the kind comes or goes.
    pub(crate) fn served_changes(
        &self,
    ) -> impl Iterator<Item = tokio::sync::watch::Receiver<bool>> {
        self.parts.iter().map(|part| part.is_served.subscribe())
    }

    fn gather(&self, read: impl Fn(&Informer<T>) -> Vec<Arc<T>>) -> Vec<Arc<T>> {
        match &self.parts[..] {
            [only] => read(only),
            parts => parts.iter().flat_map(|part| read(part)).collect(),
        }
    }
}
