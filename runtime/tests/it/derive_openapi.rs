//! The types of `k8s-openapi` as resources.

use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use trimtab::prelude::*;
use trimtab::testing::TestCluster;

/// Runs a job for each ConfigMap.
#[derive(Controller)]
#[controller(resource = ConfigMap)]
struct Runner {
    jobs: Owned<Job>,
    status: StatusWriter<Job>,
}

impl Handle for Runner {
    async fn handle(&self, config: &ConfigMap) -> Result<Outcome> {
        let spec = JobSpec {
            parallelism: Some(2),
            template: serde_json::from_value(
                json!({ "spec": { "restartPolicy": "Never", "containers": [{ "name": "main", "image": "job:1" }] } }),
            )?,
            ..JobSpec::default()
        };
        let job = self
            .jobs
            .apply(
                config,
                Job {
                    spec: Some(spec),
                    ..Job::default()
                },
            )
            .await?;
        self.status
            .update(&job, |status| status.active = Some(2))
            .await?;
        Ok(Outcome::done())
    }
}

#[test]
fn their_kinds_are_known() {
    let (job, node, config) = (Job::kind(), Node::kind(), ConfigMap::kind());
    assert_eq!(
        (job.api_version(), job.name(), job.plural()),
        ("batch/v1", "Job", "jobs")
    );
    assert!(job.is_namespaced() && !node.is_namespaced());
    assert!(job.spec().has_status && !config.spec().has_status);
    assert_eq!(node.spec().selectable, ["spec.unschedulable"]);
}

#[tokio::test(start_paused = true)]
async fn they_are_handled_and_owned() -> Result<()> {
    let cluster = TestCluster::start(App::new("runner").controller::<Runner>()).await?;
    cluster
        .apply("{ apiVersion: v1, kind: ConfigMap, metadata: { name: a } }")
        .await?;
    cluster.settle().await?;
    let (config, job) = (
        cluster.get::<ConfigMap>("a").await?,
        cluster.get::<Job>("a").await?,
    );
    assert_eq!(job.meta().controller().unwrap().uid, config.uid());
    assert_eq!(
        (
            job.spec.as_ref().unwrap().parallelism,
            job.status.as_ref().unwrap().active
        ),
        (Some(2), Some(2))
    );
    assert!(job.meta().created().is_some());

    cluster.take_writes();
    cluster
        .client()
        .update(&*config, |config| {
            config.data = Some([("k".into(), "v".into())].into())
        })
        .await?;
    cluster.settle().await?;
    assert!(cluster.take_writes().is_empty());

    cluster.client().delete(&*config).await?;
    cluster.settle().await?;
    assert!(cluster.client::<Job>().get("a").await?.is_none());
    Ok(())
}
