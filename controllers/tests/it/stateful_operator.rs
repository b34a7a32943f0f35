//! One test of an operator that makes a StatefulSet, run on a test cluster and on Kubernetes.

use std::sync::Arc;
use std::time::Duration;

use trimtab::Cluster;
use trimtab::prelude::*;
use trimtab::testing::TestCluster;
use trimtab_api::{Container, PersistentVolumeClaim, Pod, PodTemplateSpec, Quantity, StatefulSet};
use trimtab_controllers::{control_plane, simulated_nodes};

use crate::support::Kubernetes;

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
struct Database {
    metadata: ObjectMeta,
    spec: DatabaseSpec,
    status: DatabaseStatus,
}

#[data]
struct DatabaseSpec {
    members: i32,
    image: String,
    gibibytes: u32,
}

#[data(default)]
struct DatabaseStatus {
    /// Like `2 of db:1`, once a rollout is done, or why Kubernetes refused it.
    state: String,
}

#[derive(Controller)]
#[controller(resource = Database)]
struct Databases {
    sets: Owned<StatefulSet>,
    status: StatusWriter<Database>,
}

impl Handle for Databases {
    async fn handle(&self, database: &Database) -> Result<Outcome> {
        let (name, spec) = (database.name(), &database.spec);
        let template = PodTemplateSpec::new([("app", name)], Container::new("main", &spec.image));
        let mut set = StatefulSet::new(name, spec.members, template);
        let size: Quantity = format!("{}Gi", spec.gibibytes).parse()?;
        set.spec
            .volume_claim_templates
            .push(PersistentVolumeClaim::new("data", size));
        let state = match self.sets.apply(database, set).await {
            Ok(set) if is_rolled_out(&set) => format!("{} of {}", spec.members, spec.image),
            Ok(_) => "rolling".to_owned(),
            Err(error)
                if error
                    .to_string()
                    .contains("updates to statefulset spec for fields other than") =>
            {
                "immutable".to_owned()
            }
            Err(error) => return Err(error.into()),
        };
        self.status
            .update(database, |status| status.state.clone_from(&state))
            .await?;
        Ok(Outcome::done())
    }
}

fn is_rolled_out(set: &StatefulSet) -> bool {
    let status = &set.status;
    status.observed_generation == set.metadata.generation
        && [
            status.replicas,
            status.ready_replicas,
            status.updated_replicas,
        ] == [set.spec.replicas; 3]
}

fn app() -> App {
    App::new("databases").controller::<Databases>()
}

async fn names<K: Resource>(cluster: &Cluster) -> Result<Vec<String>> {
    let list = cluster.client::<K>().list(Query::all()).await?;
    Ok(list.items.iter().map(|it| it.name().to_owned()).collect())
}

/// `wait` gives the cluster some time.
async fn scenario(cluster: &Cluster, wait: impl AsyncFn() -> Result<()>) -> Result<()> {
    let databases = cluster.client::<Database>();
    for (members, image, gibibytes, expected, pods) in [
        (3, "db:1", 1, "3 of db:1", 3),
        (3, "db:2", 1, "3 of db:2", 3),
        (1, "db:2", 1, "1 of db:2", 1),
        (2, "db:2", 5, "immutable", 1),
    ] {
        let spec = json!({ "members": members, "image": image, "gibibytes": gibibytes });
        let mut database = databases
            .apply(json!({ "metadata": { "name": "db", "namespace": "default" }, "spec": spec }))
            .await?;
        for _ in 0..1000 {
            if database.status.state == expected {
                break;
            }
            wait().await?;
            database = databases.get("default/db").await?.unwrap();
        }
        assert_eq!(database.status.state, expected);
        assert_eq!(
            names::<Pod>(cluster).await?,
            ["db-0", "db-1", "db-2"][..pods]
        );
        assert_eq!(
            names::<PersistentVolumeClaim>(cluster).await?,
            ["data-db-0", "data-db-1", "data-db-2"]
        );
        let first = cluster.client::<Pod>().get("default/db-0").await?.unwrap();
        assert_eq!(first.spec.containers[0].image, image);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn it_passes_on_a_test_cluster() -> Result<()> {
    let cluster = TestCluster::start(app().with(control_plane()).with(simulated_nodes(1))).await?;
    scenario(&cluster, async || cluster.settle().await).await
}

#[tokio::test]
async fn it_passes_on_kubernetes_under_its_own_account() -> Result<()> {
    let Some(mut kubernetes) = Kubernetes::start() else {
        return Ok(());
    };
    let Some(()) = kubernetes.start_controllers("statefulset") else {
        return Ok(());
    };
    let (app, rbac) = (app(), app().rbac().1);
    let account = &rbac
        .iter()
        .find(|it| it["kind"] == "ServiceAccount")
        .unwrap()["metadata"];
    let [namespace, name] = ["namespace", "name"].map(|field| account[field].as_str().unwrap());
    let home =
        json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": namespace } });
    for object in [&home, &definition()].into_iter().chain(&rbac) {
        kubernetes.kubectl(&["apply", "-f", "-"], &object.to_string());
    }
    kubernetes.kubectl(
        &[
            "wait",
            "--for=condition=Established",
            "crd/databases.example.com",
        ],
        "",
    );
    let token = kubernetes.kubectl(&["create", "token", name, "-n", namespace], "");
    let connect = async |path: std::path::PathBuf| -> Result<Cluster> {
        Ok(Cluster::new(
            Arc::new(trimtab_kube::Kubernetes::connect(Some(&path), "databases").await?),
            None,
        ))
    };
    let manager = app
        .bundle
        .manager(connect(kubernetes.kubeconfig_with("operator", &token)).await?)?;
    manager.start()?;

    let cluster = connect(kubernetes.kubeconfig()).await?;
    let ready = json!({ "status": { "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] } }).to_string();
    scenario(&cluster, async || {
        for pod in cluster
            .client::<Pod>()
            .list(Query::all())
            .await?
            .items
            .iter()
            .filter(|pod| !pod.is_ready())
        {
            kubernetes.kubectl(
                &[
                    "patch",
                    "pod",
                    pod.name(),
                    "--subresource=status",
                    "-p",
                    &ready,
                ],
                "",
            );
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
        Ok(())
    })
    .await
}

fn definition() -> serde_json::Value {
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": "databases.example.com" },
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": { "kind": "Database", "plural": "databases" },
            "versions": [{ "name": "v1", "served": true, "storage": true, "schema": schema, "subresources": { "status": {} } }],
        },
    })
}
