//! What an operator's author relies on: the traps that are closed, and the calls that spare work.

mod admission;
mod children;
mod helpers;
mod hosting;
mod pitfalls;
mod pods;
mod restarts;
mod waking;

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use trimtab::prelude::*;
use trimtab::testing::TestCluster;

#[derive(Resource, Clone, Debug)]
#[resource(group = "example.com", version = "v1")]
struct Shop {
    metadata: ObjectMeta,
    spec: ShopSpec,
    status: ShopStatus,
}

#[data(default)]
struct ShopSpec {
    word: String,
    free: Option<Value>,
    sizes: Vec<trimtab_api::Quantity>,
}

#[data(default)]
struct ShopStatus {
    conditions: Conditions,
}

fn shop(key: &str, word: &str) -> Value {
    object(
        "example.com/v1",
        "Shop",
        key,
        json!({ "spec": { "word": word } }),
    )
}

fn config(key: &str, labels: Value) -> Value {
    let mut config = object("v1", "ConfigMap", key, json!({}));
    config["metadata"]["labels"] = labels;
    config
}

fn namespace(name: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } })
}

fn object(api_version: &str, kind: &str, key: &str, mut fields: Value) -> Value {
    let (namespace, name) = key.split_once('/').unwrap_or(("default", key));
    (fields["apiVersion"], fields["kind"]) = (api_version.into(), kind.into());
    fields["metadata"] = json!({ "namespace": namespace, "name": name });
    fields
}

/// What controllers did, in order.
#[derive(Clone, Default)]
struct Diary(Arc<Mutex<Vec<String>>>);

impl Diary {
    fn write(&self, line: impl ToString) {
        self.0.lock().push(line.to_string());
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }
}

async fn start<C: Handle>() -> (TestCluster, Diary) {
    let diary = Diary::default();
    let app = App::new("shops")
        .resource::<Shop>()
        .given(diary.clone())
        .controller::<C>();
    (TestCluster::start(app).await.unwrap(), diary)
}

/// Applies objects, and waits for the controllers.
async fn apply(cluster: &TestCluster, objects: impl IntoIterator<Item = Value>) -> Result<()> {
    for object in objects {
        cluster.apply(object).await?;
    }
    cluster.settle().await
}

async fn delete<K: Resource>(cluster: &TestCluster, key: &str) -> Result<()> {
    cluster
        .client()
        .delete(&*cluster.get::<K>(key).await?)
        .await?;
    cluster.settle().await
}
