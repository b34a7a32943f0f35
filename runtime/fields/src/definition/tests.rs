use std::collections::BTreeSet;

use serde_json::{Value, json};
use trimtab_core::resource::Violations;

use super::check_definition;
use crate::{check_admission_expression, merge_patch};

const SPEC: &str = "spec.validation.openAPIV3Schema.properties[spec]";

pub(crate) fn definition(group: &str, spec: Value) -> Value {
    let schema = json!({ "openAPIV3Schema": { "type": "object", "properties": { "spec": spec } } });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("probes.{group}.test") },
        "spec": {
            "group": format!("{group}.test"), "scope": "Cluster", "conversion": { "strategy": "None" },
            "names": { "kind": "Probe", "listKind": "Probes", "plural": "probes", "singular": "probe" },
            "versions": [{ "name": "v1", "served": true, "storage": true, "schema": schema }],
        },
    })
}

pub(crate) fn faults(definition: &Value, old: Option<&Value>) -> Vec<String> {
    let mut violations = Violations::default();
    check_definition(definition, old, &mut violations);
    violations.iter().map(ToString::to_string).collect()
}

fn with_rules(rules: &[&str], size: Value) -> Value {
    let rules: Vec<_> = rules.iter().map(|rule| json!({ "rule": rule })).collect();
    definition(
        "a",
        json!({ "type": "object", "properties": { "size": size }, "x-kubernetes-validations": rules }),
    )
}

fn integer() -> Value {
    json!({ "type": "integer" })
}

#[test]
fn a_type_error_points_at_its_place() {
    let wanted = format!(
        "{SPEC}.x-kubernetes-validations[0].rule: Invalid value: \"self.size == 'a'\": compilation \
         failed: ERROR: <input>:1:11: found no matching overload for '_==_' applied to \
         '(int, string)'\n | self.size == 'a'\n | ..........^"
    );
    assert_eq!(
        faults(&with_rules(&["self.size == 'a'"], integer()), None),
        [wanted]
    );
}

#[test]
fn a_stored_definition_keeps_its_faults_and_may_gain_none() {
    let deep = "self.size + ".repeat(300) + "1 > 0";
    let (mixed, size) = (
        "self.size + 0.5 > 1",
        json!({ "type": "integer", "pattern": "a{1001}" }),
    );
    let mut stored = with_rules(&[mixed, &deep, "self.size % 2 == 0"], size.clone());
    stored["spec"]["versions"][0]["deprecationWarning"] = "without deprecated".into();
    assert_eq!(faults(&stored, None).len(), 2);
    let edited = |rules: &[&str], size: &Value| {
        let mut edited = with_rules(rules, size.clone());
        edited["spec"]["versions"][0]["deprecationWarning"] = "without deprecated".into();
        faults(&edited, Some(&stored))
    };
    assert_eq!(edited(&["self.size > 0", &deep, mixed], &size), [""; 0]);
    assert!(edited(&[mixed, "self.size + 1.5 > 1"], &size)[0].contains("validations[1].rule"));
    assert!(edited(&["self.size % 2 == 0"], &json!({ "type": "string" }))[0].contains("'_%_'"));
}

#[test]
fn no_rule_exhausts_the_stack_or_the_memory_of_the_check() {
    let fault = |rule: &str| faults(&with_rules(&[rule], integer()), None).concat();
    let doubled = format!("size([1]{}) > 0", ".map(x, {x: x})".repeat(60));
    let deep = format!("size([1]{}) > 0", ".map(x, [[[[[[[[x]]]]]]]])".repeat(200));
    for rule in [doubled, deep] {
        assert!(fault(&rule).contains("takes too long"), "{rule}");
    }
    let forms = [
        ("[1].all(x, ", "true", ")"),
        ("!(", "true", ")"),
        ("bool(", "true", ")"),
        ("false ? true : ", "true", ""),
    ];
    for (before, middle, after) in forms {
        assert_eq!(
            fault(&format!(
                "{}{middle}{}",
                before.repeat(245),
                after.repeat(245)
            )),
            ""
        );
    }
    assert_eq!(fault(&("1<2&&".repeat(19_000) + "true")), "");
}

#[test]
fn an_admission_expression_is_held_to_its_variables_and_its_result() {
    let names = ["object", "request", "authorizer", "variables"];
    let check = |source| {
        check_admission_expression(source, &names, Some("bool"))
            .err()
            .unwrap_or_default()
    };
    let cases = [
        (
            "object.spec.a > 1 && request.userInfo.groups.exists(it, it == 'a')",
            "",
        ),
        ("authorizer.requestResource.check('get').allowed()", ""),
        ("variables.isGood", ""),
        ("object.spec.enabled", "must evaluate to bool but got dyn"),
        ("params.a == 1", "undeclared reference to 'params'"),
        ("request.user == 'a'", "undefined field 'user'"),
        ("object.a.nope()", "undeclared reference to 'nope'"),
    ];
    for (source, wanted) in cases {
        let found = check(source);
        assert!(
            found.contains(wanted) && found.is_empty() == wanted.is_empty(),
            "{source}: {found}"
        );
    }
}

/// Where a change may be made, and the merge patches that it is one of.
fn changes() -> [(&'static [&'static str], Value); 3] {
    let (text, rule) = (
        json!({ "type": "string" }),
        |rule: Value| json!({ "x-kubernetes-validations": [rule] }),
    );
    let webhook = |client: Value, versions: Value| json!({ "conversion": { "strategy": "Webhook", "webhook": { "clientConfig": client, "conversionReviewVersions": versions } } });
    let in_schema = json!([
        { "type": null }, { "type": "string" }, { "type": "array" }, { "type": "null" }, { "nullable": true },
        { "default": {} }, { "default": 7 }, { "default": { "size": "a", "other": 1 } }, { "default": [{}] },
        { "pattern": "(" }, { "uniqueItems": true }, { "$ref": "a" }, { "$schema": "a" }, { "items": [text] },
        { "additionalProperties": true }, { "additionalProperties": false }, { "additionalProperties": text },
        { "required": null }, { "required": ["size"] }, { "minProperties": 1 }, { "description": "a" },
        { "oneOf": [{ "required": ["a"] }] }, { "anyOf": [{ "type": "integer" }, text] },
        { "allOf": [{ "properties": { "other": {} }, "title": "a", "additionalProperties": false }] },
        { "not": { "properties": { "metadata": { "nullable": true } } } },
        { "properties": { "metadata": { "type": "object", "description": "a" }, "kind": { "type": "integer" } } },
        { "properties": { "metadata": { "type": "object", "properties": { "name": { "type": "string", "default": "a" } } } } },
        { "x-kubernetes-preserve-unknown-fields": true, "type": null }, { "x-kubernetes-preserve-unknown-fields": false },
        { "x-kubernetes-embedded-resource": true }, { "x-kubernetes-int-or-string": true },
        { "x-kubernetes-map-type": "atomic" }, { "x-kubernetes-map-type": "other" },
        { "x-kubernetes-list-type": "set" }, { "x-kubernetes-list-type": "map" }, { "x-kubernetes-list-type": null },
        { "x-kubernetes-list-map-keys": ["name", "name", "other"] },
        rule(json!({ "rule": "self == oldSelf" })), rule(json!({ "rule": " " })), rule(json!({ "rule": "false" })),
        rule(json!({ "rule": "true\n&& true", "reason": "Other" })), rule(json!({ "rule": "true", "message": "a\nb" })),
        rule(json!({ "rule": "true", "fieldPath": ".size" })), rule(json!({ "rule": "true", "fieldPath": "['name']" })),
        rule(json!({ "rule": "true", "optionalOldSelf": false, "messageExpression": "1" })),
        rule(json!({ "rule": "oldSelf.hasValue()", "optionalOldSelf": true, "messageExpression": "'a' + string(1)" })),
    ]);
    let in_version = json!([
        { "name": "V" }, { "name": "v1" }, { "schema": null }, { "deprecationWarning": "a" }, { "deprecated": true, "deprecationWarning": "" },
        { "subresources": { "status": {} } }, { "subresources": { "scale": { "specReplicasPath": ".a", "labelSelectorPath": "a" } } },
        { "additionalPrinterColumns": [{ "name": "", "type": "list", "format": "a", "jsonPath": "a" }] },
        { "selectableFields": [{ "jsonPath": ".spec.size" }] },
        { "selectableFields": [{ "jsonPath": ".spec" }, { "jsonPath": ".spec" }, { "jsonPath": ".a" }, { "jsonPath": "" }] },
    ]);
    let in_spec = json!([
        { "scope": "World" }, { "group": "a" }, { "group": "a.k8s.io" }, { "preserveUnknownFields": true },
        { "names": { "listKind": "Probe", "shortNames": ["A"], "singular": "1" } }, { "conversion": { "strategy": "Webhook" } },
        { "conversion": { "webhook": { "conversionReviewVersions": ["v1"] } } },
        webhook(json!({ "url": "https://a.test/b" }), json!(["v1"])), webhook(json!({ "url": "http://u@a.test?b" }), json!(["v2", "v2"])),
        webhook(json!({ "service": { "name": "a", "port": 0, "path": "/a//b" } }), json!([])),
    ]);
    let in_parts: &[_] = &[
        "/versions/0/schema/openAPIV3Schema",
        "/versions/0/schema/openAPIV3Schema/properties/spec",
        "/versions/0/schema/openAPIV3Schema/properties/spec/properties/size",
        "/versions/0/schema/openAPIV3Schema/properties/spec/properties/ports",
        "/versions/0/schema/openAPIV3Schema/properties/spec/properties/ports/items",
        "/versions/0/schema/openAPIV3Schema/properties/spec/properties/ports/items/properties/name",
    ];
    [
        (in_parts, in_schema),
        (&["/versions/0"], in_version),
        (&[""], in_spec),
    ]
}

/// A definition with up to three changes, and perhaps a second version.
fn generated(random: &mut fastrand::Rng) -> Value {
    let port = json!({ "type": "object", "required": ["name"], "properties": { "name": { "type": "string" } } });
    let ports = json!({ "type": "array", "items": port, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] });
    let mut made = definition(
        "generated",
        json!({ "type": "object", "properties": { "size": integer(), "ports": ports } }),
    );
    if random.u8(..4) == 0 {
        let mut second = made["spec"]["versions"][0].clone();
        merge_patch(&mut second, &json!({ "name": "v2", "storage": false }));
        made["spec"]["versions"]
            .as_array_mut()
            .unwrap()
            .push(second);
    }
    for _ in 0..random.u8(1..=3) {
        let (places, patches) = &changes()[random.usize(..8).saturating_sub(5)];
        if let Some(part) = made["spec"]
            .pointer_mut(random.choice(*places).unwrap())
            .filter(|it| it.is_object())
        {
            merge_patch(part, random.choice(patches.as_array().unwrap()).unwrap());
        }
    }
    made
}

/// Compares the fields and reasons of the faults with those in what `offer` says.
pub(crate) fn differences(seed: u64, offer: impl Fn(&Value) -> String) -> Vec<String> {
    let cause = regex::Regex::new(r"(?:\n\* |is invalid: )(\S+: [A-Z][a-z]+)").unwrap();
    let causes =
        |text: &str| BTreeSet::from_iter(cause.captures_iter(text).map(|it| it[1].to_owned()));
    let mut random = fastrand::Rng::with_seed(seed);
    let differing = (0..150).filter_map(|_| {
        let made = generated(&mut random);
        let ours: String = faults(&made, None)
            .iter()
            .flat_map(|fault| ["\n* ", fault])
            .collect();
        let theirs = offer(&made);
        (causes(&ours) != causes(&theirs))
            .then(|| format!("{}\n  here: {ours}\n  there: {theirs}", made["spec"]))
    });
    differing.collect()
}
