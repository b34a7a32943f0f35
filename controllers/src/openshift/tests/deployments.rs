//! The states of a deployment, one at a time.

use trimtab_api::{Container, RestartPolicy};

use super::*;
use crate::openshift::deploy::record;

async fn pending() -> World {
    let world = World::with_nodes(0).await;
    world.put(config("app:1", json!({}))).await;
    world
}

/// A deployment that no config has made.
async fn plant(world: &World, version: i64, notes: &[(&str, &str)], owner: Option<&DeploymentConfig>) {
    let config: DeploymentConfig = serde_json::from_value(config("app:1", json!({}))).unwrap();
    let mut deployment = ReplicationController::new(format!("web-{version}"), 0, config.spec.template.clone());
    deployment.metadata.labels.insert(record::CONFIG_NAME.into(), "web".into());
    deployment.metadata.owner_references.extend(owner.map(Resource::owner_reference));
    let (version, encoded) = (version.to_string(), serde_json::to_string(&config).unwrap());
    let usual = [(record::PHASE, "New"), (record::VERSION, &version), (record::ENCODED_CONFIG, &encoded)];
    usual.iter().chain(notes).for_each(|(key, value)| deployment.note(key, *value));
    world.client().create(&deployment).await.unwrap();
    world.pass(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_new_version_gets_an_empty_deployment_and_a_deployer_pod() {
    let world = pending().await;
    let deployment = world.the::<ReplicationController>("web-1").await;
    assert_eq!(world.state("web-1").await, (Phase::Pending, 0));
    assert_eq!((deployment.target(), deployment.label("team")), (3, Some("shop")));
    assert_eq!(deployment.annotation(record::DEPLOYER_NAME), Some("web-1-deploy"));
    assert_eq!(
        json!(deployment.spec.selector),
        json!({"app": "web", "deployment": "web-1", "deploymentconfig": "web"})
    );
    let notes = json!({record::CONFIG_NAME: "web", record::VERSION: "1", record::DEPLOYMENT_NAME: "web-1"});
    assert_eq!(json!(deployment.spec.template.metadata.annotations), notes);

    let pod = world.the::<Pod>("web-1-deploy").await;
    assert_eq!((pod.spec.restart_policy, pod.spec.active_deadline_seconds), (RestartPolicy::Never, Some(21600)));
    let variables = [(deployer::NAME_VARIABLE, "web-1"), (deployer::NAMESPACE_VARIABLE, "default")];
    assert!(pod.spec.containers[0].env.iter().map(|it| (&*it.name, &*it.value)).eq(variables));
    world.take_writes();
    world.pass(300).await;
    assert!(world.take_writes().iter().all(|write| write.kind != ReplicationController::kind()));
}

#[tokio::test(start_paused = true)]
async fn a_custom_strategy_runs_the_users_image() {
    let world = World::with_nodes(0).await;
    let params = json!({"image": "mine", "command": ["go"], "environment": [{"name": "A", "value": "b"}]});
    world.put(config("app:1", json!({"strategy": {"type": "Custom", "customParams": params}}))).await;
    let container = world.the::<Pod>("web-1-deploy").await.spec.containers[0].clone();
    assert_eq!(
        [&container.name, &container.image, &container.command[0], &container.env[0].value],
        ["deployment", "mine", "go", "b"]
    );
}

#[tokio::test(start_paused = true)]
async fn the_phase_follows_the_deployer_pod_and_only_a_complete_deployment_loses_it() {
    let table = [
        (PodPhase::Running, 0, Phase::Running),
        (PodPhase::Succeeded, 0, Phase::Complete),
        (PodPhase::Succeeded, 3, Phase::Failed),
        (PodPhase::Failed, 0, Phase::Failed),
    ];
    for (pod_phase, exit_code, phase) in table {
        let world = pending().await;
        world.set_phase("web-1-deploy", pod_phase, exit_code).await;
        assert_eq!(world.state("web-1").await.0, phase);
        assert_eq!(world.get::<Pod>("web-1-deploy").await.is_ok(), phase != Phase::Complete);
        if phase == Phase::Failed {
            world.set_phase("web-1-deploy", PodPhase::Running, 0).await;
            assert_eq!(world.state("web-1").await.0, phase);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_version_waits_for_an_older_one_for_as_long_as_that_is_in_flight() {
    let world = pending().await;
    world.put(config("app:2", json!({}))).await;
    world.pass(60).await;
    assert_eq!((world.version().await.0, world.names::<ReplicationController>().await.len()), (2, 1));
    world.set_phase("web-1-deploy", PodPhase::Succeeded, 0).await;
    assert_eq!(world.state("web-2").await, (Phase::Pending, 0));
}

#[tokio::test(start_paused = true)]
async fn of_several_in_flight_all_but_the_newest_are_cancelled_and_restore_nothing() {
    let world = pending().await;
    let config = world.the::<DeploymentConfig>("web").await;
    plant(&world, 0, &[(record::PHASE, "Complete")], Some(&config)).await;
    plant(&world, 2, &[], Some(&config)).await;
    assert!(world.the::<ReplicationController>("web-1").await.is_cancelled());
    let states = [world.state("web-0").await, world.state("web-1").await, world.state("web-2").await];
    assert_eq!(states, [(Phase::Complete, 0), (Phase::Failed, 0), (Phase::Pending, 0)]);
}

#[tokio::test(start_paused = true)]
async fn a_new_deployment_that_is_cancelled_or_undecodable_gets_no_pod() {
    let world = World::with_nodes(0).await;
    plant(&world, 1, &[(record::CANCELLED, "true")], None).await;
    plant(&world, 2, &[(record::ENCODED_CONFIG, "{")], None).await;
    assert_eq!([world.state("web-1").await.0, world.state("web-2").await.0], [Phase::Failed, Phase::New]);
    assert!(world.names::<Pod>().await.is_empty());
    assert!(world.until_quiet().await.unwrap().concat().contains("is no config"));
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_has_the_deployers_name_is_adopted_only_if_it_names_the_deployment() {
    for (named, phase) in [("web-1", Phase::Pending), ("other", Phase::Failed)] {
        let (world, mut pod) = (World::with_nodes(0).await, Pod::new("web-1-deploy", Container::new("main", "app")));
        pod.metadata.annotations.insert(record::DEPLOYMENT_NAME.into(), named.into());
        let pod = world.client().create(&pod).await.unwrap();
        plant(&world, 1, &[], None).await;
        assert_eq!((world.state("web-1").await.0, world.the::<Pod>("web-1-deploy").await.uid()), (phase, pod.uid()));
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_deployer_pod_of_a_missing_deployment_takes_its_hooks_along() {
    let world = World::with_nodes(0).await;
    for (name, left) in [("web-1-hook-pre", 1), ("web-1-deploy", 0)] {
        let mut pod = Pod::new(name, Container::new("main", "app"));
        (pod.metadata, pod.spec.node_name) = (pod.metadata.with_label(record::DEPLOYER_FOR, "web-1"), "absent".into());
        world.client().create(&pod).await.unwrap();
        world.pass(1).await;
        assert_eq!(world.names::<Pod>().await.len(), left);
    }
}

#[tokio::test(start_paused = true)]
async fn a_deployment_whose_name_is_taken_is_reported() {
    let world = World::with_nodes(0).await;
    plant(&world, 1, &[(record::PHASE, "Failed")], None).await;
    world.put(config("app:1", json!({}))).await;
    let unfinished = world.until_quiet().await.unwrap().concat();
    assert!(unfinished.contains("is not this config's"), "{unfinished}");
    world.delete::<ReplicationController>("web-1").await;
    assert_eq!(world.state("web-1").await.0, Phase::Pending);
}

#[tokio::test(start_paused = true)]
async fn configs_with_the_longest_names_roll_out_and_keep_apart() {
    let world = World::with_nodes(1).await;
    let hook = json!({"failurePolicy": "Abort", "execNewPod": {"containerName": "main", "command": ["true"]}});
    for image in ["app:1", "app:2"] {
        for name in ["w".repeat(62), "w.".repeat(126) + "a", "w.".repeat(126) + "b"] {
            let mut long = config(image, json!({"strategy": {"rollingParams": {"post": hook}}}));
            long["metadata"]["name"] = name.into();
            world.put(long).await;
        }
        world.settle().await.unwrap();
    }
    let mut found = Vec::new();
    for name in world.names::<ReplicationController>().await {
        found.push((name.ends_with("-2"), world.state(&name).await));
    }
    assert_eq!(found, [(false, (Phase::Complete, 0)), (true, (Phase::Complete, 3))].repeat(3));
}

#[tokio::test(start_paused = true)]
async fn a_mirror_pod_does_not_pass_for_a_deployer() {
    let world = World::with_nodes(0).await;
    let mut pod = Pod::new("web-1-deploy", Container::new("main", "app"));
    pod.metadata = pod.metadata.with_label(record::DEPLOYER_FOR, "web-1");
    let notes = [(record::DEPLOYMENT_NAME, "web-1"), (crate::node_lifecycle::MIRROR_ANNOTATION, "file")];
    pod.metadata.annotations.extend(notes.map(|(key, value)| (key.to_owned(), value.to_owned())));
    world.client().create(&pod).await.unwrap();
    world.set_phase("web-1-deploy", PodPhase::Succeeded, 0).await;
    world.put(config("app:1", json!({}))).await;
    assert_eq!(world.state("web-1").await.0, Phase::Failed);
}
