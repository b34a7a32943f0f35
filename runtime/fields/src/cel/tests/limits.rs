//! No rule overflows the stack, or takes time or memory without bound.

use serde_json::{Value, json};

use super::{TRUE_RULES, sample, schema, violations, with_rule, with_rules};
use crate::cel::{Cel, parse_new};
use crate::definition::tests::{definition, faults};

const UNIQUE: &str = "self.a.all(x, self.a.exists_one(y, x == y))";

fn check_expression(source: &str) -> Result<(), String> {
    parse_new(source).map(drop)
}

fn numbers(count: usize) -> Value {
    (0..count).collect()
}

#[test]
fn nesting_works_to_the_limit_and_is_refused_beyond() {
    let forms = [
        ("(", "1", ")"),
        ("dyn(", "1", ")"),
        ("-(", "1", ")"),
        ("[1][", "0", " * 0]"),
        ("[1].all(x, ", "true", ")"),
        ("{1: ", "1", "}[1]"),
        ("true && !(", "true", ")"),
        ("false ? 0 : ", "1", ""),
        ("", "'a'", ".trim()"),
        ("", "1", " + 1"),
    ];
    for (before, middle, after) in forms {
        let rule = |depth| {
            format!(
                "type({}{middle}{}) != type",
                before.repeat(depth),
                after.repeat(depth)
            )
        };
        assert_eq!(check_expression(&rule(120)), Ok(()), "{before}{after}");
        assert!(check_expression(&rule(260)).is_err(), "{before}{after}");
        // As in a definition that was stored without the limit.
        for depth in [120, 160, 247, 490, 20_000] {
            let cel = Cel::new(&with_rule(&json!({}), &rule(depth))).unwrap();
            assert_eq!(
                cel.map(|cel| cel.violations(&json!(1), None))
                    .unwrap_or_default(),
                [],
                "{before}{after}"
            );
        }
    }
}

#[test]
fn a_stored_chain_of_any_length_is_still_enforced() {
    let rule = "self + ".repeat(30_000) + "0 > 0";
    assert!(check_expression(&rule).unwrap_err().contains("longer than"));
    let schema = with_rule(&json!({}), &rule);
    assert_eq!(
        (
            violations(&schema, &json!(1), None).len(),
            violations(&schema, &json!(-1), None).len()
        ),
        (0, 1)
    );
    assert_eq!(
        check_expression(&("self > 0 && ".repeat(5000) + "true")),
        Ok(())
    );
}

#[test]
fn a_costly_rule_is_cut_off_and_no_operator_hides_that() {
    let doubled =
        |start: &str, step: &str| format!("[{start}]{}", format!(".map(x, {step})").repeat(60));
    let rules = [
        format!("{UNIQUE} || true"),
        "size(lists.range(1000000000000)) > 0".to_owned(),
        format!("size({}) > 0", doubled("'ab'", "x + x")),
        format!("size({}) > 0", doubled("[1]", "x + x")),
        format!("size({}) > 0", doubled("'aa'", "x.replace('', x)")),
        format!("{0} == {0}", doubled("1", "[x, x]")),
        format!("size({}.flatten(99)) > 0", doubled("1", "[x, x]")),
        format!("size('%s'.format({})) > 0", doubled("1", "[x, x]")),
    ];
    for rule in rules {
        let found = violations(
            &with_rule(&json!({}), &rule),
            &json!({ "a": numbers(2000) }),
            None,
        );
        assert!(
            found.len() == 1 && found[0].contains("cost exceeds limit"),
            "{found:?}"
        );
    }
    let deep = format!("size([1]{}) > 0", ".map(x, [[[[[[[[x]]]]]]]])".repeat(200));
    assert!(violations(&with_rule(&json!({}), &deep), &json!(1), None)[0].contains("nested over"));
}

#[test]
fn the_rules_of_one_object_share_a_budget() {
    let found = |count| {
        let rules = vec![json!({ "rule": "self.contains(self)" }); count];
        violations(
            &with_rules(&json!({}), rules.into()),
            &json!("a".repeat(9000)),
            None,
        )
    };
    assert_eq!(found(12), [""; 0]);
    assert!(found(13)[0].contains("running out of cost budget"));
    assert_eq!(
        violations(
            &json!({ "items": with_rule(&json!({}), "false") }),
            &numbers(5000),
            None
        )
        .len(),
        100
    );
}

#[test]
fn a_stored_object_over_the_limit_can_be_changed_where_the_rule_does_not_read() {
    let costly = "self.spec.a.contains(self.spec.a)";
    let schema = with_rules(
        &json!({}),
        json!([{ "rule": costly }, { "rule": "self.spec.b < 5" }]),
    );
    let object = |length, b| json!({ "spec": { "a": "a".repeat(length), "b": b } });
    let found = |length, b| violations(&schema, &object(length, b), Some(&object(20_000, 1)));
    assert!(found(20_000, 2).is_empty() && found(10, 2).is_empty());
    assert!(found(20_000, 5)[0].contains("failed rule"));
    assert!(found(20_001, 1)[0].contains("cost exceeds limit"));
}

#[test]
fn spliced_rules_never_panic() {
    let (mut random, schema, sample) = (fastrand::Rng::with_seed(1), schema(), sample());
    let rules: Vec<Vec<char>> = TRUE_RULES
        .lines()
        .map(|rule| rule.chars().collect())
        .collect();
    let mut compiled = 0;
    for _ in 0..5000 {
        let (mut rule, other) = (
            random.choice(&rules).unwrap().clone(),
            random.choice(&rules).unwrap(),
        );
        let (at, from) = (
            random.usize(..rule.len() - 3),
            random.usize(..other.len() - 3),
        );
        rule.splice(
            at..at + random.usize(..3),
            other[from..from + random.usize(..3)].iter().copied(),
        );
        let schema = with_rule(&schema, &String::from_iter(rule));
        let is_accepted = faults(&definition("a", schema.clone()), None).is_empty();
        assert!(!is_accepted || Cel::new(&schema).is_ok());
        if let Ok(Some(cel)) = Cel::new(&schema) {
            assert!(cel.violations(&sample, None).len() <= 1);
            compiled += 1;
        }
    }
    assert!(compiled > 500, "{compiled}");
}
