//! Controllers and types of kube-rs on a test cluster.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::{Api, CustomResource, CustomResourceExt};
use serde::{Deserialize, Serialize};
use trimtab::prelude::*;
use trimtab::testing::TestCluster;

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, schemars::JsonSchema)]
#[kube(
    group = "example.com",
    version = "v1",
    kind = "Note",
    namespaced,
    status = "NoteStatus",
    shortname = "nt"
)]
struct NoteSpec {
    #[schemars(length(max = 8))]
    text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, schemars::JsonSchema)]
struct NoteStatus {
    length: usize,
}

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, schemars::JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Region")]
struct RegionSpec {}

trimtab::kube_resource!(Note);
trimtab::kube_resource!(Region);

#[derive(Controller)]
#[controller(resource = Note)]
struct Lengths {
    status: StatusWriter<Note>,
}

impl Handle for Lengths {
    async fn handle(&self, note: &Note) -> Result<Outcome> {
        self.status
            .update(note, |status| status.length = note.spec.text.len())
            .await?;
        Ok(Outcome::done())
    }
}

/// Copies a note's length to a ConfigMap, counts its passes, and has one every five minutes.
fn spawn_copier(client: kube::Client) -> Arc<AtomicUsize> {
    let passes = Arc::new(AtomicUsize::new(0));
    let controller =
        kube::runtime::Controller::new(Api::<Note>::all(client.clone()), Default::default());
    let reconcile = move |note: Arc<Note>, passes: Arc<AtomicUsize>| {
        let maps = Api::<ConfigMap>::default_namespaced(client.clone());
        async move {
            passes.fetch_add(1, Ordering::SeqCst);
            let map = json!({
                "apiVersion": "v1", "kind": "ConfigMap",
                "metadata": { "ownerReferences": [kube::Resource::controller_owner_ref(&*note, &())] },
                "data": { "length": note.status.clone().unwrap_or_default().length.to_string() },
            });
            maps.patch(
                note.name(),
                &PatchParams::apply("copier"),
                &Patch::Apply(map),
            )
            .await?;
            Ok::<_, kube::Error>(Action::requeue(Duration::from_secs(300)))
        }
    };
    tokio::spawn(
        controller
            .run(reconcile, |_, _, _| Action::await_change(), passes.clone())
            .for_each(|_| async {}),
    );
    passes
}

fn note(text: &str) -> Note {
    Note::new(
        "a",
        NoteSpec {
            text: text.to_owned(),
        },
    )
}

#[tokio::test(start_paused = true)]
async fn controllers_of_both_kinds_share_a_type_a_clock_and_the_collector() -> Result<()> {
    let cluster = TestCluster::start(
        App::new("notes")
            .controller::<Lengths>()
            .resource::<Region>(),
    )
    .await?;
    cluster.install_crd(Note::crd()).await?;
    let (passes, notes) = (
        spawn_copier(cluster.kube_client()),
        Api::<Note>::default_namespaced(cluster.kube_client()),
    );
    assert!(
        Note::client(&cluster)
            .create(&note("far too long"))
            .await
            .is_err()
    );
    assert!(!<Region as Resource>::kind().is_namespaced());
    notes.create(&Default::default(), &note("four")).await?;
    cluster.settle().await?;
    assert_eq!(
        cluster.get::<ConfigMap>("a").await?.data.as_ref().unwrap()["length"],
        "4"
    );

    let before = passes.load(Ordering::SeqCst);
    cluster.advance(Duration::from_secs(3600)).await;
    assert_eq!(passes.load(Ordering::SeqCst) - before, 12);

    notes.delete("a", &Default::default()).await?;
    cluster.settle().await?;
    assert!(cluster.get::<ConfigMap>("a").await.is_err());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn definitions_are_installed_from_text_and_judged() -> Result<()> {
    let cluster = TestCluster::start(App::new("empty")).await?;
    let [notes, regions] = [Note::crd(), Region::crd()].map(|crd| json!(crd).to_string());
    cluster
        .install_crd(format!(
            "\u{feff}# Two\r\n{notes}\r\n---\r\n---\r\n{regions}\r\n"
        ))
        .await?;
    let api = Api::<Note>::default_namespaced(cluster.kube_client());
    assert!(
        api.create(&Default::default(), &note("far too long"))
            .await
            .is_err()
    );
    cluster
        .apply("{apiVersion: example.com/v1, kind: Region, metadata: {name: a}, spec: {}}")
        .await?;

    for (text, cause) in [
        (notes.replace("notes", "memos"), "is already in use"),
        (notes.replace("Namespaced", "Nowhere"), "spec.scope"),
        (
            "{apiVersion: v1, kind: Namespace, metadata: {name: a}}".to_owned(),
            "use `apply`",
        ),
    ] {
        let error = cluster.install_crd(text).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn settling_waits_for_the_retry_after_a_conflict() -> Result<()> {
    let cluster = TestCluster::start(App::new("notes").resource::<Note>()).await?;
    let notes = Api::<Note>::default_namespaced(cluster.kube_client());
    let stale = notes.create(&Default::default(), &note("one")).await?;
    Note::client(&cluster)
        .update(&stale, |note| note.spec.text = "two".into())
        .await?;
    tokio::spawn(async move {
        notes
            .replace("a", &Default::default(), &stale)
            .await
            .unwrap_err();
        tokio::time::sleep(Duration::from_secs(60)).await;
        let mut fresh = notes.get("a").await.unwrap();
        fresh.spec.text = "three".into();
        notes
            .replace("a", &Default::default(), &fresh)
            .await
            .unwrap();
    });
    cluster.settle().await?;
    assert_eq!(cluster.get::<Note>("a").await?.spec.text, "three");
    Ok(())
}
