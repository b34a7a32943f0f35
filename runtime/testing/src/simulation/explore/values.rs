//! Other values for a field, from its schema and from the value that it has.
//!
//! Many are not valid. The API server's own validation sorts those out.

use serde_json::{Map, Value, json};

use crate::simulation::disruptions::NO_SUCH;
use crate::simulation::pods::items;

/// Texts of several forms, so that one fits a pattern.
const TEXTS: [&str; 7] = [
    "alpha",
    "beta",
    "2",
    "1Gi",
    "30s",
    "0 1 * * *",
    "https://example.com",
];
const ODD_TEXT: &str = "Ünusual \"text\", with/${signs}\n";
/// One more than a label or a DNS name's part may have.
const LONG: u64 = 64;
/// Larger bounds would have an operator build more than memory holds.
const LARGEST_BOUND: i64 = 65_535;
const DEEPEST_SAMPLE: usize = 4;

/// Where the schema is silent, the value tells.
fn type_of<'a>(schema: &'a Value, value: Option<&Value>) -> &'a str {
    match (schema["type"].as_str(), value) {
        (Some(name), _) => name,
        (_, Some(Value::Object(_))) => "object",
        (_, Some(Value::Array(_))) => "array",
        (_, Some(Value::Bool(_))) => "boolean",
        (_, Some(Value::Number(_))) => "integer",
        _ => "string",
    }
}

/// The nth of several values for a field that has none. `is_full` adds the optional parts.
fn sample(schema: &Value, nth: usize, is_full: bool, depth: usize) -> Value {
    if let Some(word) = items(&schema["enum"]).iter().cycle().nth(nth) {
        return word.clone();
    }
    let below = |schema, nth| sample(schema, nth, is_full, depth + 1);
    match type_of(schema, None) {
        "object" if schema["additionalProperties"].is_object() => {
            json!({ TEXTS[nth % 2]: below(&schema["additionalProperties"], nth) })
        }
        "object" => {
            let is_wanted = |name: &str| {
                (is_full && depth < 1) || items(&schema["required"]).iter().any(|it| it == name)
            };
            let fields = schema["properties"].as_object().into_iter().flatten();
            let fields = fields.filter(|(name, _)| depth < DEEPEST_SAMPLE && is_wanted(name));
            Value::Object(
                fields
                    .map(|(name, field)| (name.clone(), below(field, nth)))
                    .collect(),
            )
        }
        "array" => (0..schema["minItems"].as_u64().unwrap_or(1).clamp(1, 8) as usize)
            .map(|at| below(&schema["items"], nth + at))
            .collect(),
        "boolean" => true.into(),
        "integer" | "number" => {
            let least = bound(schema, "minimum").unwrap_or(0).max(0);
            (least + 1 + nth as i64)
                .min(bound(schema, "maximum").unwrap_or(i64::MAX))
                .into()
        }
        _ if schema["format"] == "date-time" => format!("203{}-01-01T00:00:00Z", nth % 10).into(),
        _ if schema["format"] == "byte" => "YWxwaGE=".into(),
        _ if schema["x-kubernetes-int-or-string"] == true && nth < 2 => (nth + 1).into(),
        _ => TEXTS[nth % TEXTS.len()].into(),
    }
}

fn bound(schema: &Value, name: &str) -> Option<i64> {
    let bound = schema[name].as_f64()? as i64;
    (-LARGEST_BOUND..=LARGEST_BOUND)
        .contains(&bound)
        .then_some(bound)
}

/// A value like this one: `app:1` gives `app:2`, and `1Gi` gives `2Gi`.
fn next(value: &Value) -> Value {
    match value {
        Value::String(text) => match text
            .char_indices()
            .rfind(|(_, letter)| letter.is_ascii_digit())
        {
            Some((at, digit)) => format!(
                "{}{}{}",
                &text[..at],
                digit.to_digit(10).unwrap_or(0) + 1,
                &text[at + 1..]
            )
            .into(),
            None => format!("{text}b").into(),
        },
        Value::Number(number) => number.as_i64().map_or_else(
            || json!(number.as_f64().map(|it| it + 1.0)),
            |it| it.saturating_add(1).into(),
        ),
        // What identifies an item of a list.
        Value::Object(fields) => {
            let is_key = |name: &str| {
                matches!(name, "name" | "key" | "id") || name.to_lowercase().ends_with("port")
            };
            fields
                .iter()
                .map(|(name, field)| {
                    (
                        name.clone(),
                        if is_key(name) {
                            next(field)
                        } else {
                            field.clone()
                        },
                    )
                })
                .collect()
        }
        other => other.clone(),
    }
}

/// `None` among them removes the field. The more ordinary ones come first.
pub(super) fn alternatives(schema: &Value, current: Option<&Value>) -> Vec<Option<Value>> {
    let samples = |count: usize| {
        (0..count).flat_map(move |nth| [false, true].map(|is_full| sample(schema, nth, is_full, 0)))
    };
    let mut values: Vec<Value> = match (type_of(schema, current), current) {
        _ if schema["enum"].is_array() => items(&schema["enum"]).to_vec(),
        ("boolean", _) => vec![true.into(), false.into()],
        ("integer" | "number", _) => {
            let now = current
                .cloned()
                .unwrap_or_else(|| sample(schema, 0, false, 0));
            let others = [
                now.as_i64().map(|it| it.saturating_sub(1)),
                Some(0),
                bound(schema, "minimum"),
                bound(schema, "maximum"),
                Some(-1),
            ];
            [next(&now), now]
                .into_iter()
                .chain(others.into_iter().flatten().map(Value::from))
                .collect()
        }
        ("array", Some(Value::Array(all))) if let [first, .., last] | [first @ last] = &all[..] => {
            let grown = [next(last), sample(&schema["items"], 1, false, 1)]
                .map(|item| [&all[..], &[item]].concat());
            let others = [
                all[..all.len() - 1].to_vec(),
                all[1..].to_vec(),
                all.iter().rev().cloned().collect(),
                vec![first.clone()],
                Vec::new(),
            ];
            grown.into_iter().chain(others).map(Value::from).collect()
        }
        ("array", _) => {
            let two = json!([0, 1].map(|nth| sample(&schema["items"], nth, false, 1)));
            [two].into_iter().chain(samples(4)).collect()
        }
        ("object", Some(Value::Object(entries))) if schema["additionalProperties"].is_object() => {
            let with = |nth| {
                let added = (
                    "added".to_owned(),
                    sample(&schema["additionalProperties"], nth, false, 1),
                );
                entries
                    .clone()
                    .into_iter()
                    .chain([added])
                    .collect::<Map<_, _>>()
            };
            vec![with(0).into(), with(3).into(), json!({})]
        }
        ("object", Some(_)) => Vec::new(),
        ("object", None) => samples(4).collect(),
        _ => {
            let length =
                |name, usual| "a".repeat(schema[name].as_u64().unwrap_or(usual).min(1024) as usize);
            let odd = [
                format!("{NO_SUCH}-value"),
                String::new(),
                ODD_TEXT.to_owned(),
                length("maxLength", LONG),
                length("minLength", 0),
            ];
            let is_restricted = !schema["pattern"].is_null()
                || !schema["format"].is_null()
                || schema["type"] != "string";
            let plain = samples(if is_restricted {
                TEXTS.len()
            } else {
                usize::from(current.is_none())
            });
            let plain: Vec<_> = plain.filter(|_| !schema.is_null()).collect();
            current
                .map(next)
                .into_iter()
                .chain(plain.first().cloned())
                .chain(odd.map(Value::from))
                .chain(plain)
                .collect()
        }
    };
    let mut seen = Vec::from_iter(current.cloned());
    values.retain(|value| {
        !seen.contains(value) && {
            seen.push(value.clone());
            true
        }
    });
    let mut all: Vec<_> = values.into_iter().map(Some).collect();
    if current.is_some() {
        all.insert(all.len().min(1), None);
    }
    all
}
