//! What the tests of the control plane's controllers share.

use serde_json::Value;
use trimtab::prelude::*;
use trimtab::testing::TestCluster;
use trimtab::{Cluster, HasStatus};

pub(crate) fn app(simulated_nodes: u32) -> App {
    App::new("test")
        .with(crate::control_plane())
        .with(crate::simulated_nodes(simulated_nodes))
}

pub(crate) async fn start(app: App) -> TestCluster {
    let cluster = TestCluster::start(app).await.unwrap();
    cluster.settle().await.unwrap();
    cluster
}

/// `fields` are those beside the metadata, which they may add to.
pub(crate) fn manifest<K: Resource>(name: &str, mut fields: Value) -> Value {
    let kind = K::kind();
    (fields["apiVersion"], fields["kind"]) = (kind.api_version().into(), kind.name().into());
    fields["metadata"]["name"] = name.into();
    fields
}

/// It has the label `app=web`.
pub(crate) fn pod(name: &str, mut spec: Value) -> Value {
    if spec["containers"].is_null() {
        spec["containers"] = json!([{"name": "main", "image": "app:1"}]);
    }
    let fields = json!({"metadata": {"labels": {"app": "web"}}, "spec": spec});
    manifest::<trimtab_api::Pod>(name, fields)
}

/// It is named `web`, and its pods have the label `app=web`.
pub(crate) fn deployment(replicas: u32) -> Value {
    let template = json!({
        "metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [{"name": "main", "image": "app:1"}]},
    });
    let selector = json!({"matchLabels": {"app": "web"}});
    let spec = json!({"replicas": replicas, "selector": selector, "template": template});
    manifest::<trimtab_api::Deployment>("web", json!({"spec": spec}))
}

/// Applies the objects, and gives the keys that then wait, one a line.
pub(crate) async fn apply(
    cluster: &TestCluster,
    objects: impl IntoIterator<Item = Value>,
) -> String {
    for object in objects {
        cluster.apply(object).await.unwrap();
    }
    waiting(cluster).await
}

pub(crate) async fn waiting(cluster: &TestCluster) -> String {
    cluster.until_quiet().await.unwrap().join("\n")
}

pub(crate) async fn get<K: Resource>(cluster: &Cluster, key: &str) -> K {
    let found = cluster.client::<K>().get(key).await.unwrap();
    K::clone(&found.unwrap_or_else(|| panic!("there is no {} {key}", K::kind().name())))
}

pub(crate) async fn all<K: Resource>(cluster: &Cluster) -> Vec<K> {
    cluster.client().list(Query::all()).await.unwrap().items
}

pub(crate) async fn edit<K: Resource>(
    cluster: &Cluster,
    key: &str,
    edit: impl FnMut(&mut K) + Send,
) {
    let object = get(cluster, key).await;
    cluster.client().update(&object, edit).await.unwrap();
}

pub(crate) async fn edit_status<K: HasStatus>(
    cluster: &Cluster,
    key: &str,
    edit: impl FnMut(&mut K::Status) + Send,
) {
    let object: K = get(cluster, key).await;
    cluster.client().update_status(&object, edit).await.unwrap();
}

pub(crate) async fn delete<K: Resource>(cluster: &Cluster, key: &str) {
    let object: K = get(cluster, key).await;
    cluster.client().delete(&object).await.unwrap();
}

/// Sets a simulated pod's behavior.
pub(crate) fn simulate(value: &str) -> impl Fn(&mut trimtab_api::Pod) + Clone + use<> {
    let value = value.to_owned();
    move |pod| {
        let annotations = &mut pod.metadata.annotations;
        annotations.insert("trimtab.dev/simulate".to_owned(), value.clone());
    }
}
