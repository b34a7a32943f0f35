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
    manifest("Build", "b", json!({"strategy": {"type": "Docker"}, "source": source, "output": {"to": tag("out")}}))
}

async fn pending() -> World {
    let world = World::with_nodes(0).await;
    world.put(stream("out")).await;
    world.put(docker_build()).await;
    world
}

async fn phase(world: &World) -> BuildPhase {
    world.the::<Build>("b").await.status.phase
}

async fn cancel(world: &World) {
    world.client().update_status(&*world.the::<Build>("b").await, |it| it.cancelled = true).await.unwrap();
    world.pass(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_new_build_gets_a_pod_that_holds_it_with_its_output_resolved() {
    let world = pending().await;
    let pod = world.the::<Pod>("b-build").await;
    assert_eq!(
        (phase(&world).await, pod.label("build"), &*pod.spec.containers[0].image),
        (BuildPhase::Pending, Some("b"), "builder")
    );
    let given: Value = serde_json::from_str(&pod.spec.containers[0].env[0].value).unwrap();
    assert_eq!(given["spec"]["output"]["to"], json!({"kind": "DockerImage", "name": "registry.invalid/out:latest"}));
    assert_eq!(given["spec"]["source"]["dockerfile"], "RUN echo $$(BUILD) $$$$");
    world.delete::<Build>("b").await;
    assert!(world.names::<Pod>().await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_phase_follows_the_pod_and_never_goes_back() {
    let ends = [
        (PodPhase::Succeeded, 0, BuildPhase::Complete),
        (PodPhase::Succeeded, 1, BuildPhase::Failed),
        (PodPhase::Failed, 0, BuildPhase::Failed),
    ];
    for (pod_phase, exit_code, end) in ends {
        let world = pending().await;
        world.set_phase("b-build", PodPhase::Running, 0).await;
        assert_eq!(phase(&world).await, BuildPhase::Running);
        world.set_phase("b-build", pod_phase, exit_code).await;
        world.set_phase("b-build", PodPhase::Running, 0).await;
        cancel(&world).await;
        world.delete::<Pod>("b-build").await;
        let status = world.the::<Build>("b").await.status.clone();
        assert!(
            status.phase == end && status.start_timestamp.unwrap() < status.completion_timestamp.unwrap(),
            "{status:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_build_loses_its_pod_and_a_build_that_loses_its_pod_is_an_error() {
    let world = pending().await;
    cancel(&world).await;
    assert_eq!((phase(&world).await, world.names::<Pod>().await.len()), (BuildPhase::Cancelled, 0));

    let world = pending().await;
    world.delete::<Pod>("b-build").await;
    assert_eq!(phase(&world).await, BuildPhase::Error);

    let world = World::with_nodes(0).await;
    world.put(docker_build()).await;
    cancel(&world).await;
    assert_eq!((phase(&world).await, world.names::<Pod>().await.len()), (BuildPhase::Cancelled, 0));
}

#[tokio::test(start_paused = true)]
async fn a_build_fails_after_thirty_minutes_without_its_stream_and_at_once_without_a_builder() {
    let world = World::with_nodes(0).await;
    world.put(docker_build()).await;
    world.put(manifest("Build", "source", json!({"strategy": {"sourceStrategy": {"from": tag("base")}}}))).await;
    assert!(world.the::<Build>("source").await.status.message.contains("the Source strategy has no builder"));
    world.pass(29 * 60).await;
    assert_eq!(phase(&world).await, BuildPhase::New);
    world.pass(3 * 60).await;
    let status = world.the::<Build>("b").await.status.clone();
    assert_eq!((status.phase, &*status.message), (BuildPhase::Failed, "there is no image stream default/out"));
    assert!(status.completion_timestamp.is_some());
}

pub(super) fn following(name: &str, trigger: Value) -> Value {
    let triggers = json!([{"type": "ImageChange", "imageChange": trigger}]);
    manifest("BuildConfig", name, json!({"strategy": {"dockerStrategy": {"from": tag("base")}}, "triggers": triggers}))
}

#[tokio::test(start_paused = true)]
async fn each_new_image_gives_one_build_and_so_does_instantiate() {
    let world = World::with_nodes(1).await;
    world.put(following("app", json!({}))).await;
    world.put(following("other", json!({"from": tag("tool")}))).await;
    world.put(following("seen", json!({"lastTriggeredImageID": "base@1"}))).await;
    world.push("base", "base@1").await;
    world.put(following("app", json!({}))).await;
    assert_eq!(world.names::<Build>().await, ["app-1"]);
    world.delete::<Build>("app-1").await;
    world.push("base", "base@2").await;
    world.push("tool", "tool@1").await;
    world.instantiate::<BuildConfig>("app", json!({"env": [{"name": "A", "value": "b"}]})).await.unwrap();
    world.settle().await.unwrap();
    assert_eq!(world.names::<Build>().await, ["app-2", "app-3", "other-1", "seen-1"]);
    let (by_image, by_hand) = (world.the::<Build>("app-2").await, world.the::<Build>("app-3").await);
    assert_eq!((by_image.label("buildconfig"), &*by_image.spec.strategy.base().unwrap().name), (Some("app"), "base@2"));
    assert_eq!(
        (by_hand.status.phase, &*by_hand.spec.strategy.settings().unwrap().env[0].value),
        (BuildPhase::Complete, "b")
    );
}

#[test]
fn simulation_of_an_image_change_gives_one_build() {
    let publish = |cluster| publish(cluster, "base", "base@1");
    let script =
        Simulation::new(app(1)).apply(stream("base")).apply(following("app", json!({}))).act("publish", publish);
    script
        .invariant("at most one build", |state| {
            state.list::<Build>().get(1).map_or(Ok(()), |it| Err(it.name().to_owned()))
        })
        .run()
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn builds_with_the_longest_names_get_a_pod_each() {
    let world = World::with_nodes(1).await;
    for name in ["b".repeat(248), "b.".repeat(126) + "a", "b.".repeat(126) + "b"] {
        world.put(manifest("Build", &name, json!({"strategy": {"type": "Docker"}}))).await;
        world.settle().await.unwrap();
        assert_eq!(world.the::<Build>(&name).await.status.phase, BuildPhase::Complete);
    }
}
