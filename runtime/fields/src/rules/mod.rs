//! The rules that a schema puts on values: ranges, lengths, patterns, required fields and their
//! combinations.

mod check;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use trimtab_core::resource::{Violation, ViolationKind};

use self::check::Check;
use super::budget::{Budget, Exhausted, quick_or_in_full, shortened};
use super::path::Path;
use super::pattern::{self, Syntax};

pub(super) const MAX_VIOLATIONS: usize = 100;
/// The most that a message quotes of the schema, or of an item.
const MAX_QUOTED: usize = 1024;

#[derive(Default)]
pub(super) struct Rules {
    nullable: bool,
    /// The values of `enum`, as `canonical` writes them.
    allowed: BTreeSet<String>,
    allowed_text: String,
    minimum: Option<Bound>,
    maximum: Option<Bound>,
    multiple_of: Option<f64>,
    characters: Count,
    pattern: Option<String>,
    format: Option<String>,
    item_count: Count,
    items: Option<Box<Rules>>,
    /// The fields that identify an item; an empty list means its whole value.
    unique_by: Option<Vec<String>>,
    key_count: Count,
    required: Vec<String>,
    properties: BTreeMap<String, Rules>,
    rest: Option<Box<Rules>>,
    all_of: Vec<Rules>,
    any_of: Vec<Rules>,
    one_of: Vec<Rules>,
    not: Option<Box<Rules>>,
}

struct Bound {
    limit: Value,
    exclusive: bool,
}

#[derive(Default)]
struct Count {
    min: Option<u64>,
    max: Option<u64>,
}

impl Rules {
    pub(super) fn new(schema: &Value) -> Result<Self, String> {
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let names = |key| {
            list(key)
                .filter_map(Value::as_str)
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let each = |key| list(key).map(Self::new).collect::<Result<Vec<_>, _>>();
        let inner = |key: &str| {
            schema[key]
                .is_object()
                .then(|| Self::new(&schema[key]).map(Box::new))
                .transpose()
        };
        let count = |min: &str, max: &str| Count {
            min: schema[min].as_u64(),
            max: schema[max].as_u64(),
        };
        let bound = |key: &str, exclusive: &str| {
            schema[key].is_number().then(|| Bound {
                limit: schema[key].clone(),
                exclusive: schema[exclusive] == true,
            })
        };
        let properties = schema["properties"].as_object().into_iter().flatten();
        let mut required = names("required");
        if schema["x-kubernetes-embedded-resource"] == true {
            required.extend(["apiVersion".to_owned(), "kind".to_owned()]);
        }
        Ok(Self {
            nullable: schema["nullable"] == true,
            allowed: list("enum").map(canonical).collect(),
            allowed_text: shortened(
                &list("enum")
                    .map(Value::to_string)
                    .collect::<Vec<_>>()
                    .join(", "),
                MAX_QUOTED,
            ),
            minimum: bound("minimum", "exclusiveMinimum"),
            maximum: bound("maximum", "exclusiveMaximum"),
            multiple_of: schema["multipleOf"].as_f64(),
            characters: count("minLength", "maxLength"),
            pattern: schema["pattern"]
                .as_str()
                .map(|text| pattern::check(text, Syntax::GoOrRust).map(|()| text.to_owned()))
                .transpose()?,
            format: schema["format"].as_str().map(str::to_owned),
            item_count: count("minItems", "maxItems"),
            items: inner("items")?,
            unique_by: matches!(
                schema["x-kubernetes-list-type"].as_str(),
                Some("set" | "map")
            )
            .then(|| names("x-kubernetes-list-map-keys")),
            key_count: count("minProperties", "maxProperties"),
            required,
            properties: properties
                .map(|(name, rules)| Ok((name.clone(), Self::new(rules)?)))
                .collect::<Result<_, String>>()?,
            rest: inner("additionalProperties")?,
            all_of: each("allOf")?,
            any_of: each("anyOf")?,
            one_of: each("oneOf")?,
            not: inner("not")?,
        })
    }

    /// A value that is as it was in `old` passes, so that a rule added later does not block other
    /// edits.
    pub(super) fn violations(&self, value: &Value, old: Option<&Value>) -> Vec<Violation> {
        let run = |budget| {
            let mut check = Check::new(budget);
            if check.value(self, value, old, &Path::Root).is_ok() {
                Ok(check.found)
            } else {
                Err(check.found)
            }
        };
        quick_or_in_full(
            |budget| run(budget).map_err(|_| Exhausted),
            |budget| match run(budget) {
                Ok(found) => found,
                // An object that was stored without this limit can still be deleted.
                Err(found) if old.is_some_and(|old| differs_only_in_metadata(value, old)) => found,
                Err(found) => [found, vec![too_costly()]].concat(),
            },
        )
    }

    /// For one of many values that share a budget.
    pub(super) fn violations_within(&self, value: &Value, budget: &mut Budget) -> Vec<Violation> {
        let mut check = Check::new(*budget);
        if check.value(self, value, None, &Path::Root).is_err() {
            check.found.push(too_costly());
        }
        *budget = check.budget;
        check.found
    }
}

fn too_costly() -> Violation {
    let message =
        "checking it takes too long; send less, or simplify the schema's patterns and alternatives";
    Violation::new(ViolationKind::Invalid, "", message)
}

pub(super) fn differs_only_in_metadata(object: &Value, old: &Value) -> bool {
    let rest = |object| {
        Value::as_object(object)
            .into_iter()
            .flatten()
            .filter(|(name, _)| *name != "metadata")
    };
    rest(object).eq(rest(old))
}

/// The same for `1` and `1.0`.
fn canonical(value: &Value) -> String {
    match value
        .as_f64()
        .filter(|number| value.is_f64() && number.fract() == 0.0)
    {
        Some(whole) => format!("{:.0}", whole + 0.0),
        None => value.to_string(),
    }
}
