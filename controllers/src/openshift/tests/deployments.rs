//! The states of a deployment, one at a time.

use trimtab_api::{Container, RestartPolicy};

use super::*;
use crate::openshift::deploy::record;

async fn pending() -> Fixture {
    let fixture = Fixture::with_nodes(0).await;
    fixture.put(config("app:1", json!({}))).await;
    fixture
}

/// A deployment that no config has made.
async fn plant(
    fixture: &Fixture,
    version: i64,
    notes: &[(&str, &str)],
    owner: Option<&DeploymentConfig>,
) {
    let config: DeploymentConfig = serde_json::from_value(config("app:1", json!({}))).unwrap();
    let mut deployment =
        ReplicationController::new(format!("web-{version}"), 0, config.spec.template.clone());
    deployment
        .metadata
        .labels
        .insert(record::CONFIG_NAME.into(), "web".into());
    deployment
        .metadata
        .owner_references
        .extend(owner.map(Resource::owner_reference));
    let (version, encoded) = (version.to_string(), serde_json::to_string(&config).unwrap());
    let usual = [
        (record::PHASE, "New"),
        (record::VERSION, &version),
        (record::ENCODED_CONFIG, &encoded),
    ];
    usual
        .iter()
        .chain(notes)
        .for_each(|(key, value)| deployment.note(key, *value));
    fixture.client().create(&deployment).await.unwrap();
    fixture.pass(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_new_version_gets_an_empty_deployment_and_a_deployer_pod() {
    let fixture = pending().await;
    let deployment = fixture.the::<ReplicationController>("web-1").await;
    assert_eq!(fixture.state("web-1").await, (Phase::Pending, 0));
    assert_eq!(
        (deployment.target(), deployment.label("team")),
        (3, Some("shop"))
    );
    assert_eq!(
        deployment.annotation(record::DEPLOYER_NAME),
        Some("web-1-deploy")
    );
    assert_eq!(
        json!(deployment.spec.selector),
        json!({"app": "web", "deployment": "web-1", "deploymentconfig": "web"})
    );
    let notes =
        json!({record::CONFIG_NAME: "web", record::VERSION: "1", record::DEPLOYMENT_NAME: "web-1"});
    assert_eq!(json!(deployment.spec.template.metadata.annotations), notes);

    let pod = fixture.the::<Pod>("web-1-deploy").await;
    assert_eq!(
        (pod.spec.restart_policy, pod.spec.active_deadline_seconds),
        (RestartPolicy::Never, Some(21600))
    );
    let variables = [
        (deploy::pods::NAME_VARIABLE, "web-1"),
        (deploy::pods::NAMESPACE_VARIABLE, "default"),
    ];
    assert!(
        pod.spec.containers[0]
            .env
            .iter()
            .map(|it| (&*it.name, &*it.value))
            .eq(variables)
    );
    fixture.take_writes();
    fixture.pass(300).await;
    assert!(
        fixture
            .take_writes()
            .iter()
            .all(|write| write.kind != ReplicationController::kind())
    );
}

#[tokio::test(start_paused = true)]
async fn a_custom_strategy_runs_the_users_image() {
    let fixture = Fixture::with_nodes(0).await;
    let params =
        json!({"image": "mine", "command": ["go"], "environment": [{"name": "A", "value": "b"}]});
    fixture
        .put(config(
            "app:1",
            json!({"strategy": {"type": "Custom", "customParams": params}}),
        ))
        .await;
    let container = fixture.the::<Pod>("web-1-deploy").await.spec.containers[0].clone();
    assert_eq!(
        [
            &container.name,
            &container.image,
            &container.command[0],
            &container.env[0].value
        ],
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
        let fixture = pending().await;
        fixture
            .set_phase("web-1-deploy", pod_phase, exit_code)
            .await;
        assert_eq!(fixture.state("web-1").await.0, phase);
        assert_eq!(
            fixture.get::<Pod>("web-1-deploy").await.is_ok(),
            phase != Phase::Complete
        );
        if phase == Phase::Failed {
            fixture
                .set_phase("web-1-deploy", PodPhase::Running, 0)
                .await;
            assert_eq!(fixture.state("web-1").await.0, phase);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_version_waits_for_an_older_one_for_as_long_as_that_is_in_flight() {
    let fixture = pending().await;
    fixture.put(config("app:2", json!({}))).await;
    fixture.pass(60).await;
    assert_eq!(
        (
            fixture.version().await.0,
            fixture.names::<ReplicationController>().await.len()
        ),
        (2, 1)
    );
    fixture
        .set_phase("web-1-deploy", PodPhase::Succeeded, 0)
        .await;
    assert_eq!(fixture.state("web-2").await, (Phase::Pending, 0));
}

#[tokio::test(start_paused = true)]
async fn of_several_in_flight_all_but_the_newest_are_cancelled_and_restore_nothing() {
    let fixture = pending().await;
    let config = fixture.the::<DeploymentConfig>("web").await;
    plant(&fixture, 0, &[(record::PHASE, "Complete")], Some(&config)).await;
    plant(&fixture, 2, &[], Some(&config)).await;
    assert!(
        fixture
            .the::<ReplicationController>("web-1")
            .await
            .is_cancelled()
    );
    let states = [
        fixture.state("web-0").await,
        fixture.state("web-1").await,
        fixture.state("web-2").await,
    ];
    assert_eq!(
        states,
        [
            (Phase::Complete, 0),
            (Phase::Failed, 0),
            (Phase::Pending, 0)
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_new_deployment_that_is_cancelled_or_undecodable_gets_no_pod() {
    let fixture = Fixture::with_nodes(0).await;
    plant(&fixture, 1, &[(record::CANCELLED, "true")], None).await;
    plant(&fixture, 2, &[(record::ENCODED_CONFIG, "{")], None).await;
    assert_eq!(
        [
            fixture.state("web-1").await.0,
            fixture.state("web-2").await.0
        ],
        [Phase::Failed, Phase::New]
    );
    assert!(fixture.names::<Pod>().await.is_empty());
    assert!(
        fixture
            .until_quiet()
            .await
            .unwrap()
            .concat()
            .contains("is no config")
    );
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_has_the_deployers_name_is_adopted_only_if_it_names_the_deployment() {
    for (named, phase) in [("web-1", Phase::Pending), ("other", Phase::Failed)] {
        let (fixture, mut pod) = (
            Fixture::with_nodes(0).await,
            Pod::new("web-1-deploy", Container::new("main", "app")),
        );
        pod.metadata
            .annotations
            .insert(record::DEPLOYMENT_NAME.into(), named.into());
        let pod = fixture.client().create(&pod).await.unwrap();
        plant(&fixture, 1, &[], None).await;
        assert_eq!(
            (
                fixture.state("web-1").await.0,
                fixture.the::<Pod>("web-1-deploy").await.uid()
            ),
            (phase, pod.uid())
        );
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_deployer_pod_of_a_missing_deployment_takes_its_hooks_along() {
    let fixture = Fixture::with_nodes(0).await;
    for (name, left) in [("web-1-hook-pre", 1), ("web-1-deploy", 0)] {
        let mut pod = Pod::new(name, Container::new("main", "app"));
        (pod.metadata, pod.spec.node_name) = (
            pod.metadata.with_label(record::DEPLOYER_FOR, "web-1"),
            "absent".into(),
        );
        fixture.client().create(&pod).await.unwrap();
        fixture.pass(1).await;
        assert_eq!(fixture.names::<Pod>().await.len(), left);
    }
}

#[tokio::test(start_paused = true)]
async fn a_deployment_whose_name_is_taken_is_reported() {
    let fixture = Fixture::with_nodes(0).await;
    plant(&fixture, 1, &[(record::PHASE, "Failed")], None).await;
    fixture.put(config("app:1", json!({}))).await;
    let unfinished = fixture.until_quiet().await.unwrap().concat();
    assert!(unfinished.contains("is not this config's"), "{unfinished}");
    fixture.delete::<ReplicationController>("web-1").await;
    assert_eq!(fixture.state("web-1").await.0, Phase::Pending);
}

#[tokio::test(start_paused = true)]
async fn configs_with_the_longest_names_roll_out_and_keep_apart() {
    let fixture = Fixture::with_nodes(1).await;
    let hook = json!({"failurePolicy": "Abort", "execNewPod": {"containerName": "main", "command": ["true"]}});
    for image in ["app:1", "app:2"] {
        for name in [
            "w".repeat(62),
            "w.".repeat(126) + "a",
            "w.".repeat(126) + "b",
        ] {
            let mut long = config(
                image,
                json!({"strategy": {"rollingParams": {"post": hook}}}),
            );
            long["metadata"]["name"] = name.into();
            fixture.put(long).await;
        }
        fixture.settle().await.unwrap();
    }
    let mut found = Vec::new();
    for name in fixture.names::<ReplicationController>().await {
        found.push((name.ends_with("-2"), fixture.state(&name).await));
    }
    assert_eq!(
        found,
        [(false, (Phase::Complete, 0)), (true, (Phase::Complete, 3))].repeat(3)
    );
}

#[tokio::test(start_paused = true)]
async fn a_mirror_pod_does_not_pass_for_a_deployer() {
    let fixture = Fixture::with_nodes(0).await;
    let mut pod = Pod::new("web-1-deploy", Container::new("main", "app"));
    pod.metadata = pod.metadata.with_label(record::DEPLOYER_FOR, "web-1");
    let notes = [
        (record::DEPLOYMENT_NAME, "web-1"),
        (crate::node_lifecycle::MIRROR_ANNOTATION, "file"),
    ];
    pod.metadata
        .annotations
        .extend(notes.map(|(key, value)| (key.to_owned(), value.to_owned())));
    fixture.client().create(&pod).await.unwrap();
    fixture
        .set_phase("web-1-deploy", PodPhase::Succeeded, 0)
        .await;
    fixture.put(config("app:1", json!({}))).await;
    assert_eq!(fixture.state("web-1").await.0, Phase::Failed);
}
