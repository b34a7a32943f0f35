//! The type check and the cost estimate against kube-apiserver's.

use serde_json::{Map, Value, json};
use trimtab_test_support::Kubernetes;

use super::kubernetes::define;
use super::{TRUE_RULES, generate, schema, with_rule};
use crate::budget::Budget;
use crate::cel::check::{Declared, Environment, compile};
use crate::definition::tests::{definition, faults};

const GENERATED: usize = 1200;
/// A refusal lists at most 100 faults.
const BATCH: usize = 60;

/// Kubernetes tells an estimate only if it is over the limit, and exactly only if it is not far
/// over. So the rule is put in a list that is just long enough.
fn just_over_the_limit(rule: &str) -> Value {
    let budget = &mut Budget::default();
    let environment = Environment::of_rule(&Declared::of(&schema(), false, budget).unwrap(), false);
    let cost = compile(rule, environment, budget).map_or(0, |compiled| compiled.cost);
    json!({ "type": "array", "maxItems": 10_000_000 / cost.max(1) + 1, "items": with_rule(&schema(), rule) })
}

pub(super) fn differences(cluster: &Kubernetes, seed: u64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut rules: Vec<_> = TRUE_RULES.lines().map(str::to_owned).collect();
    rules.extend((0..GENERATED).map(|_| generate::rule(&mut random)));
    let (mut differences, mut refused) = (Vec::new(), 0);
    for batch in rules.chunks(BATCH) {
        let place =
            |(index, rule): (usize, &String)| (format!("p{index}"), just_over_the_limit(rule));
        let spec = json!({ "type": "object", "properties": Map::from_iter(batch.iter().enumerate().map(place)) });
        let theirs = define(cluster, "estimates", spec.clone()).unwrap();
        let ours = faults(&definition("estimates", spec), None).join("\n* ");
        for (index, rule) in batch.iter().enumerate() {
            let (ours, theirs) = (cause(&ours, index), cause(&theirs, index));
            refused += usize::from(ours.starts_with("Invalid"));
            if ours != theirs && !(ours.starts_with("Invalid") && theirs.starts_with("Invalid")) {
                differences.push(format!("{rule}\n  here: {ours}\n  there: {theirs}"));
            }
        }
    }
    assert!(
        (GENERATED / 10..GENERATED / 2).contains(&refused),
        "{refused} are refused"
    );
    differences
}

fn cause(refusal: &str, index: usize) -> &str {
    let field = format!("[p{index}].items.x-kubernetes-validations[0].rule: ");
    let mut causes = refusal
        .split(&field)
        .skip(1)
        .filter(|it| !it.starts_with("Forbidden: contributed"));
    causes
        .next()
        .and_then(|rest| rest.lines().next())
        .unwrap_or("accepted")
}
