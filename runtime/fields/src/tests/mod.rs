mod fuzz;
mod limits;
mod managed;
mod wire;
mod wording;

use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_core::backend::{ApiReason, Patch};
use trimtab_core::resource::kind::KindSpec;
use trimtab_core::resource::{Kind, Violations};

use super::{Shape, Validation};

fn spec(group: &str, name: &str) -> KindSpec {
    let (group, plural) = (group.to_owned(), format!("{}s", name.to_lowercase()));
    KindSpec {
        group,
        version: "v1".into(),
        name: name.into(),
        plural,
        has_status: true,
        ..KindSpec::default()
    }
}

fn builtin(name: &str) -> Shape {
    Shape::of(&Kind::from_spec(KindSpec {
        builtin: true,
        ..spec("", name)
    }))
    .unwrap()
}

fn custom_spec(properties: Value) -> KindSpec {
    let schema = json!({ "type": "object", "properties": { "spec": { "type": "object", "properties": properties } } });
    KindSpec {
        schema: Some(Arc::new(move || Ok(schema.clone()))),
        ..spec("example.com", "Widget")
    }
}

fn custom(properties: Value) -> Shape {
    Shape::of(&Kind::from_spec(custom_spec(properties))).unwrap()
}

fn pod(containers: Value) -> Value {
    json!({ "metadata": { "name": "a" }, "spec": { "containers": containers } })
}

#[test]
fn a_built_in_object_ends_as_go_would_write_it() {
    let container = json!({ "name": "a", "args": [], "tty": false, "resources": { "limits": { "cpu": 0.5, "memory": "1.5Gi" } } });
    let mut object = json!({
        "metadata": { "name": "a", "labels": {}, "annotations": { "note": null }, "creationTimestamp": null },
        "spec": { "containers": [container, { "name": "b" }], "hostNetwork": false, "terminationGracePeriodSeconds": 0 },
    });
    let errors = builtin("Pod").normalize(&mut object);
    assert!(
        errors.unknown.is_empty() && errors.wrong.is_empty(),
        "{errors:?}"
    );
    let containers = json!([
        { "name": "a", "resources": { "limits": { "cpu": "500m", "memory": "1536Mi" } } },
        { "name": "b", "resources": {} },
    ]);
    let spec = json!({ "containers": containers, "terminationGracePeriodSeconds": 0 });
    assert_eq!(
        object,
        json!({ "metadata": { "name": "a", "annotations": { "note": "" } }, "spec": spec, "status": {} })
    );
}

#[test]
fn unknown_fields_are_pruned_and_named_with_a_suggestion() {
    let (shape, sent) = (builtin("Pod"), pod(json!([{ "name": "a", "imag": "b" }])));
    let message = r#"unknown field "spec.containers[0].imag"; did you mean "image"?"#;
    let (mut object, mut warnings) = (sent.clone(), Vec::new());
    shape
        .admit(&mut object, Validation::Warn, &mut warnings)
        .unwrap();
    assert_eq!(
        (warnings, object["spec"]["containers"][0].get("imag")),
        (vec![message.to_owned()], None)
    );
    let error = shape
        .admit(&mut sent.clone(), Validation::Strict, &mut Vec::new())
        .unwrap_err();
    assert!(
        error.is(ApiReason::BadRequest) && error.to_string().contains(message),
        "{error}"
    );
}

#[test]
fn every_wrong_type_is_named() {
    let mut object = pod(
        json!([{ "name": 7, "ports": [{ "containerPort": 1_u64 << 31 }], "resources": { "limits": { "cpu": "x" } } }]),
    );
    let wrong = builtin("Pod").normalize(&mut object).wrong;
    let fields: Vec<_> = wrong
        .iter()
        .map(|violation| &violation.field["spec.containers[0].".len()..])
        .collect();
    assert_eq!(
        fields,
        ["name", "ports[0].containerPort", "resources.limits.cpu"]
    );
    assert_eq!(wrong[0].message, "must be a string, not 7; quote it");
}

#[test]
fn a_schema_defaults_after_dropping_nulls_and_can_name_a_v1_type() {
    let shape = custom(json!({
        "size": { "type": "integer", "default": 1 },
        "note": { "type": "string", "nullable": true, "default": "none" },
        "inner": { "type": "object", "properties": { "depth": { "type": "integer", "default": 2 } } },
        "free": { "type": "object", "x-kubernetes-preserve-unknown-fields": true },
        "container": { "type": "object", "x-trimtab-v1-type": "core.Container" },
    }));
    let mut object = json!({ "spec": { "size": null, "note": null, "free": { "a": null }, "container": { "name": "a", "x": 1 } } });
    assert_eq!(
        shape.normalize(&mut object).unknown[0].field,
        "spec.container.x"
    );
    let container = json!({ "name": "a", "resources": {} });
    assert_eq!(
        object["spec"],
        json!({ "size": 1, "note": null, "free": { "a": null }, "container": container })
    );
}

#[test]
fn each_rule_of_a_schema_refuses_what_breaks_it_unless_it_was_already_so() {
    let either = json!([{ "required": ["a"] }, { "required": ["b"] }]);
    let cases = [
        (
            json!({ "type": "integer", "minimum": 1, "exclusiveMinimum": true }),
            json!(2),
            json!(1),
        ),
        (
            json!({ "type": "integer", "maximum": 1_i64 << 60 }),
            json!(1_i64 << 60),
            json!((1_i64 << 60) + 1),
        ),
        (json!({ "type": "integer" }), json!(-5), json!(1_u64 << 63)),
        (
            json!({ "type": "number", "multipleOf": 0.1 }),
            json!(0.3),
            json!(0.35),
        ),
        (
            json!({ "type": "string", "maxLength": 2 }),
            json!("äö"),
            json!("abc"),
        ),
        (
            json!({ "type": "string", "pattern": r"^[\d-]+\w$" }),
            json!("1-a"),
            json!("٣a"),
        ),
        (
            json!({ "type": "string", "format": "cidr" }),
            json!("10.0.0.0/8"),
            json!("10.0.0.0/33"),
        ),
        (
            json!({ "type": "string", "enum": ["a"] }),
            json!("a"),
            json!("b"),
        ),
        (
            json!({ "type": "array", "x-kubernetes-list-type": "set", "items": {} }),
            json!([1, 2]),
            json!([1, 1]),
        ),
        (
            json!({ "type": "array", "minItems": 1, "items": {} }),
            json!([1]),
            json!([]),
        ),
        (
            json!({ "type": "object", "oneOf": either }),
            json!({ "a": 1 }),
            json!({ "a": 1, "b": 1 }),
        ),
        (
            json!({ "type": "object", "anyOf": either }),
            json!({ "a": 1, "b": 1 }),
            json!({}),
        ),
        (
            json!({ "type": "object", "not": either[0] }),
            json!({}),
            json!({ "a": 1 }),
        ),
    ];
    for (schema, good, bad) in cases {
        let shape = custom(json!({ "x": schema }));
        let passes = |value: &Value, old: &Value| {
            let mut violations = Violations::default();
            shape.validate(
                &json!({ "spec": { "x": value, "edit": 1 } }),
                Some(&json!({ "spec": { "x": old } })),
                &mut violations,
            );
            violations.is_empty()
        };
        assert_eq!(
            [passes(&good, &bad), passes(&bad, &good), passes(&bad, &bad)],
            [true, false, true],
            "{schema}"
        );
    }
}

#[test]
fn an_object_too_deep_to_read_back_is_refused() {
    let deep = (0..101).fold(json!(1), |inner, _| json!([inner]));
    let shape = custom(json!({ "free": { "x-kubernetes-preserve-unknown-fields": true } }));
    assert_eq!(
        shape
            .normalize(&mut json!({ "spec": { "free": deep } }))
            .wrong[0]
            .field,
        "spec.free"
    );
}

#[test]
fn a_json_patch_cannot_blow_an_object_up() {
    let doubling = (0..40)
        .map(|step| json!({ "op": "copy", "from": "/spec", "path": format!("/spec/{step}") }))
        .collect();
    let nest = [
        json!({ "op": "move", "from": "/spec", "path": "/t/a" }),
        json!({ "op": "move", "from": "/t", "path": "/spec" }),
    ];
    let nesting = [
        &[json!({ "op": "add", "path": "/t", "value": {} })],
        &nest[..],
    ]
    .concat()
    .into_iter()
    .cycle()
    .take(900)
    .collect();
    for patch in [doubling, nesting] {
        assert!(
            builtin("Pod")
                .patch(pod(json!([])), &Patch::Json(patch))
                .unwrap_err()
                .is(ApiReason::TooLarge)
        );
    }
}

#[test]
fn strategic_directives_delete_order_retain_and_replace() {
    let live = json!({
        "metadata": { "finalizers": ["a", "b"], "labels": { "old": "1" } },
        "spec": { "containers": [{ "name": "a" }, { "name": "kept" }, { "name": "b" }, { "name": "gone" }], "volumes": [{ "name": "v", "emptyDir": {} }] },
    });
    let patch = json!({
        "metadata": { "$deleteFromPrimitiveList/finalizers": ["a"], "finalizers": ["c"], "labels": { "$patch": "replace", "new": "1" } },
        "spec": {
            "$setElementOrder/containers": [{ "name": "b" }, { "name": "new" }, { "name": "a" }],
            "containers": [{ "name": "new" }, { "name": "a", "image": "x" }, { "name": "gone", "$patch": "delete" }],
            "volumes": [{ "$retainKeys": ["name", "secret"], "name": "v", "secret": {} }],
        },
    });
    let containers = json!([{ "name": "kept" }, { "name": "b" }, { "name": "new" }, { "name": "a", "image": "x" }]);
    let wanted = json!({
        "metadata": { "finalizers": ["c", "b"], "labels": { "new": "1" } },
        "spec": { "containers": containers, "volumes": [{ "name": "v", "secret": {} }] },
    });
    assert_eq!(
        builtin("Pod")
            .patch(live, &Patch::Strategic(patch))
            .unwrap(),
        wanted
    );
}

#[test]
fn containment_looks_past_what_the_server_and_others_add() {
    let shape = builtin("Pod");
    let main = json!({
        "name": "main", "args": ["a"], "env": [{ "name": "A" }, { "name": "B" }],
        "ports": [{ "containerPort": 80, "protocol": "TCP" }], "resources": { "limits": { "cpu": "500m" } },
    });
    let live = pod(json!([{ "name": "sidecar" }, main]));
    let holds = |mut container: Value| {
        super::merge_patch(&mut container, &json!({ "name": "main" }));
        shape.contains(&live, &pod(json!([container])))
    };
    assert!(holds(
        json!({ "ports": [{ "containerPort": 80 }], "resources": { "limits": { "cpu": 0.5 } }, "tty": false, "command": [] })
    ));
    for edited in [
        json!({ "args": [] }),
        json!({ "image": "a" }),
        json!({ "env": [{ "name": "B" }, { "name": "A" }] }),
        json!({ "ports": [{ "containerPort": 80, "protocol": "UDP" }] }),
        json!({ "resources": { "limits": { "cpu": 1 } } }),
        json!({ "securityContext": { "privileged": false } }),
    ] {
        assert!(!holds(edited.clone()), "{edited}");
    }
    let secret = |text| {
        builtin("Secret").contains(
            &json!({ "data": { "a": "eA==" } }),
            &json!({ "stringData": { "a": text } }),
        )
    };
    assert!(secret("x") && !secret("y"));
}
