//! The built-in controllers together, on the memory store and a paused clock.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;
use trimtab::prelude::*;
use trimtab::testing::TestCluster;
use trimtab_api::{
    Container, Deployment, Event, Node, Pod, PodTemplateSpec, ReplicaSet, ReplicationController,
};
use trimtab_controllers::{Scheduling, builtins, simulated_nodes};

fn app(nodes: u32) -> App {
    App::new("test")
        .with(builtins())
        .with(simulated_nodes(nodes))
}

async fn cluster(nodes: u32) -> TestCluster {
    let cluster = TestCluster::start(app(nodes)).await.unwrap();
    cluster.settle().await.unwrap();
    cluster
}

fn template(image: &str) -> PodTemplateSpec {
    PodTemplateSpec::new([("app", "web")], Container::new("main", image))
}

fn pod(name: &str, cpu: &str, mut spec: Value) -> Value {
    spec["containers"] =
        json!([{"name": "main", "image": "web", "resources": {"requests": {"cpu": cpu}}}]);
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
}

async fn all<K: Resource>(cluster: &TestCluster) -> Vec<K> {
    cluster.client().list(Query::all()).await.unwrap().items
}

async fn edit<K: Resource>(cluster: &TestCluster, name: &str, edit: impl FnMut(&mut K) + Send) {
    cluster
        .client()
        .update(&*cluster.get::<K>(name).await.unwrap(), edit)
        .await
        .unwrap();
}

async fn delete<K: Resource>(cluster: &TestCluster, name: &str) {
    cluster
        .client()
        .delete(&*cluster.get::<K>(name).await.unwrap())
        .await
        .unwrap();
}

async fn node_of(cluster: &TestCluster, pod: &str) -> String {
    cluster
        .get::<Pod>(pod)
        .await
        .unwrap()
        .spec
        .node_name
        .clone()
}

#[tokio::test(start_paused = true)]
async fn a_deployment_past_one_burst_gets_its_pods_with_three_writes_each_and_then_rests() {
    let mut cluster = cluster(6).await;
    cluster
        .client()
        .create(&Deployment::new("web", 520, template("web:1")))
        .await
        .unwrap();
    cluster.settle().await.unwrap();
    assert_eq!(
        cluster
            .take_writes()
            .iter()
            .filter(|write| write.kind == Pod::kind())
            .count(),
        3 * 520
    );
    let pods = all::<Pod>(&cluster).await;
    for node in all::<Node>(&cluster).await {
        assert!(
            (86..=87).contains(
                &pods
                    .iter()
                    .filter(|pod| pod.spec.node_name == node.name())
                    .count()
            )
        );
    }
    cluster.restart().unwrap();
    cluster.advance(Duration::from_secs(3600)).await;
    assert_eq!(cluster.take_writes(), [""; 0]);
    assert_eq!(
        all::<Event>(&cluster)
            .await
            .iter()
            .filter(|event| event.reason == "FailedScheduling")
            .count(),
        0
    );
}

#[tokio::test(start_paused = true)]
async fn a_waiting_pod_gets_freed_room_without_waiting_for_its_back_off_and_by_priority() {
    let cluster = cluster(1).await;
    cluster.apply(pod("first", "4", json!({}))).await.unwrap();
    cluster.settle().await.unwrap();
    for (name, priority) in [("a-low", 0), ("b-high", 10), ("c-middle", 5)] {
        cluster
            .apply(pod(name, "3", json!({"priority": priority})))
            .await
            .unwrap();
    }
    cluster.advance(Duration::from_secs(200)).await;
    for (leaves, gets_room) in [
        ("first", "b-high"),
        ("b-high", "c-middle"),
        ("c-middle", "a-low"),
    ] {
        delete::<Pod>(&cluster, leaves).await;
        cluster.advance(Duration::from_millis(100)).await;
        assert_eq!(node_of(&cluster, gets_room).await, "simulated-1");
    }
    let events = all::<Event>(&cluster).await;
    let reasons = events
        .iter()
        .filter(|event| event.involved_object.name == "a-low")
        .map(|event| event.reason.as_str());
    assert_eq!(
        reasons.collect::<BTreeSet<_>>(),
        ["FailedScheduling", "Scheduled"].into()
    );
}

#[tokio::test(start_paused = true)]
async fn a_pod_with_a_gate_or_an_unimplemented_requirement_waits_and_names_it() {
    let cluster = cluster(1).await;
    let claim =
        json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    cluster.apply(pod("claim", "1", claim)).await.unwrap();
    cluster
        .apply(pod("foreign", "1", json!({"schedulerName": "another"})))
        .await
        .unwrap();
    cluster
        .apply(pod(
            "gated",
            "1",
            json!({"schedulingGates": [{"name": "example.com/quota"}]}),
        ))
        .await
        .unwrap();
    let waiting = cluster.until_quiet().await.unwrap();
    assert!(
        waiting.len() == 2 && waiting[0].contains("persistentVolumeClaim"),
        "{waiting:?}"
    );
    let gated = cluster.get::<Pod>("gated").await.unwrap();
    let verdict = gated.status.condition("PodScheduled").unwrap();
    assert!(
        verdict.reason == "SchedulingGated" && verdict.message.contains("example.com/quota"),
        "{verdict:?}"
    );

    edit(&cluster, "gated", |pod: &mut Pod| {
        pod.spec.scheduling_gates.clear()
    })
    .await;
    cluster.until_quiet().await.unwrap();
    let nodes: Vec<_> = all::<Pod>(&cluster)
        .await
        .into_iter()
        .map(|pod| pod.spec.node_name)
        .collect();
    assert_eq!(nodes, ["", "", "simulated-1"]);
}

#[tokio::test(start_paused = true)]
async fn the_bind_rate_spaces_binds_out() {
    let cluster = TestCluster::start(app(1).given(Scheduling::default().bind_rate(0.02, 1)))
        .await
        .unwrap();
    cluster
        .client()
        .create(&ReplicationController::new("web", 2, template("web:1")))
        .await
        .unwrap();
    for (seconds, bound) in [(1, 1), (48, 1), (2, 2)] {
        cluster.advance(Duration::from_secs(seconds)).await;
        assert_eq!(
            all::<Pod>(&cluster)
                .await
                .iter()
                .filter(|pod| pod.is_ready())
                .count(),
            bound
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_controller_adopts_a_stray_pod_and_releases_one_that_stops_matching() {
    let cluster = cluster(1).await;
    cluster
        .client()
        .create(&ReplicationController::new("web", 0, template("web:1")))
        .await
        .unwrap();
    cluster.settle().await.unwrap();
    let mut stray = Pod::new("stray", Container::new("main", "web:0"));
    stray.metadata.labels = template("").metadata.labels;
    cluster.client().create(&stray).await.unwrap();
    cluster.settle().await.unwrap();
    assert!(all::<Pod>(&cluster).await.is_empty(), "it was one too many");

    edit(&cluster, "web", |controller: &mut ReplicationController| {
        controller.spec.replicas = 1
    })
    .await;
    cluster.settle().await.unwrap();
    let name = all::<Pod>(&cluster).await[0].name().to_owned();
    edit(&cluster, &name, |pod: &mut Pod| pod.metadata.labels.clear()).await;
    cluster.settle().await.unwrap();
    assert!(
        cluster
            .get::<Pod>(name.as_str())
            .await
            .unwrap()
            .metadata
            .owner_references
            .is_empty()
    );
    assert_eq!(all::<Pod>(&cluster).await.len(), 2);
    assert_eq!(
        cluster
            .get::<ReplicationController>("web")
            .await
            .unwrap()
            .status
            .available_replicas,
        1
    );
}

#[tokio::test(start_paused = true)]
async fn settling_waits_for_min_ready_seconds_at_each_step() {
    let cluster = cluster(1).await;
    let mut deployment = Deployment::new("web", 3, template("web:1"));
    deployment.spec.min_ready_seconds = 20;
    cluster.client().create(&deployment).await.unwrap();
    cluster.settle().await.unwrap();
    let started = Time::now();
    edit(&cluster, "web", |deployment: &mut Deployment| {
        deployment.spec.template = template("web:2")
    })
    .await;
    cluster.settle().await.unwrap();
    assert!(
        (57..=61).contains(&Time::now().since(started).as_secs()),
        "three steps of one pod each"
    );
    assert_eq!(
        cluster
            .get::<Deployment>("web")
            .await
            .unwrap()
            .annotation("deployment.kubernetes.io/revision"),
        Some("2")
    );
}

#[tokio::test(start_paused = true)]
async fn a_rollout_that_cannot_be_scheduled_fails_at_its_deadline_and_keeps_the_old_pods() {
    let cluster = cluster(1).await;
    cluster
        .client()
        .create(&Deployment::new("web", 3, template("web:1")))
        .await
        .unwrap();
    cluster.settle().await.unwrap();
    let nowhere = |it: &mut Deployment| {
        drop(
            it.spec
                .template
                .spec
                .node_selector
                .insert("disk".into(), "tape".into()),
        )
    };
    edit(&cluster, "web", nowhere).await;
    cluster.advance(Duration::from_secs(601)).await;
    let status = cluster
        .get::<Deployment>("web")
        .await
        .unwrap()
        .status
        .clone();
    assert_eq!(
        status.condition("Progressing").unwrap().reason,
        "ProgressDeadlineExceeded"
    );
    assert_eq!((status.replicas, status.available_replicas), (4, 3));
    assert!(
        cluster
            .settle()
            .await
            .unwrap_err()
            .to_string()
            .contains("the rollout failed")
    );
}

#[tokio::test(start_paused = true)]
async fn a_deployment_adopts_an_orphaned_set_and_avoids_the_name_of_a_foreign_one() {
    let cluster = cluster(1).await;
    let deployment = Deployment::new("web", 2, template("web:1"));
    let created = cluster.client().create(&deployment).await.unwrap();
    cluster.settle().await.unwrap();
    let pods = all::<Pod>(&cluster).await;
    let mut orphaning = trimtab::DeleteOptions::default();
    orphaning.propagation = Some(trimtab::Propagation::Orphan);
    cluster
        .client()
        .delete_with(&*created, orphaning)
        .await
        .unwrap();
    cluster.settle().await.unwrap();
    cluster.client().create(&deployment).await.unwrap();
    cluster.settle().await.unwrap();
    assert_eq!(all::<Pod>(&cluster).await, pods);

    let name = all::<ReplicaSet>(&cluster).await[0].name().to_owned();
    edit(&cluster, &name, |set: &mut ReplicaSet| {
        set.metadata.labels.clear()
    })
    .await;
    cluster.settle().await.unwrap();
    assert_eq!(
        cluster
            .get::<Deployment>("web")
            .await
            .unwrap()
            .status
            .collision_count,
        Some(1)
    );
    assert_eq!(all::<ReplicaSet>(&cluster).await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn recreate_waits_for_an_old_pod_that_lingers_and_goes_on_as_soon_as_it_is_gone() {
    let cluster = cluster(1).await;
    let mut deployment = Deployment::new("web", 2, template("web:1"));
    deployment.spec.strategy.type_ = trimtab_api::DeploymentStrategyType::Recreate;
    cluster.client().create(&deployment).await.unwrap();
    cluster.settle().await.unwrap();
    let name = all::<Pod>(&cluster).await[0].name().to_owned();
    edit(&cluster, &name, |pod: &mut Pod| {
        pod.metadata.finalizers = vec!["example.com/hold".into()]
    })
    .await;
    edit(&cluster, "web", |deployment: &mut Deployment| {
        deployment.spec.template = template("web:2")
    })
    .await;
    let images = async || {
        cluster.advance(Duration::from_secs(10)).await;
        Vec::from_iter(
            all::<Pod>(&cluster)
                .await
                .iter()
                .map(|pod| pod.spec.containers[0].image.clone()),
        )
    };
    assert_eq!(images().await, ["web:1"]);
    edit(&cluster, &name, |pod: &mut Pod| {
        pod.metadata.finalizers.clear()
    })
    .await;
    assert_eq!(images().await, ["web:2", "web:2"]);
}

#[tokio::test(start_paused = true)]
async fn workloads_with_the_longest_names_get_their_pods_and_events() {
    let cluster = cluster(1).await;
    let dotted =
        [57, 235, 242, 251].map(|at| format!("{}.{}", "b".repeat(at), "b".repeat(252 - at)));
    let names: Vec<_> = [242, 243, 252, 253]
        .map(|length| "a".repeat(length))
        .into_iter()
        .chain(dotted)
        .collect();
    for name in &names {
        cluster
            .client()
            .create(&Deployment::new(name, 1, template("web:1")))
            .await
            .unwrap();
        let spec = json!({"template": PodTemplateSpec::new([("app", "old")], Container::new("main", "old"))});
        let metadata = json!({"name": name});
        let old = json!({"apiVersion": "v1", "kind": "ReplicationController", "metadata": metadata, "spec": spec});
        cluster.apply(old).await.unwrap();
    }
    cluster.settle().await.unwrap();
    assert_eq!(
        all::<Pod>(&cluster)
            .await
            .iter()
            .filter(|pod| pod.is_ready())
            .count(),
        2 * names.len()
    );
    let events = all::<Event>(&cluster).await;
    assert_eq!(
        events
            .iter()
            .filter(|event| event.reason == "SuccessfulCreate")
            .count(),
        2 * names.len()
    );
}
