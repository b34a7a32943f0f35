mod activation;
mod estimates;
mod generate;
mod kubernetes;
mod limits;

use serde_json::{Value, json};

use super::Cel;

fn violations(schema: &Value, object: &Value, old: Option<&Value>) -> Vec<String> {
    let found = Cel::new(schema).unwrap().unwrap().violations(object, old);
    found.iter().map(ToString::to_string).collect()
}

fn with_rules(schema: &Value, rules: Value) -> Value {
    let mut schema = schema.clone();
    schema["x-kubernetes-validations"] = rules;
    schema
}

fn with_rule(schema: &Value, rule: &str) -> Value {
    with_rules(schema, json!([{ "rule": rule }]))
}

/// The schema of `sample`.
fn schema() -> Value {
    let (int, text) = (
        json!({ "type": "integer" }),
        json!({ "type": "string", "maxLength": 40 }),
    );
    let formatted = |format| json!({ "type": "string", "maxLength": 40, "format": format });
    let list = |items: &Value, list_type| json!({ "type": "array", "maxItems": 5, "items": items, "x-kubernetes-list-type": list_type });
    let port = json!({ "type": "object", "required": ["name"], "properties": { "name": text, "port": int } });
    let mut ports = list(&port, "map");
    ports["x-kubernetes-list-map-keys"] = json!(["name"]);
    let properties = json!({
        "i": int, "absent": int, "a-b": int, "a_b": int, "a__b": int, "namespace": int, "s": text, "t": text,
        "b": { "type": "boolean" }, "d": { "type": "number" }, "nothing": { "type": "integer", "nullable": true },
        "either": { "x-kubernetes-int-or-string": true, "maxLength": 40 },
        "time": formatted("date-time"), "day": formatted("date"), "wait": formatted("duration"), "data": formatted("byte"),
        "ints": list(&int, "atomic"), "texts": list(&text, "atomic"), "set": list(&int, "set"), "ports": ports,
        "map": { "type": "object", "maxProperties": 5, "additionalProperties": int },
    });
    json!({ "type": "object", "properties": properties })
}

fn sample() -> Value {
    json!({
        "i": 7, "a-b": 1, "a_b": 2, "a__b": 3, "namespace": 4, "s": "Größe a-b, Ab", "t": "ab", "b": true, "d": 2,
        "nothing": null, "either": "5%", "time": "2024-02-29T23:30:05.25+02:00", "day": "2030-01-31", "wait": "1h30m",
        "data": "YWI=", "ints": [3, -1, 3, 0], "texts": ["b", "", "ab"], "set": [2, 1], "map": { "a": 1, "a-b": 2 },
        "ports": [{ "name": "a", "port": 1 }, { "name": "b" }],
    })
}

/// One a line. They hold in Kubernetes too.
const TRUE_RULES: &str = include_str!("true_rules.txt");

#[test]
fn the_language_and_its_libraries_give_right_answers() {
    for rule in TRUE_RULES.lines() {
        assert_eq!(
            violations(&with_rule(&schema(), rule), &sample(), None),
            [""; 0]
        );
        let opposite = violations(
            &with_rule(&schema(), &format!("!({rule})")),
            &sample(),
            None,
        );
        assert!(opposite[0].contains("failed rule"), "{opposite:?}");
    }
}

#[test]
fn stored_rules_that_kubernetes_1_34_would_refuse_still_work() {
    let rules = [
        "self.d * 2 == 4 && self.d % 2 == 0 && self.nothing == null",
        "self.day == '2030-01-31' && self.day > '2030-01' && self.day.startsWith('2030') && size(self.day) == 10",
        "self.ints.contains(3) && self.map.contains('a') && max(1, 2) == 2 && startsWith(self.t, 'a')",
        "math.abs(-2) == 2 && math.greatest(1, 2.5) == 2.5 && math.bitShiftLeft(1, 3) == 8 && math.ceil(1.5) == 2.0",
        "base64.decode(base64.encode(b'ab')) == self.data && isIPv4('1.2.3.4') && self.t.matches('(?x) a b')",
        "self.ints.sort() == [-1, 0, 3, 3] && self.ints.distinct() == [3, -1, 0] && self.ints.slice(1, 3).reverse() == [3, -1]",
        "[[1], [2, 3]].flatten() == [1, 2, 3] && lists.range(3) == [0, 1, 2] && [1, 3, 2].sortBy(x, -x) == [3, 2, 1]",
        "self.i == 7 || Unknown{a: 1} == unknown(1)",
    ];
    for rule in rules {
        assert_eq!(
            violations(&with_rule(&schema(), rule), &sample(), None),
            [""; 0]
        );
    }
    let schema = json!({ "properties": { "my_size": {} } });
    assert_eq!(
        violations(
            &with_rule(&schema, "self.my__size == 1"),
            &json!({ "my_size": 1 }),
            None
        ),
        [""; 0]
    );
}

#[test]
fn a_rule_chooses_its_message_reason_and_field() {
    let rules = json!([
        { "rule": "false", "messageExpression": "'%d is much'.format([self.i])", "fieldPath": ".i", "reason": "FieldValueForbidden" },
        { "rule": "false", "messageExpression": "string(self.absent)", "message": "plain", "fieldPath": ".map['a.b']" },
        { "rule": "self.absent > 0" },
    ]);
    let root = json!({ "properties": { "spec": with_rules(&schema(), rules) } });
    let wanted = [
        "spec.i: Forbidden: 7 is much",
        r#"spec.map[a.b]: Invalid value: "object": plain"#,
        r#"spec: Invalid value: "object": no such key: absent evaluating rule: self.absent > 0"#,
    ];
    assert_eq!(
        violations(&root, &json!({ "spec": sample() }), None),
        wanted
    );
}

#[test]
fn an_item_is_compared_with_the_old_one_of_the_same_keys() {
    let item = with_rule(&json!({}), "self.size >= oldSelf.size");
    let list = json!({ "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] });
    let old = json!([{ "name": "a", "size": 1 }, { "name": "b", "size": 5 }]);
    let new =
        json!([{ "name": "b", "size": 4 }, { "name": "a", "size": 2 }, { "name": "c", "size": 0 }]);
    assert_eq!(
        violations(&list, &new, Some(&old)),
        [r#"[0]: Invalid value: "": failed rule: self.size >= oldSelf.size"#]
    );
}

#[test]
fn an_optional_old_self_lets_a_rule_judge_a_create() {
    for rule in [
        "self >= oldSelf.orValue(2)",
        "self >= (oldSelf == null ? 2 : oldSelf)",
    ] {
        let schema = with_rules(
            &json!({}),
            json!([{ "rule": rule, "optionalOldSelf": true }]),
        );
        let passes = |new: i32, old: Option<i32>| {
            violations(&schema, &new.into(), old.map(Value::from).as_ref()).is_empty()
        };
        assert!(
            passes(2, None) && !passes(1, None) && passes(1, Some(0)) && !passes(3, Some(4)),
            "{rule}"
        );
    }
}

#[test]
fn a_value_that_did_not_change_may_break_a_rule() {
    let schema = json!({ "properties": { "a": with_rule(&json!({}), "self > 0") } });
    let old = json!({ "a": 0, "b": 1 });
    assert_eq!(
        violations(&schema, &json!({ "a": 0, "b": 2 }), Some(&old)),
        [""; 0]
    );
    assert_eq!(
        violations(&schema, &json!({ "a": -1, "b": 1 }), Some(&old)).len(),
        1
    );
}
