//! Whole rollouts, with the deployer on simulated nodes.

use futures::StreamExt;
use trimtab::WatchEvent;
use trimtab_api::RestartPolicy;

use super::*;
use crate::openshift::deploy::record;

async fn deployed(spec: Value) -> Fixture {
    let fixture = Fixture::with_nodes(2).await;
    fixture.put(config("app:1", spec)).await;
    fixture.settle().await.unwrap();
    fixture
}

/// The sizes of `web-1` and `web-2` after each change that applying a manifest leads to.
async fn trace(fixture: &Fixture, manifest: Value) -> String {
    let client = fixture.client::<ReplicationController>();
    let start = client.list(Query::all()).await.unwrap();
    let mut sizes = vec![[start.items.first().map_or(0, |old| old.spec.replicas), 0]];
    let mut changes = client.watch(Query::all(), &start.resource_version).unwrap();
    fixture.apply(manifest).await.unwrap();
    while let Some(Ok(WatchEvent::Added(it) | WatchEvent::Modified(it))) = changes.next().await {
        let (mut next, is_new) = (
            *sizes.last().unwrap(),
            it.version() > start.items.len() as i64,
        );
        next[usize::from(is_new)] = it.spec.replicas;
        sizes.push(next);
        if is_new && !it.is_in_flight() {
            break;
        }
    }
    sizes.dedup();
    sizes
        .iter()
        .map(|[old, new]| format!("{old}/{new}"))
        .collect::<Vec<_>>()
        .join(" ")
}

#[tokio::test(start_paused = true)]
async fn each_strategy_passes_through_its_sizes() {
    assert_eq!(
        trace(&Fixture::with_nodes(1).await, config("app:1", json!({}))).await,
        "0/0 0/1 0/3"
    );
    let no_surge = json!({"rollingParams": {"maxSurge": 0, "maxUnavailable": 1}});
    let table = [
        (json!({"strategy": {"type": "Recreate"}}), "3/0 0/0 0/3"),
        (json!({}), "3/0 3/1 2/1 2/2 1/2 1/3 0/3"),
        (json!({"replicas": 4}), "4/0 4/1 2/1 2/3 0/3 0/4"),
        (
            json!({"replicas": 2, "strategy": no_surge}),
            "2/0 1/0 1/1 0/1 0/2",
        ),
    ];
    for (spec, sizes) in table {
        let fixture = deployed(spec.clone()).await;
        assert_eq!(trace(&fixture, config("app:2", spec)).await, sizes);
        fixture.settle().await.unwrap();
        assert!(
            fixture
                .names::<Pod>()
                .await
                .iter()
                .all(|pod| pod.starts_with("web-2-") && !pod.ends_with("-deploy"))
        );
    }
}

async fn assert_rolled_back(fixture: &Fixture, reason: &str) {
    let unfinished = fixture.until_quiet().await.unwrap().join("\n");
    assert!(
        unfinished.contains("deployment web-2 failed") && unfinished.contains(reason),
        "{unfinished}"
    );
    assert_eq!(
        [fixture.state("web-1").await, fixture.state("web-2").await],
        [(Phase::Complete, 3), (Phase::Failed, 0)]
    );
    assert_eq!(
        fixture
            .the::<ReplicationController>("web-1")
            .await
            .status
            .available_replicas,
        3
    );
}

fn too_big(spec: Value) -> Value {
    let mut config = config("app:2", spec);
    config["spec"]["template"]["spec"]["containers"][0]["resources"] =
        json!({"requests": {"cpu": "100"}});
    config
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_never_gets_ready_fails_the_deployment() {
    for (strategy, sizes) in [
        ("Rolling", "3/0 3/1 3/0"),
        ("Recreate", "3/0 0/0 0/3 3/3 3/0"),
    ] {
        let fixture = deployed(json!({"strategy": {"type": strategy}})).await;
        assert_eq!(
            trace(&fixture, too_big(json!({"strategy": {"type": strategy}}))).await,
            sizes
        );
        assert_rolled_back(&fixture, "timed out after 600 s").await;
    }
}

fn hooked(image: &str, point: &str, policy: &str) -> Value {
    let pod = json!({"containerName": "main", "command": ["migrate"], "env": [{"name": "B", "value": "2"}]});
    let params = json!({point: {"failurePolicy": policy, "execNewPod": pod}});
    config(
        image,
        json!({"strategy": {"type": "Recreate", "recreateParams": params}}),
    )
}

async fn recreated() -> Fixture {
    deployed(json!({"strategy": {"type": "Recreate"}})).await
}

#[tokio::test(start_paused = true)]
async fn a_failing_abort_hook_fails_the_deployment_at_its_point() {
    for (point, sizes) in [
        ("pre", "3/0"),
        ("mid", "3/0 0/0 3/0"),
        ("post", "3/0 0/0 0/3 3/3 3/0"),
    ] {
        let fixture = recreated().await;
        assert_eq!(
            trace(&fixture, hooked("failing", point, "Abort")).await,
            sizes
        );
        assert_rolled_back(&fixture, &format!("the {point} hook failed")).await;
        let hook = fixture.the::<Pod>(&format!("web-2-hook-{point}")).await;
        let container = &hook.spec.containers[0];
        assert_eq!(
            [&*container.name, &*container.image, &*container.command[0]],
            ["lifecycle", "failing", "migrate"]
        );
        assert_eq!(
            container.env[..2]
                .iter()
                .map(|it| &*it.value)
                .collect::<String>(),
            "12"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_ignored_hook_may_fail_and_a_retried_one_is_restarted() {
    let mut manifest = hooked("app:2", "pre", "Ignore");
    let containers = &mut manifest["spec"]["template"]["spec"]["containers"];
    *containers = json!([{"name": "web", "image": "app:2"}]);
    manifest["spec"]["template"]["spec"]["initContainers"] =
        json!([{"name": "main", "image": "failing"}]);
    let fixture = recreated().await;
    assert_eq!(trace(&fixture, manifest).await, "3/0 0/0 0/3");

    let fixture = recreated().await;
    fixture.put(hooked("failing", "pre", "Retry")).await;
    fixture.pass(30).await;
    assert_eq!(
        fixture
            .the::<Pod>("web-2-hook-pre")
            .await
            .spec
            .restart_policy,
        RestartPolicy::OnFailure
    );
    assert_eq!(fixture.state("web-2").await, (Phase::Running, 0));
}

async fn stuck_without_pods() -> Fixture {
    let fixture = recreated().await;
    fixture.put(hooked("endless", "mid", "Abort")).await;
    fixture.pass(5).await;
    assert_eq!(
        [fixture.state("web-1").await, fixture.state("web-2").await],
        [(Phase::Complete, 0), (Phase::Running, 0)]
    );
    fixture
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_deployment_fails_and_keeps_its_stopped_pods() {
    let fixture = stuck_without_pods().await;
    fixture
        .edit("web-2", |it: &mut ReplicationController| {
            it.note(record::CANCELLED, "true")
        })
        .await;
    assert_rolled_back(&fixture, "cancelled").await;
    for name in ["web-2-deploy", "web-2-hook-mid"] {
        let pod = fixture.the::<Pod>(name).await;
        assert_eq!(
            (pod.spec.active_deadline_seconds, pod.status.phase),
            (Some(1), PodPhase::Failed)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_deployment_whose_deployer_pod_is_deleted_fails() {
    let fixture = stuck_without_pods().await;
    fixture.delete::<Pod>("web-2-deploy").await;
    assert_rolled_back(&fixture, "deployer pod was deleted").await;
}

#[tokio::test(start_paused = true)]
async fn between_rollouts_the_config_scales_its_deployment_and_trims_its_history() {
    let fixture = deployed(json!({})).await;
    for version in 2..5 {
        fixture
            .put(config(
                &format!("app:{version}"),
                json!({"revisionHistoryLimit": 1}),
            ))
            .await;
        fixture.settle().await.unwrap();
    }
    fixture
        .edit("web", |it: &mut DeploymentConfig| it.spec.replicas = 5)
        .await;
    fixture.settle().await.unwrap();
    assert_eq!(
        fixture.names::<ReplicationController>().await,
        ["web-3", "web-4"]
    );
    let status = fixture.the::<DeploymentConfig>("web").await.status.clone();
    assert_eq!(
        (
            status.latest_version,
            status.available_replicas,
            status.conditions.is_true("Available")
        ),
        (4, 5, true)
    );
}

#[test]
fn a_thorough_simulation_of_a_rollout() {
    // Each version leaves its number and its deployment behind, and one that failed is not tried again.
    Simulation::new(app(1))
        .apply(config("app:1", json!({"replicas": 1})))
        .apply(config("app:2", json!({"replicas": 1})))
        .ignore_history::<DeploymentConfig>(&["status.latestVersion", "status.conditions"])
        .ignore_history_objects(|_: &ReplicationController| true)
        .ignore_history_objects(|_: &Pod| true)
        .without(trimtab::testing::Fault::Hurry)
        .explore::<DeploymentConfig>()
        .seeds(12)
        .run()
        .unwrap();
}

#[test]
fn simulation_of_a_rollout_ends_with_the_new_version_alone() {
    let spec = || json!({"replicas": 2});
    let script = Simulation::new(app(1))
        .apply(config("app:1", spec()))
        .settle()
        .apply(config("app:2", spec()));
    script
        .invariant("no change counts twice", no_version_beyond(2))
        .invariant("phases only advance", phases_only_advance())
        .seeds(30)
        .run()
        .unwrap();
}
