//! Who owns whom, over all kinds, and which objects a change calls the collector to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use trimtab_core::backend::Document;
use trimtab_core::kinds::{Event, Namespace};
use trimtab_core::resource::meta::{FOREGROUND, ORPHAN};
use trimtab_core::resource::{Key, Kind, OwnerReference, Resource};

use super::dependents::{Dependents, Node};
use super::is_terminating_namespace;
use crate::cache::{Caches, Informer, Notification, Subscription, Synced};
use crate::controller::queue::{Cause, Queue};

type Informers = BTreeMap<Arc<str>, Arc<Informer<Document>>>;

pub(super) struct Graph {
    caches: Arc<Caches>,
    queue: Arc<Queue<Node>>,
    informers: RwLock<Arc<Informers>>,
    /// Locked for as long as the informers are being exchanged.
    subscriptions: Mutex<BTreeMap<Arc<str>, Subscription>>,
    dependents: Mutex<Dependents>,
    /// The uids of the deleted namespaces in which every object has been deleted too.
    pub(super) swept: Mutex<BTreeSet<String>>,
}

impl Graph {
    pub(super) fn new(caches: Arc<Caches>, queue: Arc<Queue<Node>>) -> Arc<Self> {
        let (informers, subscriptions, dependents, swept) = Default::default();
        Arc::new(Self {
            caches,
            queue,
            informers,
            subscriptions,
            dependents,
            swept,
        })
    }

    /// Follows these kinds and no others. As in Kubernetes, events neither own nor are collected.
    ///
    /// A kind whose definition has changed gets a new informer, since the old one may read a
    /// version that is gone.
    pub(super) fn follow(self: &Arc<Self>, served: &[Kind]) {
        let mut subscriptions = self.subscriptions.lock();
        let earlier = self.informers.read().clone();
        let informer_for = |kind: &Kind| {
            let unchanged = earlier
                .get(kind.id())
                .filter(|informer| std::ptr::eq(informer.kind.spec(), kind.spec()));
            unchanged
                .cloned()
                .unwrap_or_else(|| self.caches.unshared(kind))
        };
        let wanted = served
            .iter()
            .filter(|kind| !kind.spec().read_only && **kind != Event::kind());
        let wanted: Arc<Informers> = Arc::new(
            wanted
                .map(|kind| (kind.id().into(), informer_for(kind)))
                .collect(),
        );
        *self.informers.write() = wanted.clone();
        for (id, informer) in difference(&earlier, &wanted) {
            let objects = informer.list(None);
            subscriptions.remove(id);
            self.caches.forget(informer);
            // Any of them may be deleted before the next informer lists, so all that waits for them
            // must look again.
            for object in objects {
                self.hear(
                    Node {
                        kind: id.clone(),
                        key: object.key().clone(),
                    },
                    Some(&object),
                    None,
                );
            }
        }
        for (id, informer) in difference(&wanted, &earlier) {
            let (graph, kind) = (Arc::downgrade(self), id.clone());
            let hear = move |notification: &Notification<'_, Document>| {
                if let Some((graph, change)) = graph.upgrade().zip(notification.change) {
                    graph.hear(
                        Node {
                            kind: kind.clone(),
                            key: notification.key.clone(),
                        },
                        change.before(),
                        change.after(),
                    );
                }
            };
            subscriptions.insert(id.clone(), informer.subscribe(hear));
        }
    }

    fn hear(&self, node: Node, before: Option<&Arc<Document>>, after: Option<&Arc<Document>>) {
        let [old_owners, new_owners] =
            [before, after].map(|state| state.map_or(&[][..], |object| object.owners()));
        if old_owners != new_owners {
            self.dependents.lock().relink(&node, old_owners, new_owners);
            // Relinked first, so that an owner's deletion is either seen here or finds this
            // dependent.
            if new_owners
                .iter()
                .any(|owner| !self.is_surely_alive(owner, &node.key))
            {
                self.wake(&node);
            }
            let waiting = old_owners
                .iter()
                .filter_map(|owner| self.owner(owner, &node.key));
            waiting
                .filter(|(_, owner)| owner.is_deleting())
                .for_each(|(owner, _)| self.wake(&owner));
        }
        match (before, after) {
            (_, Some(object))
                if waits_for_dependents(object) || is_terminating_namespace(object) =>
            {
                self.wake(&node);
                if deletes_dependents(object)
                    && !before.is_some_and(|before| deletes_dependents(before))
                {
                    self.wake_dependents(object);
                }
            }
            (Some(object), None) => {
                self.queue.forget(&node);
                self.wake_dependents(object);
                if is_terminating_namespace(object) {
                    self.swept.lock().remove(object.uid());
                }
                let namespace = Node {
                    kind: Namespace::kind().id().into(),
                    key: Key::cluster(node.key.namespace()),
                };
                if self
                    .get(&namespace)
                    .is_some_and(|namespace| namespace.is_deleting())
                {
                    self.wake(&namespace);
                }
            }
            _ => {}
        }
    }

    fn wake(&self, node: &Node) {
        self.queue.wake(node, Cause::default());
    }

    fn wake_dependents(&self, owner: &Document) {
        let nodes = self.dependents.lock().all(owner.uid());
        nodes.iter().for_each(|node| self.wake(node));
    }

    pub(super) fn dependents(&self, owner: &Document) -> Vec<Document> {
        let nodes = self.dependents.lock().all(owner.uid());
        nodes.iter().filter_map(|node| self.get(node)).collect()
    }

    /// The first dependent that holds up a deletion in the foreground.
    pub(super) fn blocker(&self, owner: &Document) -> Option<Document> {
        let next = |after: Option<&Node>| self.dependents.lock().next_blocking(owner.uid(), after);
        // The uid alone would let an object of any namespace hold it up.
        let blocks = |reference: &OwnerReference, dependent: &Key| {
            let is_owner =
                |(kind, node): (Kind, Node)| kind == *owner.kind() && node.key == *owner.key();
            reference.uid == owner.uid()
                && reference.block_owner_deletion
                && self.locate(reference, dependent).is_some_and(is_owner)
        };
        let nodes = std::iter::successors(next(None), |node| next(Some(node)));
        nodes
            .filter_map(|node| self.get(&node))
            .find(|found| found.owners().iter().any(|each| blocks(each, found.key())))
    }

    pub(super) fn get(&self, node: &Node) -> Option<Document> {
        #[cfg(test)]
        super::tests::count_reads(1);
        self.informers
            .read()
            .get(&node.kind)?
            .get(&node.key)
            .map(Arc::unwrap_or_clone)
    }

    pub(super) fn kind(&self, node: &Node) -> Option<Kind> {
        Some(self.informers.read().get(&node.kind)?.kind.clone())
    }

    /// Where an owner would be. `None` if that cannot be known, and then it counts as alive.
    pub(super) fn locate(&self, owner: &OwnerReference, dependent: &Key) -> Option<(Kind, Node)> {
        let group = owner
            .api_version
            .rsplit_once('/')
            .map_or("", |(group, _)| group);
        let informers = self.informers.read();
        let (id, informer) = informers
            .iter()
            .find(|(_, i)| i.kind.name() == owner.kind && i.kind.group() == group)?;
        let key = match informer.kind.is_namespaced() {
            true if dependent.namespace().is_empty() => return None,
            true => dependent.sibling(&owner.name),
            false => Key::cluster(&owner.name),
        };
        Some((
            informer.kind.clone(),
            Node {
                kind: id.clone(),
                key,
            },
        ))
    }

    fn owner(&self, owner: &OwnerReference, dependent: &Key) -> Option<(Node, Document)> {
        let (_, node) = self.locate(owner, dependent)?;
        let object = self.get(&node).filter(|object| object.uid() == owner.uid)?;
        Some((node, object))
    }

    pub(super) fn has_not_seen(&self, owner: &OwnerReference, dependent: &Key) -> bool {
        self.locate(owner, dependent).is_some() && self.owner(owner, dependent).is_none()
    }

    fn is_surely_alive(&self, owner: &OwnerReference, dependent: &Key) -> bool {
        self.owner(owner, dependent)
            .is_some_and(|(_, owner)| !waits_for_dependents(&owner))
    }

    /// Reads the graph once it shows every change made before this call.
    pub(super) async fn when_current<T>(&self, read: impl FnOnce() -> T) -> T {
        let backend = self.caches.cluster().backend();
        loop {
            let informers = self.informers.read().clone();
            let are_followed = || Arc::ptr_eq(&informers, &self.informers.read());
            for informer in informers.values() {
                let target = backend.last_change(&informer.kind).unwrap_or(0);
                while (!informer.is_listed() || informer.delivered() < target) && are_followed() {
                    tokio::time::sleep(Duration::from_millis(2)).await;
                }
            }
            let _no_exchange = self.subscriptions.lock();
            if are_followed() {
                return read();
            }
        }
    }
}

/// On a replica that no longer leads, nobody would replace the informer of a kind that changes or
/// goes.
impl Drop for Graph {
    fn drop(&mut self) {
        self.informers
            .get_mut()
            .values()
            .for_each(|informer| self.caches.forget(informer));
    }
}

fn difference<'a>(
    these: &'a Informers,
    others: &'a Informers,
) -> impl Iterator<Item = (&'a Arc<str>, &'a Arc<Informer<Document>>)> {
    these.iter().filter(|(id, informer)| {
        others
            .get(*id)
            .is_none_or(|other| !Arc::ptr_eq(informer, other))
    })
}

fn waits_for_dependents(object: &Document) -> bool {
    object.is_deleting() && (object.has_finalizer(FOREGROUND) || object.has_finalizer(ORPHAN))
}

fn deletes_dependents(object: &Document) -> bool {
    waits_for_dependents(object) && !object.has_finalizer(ORPHAN)
}
