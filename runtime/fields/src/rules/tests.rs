use serde_json::{Value, json};

use super::{Budget, Check, Path, Rules, Scope};

fn steps(schema: &Value, value: &Value) -> u64 {
    let mut check = Check::new(Budget::default(), Scope::STRICT);
    check
        .value(&Rules::new(schema).unwrap(), value, None, &Path::Root)
        .unwrap();
    assert_eq!(check.found, []);
    Budget::default().0 - check.budget.0
}

#[test]
fn sets_and_enums_cost_in_proportion_to_the_value() {
    let cost = |count: u32| {
        let all = json!((0..count).collect::<Vec<_>>());
        steps(
            &json!({ "x-kubernetes-list-type": "set", "items": { "enum": all } }),
            &all,
        )
    };
    assert!(cost(4000) < 5 * cost(1000));
    steps(
        &json!({ "items": { "enum": [1.0, 0, 2.5] } }),
        &json!([1, -0.0, 2.5]),
    );
}

#[test]
fn many_alternatives_over_many_items_are_cut_off() {
    let rules =
        Rules::new(&json!({ "items": { "allOf": vec![json!({ "minimum": 0 }); 1000] } })).unwrap();
    let mut check = Check::new(Budget(100_000), Scope::STRICT);
    assert!(
        check
            .value(&rules, &json!(vec![1; 1000]), None, &Path::Root)
            .is_err()
    );
}

#[test]
fn an_object_that_is_too_costly_to_check_can_still_lose_its_finalizers() {
    let branch = json!({ "properties": { "text": { "format": "password" } } });
    let rules = Rules::new(&json!({ "allOf": vec![branch; 200] })).unwrap();
    let object = |finalizers: Value| json!({ "metadata": { "finalizers": finalizers }, "text": "a".repeat(1_000_000) });
    assert!(
        rules.violations(&object(json!([])), None, Scope::STRICT)[0]
            .message
            .contains("takes too long")
    );
    assert_eq!(
        rules.violations(
            &object(json!([])),
            Some(&object(json!(["a/b"]))),
            Scope::STRICT
        ),
        []
    );
}
