//! Seeded nonsense, made of the words that the code looks for.

use fastrand::Rng;
use serde_json::{Value, json};
use trimtab_core::backend::Patch;
use trimtab_core::resource::{Kind, Violations};

use super::{builtin, custom_spec, pod};
use crate::{Shape, Validation, Writer};

const OBJECT_WORDS: &str = "metadata spec containers name ports containerPort finalizers labels resources limits \
    $patch delete replace $retainKeys $setElementOrder/containers $deleteFromPrimitiveList/finalizers é 1e999";
const PATCH_WORDS: &str =
    "op path from value add move copy remove test /spec /spec/containers/0 /spec/containers/- / ~";
const ENTRY_WORDS: &str = r#". f:spec f:containers k:{"name":"a"} k:{ v:1 i:0 é xé f:"#;
const SCHEMA_WORDS: &str = r"type object array string properties items additionalProperties default pattern \ ( minimum \
    multipleOf enum oneOf not required x-kubernetes-list-type map set x-kubernetes-list-map-keys x";

fn nonsense(rng: &mut Rng, words: &str, depth: u32) -> Value {
    let word = |rng: &mut Rng| {
        rng.choice(words.split_whitespace().collect::<Vec<_>>())
            .unwrap()
    };
    match rng.u32(if depth == 0 { 0..5 } else { 0..14 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => rng
            .choice([
                json!(0),
                json!(-1),
                json!(0.5),
                json!(1e300),
                json!(u64::MAX),
            ])
            .unwrap(),
        3 | 4 => word(rng).into(),
        5..8 => (0..rng.u32(..4))
            .map(|_| nonsense(rng, words, depth - 1))
            .collect(),
        _ => (0..rng.u32(..6))
            .map(|_| (word(rng), nonsense(rng, words, depth - 1)))
            .collect(),
    }
}

fn live() -> Value {
    pod(json!([{ "name": "name", "ports": [{ "containerPort": 0 }] }, { "name": "delete" }]))
}

#[test]
fn normalizing_twice_is_normalizing_once() {
    let (shape, mut rng) = (builtin("Pod"), Rng::with_seed(1));
    for _ in 0..2000 {
        let mut object = pod(json!([nonsense(&mut rng, OBJECT_WORDS, 3)]));
        shape.normalize(&mut object);
        let mut again = object.clone();
        assert!(
            shape.normalize(&mut again).unknown.is_empty() && again == object,
            "{object}"
        );
    }
}

#[test]
fn any_patch_is_carried_out_or_refused_as_the_clients_fault() {
    let (shape, mut rng) = (builtin("Pod"), Rng::with_seed(2));
    let writer = Writer {
        name: "a",
        api_version: "v1",
        subresource: None,
    };
    for _ in 0..2000 {
        let body = json!({ "metadata": nonsense(&mut rng, OBJECT_WORDS, 2), "spec": nonsense(&mut rng, OBJECT_WORDS, 3) });
        let operations = json!([nonsense(&mut rng, PATCH_WORDS, 1)]);
        let applied = shape.apply(
            Some(&live()),
            body.clone(),
            &writer,
            true,
            Validation::Ignore,
        );
        let patched = [
            Patch::Merge(body.clone()),
            Patch::Strategic(body),
            Patch::Json(operations),
        ]
        .map(|patch| shape.patch(live(), &patch));
        for error in patched.into_iter().chain([applied]).filter_map(Result::err) {
            assert!(error.reason().code() < 500, "{error}");
        }
    }
}

#[test]
fn any_managed_fields_leave_the_object_writable() {
    let (shape, mut rng) = (builtin("Pod"), Rng::with_seed(3));
    let writer = Writer {
        name: "a",
        api_version: "v1",
        subresource: None,
    };
    for _ in 0..1000 {
        let mut object = live();
        let fields = nonsense(&mut rng, ENTRY_WORDS, 3);
        let entry = json!({ "manager": "a", "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields });
        object["metadata"]["managedFields"] = json!([entry]);
        shape.track(&mut object, Some(&live()), Some(&writer));
        let desired = pod(json!([{ "name": "new" }]));
        assert!(
            shape.contains(
                &shape
                    .apply(
                        Some(&object),
                        desired.clone(),
                        &writer,
                        true,
                        Validation::Strict
                    )
                    .unwrap(),
                &desired
            )
        );
    }
}

#[test]
fn any_schema_is_usable_or_refused() {
    let (mut rng, mut usable) = (Rng::with_seed(4), 0);
    for _ in 0..1000 {
        let kind = Kind::from_spec(custom_spec(
            json!({ "x": nonsense(&mut rng, SCHEMA_WORDS, 3) }),
        ));
        let Ok(shape) = Shape::of(&kind) else {
            continue;
        };
        let mut object = json!({ "spec": { "x": nonsense(&mut rng, SCHEMA_WORDS, 2) } });
        shape.normalize(&mut object);
        shape.validate(&object, None, &mut Violations::default());
        usable += 1;
    }
    assert!((100..1000).contains(&usable), "{usable} were usable");
}

/// Replaces, removes or adds one part of a value.
fn mutate(rng: &mut Rng, value: &mut Value, words: &str) {
    let goes_deeper = rng.u8(..6) > 0;
    match value {
        Value::Object(fields) if goes_deeper && !fields.is_empty() => {
            let place = rng.usize(..fields.len());
            mutate(rng, fields.values_mut().nth(place).unwrap(), words);
        }
        Value::Array(items) if goes_deeper && !items.is_empty() => {
            let place = rng.usize(..items.len());
            mutate(rng, &mut items[place], words);
        }
        Value::Object(fields) if rng.bool() => {
            fields.retain(|_, _| rng.u8(..4) > 0);
            fields.extend(
                nonsense(rng, words, 2)
                    .as_object()
                    .cloned()
                    .unwrap_or_default(),
            );
        }
        Value::Array(items) if rng.bool() => {
            items.extend(rng.choice(&*items).cloned());
            rng.shuffle(items);
        }
        Value::String(text) if rng.bool() => {
            *text = trimtab_test_support::fuzz::text(
                rng,
                &[text],
                &["/", "~", "~1", "-", "0", "18446744073709551616"],
            );
        }
        _ => *value = nonsense(rng, words, 1),
    }
}

#[test]
fn a_fuzzed_patch_is_refused_as_the_clients_fault_or_leaves_a_usable_object() {
    let (shape, writer) = (
        builtin("Pod"),
        Writer {
            name: "a",
            api_version: "v1",
            subresource: None,
        },
    );
    let ports =
        json!([{ "containerPort": 0, "name": "x" }, { "containerPort": 1, "protocol": "UDP" }]);
    let plain = json!({
        "metadata": { "name": "a", "finalizers": ["x/1", "x/2"], "labels": { "a": "b" } },
        "spec": { "containers": [{ "name": "name", "ports": ports, "resources": { "limits": { "cpu": 0.5 } } }] },
    });
    let strategic = json!({
        "metadata": { "$deleteFromPrimitiveList/finalizers": ["x/1"], "finalizers": ["x/3"], "labels": { "a": null } },
        "spec": {
            "$setElementOrder/containers": [{ "name": "new" }, { "name": "name" }],
            "containers": [{ "name": "new" }, { "name": "name", "ports": ports }, { "name": "delete", "$patch": "delete" }],
            "securityContext": { "$retainKeys": ["runAsUser"], "runAsUser": 1 },
        },
    });
    let operations = json!([
        { "op": "test", "path": "/metadata/name", "value": "a" },
        { "op": "copy", "from": "/spec/containers/0", "path": "/spec/containers/-" },
        { "op": "move", "from": "/spec/containers/1", "path": "/spec/containers/0" },
        { "op": "replace", "path": "/metadata/labels", "value": { "a/b": "c" } },
        { "op": "remove", "path": "/metadata/labels/a~1b" },
    ]);
    let live = shape
        .apply(
            Some(&live()),
            plain.clone(),
            &Writer {
                name: "b",
                ..writer
            },
            true,
            Validation::Strict,
        )
        .unwrap();
    trimtab_test_support::fuzz::cases(2000, |rng| {
        let sort = rng.usize(..4);
        let mut body = [&plain, &plain, &strategic, &operations][sort].clone();
        for _ in 0..rng.u8(1..4) {
            mutate(
                rng,
                &mut body,
                if sort == 3 { PATCH_WORDS } else { OBJECT_WORDS },
            );
        }
        let send = |live: &Value| match sort {
            0 => shape.apply(Some(live), body.clone(), &writer, true, Validation::Ignore),
            1 => shape.patch(live.clone(), &Patch::Merge(body.clone())),
            2 => shape.patch(live.clone(), &Patch::Strategic(body.clone())),
            _ => shape.patch(live.clone(), &Patch::Json(body.clone())),
        };
        let Ok(mut patched) = send(&live)
            .inspect_err(|error| assert!(error.reason().code() < 500, "{body}: {error}"))
        else {
            return false;
        };
        if sort < 2 {
            let content = |object: &Value| {
                (
                    object["spec"].clone(),
                    object["metadata"]["finalizers"].clone(),
                )
            };
            assert_eq!(
                content(&send(&patched).unwrap()),
                content(&patched),
                "{body} changed it twice"
            );
        }
        if shape
            .admit(&mut patched, Validation::Ignore, &mut Vec::new())
            .is_ok()
        {
            shape.track(&mut patched, Some(&live), Some(&writer));
        }
        true
    });
}
