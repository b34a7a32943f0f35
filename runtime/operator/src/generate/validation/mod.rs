//! Holds a generated CustomResourceDefinition to the server's own validation.

mod place;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};
use trimtab_core::resource::{Kind, Violation, Violations};
use trimtab_core::{Error, Result};
use trimtab_fields::{check_definition, default_definition};

use self::place::Place;

const RULES: &str = "x-kubernetes-validations";

/// What to do about a refusal, by a part of its path or message. The first that fits counts.
const FIXES: [(&str, &str); 8] = [
    (
        "uncorrelatable",
        "give that list `#[field(keys(..))]`, so that old and new items can be paired, or put the rule on the whole list",
    ),
    (
        "rule cost",
        "give it, and each list and map around it, a `max_length`; what is in a list or map takes `items(max_length = ..)`",
    ),
    (
        "messageExpression cost",
        "give the fields that it names a `max_length`, or use `message`",
    ),
    (
        "type information",
        "give the field a type of its own, or remove the rule",
    ),
    (
        RULES,
        "mend the rule, which sees fields by their JSON names",
    ),
    (
        ".default",
        "give it a `#[field(default = ..)]` that passes its rules, or make it an `Option`",
    ),
    (".pattern", "write the pattern in the syntax of RE2"),
    (
        "api-approved",
        r##"use a group of your own, or add the annotation with `#[resource(definition = r#"{"metadata": {"annotations": {..}}}"#)]`"##,
    ),
];

/// The definition in a form that Kubernetes takes, or each Rust field for which it would not.
pub(super) fn accepted(kind: &Kind, definition: Value) -> Result<Value> {
    let refusals = violations(&definition);
    let (mut cheaper, mut left) = (definition.clone(), refusals.clone());
    while !left.is_empty() {
        if !left
            .iter()
            .any(|violation| cheapen(&mut cheaper, violation))
        {
            let lines: Vec<_> = refusals
                .iter()
                .filter(|violation| !is_said_already(violation, &refusals))
                .map(|violation| explain(kind, &definition, violation))
                .collect();
            return Err(Error::new(lines.join("\n")));
        }
        left = violations(&cheaper);
    }
    Ok(cheaper)
}

fn violations(definition: &Value) -> Vec<Violation> {
    let mut defaulted = definition.clone();
    default_definition(&mut defaulted);
    let mut found = Violations::default();
    check_definition(&defaulted, None, &mut found);
    found.into_vec()
}

/// Rewrites an `immutable` that costs too much, and says whether it did.
///
/// Kubernetes prices `==` by the longest string, and by how many of the shortest fit in a request.
/// It prices `in` by the length of the list, and the object around a field fits less often.
fn cheapen(definition: &mut Value, violation: &Violation) -> bool {
    let immutable = json!({"rule": "self == oldSelf", "message": "cannot be changed"});
    let place =
        Place::of(definition, &violation.field).filter(|_| violation.message.contains("rule cost"));
    let Some((parents, name)) = place.and_then(|place| place.parents_and_name()) else {
        return false;
    };
    let mut is_done = false;
    for parent in parents {
        let Some(parent) = definition.pointer_mut(&parent) else {
            continue;
        };
        let is_required = parent["required"]
            .as_array()
            .is_some_and(|all| all.contains(&json!(name)));
        let Some(rules) = parent["properties"][&name]
            .get_mut(RULES)
            .and_then(Value::as_array_mut)
            .filter(|rules| rules.contains(&immutable))
        else {
            continue;
        };
        rules.retain(|rule| *rule != immutable);
        let guard = if is_required {
            String::new()
        } else {
            format!("!has(self.{name}) || !has(oldSelf.{name}) || ")
        };
        let moved = json!({"rule": format!("{guard}self.{name} in [oldSelf.{name}]"), "message": immutable["message"], "fieldPath": format!(".{name}")});
        parent[RULES] = parent[RULES]
            .as_array()
            .into_iter()
            .flatten()
            .cloned()
            .chain([moved])
            .collect();
        is_done = true;
    }
    is_done
}

/// A rule that is too costly is named again for the total, and so is the schema.
fn is_said_already(violation: &Violation, all: &[Violation]) -> bool {
    let is_of_total = |violation: &Violation| violation.message.contains("cost total");
    let names_a_rule = violation.field.contains(RULES);
    is_of_total(violation)
        && all.iter().any(|other| {
            if names_a_rule {
                other.field == violation.field && !is_of_total(other)
            } else {
                other.field.contains(RULES)
            }
        })
}

fn explain(kind: &Kind, definition: &Value, violation: &Violation) -> String {
    let place = Place::of(definition, &violation.field);
    let (subject, keyword) = match &place {
        Some(place) => (place.in_rust(kind), place.keyword.as_str()),
        None => (
            format!("`{}`, at {}", kind.name(), violation.field),
            violation.field.as_str(),
        ),
    };
    // Upstream's advice and its path of the list are in terms of the schema, and more lines repeat the rule.
    let why = [" (try simplifying", " within spec.", "\n"]
        .iter()
        .fold(violation.message.as_str(), |why, tail| {
            why.split(tail).next().unwrap_or(why)
        });
    let fix = FIXES
        .iter()
        .find(|(sign, _)| why.contains(sign) || keyword.contains(sign));
    let fix = fix.map_or("change its attributes", |(_, fix)| fix);
    let keyword = keyword
        .trim_start_matches('.')
        .split(['.', '['])
        .next()
        .filter(|word| place.is_some() && !word.is_empty());
    let what = match keyword {
        Some(RULES) => "a rule".to_owned(),
        Some(keyword) => format!("its {keyword}"),
        None => "it".to_owned(),
    };
    format!(
        "{subject}: Kubernetes would refuse the CRD of {} for {what}: {why}; {fix}",
        kind.name()
    )
}
