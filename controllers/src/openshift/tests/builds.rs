use trimtab_api::openshift::{Build, BuildConfig, BuildPhase};

use super::*;

fn manifest(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "build.openshift.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn tag(name: &str) -> Value {
    json!({"kind": "ImageStreamTag", "name": format!("{name}:latest")})
}

pub(super) fn docker_build() -> Value {
    let source = json!({"dockerfile": "RUN echo $(BUILD) $$"});
    manifest(
        "Build",
        "b",
        json!({"strategy": {"type": "Docker"}, "source": source, "output": {"to": tag("out")}}),
    )
}

async fn pending() -> Fixture {
    let fixture = Fixture::with_nodes(0).await;
    fixture.put(stream("out")).await;
    fixture.put(docker_build()).await;
    fixture
}

async fn phase(fixture: &Fixture) -> BuildPhase {
    fixture.the::<Build>("b").await.status.phase
}

async fn cancel(fixture: &Fixture) {
    fixture
        .client()
        .update_status(&*fixture.the::<Build>("b").await, |it| it.cancelled = true)
        .await
        .unwrap();
    fixture.pass(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_new_build_gets_a_pod_that_holds_it_with_its_output_resolved() {
    let fixture = pending().await;
    let pod = fixture.the::<Pod>("b-build").await;
    assert_eq!(
        (
            phase(&fixture).await,
            pod.label("build"),
            &*pod.spec.containers[0].image
        ),
        (BuildPhase::Pending, Some("b"), "builder")
    );
    let given: Value = serde_json::from_str(&pod.spec.containers[0].env[0].value).unwrap();
    assert_eq!(
        given["spec"]["output"]["to"],
        json!({"kind": "DockerImage", "name": "registry.invalid/out:latest"})
    );
    assert_eq!(
        given["spec"]["source"]["dockerfile"],
        "RUN echo $$(BUILD) $$$$"
    );
    fixture.delete::<Build>("b").await;
    assert!(fixture.names::<Pod>().await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_phase_follows_the_pod_and_never_goes_back() {
    let ends = [
        (PodPhase::Succeeded, 0, BuildPhase::Complete),
        (PodPhase::Succeeded, 1, BuildPhase::Failed),
        (PodPhase::Failed, 0, BuildPhase::Failed),
    ];
    for (pod_phase, exit_code, end) in ends {
        let fixture = pending().await;
        fixture.set_phase("b-build", PodPhase::Running, 0).await;
        assert_eq!(phase(&fixture).await, BuildPhase::Running);
        fixture.set_phase("b-build", pod_phase, exit_code).await;
        fixture.set_phase("b-build", PodPhase::Running, 0).await;
        cancel(&fixture).await;
        fixture.delete::<Pod>("b-build").await;
        let status = fixture.the::<Build>("b").await.status.clone();
        assert!(
            status.phase == end
                && status.start_timestamp.unwrap() < status.completion_timestamp.unwrap(),
            "{status:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_build_loses_its_pod_and_a_build_that_loses_its_pod_is_an_error() {
    let fixture = pending().await;
    cancel(&fixture).await;
    assert_eq!(
        (phase(&fixture).await, fixture.names::<Pod>().await.len()),
        (BuildPhase::Cancelled, 0)
    );

    let fixture = pending().await;
    fixture.delete::<Pod>("b-build").await;
    assert_eq!(phase(&fixture).await, BuildPhase::Error);

    let fixture = Fixture::with_nodes(0).await;
    fixture.put(docker_build()).await;
    cancel(&fixture).await;
    assert_eq!(
        (phase(&fixture).await, fixture.names::<Pod>().await.len()),
        (BuildPhase::Cancelled, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_build_fails_after_thirty_minutes_without_its_stream_and_at_once_without_a_builder() {
    let fixture = Fixture::with_nodes(0).await;
    fixture.put(docker_build()).await;
    fixture
        .put(manifest(
            "Build",
            "source",
            json!({"strategy": {"sourceStrategy": {"from": tag("base")}}}),
        ))
        .await;
    assert!(
        fixture
            .the::<Build>("source")
            .await
            .status
            .message
            .contains("the Source strategy has no builder")
    );
    fixture.pass(29 * 60).await;
    assert_eq!(phase(&fixture).await, BuildPhase::New);
    fixture.pass(3 * 60).await;
    let status = fixture.the::<Build>("b").await.status.clone();
    assert_eq!(
        (status.phase, &*status.message),
        (BuildPhase::Failed, "there is no image stream default/out")
    );
    assert!(status.completion_timestamp.is_some());
}

pub(super) fn following(name: &str, trigger: Value) -> Value {
    let triggers = json!([{"type": "ImageChange", "imageChange": trigger}]);
    manifest(
        "BuildConfig",
        name,
        json!({"strategy": {"dockerStrategy": {"from": tag("base")}}, "triggers": triggers}),
    )
}

#[tokio::test(start_paused = true)]
async fn each_new_image_gives_one_build_and_so_does_instantiate() {
    let fixture = Fixture::with_nodes(1).await;
    fixture.put(following("app", json!({}))).await;
    fixture
        .put(following("other", json!({"from": tag("tool")})))
        .await;
    fixture
        .put(following("seen", json!({"lastTriggeredImageID": "base@1"})))
        .await;
    fixture.push("base", "base@1").await;
    fixture.put(following("app", json!({}))).await;
    assert_eq!(fixture.names::<Build>().await, ["app-1"]);
    fixture.delete::<Build>("app-1").await;
    fixture.push("base", "base@2").await;
    fixture.push("tool", "tool@1").await;
    fixture
        .instantiate::<BuildConfig>("app", json!({"env": [{"name": "A", "value": "b"}]}))
        .await
        .unwrap();
    fixture.settle().await.unwrap();
    assert_eq!(
        fixture.names::<Build>().await,
        ["app-2", "app-3", "other-1", "seen-1"]
    );
    let (by_image, by_hand) = (
        fixture.the::<Build>("app-2").await,
        fixture.the::<Build>("app-3").await,
    );
    assert_eq!(
        (
            by_image.label("buildconfig"),
            &*by_image.spec.strategy.base().unwrap().name
        ),
        (Some("app"), "base@2")
    );
    assert_eq!(
        (
            by_hand.status.phase,
            &*by_hand.spec.strategy.settings().unwrap().env[0].value
        ),
        (BuildPhase::Complete, "b")
    );
}

#[test]
fn a_thorough_simulation_of_a_build() {
    Simulation::new(app(1))
        .apply(stream("base"))
        .apply(following("app", json!({})))
        .act("publish", |cluster| publish(cluster, "base", "base@1"))
        // A build is the record of a spec, and of an image, as they were then.
        .ignore_history::<BuildConfig>(&[
            "status",
            "spec.triggers.imageChange.lastTriggeredImageID",
        ])
        .ignore_history_objects(|_: &Build| true)
        .ignore_history_objects(|_: &Pod| true)
        .explore::<BuildConfig>()
        .seeds(12)
        .run()
        .unwrap();
}

#[test]
fn simulation_of_an_image_change_gives_one_build() {
    let publish = |cluster| publish(cluster, "base", "base@1");
    let script = Simulation::new(app(1))
        .apply(stream("base"))
        .apply(following("app", json!({})))
        .act("publish", publish);
    script
        .invariant("at most one build", |state| {
            state
                .list::<Build>()
                .get(1)
                .map_or(Ok(()), |it| Err(it.name().to_owned()))
        })
        .run()
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn builds_with_the_longest_names_get_a_pod_each() {
    let fixture = Fixture::with_nodes(1).await;
    for name in [
        "b".repeat(248),
        "b.".repeat(126) + "a",
        "b.".repeat(126) + "b",
    ] {
        fixture
            .put(manifest(
                "Build",
                &name,
                json!({"strategy": {"type": "Docker"}}),
            ))
            .await;
        fixture.settle().await.unwrap();
        assert_eq!(
            fixture.the::<Build>(&name).await.status.phase,
            BuildPhase::Complete
        );
    }
}
