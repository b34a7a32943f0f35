//! What the tests of these controllers share.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use trimtab::prelude::*;
use trimtab::testing::TestCluster;
use trimtab_api::{Event, Pod, PodStatus};

use super::templates::part;

/// No scheduler has this name, so the pods stay pending until a test says otherwise.
pub(crate) const BY_HAND: &str = "by-hand";

pub(crate) fn app(nodes: u32) -> App {
    let workloads = super::bundle().kinds(trimtab_api::all_kinds());
    App::new("test")
        .with(crate::builtins())
        .with(crate::simulated_nodes(nodes))
        .with(workloads)
}

pub(crate) async fn cluster(nodes: u32) -> TestCluster {
    TestCluster::start(app(nodes)).await.unwrap()
}

pub(crate) fn at(second: u64) -> Time {
    Time::default() + Duration::from_secs(second)
}

/// With the fields of `more` added, at any depth.
pub(crate) fn merged(mut base: Value, more: Value) -> Value {
    match more {
        Value::Object(fields) if base.is_object() => {
            for (name, field) in fields {
                base[&name] = merged(base[&name].take(), field);
            }
            base
        }
        other => other,
    }
}

pub(crate) fn template(app: &str) -> Value {
    json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": "main", "image": "app:1"}]}})
}

/// A StatefulSet or a DaemonSet.
pub(crate) fn set_manifest(kind: &str, name: &str, spec: Value) -> Value {
    let base = json!({"selector": {"matchLabels": {"app": "app"}}, "template": template("app")});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": merged(base, spec)})
}

/// As a planner sees it, without a server's defaults or validation.
pub(crate) fn unchecked<K: Resource>(manifest: Value) -> K {
    let stored =
        json!({"metadata": {"namespace": "default", "uid": "owner", "creationTimestamp": at(0)}});
    serde_json::from_value(merged(manifest, stored)).unwrap()
}

pub(crate) fn ready_since(second: u64) -> PodStatus {
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": at(second)});
    part(json!({"phase": "Running", "conditions": [ready]}))
}

pub(crate) fn exited(code: i32, time: Time) -> PodStatus {
    let state = json!({"terminated": {"exitCode": code, "finishedAt": time}});
    let phase = if code == 0 { "Succeeded" } else { "Failed" };
    part(json!({"phase": phase, "containerStatuses": [{"name": "main", "state": state}]}))
}

pub(crate) async fn all<K: Resource>(cluster: &TestCluster) -> Vec<Arc<K>> {
    let list = cluster.client::<K>().list(Query::all()).await.unwrap();
    list.items.into_iter().map(Arc::new).collect()
}

pub(crate) fn names<K: Object>(objects: &[Arc<K>]) -> Vec<&str> {
    objects.iter().map(|object| object.name()).collect()
}

pub(crate) async fn edit<K: Resource>(
    cluster: &TestCluster,
    name: &str,
    edit: impl FnMut(&mut K) + Send,
) {
    let object = cluster.get::<K>(name).await.unwrap();
    cluster.client().update(&*object, edit).await.unwrap();
}

/// Ends a pod, and gives the controllers a moment that is shorter than any back-off.
pub(crate) async fn finish(cluster: &TestCluster, pod: &Pod, code: i32) {
    let ended = exited(code, Time::now());
    cluster
        .client()
        .update_status(pod, |status| status.clone_from(&ended))
        .await
        .unwrap();
    cluster.advance(Duration::from_millis(200)).await;
}

pub(crate) async fn messages(cluster: &TestCluster, reason: &str) -> Vec<String> {
    let events = all::<Event>(cluster).await;
    let mut messages: Vec<_> = events
        .iter()
        .filter(|event| event.reason == reason)
        .map(|event| event.message.clone())
        .collect();
    messages.sort();
    messages
}

pub(crate) fn ensure(holds: bool, problem: impl ToString) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| problem.to_string())
}
