//! Requests whose work would grow faster than they do.

use serde_json::{Value, json};
use trimtab_core::backend::{ApiReason, Patch};

use super::{builtin, custom, pod};
use crate::{Validation, Writer};

#[test]
fn a_json_patch_may_append_to_a_long_list_but_not_keep_shifting_it() {
    let (shape, live) = (
        builtin("Pod"),
        pod(json!([{ "name": "a", "args": vec![0; 100_000] }])),
    );
    let patch =
        |operation: Value| shape.patch(live.clone(), &Patch::Json(vec![operation; 1000].into()));
    let at = |index: &str| format!("/spec/containers/0/args/{index}");
    patch(json!({ "op": "add", "path": at("-"), "value": 1 })).unwrap();
    for shifting in [
        json!({ "op": "add", "path": at("0"), "value": 1 }),
        json!({ "op": "remove", "path": at("0") }),
        json!({ "op": "move", "from": at("0"), "path": at("-") }),
    ] {
        assert!(patch(shifting).unwrap_err().is(ApiReason::TooLarge));
    }
}

#[test]
fn a_strategic_patch_goes_through_the_lists_of_an_item_only_a_few_times() {
    let (shape, live) = (
        builtin("Pod"),
        pod(json!([{ "name": "a", "env": [{ "name": "A" }] }])),
    );
    let patch = |item: Value, count| {
        shape.patch(
            live.clone(),
            &Patch::Strategic(pod(vec![item; count].into())),
        )
    };
    patch(json!({ "name": "a", "image": "b" }), 1000).unwrap();
    patch(json!({ "name": "a", "env": [] }), 16).unwrap();
    assert!(
        patch(json!({ "name": "a", "env": [] }), 17)
            .unwrap_err()
            .to_string()
            .contains("the same key")
    );
}

#[test]
fn defaults_stop_being_filled_in_once_the_object_could_not_be_stored() {
    let item = json!({ "type": "object", "properties": { "text": { "type": "string", "default": "x".repeat(100_000) } } });
    let mut object = json!({ "spec": { "list": vec![json!({}); 1000] } });
    let errors =
        custom(json!({ "list": { "type": "array", "items": item } })).normalize(&mut object);
    assert!(errors.wrong[0].message.contains("defaults") && object.to_string().len() < 4 << 20);
}

#[test]
fn a_conflict_counts_every_field_and_names_the_first() {
    let shape = builtin("ConfigMap");
    let apply = |live, name| {
        let data: Value = (0..1000).map(|number| (number.to_string(), name)).collect();
        let writer = Writer {
            name,
            api_version: "v1",
            subresource: None,
        };
        shape.apply(
            live,
            json!({ "data": data }),
            &writer,
            false,
            Validation::Strict,
        )
    };
    let live = apply(None, "a").unwrap();
    let error = apply(Some(&live), "b").unwrap_err();
    let message = error.to_string();
    assert!(
        message.contains("with 1000 conflicts") && message.ends_with("and 900 more"),
        "{message}"
    );
    assert_eq!(
        (error.violations().len(), &*error.violations()[0].field),
        (100, ".data.0")
    );
}

#[test]
fn thousands_of_sent_entries_are_merged_and_keep_their_fields() {
    let entry = |number: usize| {
        let fields = json!({ "f:data": { format!("f:{number}"): {} } });
        json!({ "manager": number.to_string(), "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields })
    };
    let old = json!({ "metadata": {} });
    let mut new =
        json!({ "metadata": { "managedFields": (0..5000).map(entry).collect::<Value>() } });
    builtin("ConfigMap").track(&mut new, Some(&old), None);
    let entries = new["metadata"]["managedFields"].as_array().unwrap();
    let sizes: Vec<_> = entries
        .iter()
        .map(|it| it["fieldsV1"]["f:data"].as_object().unwrap().len())
        .collect();
    assert_eq!(sizes, [4991, 1, 1, 1, 1, 1, 1, 1, 1, 1]);
}
