use std::time::Duration;

use serde_json::Value;
use trimtab::Cluster;
use trimtab::prelude::*;
use trimtab::testing::Simulation;
use trimtab_api::{Deployment, Pod, PodDisruptionBudget as Budget};

use crate::test_support::*;

fn budget(mut spec: Value) -> Value {
    if spec.get("selector").is_none() {
        spec["selector"] = json!({"matchLabels": {"app": "web"}});
    }
    manifest::<Budget>("web", json!({"spec": spec}))
}

/// The expected, healthy and desired pods, the allowed disruptions, and the condition's reason.
async fn status(cluster: &Cluster) -> String {
    let it = get::<Budget>(cluster, "web").await.status;
    let reason = &it.conditions.get("DisruptionAllowed").unwrap().reason;
    let (expected, allowed) = (it.expected_pods, it.disruptions_allowed);
    format!(
        "{expected} {} {} {allowed} {reason}",
        it.current_healthy, it.desired_healthy
    )
}

#[tokio::test(start_paused = true)]
async fn a_budget_counts_pods_or_the_scale_of_their_workload() {
    let cluster = start(app(1)).await;
    apply(&cluster, [deployment(3), pod("bare", json!({}))]).await;
    for (spec, expected) in [
        (json!({"minAvailable": 1}), "4 4 1 3 SufficientPods"),
        (json!({"minAvailable": "50%"}), "3 4 2 2 SufficientPods"),
        (json!({"maxUnavailable": "10%"}), "3 4 2 2 SufficientPods"),
        (
            json!({"minAvailable": 4, "selector": {}}),
            "4 4 4 0 InsufficientPods",
        ),
        (
            json!({"minAvailable": 0, "selector": null}),
            "0 0 0 0 InsufficientPods",
        ),
    ] {
        assert_eq!(apply(&cluster, [budget(spec.clone())]).await, "");
        assert_eq!(status(&cluster).await, expected, "{spec}");
        delete::<Budget>(&cluster, "web").await;
    }

    // The rollout stalls with pods of two ReplicaSets.
    delete::<Pod>(&cluster, "bare").await;
    let mut stalled = deployment(3);
    stalled["spec"]["template"]["metadata"]["annotations"] =
        json!({"trimtab.dev/simulate": "unready"});
    apply(&cluster, [budget(json!({"maxUnavailable": 1})), stalled]).await;
    assert_eq!(all::<Pod>(&cluster).await.len(), 4);
    assert_eq!(status(&cluster).await, "3 3 2 1 SufficientPods");

    let mut foreign = pod("foreign", json!({}));
    foreign["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "example.com/v1", "kind": "Herd", "name": "h", "uid": "1", "controller": true,
    }]);
    assert!(apply(&cluster, [foreign]).await.contains("Herd"));
    assert!(status(&cluster).await.ends_with(" 0 SyncFailed"));
}

#[tokio::test(start_paused = true)]
async fn an_evicted_pod_counts_as_gone_until_it_is_or_two_minutes_pass() {
    let cluster = start(app(1)).await;
    let pods = ["a", "b", "c"].map(|name| pod(name, json!({})));
    apply(
        &cluster,
        pods.into_iter().chain([budget(json!({"minAvailable": 1}))]),
    )
    .await;
    edit_status::<Budget>(&cluster, "web", |status| {
        status.disrupted_pods = ["a", "b"].map(|name| (name.to_owned(), Time::now())).into();
    })
    .await;
    delete::<Pod>(&cluster, "a").await;
    cluster.settle().await.unwrap();
    assert_eq!(status(&cluster).await, "2 1 1 0 InsufficientPods");
    let disrupted = get::<Budget>(&cluster, "web").await.status.disrupted_pods;
    assert_eq!(Vec::from_iter(disrupted.into_keys()), ["b"]);
    cluster.advance(Duration::from_secs(121)).await;
    assert_eq!(status(&cluster).await, "2 2 1 1 SufficientPods");
}

#[test]
fn a_budget_follows_a_deployment_under_faults() {
    Simulation::new(app(1))
        .apply(budget(json!({"maxUnavailable": 1})))
        .apply(deployment(3))
        .update("web", |it: &mut Deployment| it.spec.replicas = 2)
        .settle()
        .act("read the status", |cluster| async move {
            assert_eq!(status(&cluster).await, "2 2 1 1 SufficientPods");
            Ok(())
        })
        .seeds(10)
        .run()
        .unwrap();
}
