use std::time::Duration;

use futures::future::join_all;
use trimtab_admission::{Checker, WriteOptions, scale_of};

use super::*;

#[tokio::test]
async fn a_create_sets_the_identity_and_ignores_what_only_the_registry_may_set() {
    let widgets = Fixture::plain().await;
    let metadata =
        json!({"uid": "mine", "generation": 9, "deletionTimestamp": "2020-01-01T00:00:00Z"});
    let created = widgets
        .create(
            "a",
            json!({"metadata": metadata, "status": {"ready": true}}),
        )
        .await
        .unwrap();
    assert_eq!(
        (&created["apiVersion"], &created["kind"]),
        (&json!("example.com/v1"), &json!("Widget"))
    );
    let fields: Vec<_> = created["metadata"].as_object().unwrap().keys().collect();
    assert_eq!(
        fields,
        [
            "creationTimestamp",
            "generation",
            "name",
            "namespace",
            "resourceVersion",
            "uid"
        ]
    );
    assert!(created["metadata"]["uid"] != "mine" && created["metadata"]["generation"] == 1);
    assert_eq!(created.get("status"), None);
    assert_eq!(widgets.get("a").await, Some(created));
    assert_eq!(
        reason(widgets.create("a", json!({})).await),
        Some(ApiReason::AlreadyExists)
    );
}

#[tokio::test]
async fn a_generated_name_that_is_taken_is_drawn_again() {
    let (widgets, mut names) = (Fixture::plain().await, Vec::new());
    for _ in 0..2 {
        let _same_draws = trimtab_core::env::Virtual::install(1);
        let created = widgets
            .create("", json!({"metadata": {"generateName": "web-"}}))
            .await
            .unwrap();
        names.push(created["metadata"]["name"].as_str().unwrap().to_owned());
    }
    assert!(
        names[0] != names[1] && names.iter().all(|name| name.starts_with("web-")),
        "{names:?}"
    );
}

#[tokio::test]
async fn bad_input_is_refused_and_stores_nothing() {
    let widgets = Fixture::plain().await;
    let before = widgets.registry.revision();
    let owner =
        json!({"apiVersion": "v1", "kind": "K", "name": "n", "uid": "u", "controller": true});
    let deep = (0..110).fold(json!(1), |inner, _| json!([inner]));
    let cases = [
        ("Upper", json!({}), ApiReason::Invalid),
        ("default/a/b", json!({}), ApiReason::Invalid),
        ("", json!({}), ApiReason::Invalid),
        (
            "a",
            json!({"metadata": {"labels": {"a b": "x"}}}),
            ApiReason::Invalid,
        ),
        (
            "a",
            json!({"metadata": {"labels": {"a": "v".repeat(64)}}}),
            ApiReason::Invalid,
        ),
        (
            "a",
            json!({"metadata": {"annotations": {"a": "v".repeat(256 << 10)}}}),
            ApiReason::Invalid,
        ),
        (
            "a",
            json!({"metadata": {"ownerReferences": [owner, owner]}}),
            ApiReason::Invalid,
        ),
        (
            "a",
            json!({"metadata": {"ownerReferences": [{"name": "n"}]}}),
            ApiReason::Invalid,
        ),
        (
            "a",
            json!({"metadata": {"finalizers": ["orphan", "foregroundDeletion"]}}),
            ApiReason::Invalid,
        ),
        ("a", json!({"spec": deep}), ApiReason::Invalid),
        (
            "a",
            json!({"spec": "x".repeat(2 << 20)}),
            ApiReason::TooLarge,
        ),
        ("a", json!([]), ApiReason::BadRequest),
        ("a", json!({"kind": "Other"}), ApiReason::BadRequest),
        ("a", json!({"apiVersion": "v9"}), ApiReason::BadRequest),
        (
            "a",
            json!({"metadata": {"name": "b"}}),
            ApiReason::BadRequest,
        ),
        (
            "a",
            json!({"metadata": {"namespace": "other"}}),
            ApiReason::BadRequest,
        ),
        ("absent/a", json!({}), ApiReason::NotFound),
    ];
    for (number, (name, body, expected)) in cases.into_iter().enumerate() {
        assert_eq!(
            reason(widgets.create(name, body).await),
            Some(expected),
            "case {number}"
        );
    }
    for metadata in [
        json!(1),
        json!({"labels": []}),
        json!({"labels": {"a": 1}}),
        json!({"finalizers": [1]}),
    ] {
        assert!(
            widgets
                .create("a", json!({"metadata": metadata}))
                .await
                .is_err(),
            "{metadata}"
        );
    }
    assert_eq!(widgets.registry.revision(), before);
}

#[tokio::test]
async fn spec_and_status_are_written_apart_and_only_the_spec_counts_as_a_generation() {
    let widgets = Fixture::plain().await;
    widgets
        .create("a", json!({"spec": {"n": 1}}))
        .await
        .unwrap();
    let both = |n| json!({"spec": {"n": n}, "status": {"n": n}});
    let summary = |it: Value| {
        json!([
            it["spec"]["n"],
            it["status"]["n"],
            it["metadata"]["generation"]
        ])
    };
    assert_eq!(
        summary(widgets.replace("a status", both(2)).await.unwrap()),
        json!([1, 2, 1])
    );
    assert_eq!(
        summary(widgets.replace("a", both(3)).await.unwrap()),
        json!([3, 2, 2])
    );
    assert_eq!(
        summary(widgets.patch("a status", both(4)).await.unwrap()),
        json!([3, 4, 2])
    );
    let relabelled = widgets
        .patch("a", json!({"metadata": {"labels": {"x": "y"}}}))
        .await
        .unwrap();
    assert_eq!(summary(relabelled), json!([3, 4, 2]));
    assert_eq!(
        reason(widgets.patch("a other", both(5)).await),
        Some(ApiReason::NotFound)
    );
    assert_eq!(
        reason(widgets.create("a status", both(5)).await),
        Some(ApiReason::MethodNotAllowed)
    );
}

#[tokio::test]
async fn of_the_writers_that_read_one_version_one_wins() {
    let widgets = Fixture::plain().await;
    let read = widgets.create("a", json!({})).await.unwrap();
    let writes = (0..8)
        .map(|writer| widgets.replace("a", json!({"metadata": read["metadata"], "spec": writer})));
    let reasons: Vec<_> = join_all(writes)
        .await
        .into_iter()
        .filter_map(reason)
        .collect();
    assert_eq!(reasons, [ApiReason::Conflict; 7]);
    assert_eq!(
        reason(
            widgets
                .patch("a", json!({"metadata": {"uid": "other"}}))
                .await
        ),
        Some(ApiReason::Conflict)
    );
}

#[tokio::test]
async fn more_concurrent_patches_than_attempts_all_take_effect() {
    let widgets = Fixture::plain().await;
    widgets.create("a", json!({})).await.unwrap();
    let patches =
        (0..200).map(|number| widgets.patch("a", json!({"spec": {number.to_string(): 1}})));
    assert!(join_all(patches).await.iter().all(Result::is_ok));
    assert_eq!(
        widgets.get("a").await.unwrap()["spec"]
            .as_object()
            .unwrap()
            .len(),
        200
    );
}

#[tokio::test(start_paused = true)]
async fn a_write_that_changes_nothing_is_not_stored() {
    let _clock = trimtab_core::env::Virtual::install(1);
    let widgets = Fixture::new(hooks::hooked()).await;
    let desired =
        json!({"metadata": {"name": "a", "labels": {}}, "spec": {"list": [], "text": ""}});
    let apply = || {
        let apply = Action::Patch(Patch::Apply {
            desired: desired.clone(),
            force: false,
        });
        widgets.registry.write(Write {
            manager: Some("me".into()),
            ..widgets.request("a", apply)
        })
    };
    let first = object(apply().await.unwrap());
    assert_eq!(first["spec"]["colour"], "grey");
    let mut watch = widgets.watch(Filter::default());
    for _ in 0..3 {
        tokio::time::advance(Duration::from_secs(5)).await;
        assert_eq!(apply().await.unwrap().effect, Effect::Unchanged);
        assert_eq!(widgets.replace("a", first.clone()).await.unwrap(), first);
        assert_eq!(widgets.patch("a status", json!({})).await.unwrap(), first);
    }
    assert_eq!(drain(&mut watch), [""; 0]);
}

#[tokio::test]
async fn a_dry_run_answers_and_stores_nothing() {
    let widgets = Fixture::plain().await;
    widgets.create("a", json!({})).await.unwrap();
    let before = widgets.registry.revision();
    let cases = [
        ("b", Action::Create(json!({})), Effect::Created),
        ("a", Action::Replace(json!({"spec": 1})), Effect::Changed),
        (
            "a",
            Action::Delete(DeleteOptions::default()),
            Effect::Removed,
        ),
    ];
    for (name, action, effect) in cases {
        let written = widgets
            .registry
            .write(Write {
                dry_run: true,
                ..widgets.request(name, action)
            })
            .await
            .unwrap();
        assert_eq!(
            (written.effect, written.document.unwrap().key().name()),
            (effect, name)
        );
    }
    assert_eq!(widgets.registry.revision(), before);
}

#[tokio::test]
async fn a_scale_reads_and_writes_only_the_replicas() {
    let widgets = Fixture::plain().await;
    widgets
        .create(
            "a",
            json!({"spec": {"replicas": 1, "selector": {"matchLabels": {"app": "a"}}}}),
        )
        .await
        .unwrap();
    let patch = Action::Patch(Patch::Merge(
        json!({"spec": {"replicas": 3, "selector": null}}),
    ));
    let scale = scale_of(
        &widgets
            .send("a scale", patch)
            .await
            .unwrap()
            .document
            .unwrap(),
    )
    .unwrap();
    assert_eq!(
        (&scale["spec"], &scale["status"]),
        (
            &json!({"replicas": 3}),
            &json!({"replicas": 0, "selector": "app=a"})
        )
    );

    let zero = json!({"metadata": scale["metadata"], "spec": {}});
    assert_eq!(
        widgets.replace("a scale", zero.clone()).await.unwrap()["spec"]["replicas"],
        0
    );
    assert_eq!(
        reason(widgets.replace("a scale", zero).await),
        Some(ApiReason::Conflict)
    );
    for (replicas, expected) in [
        (json!(-1), ApiReason::Invalid),
        (json!("2"), ApiReason::BadRequest),
    ] {
        assert_eq!(
            reason(
                widgets
                    .patch("a scale", json!({"spec": {"replicas": replicas}}))
                    .await
            ),
            Some(expected)
        );
    }
}

#[test]
fn input_is_checked_without_a_store() {
    let (checker, options) = (
        Checker::new(&Kind::from_spec(hooks::hooked())),
        WriteOptions::default(),
    );
    let admitted = checker
        .admit(json!({"metadata": {"name": "a"}, "spec": {}}), &options)
        .unwrap();
    assert_eq!(admitted["spec"]["colour"], "grey");
    let refused = checker
        .admit(
            json!({"metadata": {"name": "A"}, "spec": {"colour": "none"}}),
            &options,
        )
        .err()
        .unwrap();
    assert_eq!(
        refused
            .violations()
            .iter()
            .map(|it| &it.field)
            .collect::<Vec<_>>(),
        ["metadata.name", "spec.colour"]
    );
}
