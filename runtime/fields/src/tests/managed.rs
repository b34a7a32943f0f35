use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use trimtab_core::backend::{ApiReason, ApiResult};
use trimtab_core::resource::Kind;
use trimtab_core::resource::kind::{ConvertFn, VersionSpec};

use super::{builtin, custom_spec, pod};
use crate::{Shape, Validation, Writer, keep_times_if_unchanged, merge_patch};

fn writer<'a>(shape: &'a Shape, name: &'a str) -> Writer<'a> {
    Writer {
        name,
        api_version: &shape.0.api_version,
        subresource: None,
    }
}

fn apply(shape: &Shape, live: Option<&Value>, name: &str, desired: Value) -> ApiResult<Value> {
    let mut object = shape.apply(
        live,
        desired,
        &writer(shape, name),
        false,
        Validation::Strict,
    )?;
    shape.normalize(&mut object);
    live.into_iter()
        .for_each(|live| keep_times_if_unchanged(&mut object, live));
    Ok(object)
}

fn update(shape: &Shape, live: &Value, name: &str, patch: &Value) -> Value {
    let mut object = live.clone();
    merge_patch(&mut object, patch);
    shape.track(&mut object, Some(live), Some(&writer(shape, name)));
    object
}

fn managers(object: &Value) -> Vec<&str> {
    object["metadata"]["managedFields"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["manager"].as_str().unwrap())
        .collect()
}

#[tokio::test(start_paused = true)]
async fn the_same_apply_changes_nothing_however_much_later() {
    let _clock = trimtab_core::env::Virtual::install(1);
    let shape = builtin("Pod");
    let desired = pod(
        json!([{ "name": "a", "tty": false, "args": [], "lifecycle": null, "resources": { "limits": { "cpu": 0.5 } } }]),
    );
    let first = apply(&shape, None, "a", desired.clone()).unwrap();
    let first = apply(
        &shape,
        Some(&first),
        "b",
        json!({ "metadata": { "labels": { "x": "y" } } }),
    )
    .unwrap();
    tokio::time::advance(Duration::from_secs(5)).await;
    assert_eq!(apply(&shape, Some(&first), "a", desired).unwrap(), first);
    assert_eq!(
        managers(&apply(&shape, Some(&first), "a", pod(json!([{ "name": "b" }]))).unwrap()),
        ["b", "a"]
    );
}

#[test]
fn an_update_takes_a_field_and_the_next_apply_conflicts() {
    let (shape, desired) = (
        builtin("Pod"),
        pod(json!([{ "name": "web", "image": "1" }])),
    );
    let live = apply(&shape, None, "a", desired.clone()).unwrap();
    let live = update(
        &shape,
        &live,
        "editor",
        &pod(json!([{ "name": "web", "image": "2", "resources": {} }])),
    );
    let error = apply(&shape, Some(&live), "a", desired).unwrap_err();
    let message = r#"Apply failed with 1 conflict: conflict with "editor" using v1: .spec.containers[name="web"].image"#;
    assert_eq!(
        (error.reason(), error.to_string().as_str()),
        (ApiReason::Conflict, message)
    );
}

#[test]
fn what_was_there_before_the_first_apply_has_an_owner() {
    let error = apply(
        &builtin("ConfigMap"),
        Some(&json!({ "metadata": {}, "data": { "x": "1" } })),
        "a",
        json!({ "data": { "x": "2" } }),
    );
    assert!(
        error
            .unwrap_err()
            .to_string()
            .contains("before-first-apply")
    );
}

#[test]
fn kubectl_takes_over_what_it_applied_client_side() {
    let shape = builtin("ConfigMap");
    let last = json!({ "apiVersion": "v1", "data": { "x": "1", "y": "1" } }).to_string();
    let annotations = json!({ "kubectl.kubernetes.io/last-applied-configuration": last });
    let live = json!({ "apiVersion": "v1", "metadata": { "annotations": annotations }, "data": { "x": "1", "y": "edited" } });
    assert_eq!(
        apply(
            &shape,
            Some(&live),
            "kubectl",
            json!({ "data": { "x": "2" } })
        )
        .unwrap()["data"]["x"],
        "2"
    );
    assert!(
        apply(
            &shape,
            Some(&live),
            "kubectl",
            json!({ "data": { "y": "2" } })
        )
        .is_err()
    );
}

#[test]
fn old_updates_are_merged_so_that_entries_do_not_pile_up() {
    let shape = builtin("ConfigMap");
    let first = apply(&shape, None, "a", json!({ "data": { "a": "1" } })).unwrap();
    let live = (10..40).fold(first, |live, n| {
        update(
            &shape,
            &live,
            &format!("m{n}"),
            &json!({ "data": { n.to_string(): "1" } }),
        )
    });
    assert_eq!(
        (managers(&live).len(), managers(&live)[1]),
        (11, "ancient-changes")
    );
    assert!(apply(&shape, Some(&live), "a", json!({ "data": { "10": "2" } })).is_err());
}

/// The hub's `spec.size` is `spec.count` in v1alpha1.
fn two_versions() -> (Shape, Shape) {
    let rename = |from: &'static str, to: &'static str| -> ConvertFn {
        Arc::new(move |mut object| {
            let patch = json!({ "spec": { from: null, to: object["spec"][from] } });
            merge_patch(&mut object, &patch);
            Ok(object)
        })
    };
    let mut spec =
        custom_spec(json!({ "size": { "type": "integer" }, "note": { "type": "string" } }));
    spec.versions.push(VersionSpec {
        api_version: "example.com/v1alpha1".into(),
        kind_names: vec!["Widget".into()],
        flat: false,
        lenient: false,
        schema: custom_spec(
            json!({ "count": { "type": "integer" }, "note": { "type": "string" } }),
        )
        .schema
        .unwrap(),
        to_hub: rename("count", "size"),
        from_hub: rename("size", "count"),
    });
    let kind = Kind::from_spec(spec);
    (
        Shape::of(&kind).unwrap(),
        Shape::of_version(&kind, "example.com/v1alpha1").unwrap(),
    )
}

#[test]
fn ownership_follows_a_field_across_versions() {
    let (hub, old) = two_versions();
    let live = old
        .convert(
            &apply(&old, None, "a", json!({ "spec": { "count": 1 } })).unwrap(),
            &hub,
        )
        .unwrap();
    assert!(
        apply(&hub, Some(&live), "b", json!({ "spec": { "size": 2 } }))
            .unwrap_err()
            .is(ApiReason::Conflict)
    );

    let shared = apply(
        &hub,
        Some(&live),
        "b",
        json!({ "spec": { "size": 1, "note": "x" } }),
    )
    .unwrap();
    assert_eq!(
        apply(&hub, Some(&shared), "b", json!({})).unwrap()["spec"],
        json!({ "size": 1 })
    );
    assert_eq!(
        apply(&hub, Some(&live), "a", json!({ "spec": { "note": "x" } })).unwrap()["spec"],
        json!({ "note": "x" })
    );
}

#[test]
fn an_entry_of_a_removed_version_blocks_nothing() {
    let (hub, old) = two_versions();
    let live = old
        .convert(
            &apply(
                &old,
                None,
                "a",
                json!({ "spec": { "count": 1, "note": "x" } }),
            )
            .unwrap(),
            &hub,
        )
        .unwrap();
    let only_hub =
        super::custom(json!({ "size": { "type": "integer" }, "note": { "type": "string" } }));
    for name in ["a", "b"] {
        let applied = apply(
            &only_hub,
            Some(&live),
            name,
            json!({ "spec": { "size": 2, "note": "y" } }),
        )
        .unwrap();
        assert_eq!(
            (managers(&applied), &applied["spec"]["size"]),
            (vec![name], &json!(2))
        );
    }
}

#[test]
fn an_apply_that_empties_a_keyed_list_removes_it() {
    let list = |kind| json!({ "type": "array", "x-kubernetes-list-type": kind, "items": { "type": "string" } });
    let shape = super::custom(json!({ "keyed": list("set"), "whole": list("atomic") }));
    let with = |items: Value| json!({ "metadata": { "name": "a" }, "spec": { "keyed": items, "whole": items } });
    let full = apply(&shape, None, "a", with(json!(["x"]))).unwrap();
    let emptied = apply(&shape, Some(&full), "a", with(json!([]))).unwrap();
    assert_eq!(emptied["spec"], json!({ "whole": [] }));

    let shape = super::custom(
        json!({ "inner": { "type": "object", "properties": { "keyed": list("set") } }, "whole": list("atomic") }),
    );
    let with = |items: Value| json!({ "metadata": { "name": "a" }, "spec": { "inner": { "keyed": items }, "whole": [] } });
    let full = apply(&shape, None, "a", with(json!(["x"]))).unwrap();
    let emptied = apply(&shape, Some(&full), "a", with(json!([]))).unwrap();
    assert_eq!(emptied["spec"], json!({ "whole": [] }));
}
