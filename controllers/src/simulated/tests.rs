use std::time::Duration;

use futures::FutureExt;
use trimtab::prelude::*;
use trimtab::testing::{Simulation, TestCluster};
use trimtab_api::{Container, Node, Pod, PodPhase, RestartPolicy};

use super::tasks::PodTask;
use super::{PodBehavior, PodTasks, TaskContext};
use crate::test_support::{self, app, apply, edit, get, pod, simulate, waiting};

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

/// The phase, the readiness, and the state and restarts of the first container.
async fn summary(cluster: &TestCluster, name: &str) -> String {
    let pod: Pod = get(cluster, name).await;
    let first = &pod.status.container_statuses[0];
    let state = match (&first.state.waiting, &first.state.terminated) {
        (Some(waiting), _) => waiting.reason.clone(),
        (_, Some(exit)) => format!("exit {}", exit.exit_code),
        _ => "running".to_owned(),
    };
    let (phase, ready) = (pod.status.phase, pod.is_ready());
    format!("{phase} {ready} {state} {}", first.restart_count)
}

fn chosen_by_name() -> Bundle {
    crate::simulated_pods(|pod| match pod.name().split('-').next()? {
        "run" => Some(PodBehavior::Run),
        "unready" => Some(PodBehavior::Unready),
        "finish" => Some(PodBehavior::Exit(0)),
        "fail" => Some(PodBehavior::Exit(3)),
        _ => None,
    })
}

#[tokio::test(start_paused = true)]
async fn a_chosen_pod_does_as_its_behavior_and_its_restart_policy_say() {
    let cluster = test_support::start(app(1).with(chosen_by_name())).await;
    for (behavior, policy, expected) in [
        ("usual", "Never", "Succeeded false exit 0 0"),
        ("run", "Never", "Running true running 0"),
        ("unready", "Never", "Running false running 0"),
        ("finish", "OnFailure", "Succeeded false exit 0 0"),
        ("finish", "Always", "Running false CrashLoopBackOff 1"),
        ("fail", "Never", "Failed false exit 3 0"),
        ("fail", "OnFailure", "Running false CrashLoopBackOff 1"),
    ] {
        let name = format!("{behavior}-{}", policy.to_lowercase());
        let pod = pod(&name, json!({"restartPolicy": policy}));
        assert_eq!(apply(&cluster, [pod]).await, "");
        assert_eq!(summary(&cluster, &name).await, expected, "{name}");
    }
    // Restarts come after 10, 20 and 40 seconds.
    cluster.advance(Duration::from_secs(60)).await;
    let name = "fail-onfailure";
    assert_eq!(
        summary(&cluster, name).await,
        "Running false CrashLoopBackOff 3"
    );
    for (value, expected) in [
        ("unready", "Running false running 4"),
        ("run", "Running true running 4"),
        ("exit:0", "Succeeded false exit 0 4"),
    ] {
        edit(&cluster, name, simulate(value)).await;
        cluster.settle().await.unwrap();
        assert_eq!(summary(&cluster, name).await, expected, "{value}");
    }
    edit(&cluster, "run-never", simulate("exit")).await;
    assert!(
        waiting(&cluster)
            .await
            .contains("give run, unready or exit:CODE")
    );
}

#[tokio::test(start_paused = true)]
async fn only_the_control_plane_gives_addresses_reads_the_annotation_and_places_claims() {
    let mut unready = pod("web", json!({}));
    unready["metadata"]["annotations"] = json!({"trimtab.dev/simulate": "unready"});
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let objects = [unready, pod("db", json!({"volumes": volumes}))];

    let plain = cluster().await;
    assert!(
        apply(&plain, objects.clone())
            .await
            .contains("does not implement")
    );
    let web: Pod = get(&plain, "web").await;
    assert!(web.is_ready() && web.status.pod_ip.is_empty());
    drop(plain);

    let whole = test_support::start(app(1)).await;
    assert!(apply(&whole, objects).await.contains("does not exist"));
    let web: Pod = get(&whole, "web").await;
    assert_eq!(
        (web.is_ready(), &*web.status.pod_ip),
        (false, "250.74.216.52")
    );
}

#[test]
fn chosen_pods_end_alike_under_faults() {
    Simulation::new(app(1).with(chosen_by_name()))
        .apply(pod("fail", json!({})))
        .apply(pod("run", json!({"restartPolicy": "Never"})))
        .settle()
        .update("run", simulate("exit:2"))
        .invariant("a failing pod is never ready", |state| {
            let ready = state.get::<Pod>("fail").filter(|pod| pod.is_ready());
            ready.map_or(Ok(()), |_| Err("it is".to_owned()))
        })
        .seeds(8)
        .run()
        .unwrap();
}
