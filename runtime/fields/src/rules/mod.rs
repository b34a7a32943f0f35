//! The rules that a schema puts on values: ranges, lengths, patterns, required fields and their
//! combinations.

mod check;
mod combinations;
mod embedded;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use trimtab_core::resource::{Violation, ViolationKind};

use self::check::Check;
use super::budget::{Budget, Exhausted, quick_or_in_full, shortened};
use super::formats;
use super::path::Path;
use super::pattern::{self, Syntax};
use super::ratchet::Correlated;
use super::schema::type_name;
use super::wording::NO_FIELD;

pub(super) const MAX_VIOLATIONS: usize = 100;
/// The most that a message quotes of the schema, or of an item.
const MAX_QUOTED: usize = 1024;

/// What a check covers.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    /// The field that the value is at. Messages leave it out.
    pub(super) base: &'static str,
    pub(super) checks_types: bool,
}

impl Scope {
    pub(super) const STRICT: Self = Self {
        base: "",
        checks_types: true,
    };
}

#[derive(Default)]
pub(super) struct Rules {
    type_name: &'static str,
    nullable: bool,
    is_resource: bool,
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
        let quoted = |value: &Value| match value {
            Value::String(_) => value.to_string(),
            _ => format!("{:?}", value.to_string()),
        };
        Ok(Self {
            type_name: if schema["x-kubernetes-int-or-string"] == true {
                "integer,string"
            } else {
                type_name(schema)
            },
            nullable: schema["nullable"] == true,
            is_resource: schema["x-kubernetes-embedded-resource"] == true,
            allowed: list("enum").map(canonical).collect(),
            allowed_text: shortened(
                &list("enum").map(quoted).collect::<Vec<_>>().join(", "),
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
            format: schema["format"]
                .as_str()
                .filter(|it| formats::is_known(it))
                .map(str::to_owned),
            item_count: count("minItems", "maxItems"),
            items: inner("items")?,
            unique_by: matches!(
                schema["x-kubernetes-list-type"].as_str(),
                Some("set" | "map")
            )
            .then(|| names("x-kubernetes-list-map-keys")),
            key_count: count("minProperties", "maxProperties"),
            required: names("required"),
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

    pub(super) fn property(&self, name: &str) -> Option<&Self> {
        self.properties.get(name)
    }

    /// A value that is as it was in `old` passes, so that a rule added later does not block other
    /// edits.
    pub(super) fn violations(
        &self,
        value: &Value,
        old: Option<&Value>,
        scope: Scope,
    ) -> Vec<Violation> {
        quick_or_in_full(
            |mut budget| {
                self.run(value, old, scope, &mut budget)
                    .map_err(|_| Exhausted)
            },
            |mut budget| match self.run(value, old, scope, &mut budget) {
                Ok(found) => found,
                // An object that was stored without this limit can still be deleted.
                Err(found) if old.is_some_and(|old| differs_only_in_metadata(value, old)) => found,
                Err(found) => [found, vec![too_costly()]].concat(),
            },
        )
    }

    /// For one of many values that share a budget.
    pub(super) fn violations_within(
        &self,
        value: &Value,
        scope: Scope,
        budget: &mut Budget,
    ) -> Vec<Violation> {
        self.run(value, None, scope, budget)
            .unwrap_or_else(|found| [found, vec![too_costly()]].concat())
    }

    /// Fails, with what it has found so far, if the budget runs out.
    fn run(
        &self,
        value: &Value,
        old: Option<&Value>,
        scope: Scope,
        budget: &mut Budget,
    ) -> Result<Vec<Violation>, Vec<Violation>> {
        let mut check = Check::new(*budget, scope);
        let mut ended = check.value(self, value, old, &Path::Root);
        if let Some(old) = old.filter(|_| !check.duplicates.is_empty()) {
            let mut before = Check::new(check.budget, scope);
            ended = ended.and(before.value(self, old, None, &Path::Root));
            check.budget = before.budget;
            check.duplicates.retain(|_| before.duplicates.is_empty());
        }
        *budget = check.budget;
        check.found.extend(check.duplicates);
        if ended.is_ok() {
            Ok(check.found)
        } else {
            Err(check.found)
        }
    }
}

impl Correlated for Rules {
    fn part(&self, name: &str) -> Option<&Self> {
        self.properties.get(name).or(self.rest.as_deref())
    }

    fn keyed_items(&self) -> Option<(&[String], &Self)> {
        self.unique_by
            .as_deref()
            .filter(|keys| !keys.is_empty())
            .zip(self.items.as_deref())
    }
}

fn too_costly() -> Violation {
    let message =
        "checking it takes too long; send less, or simplify the schema's patterns and alternatives";
    Violation::new(ViolationKind::Invalid, NO_FIELD, message)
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
