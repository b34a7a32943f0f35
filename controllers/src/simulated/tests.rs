use std::time::Duration;

use futures::FutureExt;
use trimtab::prelude::*;
use trimtab::testing::TestCluster;
use trimtab_api::{Container, Node, Pod, PodPhase, RestartPolicy};

use super::tasks::PodTask;
use super::{PodTasks, TaskContext};

/// Leaves a mark on its pod, and fails unless it finds one from an earlier run.
async fn second_time_lucky(context: TaskContext) -> Result<()> {
    let pod = context.pods.get(context.pod.key()).await?.unwrap();
    context
        .pods
        .update(&pod, |pod| {
            drop(pod.metadata.labels.insert("tried".into(), "yes".into()))
        })
        .await?;
    pod.label("tried")
        .map(drop)
        .ok_or_else(|| Error::new("no luck"))
}

async fn cluster() -> TestCluster {
    let tasks: [(&str, PodTask); 2] = [
        ("lucky", |context| second_time_lucky(context).boxed()),
        ("endless", |_| std::future::pending().boxed()),
    ];
    let tasks = PodTasks(tasks.map(|(image, task)| (image.to_owned(), task)).into());
    let app = App::new("test")
        .with(crate::builtins())
        .with(crate::simulated_nodes(1))
        .given(tasks);
    TestCluster::start(app).await.unwrap()
}

async fn start(
    cluster: &TestCluster,
    image: &str,
    policy: RestartPolicy,
    deadline: Option<i64>,
) -> Key {
    let mut pod = Pod::new(
        format!("{image}-{policy}").to_lowercase(),
        Container::new("main", image),
    );
    (pod.spec.restart_policy, pod.spec.active_deadline_seconds) = (policy, deadline);
    cluster.client().create(&pod).await.unwrap().key()
}

#[tokio::test(start_paused = true)]
async fn a_pod_ends_as_its_restart_policy_its_task_and_its_deadline_say() {
    let cluster = cluster().await;
    let table = [
        ("plain", RestartPolicy::Always, None, PodPhase::Running, ""),
        ("plain", RestartPolicy::Never, None, PodPhase::Succeeded, ""),
        (
            "plain",
            RestartPolicy::OnFailure,
            None,
            PodPhase::Succeeded,
            "",
        ),
        (
            "lucky",
            RestartPolicy::Never,
            None,
            PodPhase::Failed,
            "Error",
        ),
        (
            "lucky",
            RestartPolicy::OnFailure,
            None,
            PodPhase::Succeeded,
            "",
        ),
        (
            "endless",
            RestartPolicy::Never,
            Some(100),
            PodPhase::Failed,
            "DeadlineExceeded",
        ),
    ];
    for (image, policy, deadline, phase, reason) in table {
        let key = start(&cluster, image, policy, deadline).await;
        cluster.settle().await.unwrap();
        let pod = cluster.get::<Pod>(&key).await.unwrap();
        assert_eq!(
            (pod.status.phase, pod.status.reason.as_str()),
            (phase, reason),
            "{key}"
        );
        assert_eq!(pod.is_ready(), phase == PodPhase::Running, "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pod_goes_at_once_when_it_is_deleted_and_also_when_its_node_is() {
    let cluster = cluster().await;
    let busy = start(&cluster, "endless", RestartPolicy::Never, None).await;
    let stays = start(&cluster, "plain", RestartPolicy::Always, None).await;
    cluster.advance(Duration::from_secs(5)).await;
    cluster
        .client()
        .delete(&*cluster.get::<Pod>(&busy).await.unwrap())
        .await
        .unwrap();
    cluster.settle().await.unwrap();
    assert!(cluster.get::<Pod>(&busy).await.is_err() && cluster.get::<Pod>(&stays).await.is_ok());
    cluster
        .client()
        .delete(&*cluster.get::<Node>("simulated-1").await.unwrap())
        .await
        .unwrap();
    cluster.settle().await.unwrap();
    assert!(cluster.get::<Pod>(&stays).await.is_err());
}
