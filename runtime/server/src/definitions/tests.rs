use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use trimtab_admission::{WriteOptions, scale_of};
use trimtab_core::backend::{
    Action, ApiReason, ApiResult, Backend, DeleteOptions, ListOptions, Patch, Write,
};
use trimtab_core::env::Task;
use trimtab_core::kinds::Lease;
use trimtab_core::resource::{Key, Kind, Resource, table};
use trimtab_fields::merge_patch;
use trimtab_store::MemoryStore;
use trimtab_store::registry::Registry;

use super::{kind, open};

const WIDGETS: &str = "widgets.example.com";

thread_local! {
    /// How many objects the follower has listed. A test runs on one thread.
    pub(super) static LISTED: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

fn version(name: &str, storage: bool) -> Value {
    let spec = json!({
        "type": "object",
        "required": ["size"],
        "properties": { "size": { "type": "integer", "maximum": 10 }, "colour": { "type": "string", "default": "red" } },
        "x-kubernetes-validations": [{ "rule": "self.size >= oldSelf.size", "message": "may only grow" }],
    });
    let status = json!({ "type": "object", "properties": { "size": { "type": "integer" } } });
    json!({
        "name": name, "served": true, "storage": storage,
        "schema": { "openAPIV3Schema": { "type": "object", "properties": { "spec": spec, "status": status } } },
        "subresources": { "status": {}, "scale": { "specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size" } },
        "additionalPrinterColumns": [{ "name": "Size", "type": "integer", "jsonPath": ".spec.size" }],
        "selectableFields": [{ "jsonPath": ".spec.colour" }],
    })
}

fn widgets() -> Value {
    let names = json!({ "kind": "Widget", "plural": "widgets", "shortNames": ["wd"] });
    let spec = json!({ "group": "example.com", "scope": "Cluster", "names": names, "versions": [version("v1", true)] });
    json!({ "metadata": { "name": WIDGETS }, "spec": spec })
}

struct Server {
    registry: Registry,
    _follower: Task,
}

impl Server {
    async fn on(store: &Arc<MemoryStore>) -> Self {
        let (registry, _follower) = open(store.clone(), vec![Lease::kind()]).await.unwrap();
        Self {
            registry,
            _follower,
        }
    }

    /// On the paused clock, a sleep ends only once the follower has nothing left to do.
    async fn write(&self, kind: &Kind, name: &str, action: Action) -> ApiResult<Value> {
        let written = self
            .registry
            .write_external(
                Write::new(kind, Key::cluster(name), action),
                &WriteOptions::default(),
            )
            .await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        written?.document.unwrap().value()
    }

    async fn create(&self, kind: &Kind, object: Value) -> ApiResult<Value> {
        self.write(kind, "", Action::Create(object)).await
    }

    async fn merge(&self, kind: &Kind, name: &str, patch: Value) -> ApiResult<Value> {
        self.write(kind, name, Action::Patch(Patch::Merge(patch)))
            .await
    }

    async fn with_widgets(store: &Arc<MemoryStore>) -> (Self, Kind) {
        let server = Self::on(store).await;
        server.create(&kind(), widgets()).await.unwrap();
        let widgets = server.registry.kind(WIDGETS).unwrap();
        (server, widgets)
    }

    async fn established(&self, name: &str) -> Value {
        let definition = self
            .registry
            .get(&kind(), &Key::cluster(name))
            .await
            .unwrap()
            .value()
            .unwrap();
        table::cell(&kind().spec().columns[0], &definition)
    }
}

fn widget(name: &str, size: i64) -> Value {
    json!({ "metadata": { "name": name }, "spec": { "size": size } })
}

#[tokio::test(start_paused = true)]
async fn a_defined_kind_prunes_defaults_validates_and_scales() {
    let (server, widgets) = Server::with_widgets(&Arc::default()).await;
    assert_eq!(server.established(WIDGETS).await, "True");

    let sent = json!({ "metadata": { "name": "a" }, "spec": { "size": 3, "shade": 1 }, "status": { "size": 1 } });
    let created = server.create(&widgets, sent).await.unwrap();
    assert_eq!(
        (&created["spec"], created.get("status")),
        (&json!({ "size": 3, "colour": "red" }), None)
    );
    assert_eq!(table::cell(&widgets.spec().columns[0], &created), 3);
    let document = server
        .registry
        .get(&widgets, &Key::cluster("a"))
        .await
        .unwrap();
    assert_eq!(
        (
            document.field("spec.colour"),
            &scale_of(&document).unwrap()["spec"]["replicas"]
        ),
        ("red", &json!(3))
    );

    let too_large = server.create(&widgets, widget("b", 11)).await.unwrap_err();
    assert_eq!(
        too_large.violations()[0].to_string(),
        "spec.size: Invalid value: 11: spec.size in body should be less than or equal to 10"
    );
    let shrunk = server
        .merge(&widgets, "a", json!({ "spec": { "size": 2 } }))
        .await
        .unwrap_err();
    assert_eq!(
        shrunk.violations()[0].to_string(),
        r#"spec: Invalid value: "object": may only grow"#
    );
}

#[tokio::test(start_paused = true)]
async fn kinds_and_their_objects_are_there_straight_after_a_restart_and_a_new_storage_version() {
    let store = Arc::default();
    let (server, widgets) = Server::with_widgets(&store).await;
    server.create(&widgets, widget("a", 3)).await.unwrap();
    let dropped = server
        .merge(
            &kind(),
            WIDGETS,
            json!({ "spec": { "versions": [version("v2", true)] } }),
        )
        .await;
    assert_eq!(
        dropped.unwrap_err().violations()[0].field,
        "status.storedVersions[0]"
    );
    let both = json!({ "spec": { "versions": [version("v1", false), version("v2", true)] } });
    assert_eq!(
        server.merge(&kind(), WIDGETS, both).await.unwrap()["status"]["storedVersions"],
        json!(["v1", "v2"])
    );
    drop(server);

    let server = Server::on(&store).await;
    let widgets = server.registry.kind(WIDGETS).unwrap();
    let object = server
        .registry
        .get(&widgets, &Key::cluster("a"))
        .await
        .unwrap()
        .value()
        .unwrap();
    assert_eq!(
        (&object["apiVersion"], &object["spec"]["size"]),
        (&json!("example.com/v2"), &json!(3))
    );
}

#[tokio::test(start_paused = true)]
async fn a_deleted_definition_waits_for_its_objects_and_leaves_nothing() {
    let (server, widgets) = Server::with_widgets(&Arc::default()).await;
    server.create(&widgets, widget("plain", 1)).await.unwrap();
    server.create(&widgets, widget("held", 1)).await.unwrap();
    server
        .merge(
            &widgets,
            "held",
            json!({ "metadata": { "finalizers": ["example.com/hold"] } }),
        )
        .await
        .unwrap();

    server
        .write(&kind(), WIDGETS, Action::Delete(DeleteOptions::default()))
        .await
        .unwrap();
    let left = server
        .registry
        .list(&widgets, ListOptions::default())
        .await
        .unwrap()
        .items;
    assert_eq!(
        left.iter()
            .map(|item| (item.key().name(), item.is_deleting()))
            .collect::<Vec<_>>(),
        [("held", true)]
    );
    assert!(
        server
            .create(&widgets, widget("late", 1))
            .await
            .unwrap_err()
            .is(ApiReason::Forbidden)
    );

    server
        .merge(
            &widgets,
            "held",
            json!({ "metadata": { "finalizers": null } }),
        )
        .await
        .unwrap();
    assert!(server.registry.kind(WIDGETS).is_none());
    server.create(&kind(), self::widgets()).await.unwrap();
    assert!(
        server
            .registry
            .list(&widgets, ListOptions::default())
            .await
            .unwrap()
            .items
            .is_empty()
    );
}

#[tokio::test(start_paused = true)]
async fn a_deleted_definition_does_not_list_all_its_objects_again_and_again() {
    const OBJECTS: usize = 100;
    let (server, widgets) = Server::with_widgets(&Arc::default()).await;
    let names: Vec<_> = (0..OBJECTS).map(|index| format!("w{index}")).collect();
    for name in &names {
        let mut held = widget(name, 1);
        held["metadata"]["finalizers"] = json!(["example.com/hold"]);
        server.create(&widgets, held).await.unwrap();
    }
    server
        .write(&widgets, "w0", Action::Delete(DeleteOptions::default()))
        .await
        .unwrap();
    server
        .write(&kind(), WIDGETS, Action::Delete(DeleteOptions::default()))
        .await
        .unwrap();
    let left = server
        .registry
        .list(&widgets, ListOptions::default())
        .await
        .unwrap()
        .items;
    assert_eq!(
        left.iter().filter(|item| item.is_deleting()).count(),
        OBJECTS
    );
    for name in &names {
        server
            .merge(
                &widgets,
                name,
                json!({ "metadata": { "finalizers": null } }),
            )
            .await
            .unwrap();
    }
    assert!(server.registry.kind(WIDGETS).is_none());
    assert!(
        LISTED.get() < 10 * OBJECTS,
        "{} objects were listed",
        LISTED.get()
    );
}

#[tokio::test(start_paused = true)]
async fn a_rewrite_stores_the_new_version_however_often_the_definition_has_changed() {
    let store = Arc::default();
    let (server, widgets) = Server::with_widgets(&store).await;
    server.create(&widgets, widget("w", 1)).await.unwrap();
    let mut old = version("v1", false);
    for is_served in [true, false] {
        old["served"] = is_served.into();
        let versions = json!({ "spec": { "versions": [old, version("v2", true)] } });
        server.merge(&kind(), WIDGETS, versions).await.unwrap();
    }
    let widgets = server.registry.kind(WIDGETS).unwrap();
    server.merge(&widgets, "w", json!({})).await.unwrap();
    let entries = trimtab_store::Store::snapshot(&*store)
        .await
        .unwrap()
        .entries;
    let stored = entries
        .iter()
        .find(|entry| entry.path.ends_with("/w"))
        .unwrap();
    assert!(
        stored
            .value
            .starts_with(br#"{"apiVersion":"example.com/v2""#),
        "{:?}",
        stored.value
    );
}

#[tokio::test(start_paused = true)]
async fn a_name_in_use_keeps_a_kind_out_until_it_is_free() {
    let store = Arc::default();
    let (server, _) = Server::with_widgets(&store).await;
    let (mut rival, name) = (widgets(), "gadgets.example.com");
    merge_patch(
        &mut rival,
        &json!({ "metadata": { "name": name }, "spec": { "names": { "kind": "Gadget", "plural": "gadgets" } } }),
    );
    server.create(&kind(), rival).await.unwrap();
    assert_eq!(server.established(name).await, "False");
    drop(server);

    let server = Server::on(&store).await;
    assert!(server.registry.kind(name).is_none() && server.registry.kind(WIDGETS).is_some());
    server
        .write(&kind(), WIDGETS, Action::Delete(DeleteOptions::default()))
        .await
        .unwrap();
    assert_eq!(server.established(name).await, "True");
}

#[tokio::test(start_paused = true)]
async fn a_definition_cannot_take_over_a_compiled_kind() {
    let server = Server::on(&Arc::default()).await;
    let (mut rival, name) = (widgets(), "leases.coordination.k8s.io");
    let metadata =
        json!({ "name": name, "annotations": { "api-approved.kubernetes.io": "unapproved" } });
    merge_patch(
        &mut rival,
        &json!({ "metadata": metadata, "spec": { "group": "coordination.k8s.io", "names": { "plural": "leases" } } }),
    );
    server.create(&kind(), rival).await.unwrap();
    assert_eq!(server.established(name).await, "False");
    server
        .write(&kind(), name, Action::Delete(DeleteOptions::default()))
        .await
        .unwrap();
    assert_eq!(server.registry.kind(name).unwrap().name(), "Lease");
}

#[tokio::test(start_paused = true)]
async fn what_is_wrong_is_refused_by_name() {
    let server = Server::on(&Arc::default()).await;
    let size = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size";
    let cases = [
        (
            "/spec",
            json!({ "conversion": { "strategy": "Webhook" } }),
            "webhookClientConfig: Required value",
        ),
        ("/spec", json!({ "scope": "World" }), "spec.scope"),
        (
            "/spec/names",
            json!({ "plural": "things" }),
            "metadata.name",
        ),
        (
            "/spec/versions/0",
            json!({ "storage": false }),
            "exactly one version",
        ),
        (
            "/spec/versions/0",
            json!({ "schema": null }),
            "openAPIV3Schema: Required value",
        ),
        (
            "/spec/versions/0",
            json!({ "selectableFields": [{ "jsonPath": ".spec" }] }),
            "selectableFields[0]",
        ),
        (
            size,
            json!({ "type": null }),
            "properties[size].type: Required",
        ),
        (size, json!({ "$ref": "#/a" }), "$ref is not supported"),
        (size, json!({ "default": 11 }), "properties[size].default"),
        (
            size,
            json!({ "oneOf": [{ "type": "integer" }] }),
            "oneOf[0].type",
        ),
        (
            size,
            json!({ "type": "array", "uniqueItems": true }),
            "uniqueItems",
        ),
        (
            size,
            json!({ "pattern": "(" }),
            "is not a regular expression",
        ),
        (
            size,
            json!({ "x-kubernetes-validations": [{ "rule": "self >" }] }),
            "compilation failed",
        ),
        (
            size,
            json!({ "pattern": "a{1001}" }),
            "properties[size].pattern",
        ),
        (
            size,
            json!({ "x-kubernetes-validations": [{ "rule": "self + ".repeat(300) + "1 > 0" }] }),
            "[0].rule",
        ),
    ];
    for (pointer, patch, wanted) in cases {
        let mut definition = widgets();
        merge_patch(definition.pointer_mut(pointer).unwrap(), &patch);
        let error = server.create(&kind(), definition).await.unwrap_err();
        assert!(
            error.is(ApiReason::Invalid) && error.to_string().contains(wanted),
            "{patch}: {error}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_conversion_webhook_gets_the_default_port() {
    let (server, mut definition) = (Server::on(&Arc::default()).await, widgets());
    let client = json!({ "service": { "namespace": "a", "name": "b" } });
    let webhook = json!({ "clientConfig": client, "conversionReviewVersions": ["v1"] });
    definition["spec"]["conversion"] = json!({ "strategy": "Webhook", "webhook": webhook });
    let created = server.create(&kind(), definition).await.unwrap();
    assert_eq!(
        created["spec"]["conversion"]["webhook"]["clientConfig"]["service"]["port"],
        443
    );
}
