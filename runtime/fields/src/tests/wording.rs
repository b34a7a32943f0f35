//! The messages are those that kube-apiserver 1.34 gives for the same schemas and objects.

use serde_json::{Value, json};
use trimtab_core::resource::kind::{KindSpec, ScaleSpec};
use trimtab_core::resource::{Kind, Violations};

use super::{custom, custom_spec};
use crate::{Shape, Validation, Writer};

const BLOCKED: &str = "<nil>: Invalid value: null: some validation rules were not checked";

fn found(shape: &Shape, new: Value, old: Option<Value>) -> Vec<String> {
    let (mut object, mut violations) = (json!({ "spec": new }), Violations::default());
    shape
        .admit(&mut object, Validation::Strict, &mut Vec::new())
        .unwrap();
    shape.validate(
        &object,
        old.map(|old| json!({ "spec": old })).as_ref(),
        &mut violations,
    );
    violations.iter().map(ToString::to_string).collect()
}

#[test]
fn each_keyword_has_the_words_of_kubernetes() {
    let either = json!([{ "required": ["a"] }, { "required": ["b"] }]);
    let cases = json!([
        [{ "type": "string", "pattern": "^a$" }, "A", ["spec.x: Invalid value: \"A\": spec.x in body should match '^a$'"]],
        [{ "type": "string", "maxLength": 1, "pattern": "^a$" }, "ab", ["spec.x: Too long: may not be more than 1 byte"]],
        [{ "type": "number", "maximum": 1e7 }, 2.5e7, ["spec.x: Invalid value: 2.5e+07: spec.x in body should be less than or equal to 1e+07"]],
        [{ "type": "integer", "enum": [1, 2] }, "a", [
            "spec.x: Invalid value: \"string\": spec.x in body must be of type integer: \"string\"",
            "spec.x: Unsupported value: \"a\": supported values: \"1\", \"2\"",
        ]],
        [{ "type": "integer", "format": "int32" }, 1_i64 << 33, []],
        [{ "type": "string", "format": "duration" }, "soon", ["spec.x: Invalid value: \"soon\": spec.x in body must be of type duration: \"soon\""]],
        [{ "type": "array", "maxItems": 2, "x-kubernetes-list-type": "set" }, [1, 1, 1], [
            "spec.x: Too many: 3: must have at most 2 items", "spec.x[1]: Duplicate value: 1",
        ]],
        [{ "type": "object", "oneOf": either }, {}, [
            "<nil>: Invalid value: \"\": \"spec.x\" must validate one and only one schema (oneOf). Found none valid",
            "spec.x.a: Required value",
        ]],
        [{ "type": "object", "x-kubernetes-embedded-resource": true }, { "kind": "A", "metadata": { "name": "a/b" } }, [
            "spec.x.apiVersion: Required value", "spec.x.metadata.name: Invalid value: \"a/b\": may not contain '/'",
        ]],
    ]);
    for case in cases.as_array().unwrap() {
        assert_eq!(
            json!(found(
                &custom(json!({ "x": case[0] })),
                json!({ "x": case[1] }),
                None
            )),
            case[2]
        );
    }
}

#[test]
fn only_some_faults_keep_the_cel_rules_from_running() {
    let rules = json!([{ "rule": "false", "message": "never" }]);
    let shape = custom(
        json!({ "x": { "type": "string", "pattern": "^a", "maxLength": 2, "x-kubernetes-validations": rules } }),
    );
    assert_eq!(
        found(&shape, json!({ "x": "b" }), None)[1],
        r#"spec.x: Invalid value: "string": never"#
    );
    assert!(found(&shape, json!({ "x": "abc" }), None)[1].starts_with(BLOCKED));
}

#[test]
fn only_the_items_of_a_keyed_list_are_ratcheted_one_by_one() {
    for limit in [
        json!({ "maximum": 1 }),
        json!({ "x-kubernetes-validations": [{ "rule": "self <= 1" }] }),
    ] {
        let item = json!({ "type": "object", "properties": { "n": limit } });
        let shape = custom(json!({
            "plain": { "type": "array", "items": item },
            "keyed": { "type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["n"] },
        }));
        let grows = |list: &str| {
            found(
                &shape,
                json!({ list: [{ "n": 5 }, { "n": 0 }] }),
                Some(json!({ list: [{ "n": 5 }] })),
            )
            .len()
        };
        assert_eq!((grows("plain"), grows("keyed")), (1, 0));
    }
}

#[test]
fn a_wrong_type_or_a_reordered_list_that_was_stored_blocks_no_edit() {
    let keyed = json!({
        "type": "array", "items": {}, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["n"],
        "minItems": 3, "x-kubernetes-validations": [{ "rule": "false" }],
    });
    let shape = custom(json!({ "size": { "type": "integer" }, "keyed": keyed }));
    let new = json!({ "size": "large", "keyed": [{ "n": 1 }, { "n": 2 }] });
    assert_eq!(
        found(
            &shape,
            new.clone(),
            Some(json!({ "size": "large", "keyed": [{ "n": 2 }, { "n": 1 }] }))
        ),
        [""; 0]
    );
    assert_eq!(found(&shape, new, Some(json!({}))).len(), 3);
}

#[test]
fn replicas_must_fit_in_a_scale() {
    let scale = ScaleSpec {
        spec_replicas: "spec.size".into(),
        status_replicas: "status.size".into(),
        selector: None,
    };
    let spec = KindSpec {
        scale: Some(scale),
        ..custom_spec(json!({ "size": { "type": "integer" } }))
    };
    let (shape, negative) = (
        Shape::of(&Kind::from_spec(spec)).unwrap(),
        json!({ "size": -1 }),
    );
    assert_eq!(
        found(&shape, negative.clone(), None),
        [".spec.size: Invalid value: -1: should be a non-negative integer"]
    );
    assert_eq!(found(&shape, negative.clone(), Some(negative)), [""; 0]);
}

#[test]
fn an_apply_is_refused_for_an_unknown_field_or_a_null() {
    let shape = custom(
        json!({ "size": { "type": "integer" }, "colour": { "type": "string", "default": "red" } }),
    );
    let writer = Writer {
        name: "a",
        api_version: "example.com/v1",
        subresource: None,
    };
    let refusal = |spec: Value| {
        let desired =
            json!({ "metadata": { "name": "x", "creationTimestamp": null }, "spec": spec });
        shape
            .apply(None, desired, &writer, false, Validation::Warn)
            .err()
            .map(|it| it.to_string())
    };
    let unknown = r#".spec.sise: field not declared in schema; did you mean "size"?"#;
    assert!(refusal(json!({ "sise": 1 })).unwrap().ends_with(unknown));
    assert_eq!(
        refusal(json!({ "size": null })).unwrap(),
        r#"Widget.example.com "x" is invalid: spec.size: Invalid value: "null": spec.size in body must be of type integer: "null""#
    );
    assert_eq!(refusal(json!({ "colour": null })), None);
}
