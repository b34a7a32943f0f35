//! Faults in authoring that other operators have shipped.

use trimtab::Cluster;
use trimtab_api::{Deployment, Secret, StatefulSet};

use super::*;
use crate::support::Kubernetes;

#[derive(Controller)]
#[controller(resource = Shop, labels = "scan=yes", finalizer = "example.com/scan")]
struct Scanner {
    #[controller(given)]
    diary: Diary,
}

impl Handle for Scanner {
    async fn handle(&self, _: &Shop) -> Result<Outcome> {
        Ok(Outcome::done())
    }

    async fn finalize(&self, shop: &Shop) -> Result<Outcome> {
        self.diary.write(shop.name());
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn an_object_that_lost_its_label_is_still_finalized() -> Result<()> {
    let (mut cluster, diary) = start::<Scanner>().await;
    for (name, restarts) in [("a", false), ("b", true)] {
        let mut labelled = shop(name, "");
        labelled["metadata"]["labels"] = json!({ "scan": "yes" });
        apply(&cluster, [labelled]).await?;
        apply(&cluster, [shop(name, "")]).await?;
        let unlabelled = cluster.get::<Shop>(name).await?;
        assert!(unlabelled.metadata.labels.is_empty() && unlabelled.metadata.finalizers.len() == 1);
        if restarts {
            cluster.restart()?;
        }
        delete::<Shop>(&cluster, name).await?;
        assert!(cluster.get::<Shop>(name).await.is_err());
        assert_eq!(diary.take(), [name]);
    }
    Ok(())
}

#[test]
fn a_default_hook_keeps_each_items_unmodelled_fields() {
    #[derive(Resource, Clone)]
    #[resource(group = "example.com", version = "v1", default = fill)]
    struct Queue {
        metadata: ObjectMeta,
        items: Vec<Item>,
    }
    #[data(default)]
    struct Item {
        size: u32,
    }
    fn fill(queue: &mut Queue) {
        match queue.metadata.name.as_str() {
            "append" => queue.items.push(Item { size: 9 }),
            "prepend" => queue.items.insert(0, Item { size: 9 }),
            "reverse" => queue.items.reverse(),
            "remove" => drop(queue.items.remove(0)),
            _ => {
                queue.items.iter_mut().for_each(|item| item.size += 10);
                queue.items.push(Item { size: 9 });
            }
        }
    }
    let (a, b, new) = (
        json!({ "size": 1, "x": "a" }),
        json!({ "size": 2, "x": "b" }),
        json!({ "size": 9 }),
    );
    for (name, expected) in [
        ("append", json!([a, b, new])),
        ("prepend", json!([new, a, b])),
        ("reverse", json!([b, a])),
        ("remove", json!([b])),
        (
            "edit-and-append",
            json!([{ "size": 11, "x": "a" }, { "size": 12, "x": "b" }, new]),
        ),
    ] {
        let mut queue = json!({ "metadata": { "name": name }, "items": [a, b] });
        Queue::kind().spec().hooks[0].prepare(&mut queue, None);
        assert_eq!(queue["items"], expected, "{name}");
    }
}

async fn writes_mean_what_they_say(cluster: &Cluster) -> Result<()> {
    let stored = async |kind: trimtab::Kind, path: &str| {
        cluster
            .dynamic(&kind)
            .get("a")
            .await
            .unwrap()
            .unwrap()
            .at(path)
            .clone()
    };
    let named = |mut fields: Value| {
        fields["metadata"] = json!({ "name": "a" });
        fields
    };

    let (shops, free) = (
        Shop::client(cluster),
        json!({ "limits": { "cpu": null, "memory": "1Gi" } }),
    );
    let shop = shops
        .apply(named(
            json!({ "spec": { "word": null, "free": free, "sizes": ["1000m", "0.5", 2] } }),
        ))
        .await?;
    assert_eq!(stored(Shop::kind(), "spec.free").await, free);
    for free in [
        json!({ "limits": { "cpu": null, "memory": null }, "list": [{ "a": null }] }),
        json!({ "limits": {} }),
    ] {
        shops
            .update(&shop, |shop| shop.spec.free = Some(free.clone()))
            .await?;
        assert_eq!(stored(Shop::kind(), "spec.free").await, free);
    }
    assert_eq!(
        stored(Shop::kind(), "spec.sizes").await,
        json!(["1000m", "0.5", 2])
    );

    for key in ["old", "new"] {
        let secret = Secret::client(cluster)
            .apply(named(json!({ "stringData": { key: "x" } })))
            .await?;
        assert_eq!(json!(secret.data), json!({ key: "eA==" }));
    }

    let workload = |field: &str, strategy: Option<&str>| {
        let (labels, containers) = (
            json!({ "app": "a" }),
            json!([{ "name": "a", "image": "a" }]),
        );
        let template =
            json!({ "metadata": { "labels": labels }, "spec": { "containers": containers } });
        named(
            json!({ "spec": { "selector": { "matchLabels": labels }, "template": template, field: strategy.map(|it| json!({ "type": it })) } }),
        )
    };
    for is_set in [false, true, false] {
        Deployment::client(cluster)
            .apply(workload("strategy", is_set.then_some("Recreate")))
            .await?;
        StatefulSet::client(cluster)
            .apply(workload("updateStrategy", is_set.then_some("OnDelete")))
            .await?;
        let types = [
            stored(Deployment::kind(), "spec.strategy.type").await,
            stored(StatefulSet::kind(), "spec.updateStrategy.type").await,
        ];
        assert_eq!(
            types,
            if is_set {
                ["Recreate", "OnDelete"]
            } else {
                ["RollingUpdate"; 2]
            }
        );
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn nulls_quantities_string_data_and_strategies_are_stored_as_meant() -> Result<()> {
    writes_mean_what_they_say(&*TestCluster::start(App::new("shops").resource::<Shop>()).await?)
        .await
}

#[tokio::test]
async fn they_are_the_same_on_kubernetes() -> Result<()> {
    let Some(kubernetes) = Kubernetes::start() else {
        return Ok(());
    };
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let versions = json!([{ "name": "v1", "served": true, "storage": true, "schema": schema }]);
    let spec = json!({ "group": "example.com", "scope": "Namespaced", "names": { "kind": "Shop", "plural": "shops" }, "versions": versions });
    let definition = json!({ "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": { "name": "shops.example.com" }, "spec": spec });
    kubernetes.kubectl(&["apply", "-f", "-"], &definition.to_string());
    kubernetes.kubectl(
        &[
            "wait",
            "--for=condition=Established",
            "crd/shops.example.com",
        ],
        "",
    );
    let backend =
        trimtab_kube::Kubernetes::connect(Some(&kubernetes.kubeconfig()), "shops").await?;
    writes_mean_what_they_say(&Cluster::new(Arc::new(backend), None)).await
}

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
struct Pool {
    metadata: ObjectMeta,
    spec: PoolSpec,
}

#[data(default)]
struct PoolSpec {
    #[field(min = 1)]
    worker_count: u32,
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_kubernetes_would_refuse_works_on_a_store() -> Result<()> {
    let cluster = TestCluster::start(App::new("test").resource::<Pool>()).await?;
    cluster
        .apply(
            "{apiVersion: example.com/v1, kind: Pool, metadata: {name: a}, spec: {workerCount: 2}}",
        )
        .await?;
    assert_eq!(cluster.get::<Pool>("a").await?.spec.worker_count, 2);
    Ok(())
}

#[test]
fn a_test_cluster_warns_of_such_a_kind_even_if_the_test_passes() -> Result<()> {
    let mut tests = std::process::Command::new(std::env::current_exe()?);
    let output = tests
        .arg("a_kind_that_kubernetes_would_refuse_works_on_a_store")
        .output()?;
    let said = String::from_utf8(output.stderr)?;
    assert!(
        output.status.success() && said.contains("warning: `PoolSpec::worker_count`"),
        "{said}"
    );
    Ok(())
}
