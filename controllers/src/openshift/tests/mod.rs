mod builds;
mod deployments;
mod imports;
mod namespaces;
mod refusals;
mod rollouts;
mod triggers;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use serde_json::Value;
use trimtab::prelude::*;
use trimtab::testing::{Simulation, State, TestCluster};
use trimtab_api::openshift::{DeploymentConfig, ImageStream, TagEvent, TagHistory};
use trimtab_api::{Pod, PodPhase, ReplicationController};

use super::deploy::record::{DeploymentAnnotations, Phase};
use super::{build, deploy, deployer};

/// It has no import, so no test of it contacts a registry. Without nodes, a test sets the phases of
/// pods itself.
fn app(nodes: u32) -> App {
    let mut tasks = deployer::tasks(deploy::pods::IMAGE);
    tasks.0.insert("failing".into(), |_| {
        async { Err(Error::new("it broke")) }.boxed()
    });
    tasks
        .0
        .insert("endless".into(), |_| std::future::pending().boxed());
    let app = App::new("test")
        .with(crate::builtins())
        .with(crate::simulated_nodes(nodes));
    app.with(deploy::bundle())
        .with(build::bundle())
        .given(tasks)
        .given(build::Builders([("Docker", "builder".into())].into()))
}

struct Fixture(TestCluster);

impl std::ops::Deref for Fixture {
    type Target = TestCluster;

    fn deref(&self) -> &TestCluster {
        &self.0
    }
}

impl Fixture {
    async fn with_nodes(nodes: u32) -> Self {
        Self(TestCluster::start(app(nodes)).await.unwrap())
    }

    async fn pass(&self, seconds: u64) {
        self.advance(Duration::from_secs(seconds)).await;
    }

    async fn put(&self, manifest: Value) {
        self.apply(manifest).await.unwrap();
        self.pass(1).await;
    }

    async fn the<K: Resource>(&self, name: &str) -> Arc<K> {
        self.get(name).await.unwrap()
    }

    async fn names<K: Resource>(&self) -> Vec<String> {
        self.client::<K>()
            .list(Query::all())
            .await
            .unwrap()
            .items
            .iter()
            .map(|it| it.name().to_owned())
            .collect()
    }

    async fn edit<K: Resource>(&self, name: &str, edit: impl FnMut(&mut K) + Send) {
        self.client()
            .update(&*self.the::<K>(name).await, edit)
            .await
            .unwrap();
        self.pass(1).await;
    }

    async fn delete<K: Resource>(&self, name: &str) {
        self.client()
            .delete(&*self.the::<K>(name).await)
            .await
            .unwrap();
        self.pass(1).await;
    }

    async fn instantiate<K: Resource>(
        &self,
        name: &str,
        request: Value,
    ) -> Result<(), trimtab::ApiError> {
        self.client::<K>()
            .post(name, "instantiate", &request)
            .await?;
        self.pass(1).await;
        Ok(())
    }

    async fn set_phase(&self, pod: &str, phase: PodPhase, exit_code: i32) {
        let state = json!([{"name": "any", "state": {"terminated": {"exitCode": exit_code}}}]);
        let statuses: Vec<_> =
            serde_json::from_value(if exit_code == 0 { json!([]) } else { state }).unwrap();
        let pod = self.the::<Pod>(pod).await;
        self.client()
            .update_status(&*pod, |it| {
                (it.phase, it.container_statuses) = (phase, statuses.clone())
            })
            .await
            .unwrap();
        self.pass(1).await;
    }

    async fn push(&self, stream: &str, image: &str) {
        self.apply(self::stream(stream)).await.unwrap();
        publish(trimtab::Cluster::clone(self), stream, image)
            .await
            .unwrap();
        self.pass(1).await;
    }

    async fn state(&self, deployment: &str) -> (Phase, i32) {
        let deployment = self.the::<ReplicationController>(deployment).await;
        (deployment.phase().unwrap(), deployment.spec.replicas)
    }

    /// The version of the config `web`, and its cause.
    async fn version(&self) -> (i64, String) {
        let status = self.the::<DeploymentConfig>("web").await.status.clone();
        (
            status.latest_version,
            status
                .details
                .map(|it| it.causes[0].type_.clone())
                .unwrap_or_default(),
        )
    }
}

/// Makes an image the newest of a stream's `latest`, as import would.
async fn publish(cluster: trimtab::Cluster, stream: &str, image: &str) -> Result<()> {
    let items = vec![TagEvent {
        docker_image_reference: image.into(),
        ..Default::default()
    }];
    let tags = vec![TagHistory {
        tag: "latest".into(),
        items,
        ..Default::default()
    }];
    let streams = cluster.client::<ImageStream>();
    streams
        .update_status(&streams.get(stream).await?.unwrap(), |it| {
            it.tags = tags.clone()
        })
        .await?;
    Ok(())
}

fn no_version_beyond(last: i64) -> impl FnMut(&State) -> Result<(), String> + Clone {
    move |state| {
        let configs = state.list::<DeploymentConfig>();
        configs
            .iter()
            .find(|it| it.status.latest_version > last)
            .map_or(Ok(()), |it| Err(format!("{:?}", it.status)))
    }
}

fn stream(name: &str) -> Value {
    let spec = json!({"dockerImageRepository": format!("registry.invalid/{name}")});
    json!({"apiVersion": "image.openshift.io/v1", "kind": "ImageStream", "metadata": {"name": name}, "spec": spec})
}

/// The config `web`, with further fields of its spec.
fn config(image: &str, more: Value) -> Value {
    let container = json!({"name": "main", "image": image, "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "1"}]});
    let mut spec = json!({"replicas": 3, "template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}}});
    spec.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    let metadata = json!({"name": "web", "labels": {"team": "shop"}});
    json!({"apiVersion": "apps.openshift.io/v1", "kind": "DeploymentConfig", "metadata": metadata, "spec": spec})
}

fn phases_only_advance() -> impl FnMut(&State) -> Result<(), String> + Clone {
    let rank = |phase| {
        [Phase::New, Phase::Pending, Phase::Running]
            .iter()
            .position(|it| *it == phase)
            .unwrap_or(3)
    };
    let mut seen = std::collections::BTreeMap::new();
    move |state| {
        state
            .list::<ReplicationController>()
            .iter()
            .try_for_each(|deployment| {
                let now = deployment.phase().unwrap();
                match seen.insert(deployment.uid().to_owned(), now) {
                    Some(before) if before != now && rank(before) >= rank(now) => {
                        Err(format!("{before:?}, then {now:?}"))
                    }
                    _ => Ok(()),
                }
            })
    }
}
