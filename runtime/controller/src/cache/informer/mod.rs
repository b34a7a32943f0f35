//! A cache with handlers: it takes in what is learned, and tells them what changed.

mod reflector;

use std::any::{Any, TypeId};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use futures::future::BoxFuture;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};
use trimtab_core::backend::{Batch, Cacheable, Document, Filter, Revision};
use trimtab_core::env::Task;
use trimtab_core::resource::{Key, Kind};
use trimtab_core::{backend, env};

use super::Change;
use super::indexer::{Entry, Fault, Indexer};
use super::slot::{self, Slot};
use crate::client::{Cached, Cluster, Observation, WriteListener};

/// What a handler is told.
pub struct Notification<'a, T> {
    pub key: &'a Key,
    /// Of the write that caused it; 0 if that is not known.
    pub revision: Revision,
    /// `None` if the new state cannot be decoded, or the object that left never could be.
    pub change: Option<Change<'a, T>>,
}

type Handler<T> = Box<dyn Fn(&Notification<'_, T>) + Send + Sync>;

/// A handler hears of changes until this is dropped.
pub struct Subscription {
    _handler: Arc<dyn Any + Send + Sync>,
}

pub struct Informer<T> {
    pub kind: Kind,
    pub(super) filter: Filter,
    pub(super) cluster: Cluster,
    pub(super) indexer: RwLock<Indexer<T>>,
    /// Held from a change of the state until its handlers have run, which keeps them in order. They
    /// may read.
    handlers: Mutex<Vec<Weak<Handler<T>>>>,
    /// Those that have yet to hear of all that is there, oldest first.
    newcomers: Mutex<Vec<Weak<Handler<T>>>>,
    /// A list is due while these differ.
    lists_wanted: AtomicU64,
    lists_done: AtomicU64,
    pub(super) relist_requested: Notify,
    listed: Notify,
    trouble: Mutex<Option<String>>,
    /// Whether a kind that is not served counts as having no objects.
    pub(super) is_optional: bool,
    /// Whether the documents are those of a store, which holds them anyway.
    shares_documents: bool,
    pub(super) is_served: watch::Sender<bool>,
}

impl<T: Cacheable> Informer<T> {
    /// It stays current while the task lives.
    pub fn start(cluster: &Cluster, kind: Kind, filter: Filter) -> (Arc<Self>, Task) {
        Self::start_as(cluster, kind, filter, false)
    }

    pub(super) fn start_as(
        cluster: &Cluster,
        kind: Kind,
        filter: Filter,
        is_optional: bool,
    ) -> (Arc<Self>, Task) {
        let informer = Arc::new(Self {
            kind,
            filter,
            cluster: cluster.clone(),
            indexer: RwLock::new(Indexer::new()),
            handlers: Mutex::default(),
            newcomers: Mutex::default(),
            lists_wanted: AtomicU64::new(1),
            lists_done: AtomicU64::new(0),
            relist_requested: Notify::new(),
            listed: Notify::new(),
            trouble: Mutex::default(),
            is_optional,
            shares_documents: cluster.backend().kinds().is_some(),
            is_served: watch::Sender::new(true),
        });
        cluster.listen(
            &informer.kind,
            Arc::downgrade(&informer) as Weak<dyn WriteListener>,
        );
        (informer.clone(), env::spawn(reflector::run(informer)))
    }

    /// The handler first hears of all that is there. Handlers run newest first, so that a
    /// controller's observers, which it adds when it starts, have run before its keys are woken.
    pub fn subscribe(
        &self,
        handler: impl Fn(&Notification<'_, T>) + Send + Sync + 'static,
    ) -> Subscription {
        let subscription = self.subscribe_later(handler);
        self.replay();
        subscription
    }

    /// The handler hears nothing until the next [`Synced::replay`].
    pub(super) fn subscribe_later(
        &self,
        handler: impl Fn(&Notification<'_, T>) + Send + Sync + 'static,
    ) -> Subscription {
        let handler: Arc<Handler<T>> = Arc::new(Box::new(handler));
        self.newcomers.lock().push(Arc::downgrade(&handler));
        Subscription { _handler: handler }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<T>> {
        self.indexer.read().entries.get(key)?.object.get()
    }

    /// Whether an object has not changed since a list, in which it held the apply with this digest.
    pub(crate) fn was_listed_with(&self, key: &Key, digest: impl FnOnce() -> Option<u64>) -> bool {
        let applies = (self.indexer.read().entries.get(key)).map(|entry| entry.applies.clone());
        applies.is_some_and(|all| !all.is_empty() && digest().is_some_and(|it| all.contains(&it)))
    }

    /// The newest state, or why it cannot be decoded.
    pub(crate) fn newest(&self, key: &Key) -> Option<Result<Arc<T>, String>> {
        let indexer = self.indexer.read();
        let entry = indexer.entries.get(key)?;
        entry
            .fault
            .as_ref()
            .map(|fault| Err(fault.message.clone()))
            .or_else(|| entry.object.get().map(Ok))
    }

    /// In key order; of one namespace if one is given.
    pub fn list(&self, namespace: Option<&str>) -> Vec<Arc<T>> {
        let indexer = self.indexer.read();
        let from = indexer
            .entries
            .range(Key::new(namespace.unwrap_or_default(), "")..);
        let within = from
            .take_while(|(key, _)| namespace.is_none_or(|namespace| key.namespace() == namespace));
        within.filter_map(|(_, entry)| entry.object.get()).collect()
    }

    /// The objects for which an index gives this value, in key order.
    pub(super) fn by(&self, id: TypeId, value: &str) -> Vec<Arc<T>> {
        let indexer = self.indexer.read();
        let keys = indexer
            .index(id)
            .into_iter()
            .flat_map(|index| index.keys(value));
        keys.filter_map(|key| indexer.entries.get(key)?.object.get())
            .collect()
    }

    pub(super) fn revision(&self) -> Revision {
        self.indexer.read().revision
    }

    /// Notes that a list starts, and gives its ticket.
    pub(super) fn begin_list(&self) -> u64 {
        self.lists_wanted.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub(super) fn is_relist_requested_since(&self, ticket: u64) -> bool {
        self.lists_wanted.load(Ordering::SeqCst) != ticket
    }

    /// Takes in a page. Entries are replaced one by one, so memory holds only one page more, and no
    /// reader sees a gap.
    pub(super) fn take_page(&self, ticket: u64, documents: &[Document]) {
        for document in documents {
            let handlers = self.handlers.lock();
            self.upsert(&handlers, document);
            let applies = self.applies_of(document);
            if let Some(entry) = self.indexer.write().entries.get_mut(document.key()) {
                entry.listed = ticket as u32;
                if entry.revision == document.revision() {
                    entry.applies = applies.unwrap_or_default();
                }
            }
        }
    }

    /// The collector's caches hold documents: they have nothing to evict, and serve no apply.
    fn is_typed() -> bool {
        TypeId::of::<T>() != TypeId::of::<Document>()
    }

    fn applies_of(&self, document: &Document) -> Option<Box<[u64]>> {
        Self::is_typed().then_some(())?;
        memchr::memmem::find(&document.json(), br#""Apply""#)?;
        let object = document.value().ok()?;
        Some(self.cluster.shape(&self.kind)?.digests_of_applies(&object))
    }

    pub(super) fn end_list(&self, ticket: u64, revision: Revision) {
        let handlers = self.handlers.lock();
        let indexer = self.indexer.read();
        let missing = indexer
            .entries
            .iter()
            .filter(|(_, e)| e.listed != ticket as u32 && e.revision <= revision);
        let missing: Vec<Key> = missing.map(|(key, _)| key.clone()).collect();
        drop(indexer);
        missing
            .iter()
            .for_each(|key| self.remove(&handlers, key, 0, true));
        self.indexer.write().advance(revision);
        self.lists_done.store(ticket, Ordering::SeqCst);
        self.listed.notify_waiters();
    }

    pub(super) fn take_batch(&self, batch: &Batch) {
        for change in &batch.changes {
            let handlers = self.handlers.lock();
            let document = match change {
                backend::Change::Added(document) | backend::Change::Modified(document) => {
                    self.upsert(&handlers, document);
                    document
                }
                backend::Change::Deleted(document) => {
                    self.indexer.write().confirm_deletion(document);
                    self.remove_up_to(&handlers, document.key(), document.revision());
                    document
                }
            };
            // From here on an older answer to one of our requests must not bring the object back.
            let mut indexer = self.indexer.write();
            indexer.revision = indexer.revision.max(document.revision());
        }
        self.indexer.write().advance(batch.revision);
    }

    /// Lets the next list replace all that it holds.
    pub(super) fn rewind(&self, revision: Revision) {
        self.request_relist();
        let _handlers = self.handlers.lock();
        self.indexer.write().rewind(revision);
    }

    pub(super) fn set_served(&self, is_served: bool) {
        self.is_served
            .send_if_modified(|was| std::mem::replace(was, is_served) != is_served);
    }

    pub(super) fn set_trouble(&self, trouble: Option<String>) {
        *self.trouble.lock() = trouble;
    }

    fn upsert(&self, handlers: &[Weak<Handler<T>>], document: &Document) {
        let (key, revision) = (document.key(), document.revision());
        let indexer = self.indexer.read();
        let Some(entry) = indexer.replaced_by(document) else {
            return;
        };
        let (mut old, mut listed) =
            entry.map_or((None, 0), |entry| (entry.object.get(), entry.listed));
        let is_another = entry
            .and_then(Entry::uid)
            .is_some_and(|uid| uid != document.uid());
        drop(indexer);
        if is_another {
            self.remove(handlers, key, 0, true);
            (old, listed) = (None, 0);
        }
        let decoded = slot::decode::<T>(document);
        let lacks_status =
            self.kind.spec().has_status && !self.filter.metadata_only && lacks_status(document);
        let mut indexer = self.indexer.write();
        let (new, fault) = match decoded {
            Ok(object) => (Some(object), None),
            Err(message) => {
                tracing::error!("{message}; it is skipped until it is mended");
                (
                    None,
                    Some(Box::new(Fault {
                        uid: document.uid().to_owned(),
                        message,
                    })),
                )
            }
        };
        let can_evict = self.shares_documents && new.is_some() && Self::is_typed();
        let object = Slot::new(
            new.clone().or(old.clone()),
            can_evict.then(|| document.clone()),
        );
        indexer.put(
            key,
            Some(Entry {
                revision,
                object,
                applies: Box::default(),
                fault,
                lacks_status,
                listed,
            }),
        );
        drop(indexer);
        let change = new.as_ref().map(|new| {
            old.as_ref()
                .map_or(Change::Added(new), |old| Change::Updated { old, new })
        });
        announce(
            handlers,
            &Notification {
                key,
                revision,
                change,
            },
        );
    }

    fn uid_at(&self, key: &Key) -> Option<String> {
        self.indexer
            .read()
            .entries
            .get(key)?
            .uid()
            .map(str::to_owned)
    }

    fn remove_up_to(&self, handlers: &[Weak<Handler<T>>], key: &Key, revision: Revision) {
        if self
            .indexer
            .read()
            .entries
            .get(key)
            .is_some_and(|entry| entry.revision <= revision)
        {
            self.remove(handlers, key, revision, false);
        }
    }

    fn remove(
        &self,
        handlers: &[Weak<Handler<T>>],
        key: &Key,
        revision: Revision,
        final_state_unknown: bool,
    ) {
        let Some(entry) = self.indexer.write().put(key, None) else {
            return;
        };
        let last = entry.object.get();
        let change = last.as_ref().map(|last| Change::Deleted {
            last,
            final_state_unknown,
        });
        announce(
            handlers,
            &Notification {
                key,
                revision,
                change,
            },
        );
    }

    fn learn_removal(&self, key: &Key, uid: Option<&str>, last: Option<&Document>) {
        let handlers = self.handlers.lock();
        let revision = last.map_or(0, Document::revision);
        let held = self
            .uid_at(key)
            .filter(|held| uid.is_none_or(|uid| uid == held));
        let mut indexer = self.indexer.write();
        let watch_has_shown_it = last.is_some() && held.is_none() && revision <= indexer.revision;
        if !watch_has_shown_it {
            let held_at = indexer
                .entries
                .get(key)
                .filter(|_| held.is_some())
                .map_or(0, |entry| entry.revision);
            indexer.bury(key, revision.max(held_at), uid.or(held.as_deref()));
        }
        drop(indexer);
        if held.is_some() {
            self.remove(&handlers, key, revision, false);
        }
    }
}

/// A quick look that may miss an absent status, but never takes a present one for absent.
fn lacks_status(document: &Document) -> bool {
    str::from_utf8(&document.json()).is_ok_and(|json| !json.contains("\"status\""))
}

fn announce<T>(handlers: &[Weak<Handler<T>>], notification: &Notification<'_, T>) {
    handlers
        .iter()
        .filter_map(Weak::upgrade)
        .for_each(|handler| call(&handler, notification));
}

fn call<T>(handler: &Handler<T>, notification: &Notification<'_, T>) {
    if catch_unwind(AssertUnwindSafe(|| handler(notification))).is_err() {
        tracing::error!(key = %notification.key, "a handler of a cache panicked, so it missed this change");
    }
}

impl<T: Cacheable> WriteListener for Informer<T> {
    fn learn(&self, observation: &Observation<'_>) {
        match *observation {
            // The revision moves only once the handlers have run, so there is nothing to wait for.
            Observation::Exists(document) if document.revision() <= self.revision() => {}
            Observation::Exists(document) => {
                let handlers = self.handlers.lock();
                if document.revision() <= self.revision()
                    || document.kind().version() != self.kind.version()
                {
                    return;
                }
                if self.filter.matches(document) {
                    self.upsert(&handlers, document);
                } else {
                    self.indexer
                        .write()
                        .bury(document.key(), document.revision(), None);
                    self.remove_up_to(&handlers, document.key(), document.revision());
                }
            }
            Observation::Removed { key, uid, last } => self.learn_removal(key, uid, last),
            Observation::Unknown => self.request_relist(),
        }
    }

    fn cached(&self, key: &Key, wanted: TypeId) -> Option<Cached<dyn Any + Send + Sync>> {
        let indexer = (wanted == TypeId::of::<T>()).then(|| self.indexer.read())?;
        let entry = indexer
            .entries
            .get(key)
            .filter(|entry| entry.fault.is_none())?;
        Some(Cached {
            object: entry.object.get()?,
            revision: entry.revision,
            lacks_status: entry.lacks_status,
        })
    }
}

/// How current a cache is, whatever it holds.
pub(crate) trait Synced: Send + Sync {
    fn kind(&self) -> &Kind;

    /// Whether it has been listed since the last request for a relist.
    fn is_listed(&self) -> bool;

    fn until_listed(&self) -> BoxFuture<'_, ()>;

    /// Tells the new handlers of all that is there. Doing that for many at once decodes an evicted
    /// object once.
    fn replay(&self);

    /// Makes it list again.
    fn request_relist(&self);

    /// The revision up to which its handlers have heard everything.
    fn delivered(&self) -> Revision;

    /// Why its last list or watch failed.
    fn trouble(&self) -> Option<String>;
}

impl<T: Cacheable> Synced for Informer<T> {
    fn kind(&self) -> &Kind {
        &self.kind
    }

    fn is_listed(&self) -> bool {
        self.lists_done.load(Ordering::SeqCst) == self.lists_wanted.load(Ordering::SeqCst)
    }

    fn until_listed(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            loop {
                let listed = self.listed.notified();
                if self.is_listed() {
                    return;
                }
                listed.await;
            }
        })
    }

    fn replay(&self) {
        let mut handlers = self.handlers.lock();
        let mut newcomers = std::mem::take(&mut *self.newcomers.lock());
        newcomers.retain(|handler| handler.strong_count() > 0);
        if newcomers.is_empty() {
            return;
        }
        let present: Vec<_> = self.indexer.read().entries.keys().cloned().collect();
        for key in &present {
            let object = (self.indexer.read().entries.get(key)).and_then(|it| it.object.peek());
            let change = object.as_ref().map(Change::Added);
            announce(
                &newcomers,
                &Notification {
                    key,
                    revision: 0,
                    change,
                },
            );
        }
        handlers.retain(|handler| handler.strong_count() > 0);
        handlers.splice(..0, newcomers.into_iter().rev());
    }

    fn request_relist(&self) {
        self.lists_wanted.fetch_add(1, Ordering::SeqCst);
        self.relist_requested.notify_one();
    }

    fn delivered(&self) -> Revision {
        // A write of ours may be in the middle of its handlers.
        let _handlers = self.handlers.lock();
        self.revision()
    }

    fn trouble(&self) -> Option<String> {
        self.trouble.lock().clone()
    }
}
