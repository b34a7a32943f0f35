//! Finds the changes between two JSON Schemas of one version that can break stored objects or
//! clients.

use serde_json::Value;

use super::editors::IDENTITY;

const LOWER_BOUNDS: [&str; 5] = [
    "minimum",
    "exclusiveMinimum",
    "minLength",
    "minItems",
    "minProperties",
];
const UPPER_BOUNDS: [&str; 5] = [
    "maximum",
    "exclusiveMaximum",
    "maxLength",
    "maxItems",
    "maxProperties",
];
/// Keywords that may go, but neither come nor change.
const RESTRICTIONS: [&str; 5] = ["allOf", "pattern", "format", "multipleOf", "not"];
/// Keywords that give an object its meaning, and so must stay as they are.
const MEANINGS: [&str; 5] = [
    "default",
    "x-kubernetes-list-type",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-map-type",
    IDENTITY,
];

/// Each as `path: what changed`.
pub(super) fn changes(old: &Value, new: &Value) -> Vec<String> {
    let mut found = Vec::new();
    compare(old, new, "", &mut found);
    found
}

fn compare(old: &Value, new: &Value, path: &str, found: &mut Vec<String>) {
    let here = if path.is_empty() { "the object" } else { path };
    if let Some(change) = narrowed_type(old, new) {
        return found.push(format!("{here}: {change}"));
    }
    let own = [
        bounds(old, new),
        keywords(old, new),
        choices(old, new),
        rules(old, new),
    ];
    found.extend(
        own.concat()
            .into_iter()
            .map(|change| format!("{here}: {change}")),
    );
    compare_fields(old, new, path, found);
    for (keyword, step) in [("items", "[]"), ("additionalProperties", "[*]")] {
        match (&old[keyword], &new[keyword]) {
            (Value::Bool(false), _) => {}
            (_, Value::Bool(false)) => {
                found.push(format!("{here}: other fields are no longer kept"))
            }
            (_, Value::Null) => {}
            (old, new) => compare(old, new, &format!("{path}{step}"), found),
        }
    }
}

fn compare_fields(old: &Value, new: &Value, path: &str, found: &mut Vec<String>) {
    let child = |name: &str| {
        if path.is_empty() {
            name.to_owned()
        } else {
            format!("{path}.{name}")
        }
    };
    for (name, before) in old["properties"].as_object().into_iter().flatten() {
        match new["properties"].get(name) {
            Some(after) => compare(before, after, &child(name), found),
            None => found.push(format!("{}: the field was removed", child(name))),
        }
    }
    for name in missing_from(&old["required"], &new["required"]).filter_map(Value::as_str) {
        if new["properties"][name].get("default").is_none() {
            found.push(format!("{}: the field is now required", child(name)));
        }
    }
}

/// The items of `list` that `other` lacks.
fn missing_from<'a>(other: &'a Value, list: &'a Value) -> impl Iterator<Item = &'a Value> {
    items(list)
        .iter()
        .filter(|item| !items(other).contains(item))
}

fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn narrowed_type(old: &Value, new: &Value) -> Option<String> {
    let (before, after) = (&old["type"], new.get("type")?);
    let is_widened = |lost: &Value| lost == "integer" && items(after).contains(&"number".into());
    let narrowed = before.is_null() || !missing_from(after, before).all(is_widened);
    narrowed.then(|| format!("the type was {} and is now {after}", shown(before)))
}

fn bounds(old: &Value, new: &Value) -> Vec<String> {
    let tightened = |keyword: &str, sign: f64| {
        let after = new[keyword].as_f64()?;
        old[keyword]
            .as_f64()
            .is_none_or(|before| after * sign > before * sign)
            .then(|| changed(keyword, old, new))
    };
    let lower = LOWER_BOUNDS
        .iter()
        .filter_map(|keyword| tightened(keyword, 1.0));
    lower
        .chain(
            UPPER_BOUNDS
                .iter()
                .filter_map(|keyword| tightened(keyword, -1.0)),
        )
        .collect()
}

fn keywords(old: &Value, new: &Value) -> Vec<String> {
    let is_wider = |keyword: &str| {
        keyword == "format" && (new[keyword] == "int64" || new[keyword] == "double")
    };
    let restrictions = RESTRICTIONS
        .into_iter()
        .filter(|keyword| !new[keyword].is_null() && !is_wider(keyword));
    let differing = restrictions
        .chain(MEANINGS)
        .filter(|keyword| old[keyword] != new[keyword]);
    differing
        .map(|keyword| changed(keyword, old, new))
        .collect()
}

fn choices(old: &Value, new: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for keyword in ["enum", "oneOf", "anyOf"]
        .into_iter()
        .filter(|keyword| !new[keyword].is_null())
    {
        if old[keyword].is_null() {
            found.push(changed(keyword, old, new));
        }
        found.extend(
            missing_from(&new[keyword], &old[keyword])
                .map(|lost| format!("{lost} is no longer allowed")),
        );
    }
    found
}

fn rules(old: &Value, new: &Value) -> Vec<String> {
    let rules = |schema: &Value| -> Value {
        items(&schema["x-kubernetes-validations"])
            .iter()
            .map(|validation| validation["rule"].clone())
            .collect()
    };
    missing_from(&rules(old), &rules(new))
        .map(|rule| format!("the rule {rule} is new"))
        .collect()
}

fn changed(keyword: &str, old: &Value, new: &Value) -> String {
    let name = if keyword == IDENTITY {
        "its plural and scope"
    } else {
        keyword
    };
    format!(
        "{name} changed from {} to {}",
        shown(&old[keyword]),
        shown(&new[keyword])
    )
}

fn shown(value: &Value) -> String {
    if value.is_null() {
        "unset".into()
    } else {
        value.to_string()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::changes;

    fn of_field(old: &Value, new: &Value) -> Vec<String> {
        let object =
            |field| json!({"properties": {"spec": {"items": {"properties": {"a": field}}}}});
        changes(&object(old), &object(new))
    }

    #[test]
    fn narrowing_is_named_and_widening_is_not() {
        let rule = json!({"x-kubernetes-validations": [{"rule": "self > 1"}]});
        for (wide, narrow, change) in [
            (
                json!({"type": "number"}),
                json!({"type": "integer"}),
                ": the type was \"number\" and is now \"integer\"",
            ),
            (
                json!({"type": ["string", "null"]}),
                json!({"type": "string"}),
                ": the type was",
            ),
            (
                json!({"maximum": 9}),
                json!({"maximum": 5}),
                ": maximum changed from 9 to 5",
            ),
            (
                json!({}),
                json!({"minLength": 1}),
                ": minLength changed from unset to 1",
            ),
            (
                json!({"format": "int64"}),
                json!({"format": "int32"}),
                ": format changed",
            ),
            (
                json!({"enum": ["a", "b"]}),
                json!({"enum": ["a"]}),
                ": \"b\" is no longer allowed",
            ),
            (json!({}), json!({"pattern": "^a"}), ": pattern changed"),
            (json!({}), rule, ": the rule \"self > 1\" is new"),
            (
                json!({}),
                json!({"additionalProperties": false}),
                ": other fields are no longer kept",
            ),
            (
                json!({}),
                json!({"required": ["b"]}),
                ".b: the field is now required",
            ),
            (
                json!({"properties": {"b": {}}}),
                json!({"properties": {}}),
                ".b: the field was removed",
            ),
        ] {
            let found = of_field(&wide, &narrow);
            assert!(
                found.len() == 1 && found[0].starts_with(&format!("spec[].a{change}")),
                "{found:?}"
            );
            assert_eq!(of_field(&narrow, &wide), [""; 0]);
        }
    }

    #[test]
    fn a_default_must_stay_and_a_description_need_not() {
        assert_eq!(
            of_field(&json!({"default": 1}), &json!({"default": 2})),
            ["spec[].a: default changed from 1 to 2"]
        );
        assert_eq!(
            of_field(&json!({"description": "a"}), &json!({"description": "b"})),
            [""; 0]
        );
    }
}
