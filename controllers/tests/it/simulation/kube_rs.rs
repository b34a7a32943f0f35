//! A controller of kube-rs in a simulation.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, Patch, PatchParams};
use kube::runtime::{Controller, controller::Action};
use kube::{Client, Resource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::json;
use trimtab::testing::{Fault, Simulation};

#[derive(kube::CustomResource, Clone, Debug, Deserialize, Serialize, schemars::JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Note", namespaced)]
struct NoteSpec {
    text: String,
}

trimtab::kube_resource!(Note);

/// Keeps two copies of a note. The careless one takes the first as proof of the second.
async fn reconcile(note: Arc<Note>, context: Arc<(Client, bool)>) -> kube::Result<Action> {
    let (maps, is_careless) = (
        Api::<ConfigMap>::default_namespaced(context.0.clone()),
        context.1,
    );
    let names = ["first", "second"].map(|end| format!("{}-{end}", note.name_any()));
    let first = maps
        .get_opt(&names[0])
        .await?
        .filter(|it| it.owner_references()[0].uid == note.uid().unwrap());
    if !(is_careless
        && first
            .and_then(|it| it.data)
            .is_some_and(|data| data["text"] == note.spec.text))
    {
        let map = json!({
            "apiVersion": "v1", "kind": "ConfigMap",
            "metadata": { "ownerReferences": [note.controller_owner_ref(&())] }, "data": { "text": note.spec.text },
        });
        for name in &names {
            maps.patch(
                name,
                &PatchParams::apply("copier").force(),
                &Patch::Apply(&map),
            )
            .await?;
        }
    }
    // A late write can leave a child with an owner that is gone, and `owns` does not tell of that.
    Ok(Action::requeue(Duration::from_secs(300)))
}

fn copying(is_careless: bool) -> Simulation {
    let run = move |client: Client| {
        Controller::new(Api::<Note>::all(client.clone()), Default::default())
            .owns(Api::<ConfigMap>::all(client.clone()), Default::default())
            .run(
                reconcile,
                |_, _, _| Action::requeue(Duration::from_secs(5)),
                Arc::new((client, is_careless)),
            )
            .for_each(|_| async {})
    };
    Simulation::new(trimtab::App::new("notes").resource::<Note>())
        .kube_controller("copier", run)
        .apply("{apiVersion: example.com/v1, kind: Note, metadata: {name: a}, spec: {text: one}}")
        .update("a", |note: &mut Note| note.spec.text = "two".into())
}

#[test]
fn a_bug_is_found_and_the_mended_controller_passes() {
    let failure = copying(true).crash_at_every_write().unwrap_err();
    assert!(failure.problem().contains("a-second"), "{failure}");
    assert!(
        failure
            .to_string()
            .contains("copier: patch ConfigMap default/a-first"),
        "{failure}"
    );
    let coverage = copying(false)
        .explore::<Note>()
        .seeds(60)
        .coverage()
        .unwrap();
    for fault in [
        Fault::CrashAfter,
        Fault::LostReply,
        Fault::ExpiredWatch,
        Fault::LateWrite,
    ] {
        assert!(coverage.count(fault) > 0, "{coverage}");
    }
}
