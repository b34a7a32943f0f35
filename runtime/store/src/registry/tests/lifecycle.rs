use std::time::Duration;

use futures::future::{join, join_all};
use trimtab_core::backend::Propagation;

use super::*;

fn finalizers(names: &[&str]) -> Value {
    json!({"metadata": {"finalizers": names}})
}

#[tokio::test]
async fn a_deleted_object_stays_until_its_last_finalizer_goes_and_takes_no_new_one() {
    let widgets = Fixture::plain().await;
    widgets
        .create("a", finalizers(&["x/1", "x/2"]))
        .await
        .unwrap();
    let mut watch = widgets.watch(Filter::default());
    assert_eq!(widgets.delete("a").await.unwrap(), Effect::Changed);
    assert_eq!(widgets.delete("a").await.unwrap(), Effect::Unchanged);
    assert_eq!(
        reason(widgets.patch("a", finalizers(&["x/1", "x/3"])).await),
        Some(ApiReason::Invalid)
    );
    let replaced = widgets.replace("a", finalizers(&["x/2"])).await.unwrap();
    assert!(replaced["metadata"]["deletionTimestamp"].is_string());
    let last = widgets
        .send("a", Action::Patch(Patch::Merge(finalizers(&[]))))
        .await
        .unwrap();
    assert_eq!(
        (last.effect, last.document.unwrap().revision()),
        (Effect::Removed, widgets.registry.revision())
    );
    assert_eq!(drain(&mut watch), ["~a", "~a", "-a"]);
}

#[tokio::test]
async fn finalizers_edited_at_once_from_stale_copies_are_each_there_once() {
    let widgets = Fixture::plain().await;
    widgets.create("a", json!({})).await.unwrap();
    let edit = async |name: &str, adds: bool| loop {
        let mut copy = widgets.get("a").await.unwrap();
        let mut names = copy["metadata"]["finalizers"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        names.retain(|known| known != name);
        names.extend(adds.then(|| name.into()));
        copy["metadata"]["finalizers"] = names.into();
        if reason(widgets.replace("a", copy).await) != Some(ApiReason::Conflict) {
            break;
        }
    };
    join(edit("x/1", true), edit("x/2", true)).await;
    assert_eq!(
        widgets.get("a").await.unwrap()["metadata"]["finalizers"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    widgets.delete("a").await.unwrap();
    join(edit("x/1", false), edit("x/2", false)).await;
    assert_eq!(widgets.get("a").await, None);
}

#[tokio::test]
async fn a_finalizer_that_races_a_delete_either_holds_or_is_refused() {
    let _seed = trimtab_core::env::Virtual::install(1);
    let (widgets, mut held) = (Fixture::plain().await, 0);
    for round in 0..60 {
        let name = format!("w{round}");
        widgets.create(&name, json!({})).await.unwrap();
        let (deleted, patched) = join(
            widgets.delete(&name),
            widgets.patch(&name, finalizers(&["x/1"])),
        )
        .await;
        let marked = widgets
            .get(&name)
            .await
            .map(|left| left["metadata"]["deletionTimestamp"].is_string());
        held += usize::from(patched.is_ok());
        match reason(patched) {
            None => assert_eq!((deleted.unwrap(), marked), (Effect::Changed, Some(true))),
            Some(why) => assert_eq!((why, marked), (ApiReason::NotFound, None)),
        }
    }
    assert!((1..60).contains(&held), "only one order was tried");
}

#[tokio::test]
async fn the_propagation_policy_becomes_a_finalizer() {
    let widgets = Fixture::plain().await;
    widgets.create("a", json!({})).await.unwrap();
    let steps = [
        (Some(Propagation::Orphan), Some(json!(["orphan"]))),
        (None, Some(json!(["orphan"]))),
        (
            Some(Propagation::Foreground),
            Some(json!(["foregroundDeletion"])),
        ),
        (Some(Propagation::Background), None),
    ];
    for (propagation, expected) in steps {
        let mut options = DeleteOptions::default();
        options.propagation = propagation;
        widgets.delete_with("a", options).await.unwrap();
        assert_eq!(
            widgets
                .get("a")
                .await
                .map(|left| left["metadata"]["finalizers"].clone()),
            expected
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_grace_period_can_only_be_shortened() {
    let _clock = trimtab_core::env::Virtual::install(1);
    let widgets = Fixture::new(hooks::hooked()).await;
    widgets
        .create("a", json!({"spec": {"grace": 30}}))
        .await
        .unwrap();
    for (grace_period, second) in [
        (None, 30),
        (Some(i64::MAX), 30),
        (Some(20), 20),
        (None, 20),
        (Some(-5), 1),
    ] {
        let mut options = DeleteOptions::default();
        options.grace_period = grace_period;
        widgets.delete_with("a", options).await.unwrap();
        let marked = widgets
            .patch("a", json!({"spec": {"n": second}}))
            .await
            .unwrap();
        assert_eq!(
            marked["metadata"]["deletionTimestamp"],
            format!("2030-01-01T00:00:{second:02}Z")
        );
        tokio::time::advance(Duration::from_secs(2)).await;
    }
    let mut wrong = DeleteOptions::at_once();
    wrong.uid = Some("other".into());
    assert_eq!(
        reason(widgets.delete_with("a", wrong).await),
        Some(ApiReason::Conflict)
    );
    assert_eq!(
        widgets
            .delete_with("a", DeleteOptions::at_once())
            .await
            .unwrap(),
        Effect::Removed
    );
}

#[tokio::test]
async fn a_hook_can_hold_a_deleted_object() {
    let widgets = Fixture::new(hooks::hooked()).await;
    widgets
        .create("a", json!({"spec": {"held": true}}))
        .await
        .unwrap();
    assert_eq!(widgets.delete("a").await.unwrap(), Effect::Changed);
    widgets
        .patch("a", json!({"spec": {"held": false}}))
        .await
        .unwrap();
    assert_eq!(widgets.get("a").await, None);
}

#[tokio::test]
async fn nothing_enters_a_namespace_once_it_terminates() {
    let _seed = trimtab_core::env::Virtual::install(1);
    let widgets = Fixture::plain().await;
    let namespaces = widgets.of(namespaces());
    assert_eq!(
        reason(namespaces.delete("default").await),
        Some(ApiReason::Forbidden)
    );
    namespaces.create("n", finalizers(&["x/1"])).await.unwrap();
    let creates =
        (0..20).map(async |number| widgets.create(&format!("n/w{number}"), json!({})).await);
    let (_, created) = join(namespaces.delete("n"), join_all(creates)).await;
    assert_eq!(
        widgets.registry.last_change(&namespaces.kind),
        Some(widgets.registry.revision())
    );
    let refusal = created.into_iter().find_map(Result::err).unwrap();
    assert_eq!(
        refusal.violations()[0].kind,
        trimtab_core::resource::ViolationKind::NamespaceTerminating
    );
}
