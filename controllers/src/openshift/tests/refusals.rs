//! What the controllers do when the server refuses a write.

use parking_lot::Mutex;
use trimtab::kinds::Event;
use trimtab::resource::{Hooks, Transaction};
use trimtab::{ApiError, ApiReason, Bundle, Kind};
use trimtab_api::openshift::{Build, BuildConfig, BuildPhase};

use super::builds::{docker_build, following};
use super::*;
use crate::openshift::import::{self, CHECKED};

/// Refuses the next writes of one object.
struct Refusing {
    name: &'static str,
    reason: ApiReason,
    /// Set where the test itself creates the object.
    spares_creation: bool,
    left: Arc<Mutex<u32>>,
}

impl Hooks for Refusing {
    fn name(&self) -> &str {
        "refusing"
    }

    fn commit(
        &self,
        object: Option<&mut Value>,
        old: Option<&Value>,
        _: &mut dyn Transaction,
    ) -> Result<(), ApiError> {
        let mut left = self.left.lock();
        let is_spared = self.spares_creation && old.is_none();
        if *left == 0
            || is_spared
            || object.is_none_or(|object| object["metadata"]["name"] != self.name)
        {
            return Ok(());
        }
        *left -= 1;
        Err(ApiError::new(self.reason, "not now"))
    }
}

/// The world, and the number of refusals that are still to come.
async fn refusing<K: Resource>(
    name: &'static str,
    reason: ApiReason,
    times: u32,
) -> (Fixture, Arc<Mutex<u32>>) {
    let left = Arc::new(Mutex::new(times));
    let mut spec = K::kind().spec().clone();
    let spares_creation = K::kind().group().ends_with("openshift.io");
    spec.hooks.push(Arc::new(Refusing {
        name,
        reason,
        spares_creation,
        left: left.clone(),
    }));
    let app = if K::kind() == ImageStream::kind() {
        app(0).with(import::bundle())
    } else {
        app(0)
    };
    (
        Fixture(
            TestCluster::start(app.with(Bundle::new().kinds([Kind::from_spec(spec)])))
                .await
                .unwrap(),
        ),
        left,
    )
}

/// The object and component of each `FailedCreate` event.
async fn failed_creates(fixture: &Fixture) -> Vec<(String, String)> {
    let events = Event::client(fixture)
        .list(Query::all())
        .await
        .unwrap()
        .into_iter();
    let failed =
        events.filter(|event| event.reason == "FailedCreate" && event.message.contains("not now"));
    failed
        .map(|event| (event.involved_object.name, event.source.component))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_refused_deployment_or_deployer_pod_is_an_event_and_is_tried_again() {
    let (fixture, _) = refusing::<ReplicationController>("web-1", ApiReason::Forbidden, 1).await;
    fixture.put(config("app:1", json!({}))).await;
    assert_eq!(
        failed_creates(&fixture).await,
        [("web".into(), "deployer".into())]
    );
    assert_eq!(fixture.state("web-1").await, (Phase::Pending, 0));
    drop(fixture);

    let (fixture, _) = refusing::<Pod>("web-1-deploy", ApiReason::Forbidden, 1).await;
    fixture.put(config("app:1", json!({}))).await;
    assert_eq!(
        failed_creates(&fixture).await,
        [("web-1".into(), "deployer".into())]
    );
    assert_eq!(fixture.state("web-1").await, (Phase::Pending, 0));
}

#[tokio::test(start_paused = true)]
async fn a_refused_build_pod_is_an_event_and_is_tried_again() {
    let (fixture, _) = refusing::<Pod>("b-build", ApiReason::Forbidden, 2).await;
    fixture.put(stream("out")).await;
    fixture.put(docker_build()).await;
    assert_eq!(
        failed_creates(&fixture).await,
        [("b".into(), "build-controller".into())]
    );
    assert_eq!(
        fixture.the::<Build>("b").await.status.phase,
        BuildPhase::Pending
    );
}

#[tokio::test(start_paused = true)]
async fn conflicts_on_a_config_raise_its_version_once() {
    let (fixture, left) = refusing::<DeploymentConfig>("web", ApiReason::Conflict, 3).await;
    fixture.put(config("app:1", json!({}))).await;
    assert_eq!(
        (fixture.version().await, *left.lock()),
        ((1, "ConfigChange".into()), 0)
    );
}

#[tokio::test(start_paused = true)]
async fn conflicts_on_the_note_of_an_import_are_tried_again_on_a_fresh_copy() {
    let (fixture, left) = refusing::<ImageStream>("app", ApiReason::Conflict, 2).await;
    let mut unparsable = stream("app");
    unparsable["spec"]["dockerImageRepository"] = "Not A Name".into();
    fixture.put(unparsable).await;
    assert!(
        fixture
            .the::<ImageStream>("app")
            .await
            .annotation(CHECKED)
            .is_some()
    );
    assert_eq!(*left.lock(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_build_config_that_cannot_be_written_holds_up_no_other_and_is_tried_again() {
    let (fixture, left) = refusing::<BuildConfig>("a", ApiReason::Forbidden, u32::MAX).await;
    for name in ["a", "b"] {
        fixture.put(following(name, json!({}))).await;
    }
    fixture.push("base", "registry.invalid/base@sha256:1").await;
    assert_eq!(fixture.names::<Build>().await, ["b-1"]);
    *left.lock() = 0;
    fixture.pass(60).await;
    assert_eq!(fixture.names::<Build>().await, ["a-1", "b-1"]);
}
