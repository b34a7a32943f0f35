//! The rules that a schema puts on values: ranges, lengths, patterns, required fields and their combinations.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use serde_json::{Map, Value};

use super::formats;
use super::normalize::describe;
use super::path::Path;
use crate::resource::{Violation, ViolationKind};

const MAX_VIOLATIONS: usize = 100;

#[derive(Default)]
pub(super) struct Rules {
    nullable: bool,
    allowed: Vec<Value>,
    minimum: Option<Bound>,
    maximum: Option<Bound>,
    multiple_of: Option<f64>,
    characters: Count,
    pattern: Option<(Regex, String)>,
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
        let names = |key| list(key).filter_map(Value::as_str).map(str::to_owned).collect::<Vec<_>>();
        let each = |key| list(key).map(Self::new).collect::<Result<Vec<_>, _>>();
        let inner = |key: &str| schema[key].is_object().then(|| Self::new(&schema[key]).map(Box::new)).transpose();
        let count = |min: &str, max: &str| Count { min: schema[min].as_u64(), max: schema[max].as_u64() };
        let bound = |key: &str, exclusive: &str| {
            schema[key].is_number().then(|| Bound { limit: schema[key].clone(), exclusive: schema[exclusive] == true })
        };
        let properties = schema["properties"].as_object().into_iter().flatten();
        let mut required = names("required");
        if schema["x-kubernetes-embedded-resource"] == true {
            required.extend(["apiVersion".to_owned(), "kind".to_owned()]);
        }
        Ok(Self {
            nullable: schema["nullable"] == true,
            allowed: list("enum").cloned().collect(),
            minimum: bound("minimum", "exclusiveMinimum"),
            maximum: bound("maximum", "exclusiveMaximum"),
            multiple_of: schema["multipleOf"].as_f64(),
            characters: count("minLength", "maxLength"),
            pattern: schema["pattern"]
                .as_str()
                .map(|text| formats::pattern(text).map(|regex| (regex, text.to_owned())))
                .transpose()?,
            format: schema["format"].as_str().map(str::to_owned),
            item_count: count("minItems", "maxItems"),
            items: inner("items")?,
            unique_by: matches!(schema["x-kubernetes-list-type"].as_str(), Some("set" | "map"))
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

    /// A value that is as it was in `old` passes, so that a rule added later does not block other edits.
    pub(super) fn violations(&self, value: &Value, old: Option<&Value>) -> Vec<Violation> {
        let mut check = Check(Vec::new());
        check.value(self, value, old, &Path::Root);
        check.0
    }

    fn identify(&self, item: &Value) -> Option<String> {
        Some(match self.unique_by.as_deref()? {
            [] => item.to_string(),
            keys => keys.iter().map(|key| (key.clone(), item[key].clone())).collect::<Value>().to_string(),
        })
    }
}

struct Check(Vec<Violation>);

impl Check {
    fn value(&mut self, rules: &Rules, value: &Value, old: Option<&Value>, path: &Path<'_>) {
        if old == Some(value) || (value.is_null() && rules.nullable && rules.allowed.is_empty()) {
            return;
        }
        if !rules.allowed.is_empty()
            && !rules.allowed.iter().any(|allowed| compare(allowed, value) == Some(0) || allowed == value)
        {
            let allowed = rules.allowed.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
            self.report(ViolationKind::NotSupported, path, format!("{}: supported values: {allowed}", describe(value)));
        }
        match value {
            Value::Number(_) => self.number(rules, value, path),
            Value::String(text) => self.text(rules, value, text, path),
            Value::Array(items) => self.list(rules, items, old, path),
            Value::Object(map) => self.object(rules, map, old, path),
            Value::Null | Value::Bool(_) => {}
        }
        self.combinations(rules, value, path);
    }

    fn number(&mut self, rules: &Rules, value: &Value, path: &Path<'_>) {
        for (bound, side, word) in [(&rules.minimum, -1, "greater"), (&rules.maximum, 1, "less")] {
            if let Some(Bound { limit, exclusive }) = bound
                && compare(value, limit).is_some_and(|order| order == side || (order == 0 && *exclusive))
            {
                let or_equal = if *exclusive { "" } else { " or equal to" };
                self.invalid(value, path, &format!("must be {word} than{or_equal} {}", plain_number(limit)));
            }
        }
        if let (Some(step), Some(number)) = (rules.multiple_of, value.as_f64())
            && ((number / step).round() - number / step).abs() > 1e-9
        {
            self.invalid(value, path, &format!("must be a multiple of {step}"));
        }
        if let Some(format) = rules.format.as_deref().filter(|format| !formats::fits_number(format, value)) {
            self.invalid(value, path, &format!("must fit in {format}"));
        }
    }

    fn text(&mut self, rules: &Rules, value: &Value, text: &str, path: &Path<'_>) {
        self.count(&rules.characters, || text.chars().count(), "characters", path);
        if let Some((_, pattern)) = rules.pattern.as_ref().filter(|(regex, _)| !regex.is_match(text)) {
            self.invalid(value, path, &format!("must match '{pattern}'"));
        }
        if let Some(format) = rules.format.as_deref().filter(|format| !formats::fits_text(format, text)) {
            self.report(ViolationKind::WrongType, path, format!("{}: must have the format {format}", describe(value)));
        }
    }

    fn list(&mut self, rules: &Rules, items: &[Value], old: Option<&Value>, path: &Path<'_>) {
        self.count(&rules.item_count, || items.len(), "items", path);
        let old = old.and_then(Value::as_array).into_iter().flatten();
        let old: BTreeMap<_, _> = old.filter_map(|item| Some((rules.identify(item)?, item))).collect();
        let mut seen = BTreeSet::new();
        for (index, item) in items.iter().enumerate() {
            let (path, identity) = (Path::Index(path, index), rules.identify(item));
            if let Some(item_rules) = &rules.items {
                self.value(item_rules, item, identity.as_ref().and_then(|identity| old.get(identity)).copied(), &path);
            }
            if let Some(identity) = identity.and_then(|identity| seen.replace(identity)) {
                self.report(ViolationKind::Duplicate, &path, identity);
            }
        }
    }

    fn object(&mut self, rules: &Rules, map: &Map<String, Value>, old: Option<&Value>, path: &Path<'_>) {
        self.count(&rules.key_count, || map.len(), "keys", path);
        for name in rules.required.iter().filter(|name| !map.contains_key(*name)) {
            self.report(ViolationKind::Required, &Path::Key(path, name), "must be set".to_owned());
        }
        for (key, value) in map {
            if let Some(rules) = rules.properties.get(key).or(rules.rest.as_deref()) {
                self.value(rules, value, old.and_then(|old| old.get(key)), &Path::Key(path, key));
            }
        }
    }

    fn combinations(&mut self, rules: &Rules, value: &Value, path: &Path<'_>) {
        for part in &rules.all_of {
            self.value(part, value, None, path);
        }
        let passes = |branch: &Rules| branch.violations(value, None).is_empty();
        if !rules.any_of.is_empty() && !rules.any_of.iter().any(passes) {
            self.invalid(value, path, &format!("must fit at least one alternative{}", alternatives(&rules.any_of)));
        }
        if !rules.one_of.is_empty() && rules.one_of.iter().filter(|branch| passes(branch)).count() != 1 {
            self.invalid(value, path, &format!("must fit exactly one alternative{}", alternatives(&rules.one_of)));
        }
        if rules.not.as_deref().is_some_and(passes) {
            self.invalid(value, path, "is ruled out by the schema's `not`");
        }
    }

    fn count(&mut self, count: &Count, measure: impl Fn() -> usize, unit: &str, path: &Path<'_>) {
        if let Some(min) = count.min.filter(|min| (measure() as u64) < *min) {
            self.report(ViolationKind::Invalid, path, format!("must have at least {min} {unit}"));
        }
        if let Some(max) = count.max.filter(|max| (measure() as u64) > *max) {
            self.report(ViolationKind::TooLong, path, format!("must have at most {max} {unit}"));
        }
    }

    fn invalid(&mut self, value: &Value, path: &Path<'_>, rule: &str) {
        self.report(ViolationKind::Invalid, path, format!("{}: {rule}", describe(value)));
    }

    fn report(&mut self, kind: ViolationKind, path: &Path<'_>, message: String) {
        if self.0.len() < MAX_VIOLATIONS {
            self.0.push(Violation::new(kind, path, message));
        }
    }
}

/// The sign of `a - b`, exact for integers.
fn compare(a: &Value, b: &Value) -> Option<i8> {
    let (a, b) = (a.as_number()?, b.as_number()?);
    match (a.as_i128(), b.as_i128()) {
        (Some(a), Some(b)) => Some(a.cmp(&b) as i8),
        _ => Some(a.as_f64()?.partial_cmp(&b.as_f64()?)? as i8),
    }
}

fn plain_number(number: &Value) -> String {
    number.to_string().trim_end_matches(".0").to_owned()
}

/// Names the alternatives where each requires fields, as those of an enum with data do.
fn alternatives(branches: &[Rules]) -> String {
    let names: Vec<_> = branches.iter().map(|branch| branch.required.join(" and ")).collect();
    if names.iter().any(String::is_empty) { String::new() } else { format!(": set {}", names.join(", or ")) }
}
