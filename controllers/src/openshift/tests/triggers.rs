//! What raises a config's version, and what does not.

use super::*;

fn on_image(stream: &str, automatic: bool) -> Value {
    let from = json!({"kind": "ImageStreamTag", "name": format!("{stream}:latest")});
    json!({"type": "ImageChange", "imageChangeParams": {"automatic": automatic, "containerNames": ["main"], "from": from}})
}

async fn image(fixture: &Fixture) -> String {
    fixture
        .the::<DeploymentConfig>("web")
        .await
        .spec
        .template
        .spec
        .containers[0]
        .image
        .clone()
}

#[tokio::test(start_paused = true)]
async fn a_config_gets_its_defaults_also_in_the_old_version() {
    let fixture = Fixture::with_nodes(0).await;
    let table = [
        (json!({}), json!(["25%", "25%"])),
        (json!({"maxSurge": 0}), json!([0, "25%"])),
        (json!({"maxUnavailable": "0%"}), json!(["25%", "0%"])),
    ];
    for (index, (params, bounds)) in table.into_iter().enumerate() {
        let (mut manifest, name) = (
            config("app:1", json!({"strategy": {"rollingParams": params}})),
            format!("c{index}"),
        );
        (manifest["apiVersion"], manifest["metadata"]["name"]) = ("v1".into(), name.clone().into());
        fixture.put(manifest).await;
        let spec = json!(fixture.the::<DeploymentConfig>(&name).await.spec);
        let expected = json!({"maxSurge": bounds[0], "maxUnavailable": bounds[1], "timeoutSeconds": 600, "intervalSeconds": 1, "updatePeriodSeconds": 1});
        assert_eq!(spec["strategy"]["rollingParams"], expected);
        assert_eq!(
            [&spec["triggers"], &spec["selector"]],
            [&json!([{"type": "ConfigChange"}]), &json!({"app": "web"})]
        );
    }
    let refusal = fixture
        .apply(config("", json!({})))
        .await
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("containers[0].image"), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn only_a_change_of_the_template_counts() {
    let fixture = Fixture::with_nodes(1).await;
    for (image, replicas, version) in [("app:1", 1, 1), ("app:1", 2, 1), ("app:2", 2, 2)] {
        fixture
            .put(config(image, json!({"replicas": replicas})))
            .await;
        fixture.settle().await.unwrap();
        assert_eq!(fixture.version().await, (version, "ConfigChange".into()));
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_trigger_only_instantiate_starts_a_version() {
    let fixture = Fixture::with_nodes(1).await;
    fixture.put(config("app:1", json!({"triggers": []}))).await;
    assert_eq!(
        (
            fixture.version().await.0,
            fixture.names::<ReplicationController>().await.len()
        ),
        (0, 0)
    );
    fixture
        .instantiate::<DeploymentConfig>("web", json!({}))
        .await
        .unwrap();
    fixture.settle().await.unwrap();
    fixture.put(config("app:2", json!({"triggers": []}))).await;
    assert_eq!(
        (fixture.version().await, fixture.state("web-1").await),
        ((1, "Manual".into()), (Phase::Complete, 3))
    );
    fixture
        .edit("web", |it: &mut DeploymentConfig| it.spec.paused = true)
        .await;
    assert!(
        fixture
            .instantiate::<DeploymentConfig>("web", json!({}))
            .await
            .is_err()
    );
}

#[tokio::test(start_paused = true)]
async fn each_new_image_starts_one_version_even_if_the_manifest_is_applied_again() {
    for triggers in [
        json!([on_image("app", true)]),
        json!([on_image("app", true), {"type": "ConfigChange"}]),
    ] {
        let (fixture, manifest) = (
            Fixture::with_nodes(1).await,
            config(" ", json!({"triggers": triggers})),
        );
        fixture.put(manifest.clone()).await;
        assert!(
            fixture
                .until_quiet()
                .await
                .unwrap()
                .concat()
                .contains("app:latest has no image")
        );
        assert!(
            fixture
                .instantiate::<DeploymentConfig>("web", json!({}))
                .await
                .is_err()
        );
        for (pushed, version) in [("app@1", 1), ("app@1", 1), ("app@2", 2)] {
            fixture.push("app", pushed).await;
            fixture.settle().await.unwrap();
            fixture.put(manifest.clone()).await;
            assert_eq!(
                (fixture.version().await.0, &*image(&fixture).await),
                (version, pushed)
            );
        }
        assert_eq!(fixture.version().await.1, "ImageChange");
    }
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_is_not_automatic_gives_only_the_first_image() {
    let fixture = Fixture::with_nodes(1).await;
    fixture
        .put(config(
            "",
            json!({"triggers": [on_image("app", false), {"type": "ConfigChange"}]}),
        ))
        .await;
    fixture.push("app", "app@1").await;
    fixture.settle().await.unwrap();
    fixture.push("app", "app@2").await;
    assert_eq!(
        (fixture.version().await.0, &*image(&fixture).await),
        (1, "app@1")
    );
}

#[tokio::test(start_paused = true)]
async fn all_image_triggers_must_resolve_and_a_broken_config_holds_up_no_other() {
    let fixture = Fixture::with_nodes(0).await;
    let mut broken = config("", json!({"triggers": [on_image("app", true)]}));
    broken["metadata"]["name"] = "broken".into();
    fixture.put(broken).await;
    fixture
        .put(config(
            "",
            json!({"triggers": [on_image("app", true), on_image("late", true)]}),
        ))
        .await;
    fixture.push("app", "app@1").await;
    assert_eq!(fixture.version().await.0, 0);
    fixture.push("late", "late@1").await;
    assert_eq!(fixture.version().await.0, 1);

    let spoil = |it: &mut ReplicationController| it.note(deploy::record::ENCODED_CONFIG, "");
    fixture.edit("broken-1", spoil).await;
    fixture
        .set_phase("web-1-deploy", PodPhase::Succeeded, 0)
        .await;
    fixture.push("app", "app@2").await;
    assert_eq!(fixture.version().await.0, 2);
    assert!(
        fixture
            .until_quiet()
            .await
            .unwrap()
            .concat()
            .contains("deployment config default/broken")
    );
}

#[test]
fn simulation_of_two_images_starts_two_versions() {
    let manifest = config(
        " ",
        json!({"replicas": 1, "triggers": [on_image("app", true), {"type": "ConfigChange"}]}),
    );
    let script = Simulation::new(app(1)).apply(stream("app")).apply(manifest);
    let script = script
        .act("push 1", |cluster| publish(cluster, "app", "app@1"))
        .settle();
    let script = script.act("push 2", |cluster| publish(cluster, "app", "app@2"));
    let script = script.invariant("no change counts twice", no_version_beyond(2));
    script
        .invariant("phases only advance", phases_only_advance())
        .invariant("surge and availability", one_or_two_pods())
        .run()
        .unwrap();
}

/// Once a pod of the config has been ready, one is for as long as the config lives.
fn one_or_two_pods() -> impl FnMut(&State) -> Result<(), String> + Clone {
    let mut has_been_up = None;
    move |state| {
        let Some(config) = state.get::<DeploymentConfig>("web") else {
            return Ok(());
        };
        let deployments = state.list::<ReplicationController>();
        let is_of =
            |child: &dyn Meta, owner: &str| child.controller().is_some_and(|it| it.uid == owner);
        let own: Vec<_> = deployments
            .iter()
            .filter(|it| is_of(&it.metadata, config.uid()))
            .collect();
        let mut pods = state.list::<Pod>();
        pods.retain(|pod| {
            pod.is_active()
                && pod.label("app").is_some()
                && own.iter().any(|it| is_of(&pod.metadata, it.uid()))
        });
        let is_up = pods.iter().any(|pod| pod.is_ready());
        if pods.len() > 2 || (!is_up && has_been_up.as_deref() == Some(config.uid())) {
            return Err(format!("{} pods, and one is ready: {is_up}", pods.len()));
        }
        has_been_up = is_up.then(|| config.uid().to_owned());
        Ok(())
    }
}
