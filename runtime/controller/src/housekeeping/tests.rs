use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use trimtab_core::backend::{
    Action, Backend, DeleteOptions, Document, ListOptions, Patch, Propagation, Write,
};
use trimtab_core::env::Task;
use trimtab_core::kinds::{Lease, Namespace};
use trimtab_core::resource::{Key, Kind, Resource};
use trimtab_store::MemoryStore;
use trimtab_store::registry::Registry;

use crate::client::Cluster;
use crate::controller::{Givens, Manager};

const WIDGETS: &str = "widgets.example.com";

thread_local! {
    static READS: Cell<usize> = const { Cell::new(0) };
}

/// Counts the objects that housekeeping looks at. A test runs on one thread.
pub(super) fn count_reads(count: usize) {
    READS.set(READS.get() + count);
}

struct Server {
    registry: Registry,
    manager: Manager,
    _follower: Task,
}

/// On the paused clock, a sleep ends only once nothing is left to do.
async fn rest() {
    tokio::time::sleep(Duration::from_secs(3)).await;
}

impl Server {
    async fn start() -> Self {
        let (store, kinds) = (
            Arc::new(MemoryStore::default()),
            vec![Lease::kind(), Namespace::kind()],
        );
        let (registry, _follower) = trimtab_server::definitions::open(store, kinds)
            .await
            .unwrap();
        let cluster = Cluster::new(Arc::new(registry.clone()), None);
        let manager =
            Manager::new(cluster, vec![super::registration()], Givens::default()).unwrap();
        manager.start().unwrap();
        let server = Self {
            registry,
            manager,
            _follower,
        };
        server
            .write(
                &Namespace::kind(),
                Key::cluster("plot"),
                Action::Create(json!({})),
            )
            .await;
        server
    }

    async fn write(&self, kind: &Kind, key: Key, action: Action) -> Option<Document> {
        self.registry
            .write(Write::new(kind, key, action))
            .await
            .unwrap()
            .document
    }

    async fn create(&self, kind: &Kind, name: &str, metadata: Value) -> Document {
        self.write(
            kind,
            Key::new("plot", name),
            Action::Create(json!({ "metadata": metadata })),
        )
        .await
        .unwrap()
    }

    async fn delete(&self, kind: &Kind, key: Key, propagation: Propagation) {
        let mut options = DeleteOptions::default();
        options.propagation = Some(propagation);
        self.write(kind, key, Action::Delete(options)).await;
    }

    async fn release(&self, kind: &Kind, name: &str) {
        let patch = Patch::Merge(json!({ "metadata": { "finalizers": null } }));
        self.write(kind, Key::new("plot", name), Action::Patch(patch))
            .await;
    }

    async fn all(&self, kind: &Kind) -> Vec<Document> {
        self.registry
            .list(kind, ListOptions::default())
            .await
            .unwrap()
            .items
    }

    fn definitions(&self) -> Kind {
        self.registry
            .kind("customresourcedefinitions.apiextensions.k8s.io")
            .unwrap()
    }

    fn widgets(&self) -> Kind {
        self.registry.kind(WIDGETS).unwrap()
    }

    async fn define(&self, version: &str) {
        let names = json!({ "kind": "Widget", "plural": "widgets" });
        let spec = json!({ "group": "example.com", "scope": "Namespaced", "names": names, "versions": versions(&[version]) });
        self.write(
            &self.definitions(),
            Key::cluster(WIDGETS),
            Action::Create(json!({ "spec": spec })),
        )
        .await;
        rest().await;
    }

    async fn redefine(&self, versions: Value) {
        let patch = Patch::Merge(json!({ "spec": { "versions": versions } }));
        self.write(
            &self.definitions(),
            Key::cluster(WIDGETS),
            Action::Patch(patch),
        )
        .await;
        rest().await;
    }

    /// By the steps that Kubernetes documents.
    async fn move_from_v1_to_v2(&self) {
        self.redefine(versions(&["v1", "v2"])).await;
        for widget in self.all(&self.widgets()).await {
            self.write(
                widget.kind(),
                widget.key().clone(),
                Action::Patch(Patch::Merge(json!({}))),
            )
            .await;
        }
        let stored = Action::Patch(Patch::Merge(
            json!({ "status": { "storedVersions": ["v2"] } }),
        ));
        let write = Write::new(&self.definitions(), Key::cluster(WIDGETS), stored);
        self.registry
            .write(Write {
                subresource: Some("status".to_owned()),
                ..write
            })
            .await
            .unwrap();
        self.redefine(versions(&["v2"])).await;
    }
}

/// The last is the storage version.
fn versions(names: &[&str]) -> Value {
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let version = |name| json!({ "name": name, "served": true, "storage": Some(name) == names.last(), "schema": schema });
    names.iter().map(version).collect()
}

fn owned_by(owner: &Document, finalizers: &[&str]) -> Value {
    let reference = json!({
        "apiVersion": owner.kind().api_version(), "kind": owner.kind().name(),
        "name": owner.key().name(), "uid": owner.uid(), "blockOwnerDeletion": true,
    });
    json!({ "ownerReferences": [reference], "finalizers": finalizers })
}

#[tokio::test(start_paused = true)]
async fn objects_own_and_are_collected_after_their_version_is_retired() {
    let (server, leases) = (Server::start().await, Lease::kind());
    server.define("v1").await;
    let root = server.create(&leases, "root", json!({})).await;
    let widget = server
        .create(&server.widgets(), "widget", owned_by(&root, &[]))
        .await;
    server
        .create(&leases, "leaf", owned_by(&widget, &["example.com/hold"]))
        .await;
    server.move_from_v1_to_v2().await;
    assert!(
        server
            .all(&leases)
            .await
            .iter()
            .all(|lease| !lease.is_deleting())
    );

    server
        .delete(&leases, root.key().clone(), Propagation::Foreground)
        .await;
    rest().await;
    assert_eq!(
        (
            server.all(&leases).await.len(),
            server.all(&server.widgets()).await.len()
        ),
        (2, 1)
    );
    server.release(&leases, "leaf").await;
    rest().await;
    assert_eq!(
        (
            server.all(&leases).await.len(),
            server.all(&server.widgets()).await.len()
        ),
        (0, 0)
    );
    assert_eq!(server.manager.troubles(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_definition_takes_the_dependents_of_its_objects_and_may_return_in_another_version()
 {
    let (server, leases) = (Server::start().await, Lease::kind());
    for version in ["v1", "v2"] {
        server.define(version).await;
        let widget = server.create(&server.widgets(), "widget", json!({})).await;
        server.create(&leases, "leaf", owned_by(&widget, &[])).await;
        rest().await;
        server
            .delete(
                &server.definitions(),
                Key::cluster(WIDGETS),
                Propagation::Background,
            )
            .await;
        rest().await;
        assert!(server.all(&leases).await.is_empty() && server.registry.kind(WIDGETS).is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn a_former_leader_is_not_troubled_by_a_definition_that_changes() {
    let server = Server::start().await;
    server.define("v1").await;
    server.create(&server.widgets(), "widget", json!({})).await;
    server.manager.abort();
    server.move_from_v1_to_v2().await;
    server
        .delete(
            &server.definitions(),
            Key::cluster(WIDGETS),
            Propagation::Background,
        )
        .await;
    rest().await;
    assert_eq!(server.manager.troubles(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_deletion_reads_each_object_a_few_times_however_slowly_they_go() {
    const OBJECTS: usize = 200;
    let (leases, owner) = (Lease::kind(), Key::new("plot", "owner"));
    for (kind, key, propagation) in [
        (
            Namespace::kind(),
            Key::cluster("plot"),
            Propagation::Background,
        ),
        (Lease::kind(), owner.clone(), Propagation::Foreground),
        (Lease::kind(), owner, Propagation::Orphan),
    ] {
        let server = Server::start().await;
        let held = owned_by(
            &server.create(&leases, "owner", json!({})).await,
            &["example.com/hold"],
        );
        for index in 0..OBJECTS {
            server
                .create(&leases, &format!("l{index}"), held.clone())
                .await;
        }
        // The first in the order of keys, which must not pass for a sign that the others are
        // deleted too.
        server
            .delete(&leases, Key::new("plot", "l0"), Propagation::Background)
            .await;
        rest().await;
        READS.set(0);
        server.delete(&kind, key.clone(), propagation).await;
        rest().await;
        let is_orphaning = propagation == Propagation::Orphan;
        let is_tended = |lease: &Document| {
            if is_orphaning {
                lease.owners().is_empty()
            } else {
                lease.is_deleting()
            }
        };
        assert!(server.all(&leases).await.iter().all(is_tended));
        for index in 0..OBJECTS {
            assert_eq!(
                server.registry.get(&kind, &key).await.is_ok(),
                !is_orphaning
            );
            server.release(&leases, &format!("l{index}")).await;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        rest().await;
        assert!(server.registry.get(&kind, &key).await.is_err());
        assert!(
            READS.get() < 20 * OBJECTS,
            "{} reads for {key} with {propagation:?}",
            READS.get()
        );
    }
}
