//! Objects that were stored before their kinds had rules.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use trimtab::prelude::*;
use trimtab::resource::{Hooks, Transaction};
use trimtab::{ApiError, DeleteOptions, Kind};
use trimtab_core::backend::{Action, Backend, Effect, Patch, Write, Written};
use trimtab_store::registry::Registry;

use crate::differential::samples;

/// Hooks that do nothing until they are switched on.
struct Later(Arc<dyn Hooks>, Arc<AtomicBool>);

impl Later {
    fn on(&self) -> Option<&dyn Hooks> {
        self.1.load(Ordering::Relaxed).then_some(&*self.0)
    }
}

impl Hooks for Later {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn prepare(&self, object: &mut Value, old: Option<&Value>) {
        self.on().inspect(|hooks| hooks.prepare(object, old));
    }

    fn validate(&self, object: &Value, old: Option<&Value>, violations: &mut Violations) {
        self.on()
            .inspect(|hooks| hooks.validate(object, old, violations));
    }

    fn commit(
        &self,
        object: Option<&mut Value>,
        old: Option<&Value>,
        transaction: &mut dyn Transaction,
    ) -> Result<(), ApiError> {
        self.on()
            .map_or(Ok(()), |hooks| hooks.commit(object, old, transaction))
    }
}

struct OldStore(Registry);

impl OldStore {
    async fn with(objects: &[Value]) -> Self {
        let is_on = Arc::new(AtomicBool::new(false));
        let kinds = trimtab_api::all_kinds().into_iter().map(|kind| {
            let mut spec = kind.spec().clone();
            for hooks in spec.hooks.iter_mut().filter(|_| kind.name() != "Namespace") {
                *hooks = Arc::new(Later(hooks.clone(), is_on.clone()));
            }
            Kind::from_spec(spec)
        });
        let store = Self(Registry::in_memory(kinds.collect()).unwrap());
        for object in objects {
            store
                .write(object, Action::Create(object.clone()), None)
                .await
                .unwrap();
        }
        is_on.store(true, Ordering::Relaxed);
        store
    }

    async fn write(
        &self,
        object: &Value,
        action: Action,
        subresource: Option<&str>,
    ) -> Result<Written, ApiError> {
        let kinds = self.0.served();
        let kind = kinds
            .iter()
            .find(|kind| object["kind"] == kind.name())
            .unwrap();
        let key = kind.scoped(&Key::new(
            "default",
            object["metadata"]["name"].as_str().unwrap(),
        ));
        let mut write = Write::new(kind, key, action);
        write.subresource = subresource.map(str::to_owned);
        self.0.write(write).await
    }

    /// The stored object, or the fields that are refused.
    async fn patch(&self, object: &Value, patch: Value) -> Result<Value, Vec<String>> {
        let subresource = patch.get("status").map(|_| "status");
        match self
            .write(object, Action::Patch(Patch::Merge(patch)), subresource)
            .await
        {
            Ok(written) => Ok(written.document.unwrap().value().unwrap()),
            Err(error) => Err(error
                .violations()
                .iter()
                .map(|it| it.field.clone())
                .collect()),
        }
    }
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

#[tokio::test]
async fn those_of_every_kind_take_metadata_a_status_and_a_delete() {
    let mut objects = samples();
    objects.retain(|it| it["apiVersion"] != "autoscaling/v1");
    // Their owners do not exist, so the collector would delete them.
    objects.retain(|it| it["metadata"]["ownerReferences"].is_null());
    let kinds = trimtab_api::all_kinds().into_iter();
    let kinds = kinds.filter(|kind| !kind.spec().read_only && kind.name() != "Namespace");
    objects.extend(kinds.map(|kind| json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": {"name": "empty"}})));
    let store = OldStore::with(&objects).await;
    for object in &objects {
        let held = store
            .patch(
                object,
                json!({"metadata": {"finalizers": ["example.com/a"]}}),
            )
            .await;
        let held = held.unwrap_or_else(|fields| panic!("{object}: {fields:?}"));
        if !object["spec"].is_null() && object["kind"] != "Node" {
            assert_eq!(held["metadata"]["generation"], 1, "{object}");
        }
        if let Some(status) = object.get("status") {
            let written = store.patch(object, json!({"status": status})).await;
            assert!(written.is_ok(), "{object}: {written:?}");
        }
        store
            .write(object, Action::Delete(DeleteOptions::default()), None)
            .await
            .unwrap();
        let release = Patch::Merge(json!({"metadata": {"finalizers": null}}));
        let released = store.write(object, Action::Patch(release), None).await;
        assert_eq!(released.unwrap().effect, Effect::Removed, "{object}");
    }
}

#[tokio::test]
async fn an_update_is_refused_only_for_the_faults_that_it_adds() {
    let container = |name: &str| json!({"name": name});
    let containers = |all: Value| json!({"spec": {"template": {"spec": {"containers": all}}}});
    let claim = json!({"metadata": {"name": "data"}});
    let mut spec = containers(json!([container("a")]))["spec"].take();
    (spec["replicas"], spec["volumeClaimTemplates"]) = (json!(-1), json!([claim]));
    let set = object("apps/v1", "StatefulSet", "db", spec);
    let store = OldStore::with(std::slice::from_ref(&set)).await;

    let edited = store
        .patch(&set, json!({"spec": {"minReadySeconds": 5}}))
        .await;
    assert_eq!(
        edited.unwrap()["spec"]["podManagementPolicy"],
        "OrderedReady"
    );
    let moved = containers(json!([{"name": "b", "image": "app:1"}, container("a")]));
    store.patch(&set, moved).await.unwrap();
    for (patch, field) in [
        (
            json!({"spec": {"minReadySeconds": -1}}),
            "spec.minReadySeconds",
        ),
        (json!({"spec": {"replicas": -2}}), "spec.replicas"),
        (json!({"spec": {"serviceName": "other"}}), "spec"),
        (
            containers(json!([container("b"), container("a")])),
            "spec.template.spec.containers[0].image",
        ),
    ] {
        assert_eq!(store.patch(&set, patch).await.unwrap_err(), [field]);
    }
}

#[tokio::test]
async fn gaining_defaults_is_no_change_of_an_immutable_field() {
    let spec = |image: &str| json!({"containers": [{"name": "main", "image": image}]});
    let job = object(
        "batch/v1",
        "Job",
        "a",
        json!({"template": {"spec": spec("app:1")}}),
    );
    let pod = object("v1", "Pod", "a", spec("app:1"));
    let store = OldStore::with(&[job.clone(), pod.clone()]).await;

    let changed = store
        .patch(&job, json!({"spec": {"template": {"spec": spec("app:2")}}}))
        .await;
    assert_eq!(changed.unwrap_err(), ["spec.template"]);
    let suspended = store.patch(&job, json!({"spec": {"suspend": true}})).await;
    assert_eq!(suspended.unwrap()["spec"]["completions"], 1);
    let changed = store
        .patch(&pod, json!({"spec": {"hostname": "other"}}))
        .await;
    assert_eq!(changed.unwrap_err(), ["spec"]);
    store
        .patch(&pod, json!({"spec": spec("app:2")}))
        .await
        .unwrap();
}

#[tokio::test]
async fn a_service_keeps_its_address_and_port_or_gets_them() {
    let service = |name, address: Value| {
        let spec = json!({"type": "NodePort", "clusterIP": address, "ports": [{"port": 80, "nodePort": 80}]});
        object("v1", "Service", name, spec)
    };
    let services = [
        service("first", json!("10.96.0.1")),
        service("same", json!("10.96.0.1")),
        service("outside", json!("192.0.2.1")),
        service("without", Value::Null),
    ];
    let store = OldStore::with(&services).await;
    for service in &services {
        let edited = store
            .patch(service, json!({"spec": {"selector": {"app": "a"}}}))
            .await;
        let spec = &edited.unwrap()["spec"];
        let wanted = service["spec"]["clusterIP"].as_str().unwrap_or("10.96.");
        assert!(
            spec["clusterIP"].as_str().unwrap().starts_with(wanted),
            "{spec}"
        );
        assert_eq!(spec["ports"][0]["nodePort"], 80);
        let moved = store
            .patch(service, json!({"spec": {"clusterIP": "10.96.0.9"}}))
            .await;
        assert_eq!(moved.unwrap_err(), ["spec.clusterIPs[0]"]);
    }
}
