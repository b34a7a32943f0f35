//! Random values that fit a structural schema.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const WORDS: [&str; 6] = ["a", "b", "web", "1", "0.5", "é \"x\""];
const DEEPEST: usize = 12;

pub(super) fn sample(schema: &Value, random: &mut Rng) -> Value {
    at_depth(schema, random, 0)
}

fn at_depth(schema: &Value, random: &mut Rng, depth: usize) -> Value {
    if let Some(value) = schema["enum"]
        .as_array()
        .and_then(|values| random.choice(values))
    {
        return value.clone();
    }
    if let Some(example) = schema.get("example").or(schema
        .get("default")
        .filter(|_| schema["pattern"].is_string()))
    {
        return example.clone();
    }
    match schema["type"].as_str() {
        Some("object") => object(schema, random, depth),
        Some("array") => {
            let least = schema["minItems"].as_u64().unwrap_or(0);
            let most = schema["maxItems"]
                .as_u64()
                .unwrap_or(u64::MAX)
                .min(least.saturating_add(3))
                .max(least);
            (0..random.u64(least..=most))
                .map(|_| at_depth(&schema["items"], random, depth + 1))
                .collect()
        }
        Some("boolean") => random.bool().into(),
        Some("integer" | "number") => integer(schema, random).into(),
        Some("string") => text(schema, random).into(),
        _ => random.u8(1..).into(),
    }
}

fn object(schema: &Value, random: &mut Rng, depth: usize) -> Value {
    let variants = schema["oneOf"]
        .as_array()
        .or(schema["anyOf"].as_array())
        .map_or(&[][..], Vec::as_slice);
    let variant = random.choice(variants).unwrap_or(&Value::Null);
    let requires = |schema: &Value, name: &str| {
        schema["required"]
            .as_array()
            .is_some_and(|all| all.contains(&json!(name)))
    };
    let mut fields = Map::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let optional = depth < DEEPEST && !variants.iter().any(|other| requires(other, name));
        if requires(schema, name) || requires(variant, name) || (optional && random.bool()) {
            let field = variant["properties"].get(name).unwrap_or(field);
            fields.insert(name.clone(), at_depth(field, random, depth + 1));
        }
    }
    if let Some(values) = schema.get("additionalProperties") {
        for _ in 0..random.u8(0..3) {
            fields.insert(
                random.u8(0..4).to_string(),
                at_depth(values, random, depth + 1),
            );
        }
    }
    fields.into()
}

/// Mostly small, since conversions often treat zero and one apart, and sometimes a limit of the
/// type.
fn integer(schema: &Value, random: &mut Rng) -> i64 {
    let least = schema["minimum"].as_i64().unwrap_or(i64::MIN);
    let most = schema["maximum"].as_i64().unwrap_or(i64::MAX).max(least);
    let wanted = match random.u8(0..16) {
        0 => least,
        1 => most,
        2..8 => random.i64(0..3),
        _ => random.i64(0..5000),
    };
    wanted.clamp(least, most)
}

fn text(schema: &Value, random: &mut Rng) -> String {
    match schema["format"].as_str() {
        Some("date-time") => format!("20{}-01-02T03:04:05Z", random.u8(10..40)),
        Some("ip" | "ipv4") => format!("192.0.2.{}", random.u8(..)),
        Some("ipv6") => format!("2001:db8::{}", random.u8(1..)),
        Some("byte") => "YQ==".to_owned(),
        _ if schema["minLength"].is_null() && random.u8(0..8) == 0 => String::new(),
        _ => {
            let length = |key| {
                schema[key]
                    .as_u64()
                    .and_then(|length| usize::try_from(length).ok())
            };
            let word = random.choice(WORDS).unwrap_or_default();
            let wanted = word.chars().count().max(length("minLength").unwrap_or(0));
            word.chars()
                .cycle()
                .take(wanted.min(length("maxLength").unwrap_or(usize::MAX)))
                .collect()
        }
    }
}
