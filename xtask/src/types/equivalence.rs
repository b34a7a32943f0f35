//! Whether a regenerated CRD says what its original does.

use serde_json::{Value, json};

/// The first place in which the one of that name in the list differs.
pub(super) fn difference(original: &Value, regenerated: &Value) -> Option<String> {
    let name = &original["metadata"]["name"];
    let Some(ours) = regenerated["items"]
        .as_array()?
        .iter()
        .find(|crd| crd["metadata"]["name"] == *name)
    else {
        return Some(format!("{name} was not regenerated"));
    };
    first_difference(&normalized(original), &normalized(ours))
        .map(|place| format!("{name} differs at spec{place}"))
}

fn normalized(crd: &Value) -> Value {
    let mut spec = crd["spec"].clone();
    let kind = spec["names"]["kind"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    for (key, default) in [
        ("listKind", format!("{kind}List")),
        ("singular", kind.to_lowercase()),
    ] {
        spec["names"]
            .as_object_mut()
            .map(|names| names.entry(key).or_insert(default.into()));
    }
    let mut versions = spec["versions"].as_array().cloned().unwrap_or_default();
    versions.sort_by_key(|version| version["name"].to_string());
    for version in &mut versions {
        let schema = &mut version["schema"]["openAPIV3Schema"];
        for (name, json_type) in [
            ("apiVersion", "string"),
            ("kind", "string"),
            ("metadata", "object"),
        ] {
            schema["properties"][name]["type"] = json_type.into();
        }
        normalize(schema);
        version
            .as_object_mut()
            .into_iter()
            .for_each(|parts| parts.retain(|_, part| ![json!({}), json!([])].contains(part)));
    }
    spec["versions"] = versions.into();
    spec
}

/// Leaves out what decides no verdict: descriptions, the order of `required`, and the widest formats.
fn normalize(schema: &mut Value) {
    let Value::Object(node) = schema else { return };
    node.retain(|key, value| {
        key != "description" && !(key == "format" && (value == "int64" || value == "double"))
    });
    for (key, value) in node {
        match (key.as_str(), value) {
            ("required", Value::Array(names)) => names.sort_by_key(Value::to_string),
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(normalize),
            ("items" | "additionalProperties", inner) => normalize(inner),
            _ => {}
        }
    }
}

pub(super) fn first_difference(theirs: &Value, ours: &Value) -> Option<String> {
    match (theirs, ours) {
        _ if theirs == ours => None,
        (Value::Object(left), Value::Object(right)) => {
            left.keys().chain(right.keys()).find_map(|key| {
                let inner = match (left.get(key), right.get(key)) {
                    (Some(left), Some(right)) => first_difference(left, right)?,
                    (left, _) => if left.is_some() {
                        ": it is lost"
                    } else {
                        ": it is added"
                    }
                    .to_owned(),
                };
                Some(format!(".{key}{inner}"))
            })
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            let mut pairs = left.iter().zip(right).enumerate();
            pairs.find_map(|(index, (left, right))| {
                Some(format!("[{index}]{}", first_difference(left, right)?))
            })
        }
        _ => Some(format!(
            ": {:.80} became {:.80}",
            theirs.to_string(),
            ours.to_string()
        )),
    }
}
