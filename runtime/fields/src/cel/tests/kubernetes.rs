//! The evaluator and the check of definitions against kube-apiserver. `TRIMTAB_FUZZ_SEED` picks other expressions.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trimtab_test_support::{Kubernetes, kubectl, wait_until};

use super::{TRUE_RULES, estimates, generate, sample, schema, violations, with_rule, with_rules};
use crate::budget::Budget;
use crate::cel::eval::evaluate;
use crate::cel::meter::Meter;
use crate::cel::parse_new;
use crate::cel::parser::parse;
use crate::cel::schema::Schema;
use crate::cel::value::Val;
use crate::definition::tests::{self as definitions, definition};

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const GENERATED: usize = 1500;

#[test]
fn rules_give_the_same_answers_at_the_same_cost_as_in_kubernetes() {
    let Some(cluster) = Kubernetes::start() else {
        return;
    };
    let seed = std::env::var("TRIMTAB_FUZZ_SEED").map_or(1, |seed| seed.parse().unwrap());
    let try_out = |made: &Value| {
        create(&cluster, &format!("{DEFINITIONS}?dryRun=All"), made).unwrap_or_default()
    };
    let differences = [
        answers(&cluster, seed),
        costs(&cluster),
        depths(&cluster),
        estimates::differences(&cluster, seed),
        definitions::differences(seed, try_out),
    ]
    .concat();
    assert!(
        differences.is_empty(),
        "seed {seed}:\n{}",
        differences.join("\n")
    );
}

/// Gives the refusal, if there is one.
fn create(cluster: &Kubernetes, path: &str, object: &Value) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, object.to_string()).unwrap();
    let mut command = kubectl(&cluster.kubeconfig());
    let output = command
        .args(["create", "--raw", path, "-f"])
        .arg(file.path())
        .output()
        .unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

pub(super) fn define(cluster: &Kubernetes, group: &str, spec: Value) -> Option<String> {
    create(cluster, DEFINITIONS, &definition(group, spec))
}

fn offer(cluster: &Kubernetes, group: &str, spec: &Value) -> String {
    let object = json!({ "apiVersion": format!("{group}.test/v1"), "kind": "Probe", "metadata": { "name": "a" }, "spec": spec });
    wait_until("the kind is served", || {
        let refusal = create(
            cluster,
            &format!("/apis/{group}.test/v1/probes?dryRun=All"),
            &object,
        )
        .unwrap_or_default();
        (!refusal.contains("NotFound")).then_some(refusal)
    })
}

/// A rule that compares an expression with our value for it, and whether we fail to evaluate it.
fn probe(source: &str) -> (String, bool) {
    let (expr, schema, sample) = (parse(source).unwrap(), Schema::new(&schema()), sample());
    let mut meter = Meter::new(Budget::default(), Budget::default());
    let variables = [(
        "self",
        Val::from_json(&sample, &schema, &mut meter).unwrap(),
    )];
    match evaluate(&expr, &variables, &mut meter) {
        Ok(Val::String(text)) => (format!("({source}) == {}", json!(&*text)), false),
        _ => (format!("({source}) == 'an error'"), true),
    }
}

fn answers(cluster: &Kubernetes, seed: u64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut probes: Vec<_> = TRUE_RULES
        .lines()
        .map(|rule| (rule.to_owned(), false))
        .collect();
    probes.extend((0..GENERATED).map(|_| probe(&generate::expression(&mut random))));
    let mut differences = Vec::new();
    // Kubernetes refuses a rule whose constants fail, or whose cost it cannot estimate.
    loop {
        let rules = probes
            .iter()
            .enumerate()
            .map(|(index, (rule, _))| json!({ "rule": rule, "message": format!("#{index}#") }));
        let Some(refusal) = define(cluster, "answers", with_rules(&schema(), rules.collect()))
        else {
            break;
        };
        let mut refused = BTreeSet::new();
        for cause in refusal.split("x-kubernetes-validations[").skip(1) {
            let index: usize = cause.split(']').next().unwrap().parse().unwrap();
            let rule = &probes[index].0;
            if refused.insert(index)
                && (cause.contains("regexp")
                    || TRUE_RULES.lines().any(|known| known == rule.as_str()))
            {
                differences.push(format!("{rule} is refused: {cause}"));
            }
        }
        assert!(!refused.is_empty(), "{refusal}");
        refused
            .into_iter()
            .rev()
            .for_each(|index| drop(probes.remove(index)));
    }
    assert!(
        probes.len() > GENERATED * 2 / 3,
        "only {} rules are left",
        probes.len()
    );
    let refusal = offer(cluster, "answers", &sample());
    for (index, (rule, fails)) in probes.iter().enumerate() {
        let before = refusal
            .split_once(&format!("#{index}#"))
            .map(|(before, _)| before);
        if before.map(|before| before.ends_with("rule: ")) != fails.then_some(true) {
            let theirs = before.and_then(|before| before.rsplit("spec: ").next());
            differences.push(format!("{rule} gives {theirs:?}"));
        }
    }
    differences
}

/// Each rule passes a little below the size at which we cut it off, and not a little above.
fn costs(cluster: &Kubernetes) -> Vec<String> {
    let rules = [
        "self.all(x, self.exists_one(y, x == y))",
        "self.all(x, !self.exists(y, x + y < 0))",
        "self.all(x, size(self.filter(y, y >= 0)) > 0)",
        "self.all(x, x in self)",
    ];
    let mut differences = Vec::new();
    for (index, rule) in rules.into_iter().enumerate() {
        let list = with_rule(
            &json!({ "type": "array", "items": { "type": "integer" } }),
            rule,
        );
        let numbers = |count: usize| Value::from_iter(0..count);
        let sizes: Vec<usize> = (1..64).map(|size| size * 20).collect();
        let most = sizes
            [sizes.partition_point(|size| violations(&list, &numbers(*size), None).is_empty())];
        let (group, mut bounded) = (format!("cost{index}"), list);
        bounded["maxItems"] = (most + 20).into();
        assert_eq!(define(cluster, &group, bounded), None);
        for (size, passes) in [(most - 25, true), (most + 20, false)] {
            let refusal = offer(cluster, &group, &numbers(size));
            if refusal.is_empty() != passes {
                differences.push(format!("{rule} over {size} items gives {refusal:?}"));
            }
        }
    }
    differences
}

fn depths(cluster: &Kubernetes) -> Vec<String> {
    let forms = [("(", ")"), ("", " + 1")]
        .into_iter()
        .flat_map(|form| [(form, 245), (form, 255)]);
    let differing = forms
        .enumerate()
        .filter(|(index, ((before, after), depth))| {
            let rule = format!("{}self{} > 0", before.repeat(*depth), after.repeat(*depth));
            let refusal = define(
                cluster,
                &format!("depth{index}"),
                with_rule(&json!({ "type": "integer" }), &rule),
            );
            refusal.is_none() != parse_new(&rule).is_ok()
        });
    differing
        .map(|(_, form)| format!("the limit on nesting differs for {form:?}"))
        .collect()
}
