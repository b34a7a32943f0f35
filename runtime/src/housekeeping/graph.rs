//! Who owns whom, over all kinds, and which objects a change calls the collector to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use super::collector::{FOREGROUND, ORPHAN};
use super::namespaces;
use crate::backend::{Document, Filter};
use crate::cache::{Caches, Informer, Notice, Subscription, Synced};
use crate::controller::queue::{Cause, Queue};
use crate::kinds::{Event, Namespace};
use crate::resource::{Key, Kind, OwnerReference, Resource};

/// An object of any kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Node {
    kind: Arc<str>,
    pub(super) key: Key,
}

pub(super) struct Graph {
    caches: Arc<Caches>,
    queue: Arc<Queue<Node>>,
    informers: RwLock<BTreeMap<Arc<str>, Arc<Informer<Document>>>>,
    subscriptions: Mutex<BTreeMap<Arc<str>, Subscription>>,
    /// By the owner's uid.
    dependents: Mutex<BTreeMap<String, BTreeSet<Node>>>,
}

impl Graph {
    pub(super) fn new(caches: Arc<Caches>, queue: Arc<Queue<Node>>) -> Arc<Self> {
        let (informers, subscriptions, dependents) = Default::default();
        Arc::new(Self { caches, queue, informers, subscriptions, dependents })
    }

    /// Follows these kinds and no others. As in Kubernetes, events neither own nor are collected.
    pub(super) fn follow(self: &Arc<Self>, served: &[Kind]) {
        let wanted = served.iter().filter(|kind| !kind.spec().read_only && **kind != Event::kind());
        let wanted: BTreeMap<Arc<str>, _> =
            wanted.map(|kind| (kind.id().into(), self.caches.informer(kind, Filter::default()))).collect();
        let earlier = std::mem::replace(&mut *self.informers.write(), wanted.clone());
        let mut subscriptions = self.subscriptions.lock();
        for (id, informer) in earlier.iter().filter(|(id, _)| !wanted.contains_key(*id)) {
            subscriptions.remove(id);
            self.caches.forget(&informer.kind);
        }
        for (id, informer) in wanted.into_iter().filter(|(id, _)| !earlier.contains_key(id)) {
            let (graph, kind) = (Arc::downgrade(self), id.clone());
            let hear = move |notice: &Notice<'_, Document>| {
                if let Some(graph) = graph.upgrade() {
                    graph.hear(Node { kind: kind.clone(), key: notice.key.clone() }, notice);
                }
            };
            subscriptions.insert(id, informer.subscribe(hear));
        }
    }

    fn hear(&self, node: Node, notice: &Notice<'_, Document>) {
        let Some(change) = notice.change else { return };
        let (before, after) = (change.before(), change.after());
        let [old_owners, new_owners] = [before, after].map(|state| state.map_or(&[][..], |object| object.owners()));
        if old_owners != new_owners {
            self.relink(&node, old_owners, new_owners);
            // Relinked first, so that an owner's deletion is either seen here or finds this dependent.
            if new_owners.iter().any(|owner| !self.is_surely_alive(owner, &node.key)) {
                self.wake(&node);
            }
            let waiting = old_owners.iter().filter_map(|owner| self.owner(owner, &node.key));
            waiting.filter(|(_, owner)| owner.is_deleting()).for_each(|(owner, _)| self.wake(&owner));
        }
        match (before, after) {
            (_, Some(object)) if waits_for_dependents(object) || namespaces::is_terminating(object) => self.wake(&node),
            (Some(object), None) => {
                self.queue.forget(&node);
                self.wake_dependents(object);
                let namespace = Node { kind: Namespace::kind().id().into(), key: Key::cluster(node.key.namespace()) };
                if self.get(&namespace).is_some_and(|namespace| namespace.is_deleting()) {
                    self.wake(&namespace);
                }
            }
            _ => {}
        }
    }

    fn relink(&self, node: &Node, old: &[OwnerReference], new: &[OwnerReference]) {
        let mut dependents = self.dependents.lock();
        for owner in old {
            if dependents.get_mut(&owner.uid).is_some_and(|nodes| nodes.remove(node) && nodes.is_empty()) {
                dependents.remove(&owner.uid);
            }
        }
        for owner in new {
            dependents.entry(owner.uid.clone()).or_default().insert(node.clone());
        }
    }

    fn wake(&self, node: &Node) {
        self.queue.wake(node, Cause::default());
    }

    fn dependent_nodes(&self, owner: &Document) -> Vec<Node> {
        self.dependents.lock().get(owner.uid()).into_iter().flatten().cloned().collect()
    }

    pub(super) fn wake_dependents(&self, owner: &Document) {
        self.dependent_nodes(owner).iter().for_each(|node| self.wake(node));
    }

    pub(super) fn dependents(&self, owner: &Document) -> Vec<Document> {
        self.dependent_nodes(owner).iter().filter_map(|node| self.get(node)).collect()
    }

    pub(super) fn get(&self, node: &Node) -> Option<Document> {
        self.informers.read().get(&node.kind)?.get(&node.key).map(Arc::unwrap_or_clone)
    }

    pub(super) fn kind(&self, node: &Node) -> Option<Kind> {
        Some(self.informers.read().get(&node.kind)?.kind.clone())
    }

    /// Where an owner would be. `None` if that cannot be known, and then it counts as alive.
    pub(super) fn locate(&self, owner: &OwnerReference, dependent: &Key) -> Option<(Kind, Node)> {
        let group = owner.api_version.rsplit_once('/').map_or("", |(group, _)| group);
        let informers = self.informers.read();
        let (id, informer) = informers.iter().find(|(_, i)| i.kind.name() == owner.kind && i.kind.group() == group)?;
        let key = match informer.kind.is_namespaced() {
            true if dependent.namespace().is_empty() => return None,
            true => dependent.sibling(&owner.name),
            false => Key::cluster(&owner.name),
        };
        Some((informer.kind.clone(), Node { kind: id.clone(), key }))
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
        self.owner(owner, dependent).is_some_and(|(_, owner)| !waits_for_dependents(&owner))
    }

    /// Waits until the graph shows every change made before this call.
    pub(super) async fn catch_up(&self) {
        let backend = self.caches.cluster().backend();
        let informers: Vec<_> = self.informers.read().values().cloned().collect();
        for informer in informers {
            let target = backend.last_change(&informer.kind).unwrap_or(0);
            let is_followed = || self.informers.read().contains_key(informer.kind.id());
            while (!informer.is_listed() || informer.delivered() < target) && is_followed() {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        }
    }
}

fn waits_for_dependents(object: &Document) -> bool {
    object.is_deleting() && (object.has_finalizer(FOREGROUND) || object.has_finalizer(ORPHAN))
}
