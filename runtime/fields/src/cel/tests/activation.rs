use serde_json::{Value, json};

use crate::{Activation, Cost, Expression};

fn evaluate(
    source: &str,
    variables: &[(String, String)],
    cost: &mut Cost,
) -> Result<Value, String> {
    let object = json!({ "spec": { "replicas": 3 } });
    let request =
        json!({ "resource": { "group": "apps", "resource": "deployments" }, "name": "web" });
    let variables: Vec<_> = variables
        .iter()
        .map(|(name, it)| (name.clone(), Expression::compile(it).unwrap()))
        .collect();
    let allowed = [
        json!({ "verb": "get", "group": "apps", "resource": "deployments", "name": "web" }),
        json!({ "verb": "get", "path": "/x", "serviceAccount": { "namespace": "a", "name": "b" } }),
    ];
    let activation = Activation {
        values: &[("object", &object), ("request", &request)],
        variables: &variables,
        authorizer: Some(&|question| allowed.contains(question)),
    };
    activation.evaluate(&Expression::compile(source)?, cost)
}

#[test]
fn the_error_of_a_variable_counts_only_if_it_is_used() {
    let variables = [
        ("a", "object.spec.replicas"),
        ("b", "variables.a * 2"),
        ("c", "object.nope"),
    ]
    .map(|(name, source)| (name.to_owned(), source.to_owned()));
    let run = |source| evaluate(source, &variables, &mut Cost::default());
    assert_eq!(
        run("{'b': [true ? variables.b : variables.c]}"),
        Ok(json!({ "b": [6] }))
    );
    let error = r#"composited variable "c" fails to evaluate: no such key: nope"#;
    assert_eq!(run("variables.c"), Err(error.to_owned()));
}

#[test]
fn a_long_chain_of_variables_takes_no_stack() {
    let link = |index: i32| (format!("v{index}"), format!("variables.v{} + 1", index - 1));
    let chain: Vec<_> = [("v0".to_owned(), "0".to_owned())]
        .into_iter()
        .chain((1..=3000).map(link))
        .collect();
    assert_eq!(
        evaluate("variables.v3000", &chain, &mut Cost::default()),
        Ok(json!(3000))
    );
}

#[test]
fn the_authorizer_is_asked_until_the_budget_is_spent() {
    let cost = &mut Cost::default();
    let both = "[authorizer.requestResource.check('get').allowed(), \
                authorizer.group('apps').resource('deployments').check('get').allowed()]";
    assert_eq!(evaluate(both, &[], cost), Ok(json!([true, false])));
    assert!(
        evaluate(&format!("{both} + {both}"), &[], cost)
            .unwrap_err()
            .contains("cost limit")
    );
    let path = "authorizer.serviceAccount('a', 'b').path('/x').check('get').allowed()";
    let passed = (0..30)
        .filter(|_| evaluate(path, &[], cost) == Ok(json!(true)))
        .count();
    assert_eq!(passed, 23);
}
