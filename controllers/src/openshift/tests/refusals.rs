//! What the controllers do when the server refuses a write.

use parking_lot::Mutex;
use trimtab::__private::Specified;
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

    fn commit(&self, object: Option<&mut Value>, old: Option<&Value>, _: &mut dyn Transaction) -> Result<(), ApiError> {
        let mut left = self.left.lock();
        let is_spared = self.spares_creation && old.is_none();
        if *left == 0 || is_spared || object.is_none_or(|object| object["metadata"]["name"] != self.name) {
            return Ok(());
        }
        *left -= 1;
        Err(ApiError::new(self.reason, "not now"))
    }
}

/// The world, and the number of refusals that are still to come.
async fn refusing<K: Resource>(name: &'static str, reason: ApiReason, times: u32) -> (World, Arc<Mutex<u32>>) {
    let left = Arc::new(Mutex::new(times));
    let mut spec = K::kind().spec().clone();
    let spares_creation = K::kind().group().ends_with("openshift.io");
    spec.hooks.push(Arc::new(Refusing { name, reason, spares_creation, left: left.clone() }));
    let app = if K::kind() == ImageStream::kind() { app(0).with(import::bundle()) } else { app(0) };
    (World(TestCluster::start(app.with(Bundle::new().kinds([Kind::from_spec(spec)]))).await.unwrap()), left)
}

/// The object and component of each `FailedCreate` event.
async fn failed_creates(world: &World) -> Vec<(String, String)> {
    let events = Event::client(world).list(Query::all()).await.unwrap().into_iter();
    let failed = events.filter(|event| event.reason == "FailedCreate" && event.message.contains("not now"));
    failed.map(|event| (event.involved_object.name, event.source.component)).collect()
}

#[tokio::test(start_paused = true)]
async fn a_refused_deployment_or_deployer_pod_is_an_event_and_is_tried_again() {
    let (world, _) = refusing::<ReplicationController>("web-1", ApiReason::Forbidden, 1).await;
    world.put(config("app:1", json!({}))).await;
    assert_eq!(failed_creates(&world).await, [("web".into(), "deployer".into())]);
    assert_eq!(world.state("web-1").await, (Phase::Pending, 0));
    drop(world);

    let (world, _) = refusing::<Pod>("web-1-deploy", ApiReason::Forbidden, 1).await;
    world.put(config("app:1", json!({}))).await;
    assert_eq!(failed_creates(&world).await, [("web-1".into(), "deployer".into())]);
    assert_eq!(world.state("web-1").await, (Phase::Pending, 0));
}

#[tokio::test(start_paused = true)]
async fn a_refused_build_pod_is_an_event_and_is_tried_again() {
    let (world, _) = refusing::<Pod>("b-build", ApiReason::Forbidden, 2).await;
    world.put(stream("out")).await;
    world.put(docker_build()).await;
    assert_eq!(failed_creates(&world).await, [("b".into(), "build-controller".into())]);
    assert_eq!(world.the::<Build>("b").await.status.phase, BuildPhase::Pending);
}

#[tokio::test(start_paused = true)]
async fn conflicts_on_a_config_raise_its_version_once() {
    let (world, left) = refusing::<DeploymentConfig>("web", ApiReason::Conflict, 3).await;
    world.put(config("app:1", json!({}))).await;
    assert_eq!((world.version().await, *left.lock()), ((1, "ConfigChange".into()), 0));
}

#[tokio::test(start_paused = true)]
async fn conflicts_on_the_note_of_an_import_are_tried_again_on_a_fresh_copy() {
    let (world, left) = refusing::<ImageStream>("app", ApiReason::Conflict, 2).await;
    let mut unparsable = stream("app");
    unparsable["spec"]["dockerImageRepository"] = "Not A Name".into();
    world.put(unparsable).await;
    assert!(world.the::<ImageStream>("app").await.annotation(CHECKED).is_some());
    assert_eq!(*left.lock(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_build_config_that_cannot_be_written_holds_up_no_other_and_is_tried_again() {
    let (world, left) = refusing::<BuildConfig>("a", ApiReason::Forbidden, u32::MAX).await;
    for name in ["a", "b"] {
        world.put(following(name, json!({}))).await;
    }
    world.push("base", "registry.invalid/base@sha256:1").await;
    assert_eq!(world.names::<Build>().await, ["b-1"]);
    *left.lock() = 0;
    world.pass(60).await;
    assert_eq!(world.names::<Build>().await, ["a-1", "b-1"]);
}
