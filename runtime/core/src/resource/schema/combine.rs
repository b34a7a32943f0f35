//! Joins schemas: both hold (flattening), or one of them does (enums).

use serde_json::{Value, json};

use super::keywords::settle;
use super::{FLATTENED, INT_OR_STRING, Node, PRESERVE, RULES, into_node, is_set, list, type_of};

const JUNCTORS: [&str; 3] = ["oneOf", "anyOf", "allOf"];

/// A schema for the values that fit both. Where they disagree, as in descriptions, `outer` wins.
pub(super) fn intersect(mut outer: Node, inner: Node) -> Node {
    for (key, value) in inner {
        match (key.as_str(), outer.get_mut(&key), value) {
            ("properties", Some(Value::Object(ours)), Value::Object(theirs)) => {
                for (name, schema) in theirs {
                    let ours_too = ours.remove(&name).map(into_node).unwrap_or_default();
                    ours.insert(name, intersect(ours_too, into_node(schema)).into());
                }
            }
            (
                "required" | "allOf" | RULES | FLATTENED,
                Some(Value::Array(ours)),
                Value::Array(theirs),
            ) => {
                add_new(ours, theirs);
            }
            ("oneOf" | "anyOf", Some(_), value) => {
                outer = intersect(outer, into_node(json!({ "allOf": [{ key: value }] })));
            }
            (_, Some(_), _) => {}
            (_, None, value) => drop(outer.insert(key, value)),
        }
    }
    outer
}

fn add_new(values: &mut Vec<Value>, more: Vec<Value>) {
    for value in more {
        if !values.contains(&value) {
            values.push(value);
        }
    }
}

/// A schema for the values that fit a branch. Types are hoisted, and only what tells objects apart
/// stays below.
pub(super) fn alternatives(keyword: &str, mut branches: Vec<Node>) -> Result<Node, String> {
    let count = branches.len();
    branches.retain(|branch| type_of(branch) != Some("null"));
    let nullable = branches.len() < count;
    let marks: Vec<_> = branches.iter().map(marks).collect();
    let mut branches = branches.into_iter();
    let first = branches.next().unwrap_or_default();
    let mut merged = branches.try_fold(first, union)?;
    if marks.len() > 1
        && type_of(&merged) == Some("object")
        && marks.iter().all(|marks| !marks.is_empty())
    {
        merged.retain(|key, _| !JUNCTORS.contains(&key.as_str()));
        // Branches that look alike once their types are gone would both match.
        let distinct = marks
            .iter()
            .enumerate()
            .all(|(place, mark)| !marks[..place].contains(mark));
        merged.insert(
            if distinct { keyword } else { "anyOf" }.into(),
            marks.into(),
        );
    }
    if nullable {
        merged.insert("nullable".into(), true.into());
    }
    Ok(merged)
}

/// What a branch demands of an object: its required fields and its tag.
fn marks(branch: &Node) -> Node {
    let kept = branch
        .iter()
        .filter(|(key, _)| *key == "required" || JUNCTORS.contains(&key.as_str()));
    let mut marks: Node = kept
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    let properties = branch
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    let tags = properties.filter_map(|(name, schema)| {
        let values = schema
            .get("enum")?
            .as_array()
            .filter(|values| values.len() == 1)?;
        Some((name.clone(), json!({ "enum": values })))
    });
    let tags: Node = tags.collect();
    if !tags.is_empty() {
        marks.insert("properties".into(), tags.into());
    }
    marks
}

/// The narrowest structural schema that accepts all that either accepts.
pub(super) fn union(mut left: Node, mut right: Node) -> Result<Node, String> {
    if left == right {
        return Ok(left);
    }
    if left.get(RULES) != right.get(RULES) {
        return Err("variants that share a place have different rules, which a structural schema cannot say: \
                    put the rule on the enum, or make the enum externally tagged"
            .into());
    }
    let same_type = left.contains_key("type") && type_of(&left) == type_of(&right);
    let mut merged = if same_type {
        union_of_one_type(&mut left, &mut right)?
    } else {
        common_type(&left, &right)
    };
    for key in ["description", RULES] {
        merged.extend(
            left.remove_entry(key)
                .filter(|(_, value)| right.get(key) == Some(value)),
        );
    }
    if is_set(&left, "nullable") || is_set(&right, "nullable") {
        merged.insert("nullable".into(), true.into());
    }
    Ok(merged)
}

fn common_type(left: &Node, right: &Node) -> Node {
    let both = |names: [&str; 2]| {
        [left, right]
            .iter()
            .all(|node| type_of(node).is_some_and(|name| names.contains(&name)))
    };
    let int_or_string = |node: &Node| {
        is_set(node, INT_OR_STRING) || matches!(type_of(node), Some("integer" | "string"))
    };
    into_node(if both(["integer", "number"]) {
        json!({ "type": "number" })
    } else if int_or_string(left) && int_or_string(right) {
        json!({ INT_OR_STRING: true })
    } else if [left, right]
        .iter()
        .any(|node| !node.contains_key("type") && !is_set(node, PRESERVE))
    {
        json!({})
    } else {
        json!({ PRESERVE: true })
    })
}

fn union_of_one_type(left: &mut Node, right: &mut Node) -> Result<Node, String> {
    let mut merged = Node::new();
    let properties = union_of_properties(left.remove("properties"), right.remove("properties"))?;
    if !properties.is_empty() {
        merged.insert("properties".into(), properties.into());
    }
    for key in ["items", "additionalProperties"] {
        let inner = match (left.remove(key), right.remove(key)) {
            (Some(left), Some(right)) => Some(settled_union(left, right)?),
            (left, right) => left.or(right),
        };
        merged.extend(inner.map(|inner| (key.to_owned(), inner)));
    }
    if is_set(left, PRESERVE) || is_set(right, PRESERVE) {
        merged.insert(PRESERVE.into(), true.into());
    }
    for (key, ours) in left.iter() {
        let Some(theirs) = right.get(key) else {
            continue;
        };
        let looser = match key.as_str() {
            _ if ours == theirs => ours,
            "minimum" | "minLength" | "minItems" => {
                if ours.as_f64() < theirs.as_f64() {
                    ours
                } else {
                    theirs
                }
            }
            "maximum" | "maxLength" | "maxItems" => {
                if ours.as_f64() > theirs.as_f64() {
                    ours
                } else {
                    theirs
                }
            }
            "enum" => {
                let mut values = list(left, key).to_vec();
                add_new(&mut values, list(right, key).to_vec());
                &values.into()
            }
            "required" => &list(left, key)
                .iter()
                .filter(|name| list(right, key).contains(name))
                .cloned()
                .collect(),
            _ => continue,
        };
        merged.insert(key.clone(), looser.clone());
    }
    Ok(merged)
}

fn settled_union(left: Value, right: Value) -> Result<Value, String> {
    let mut merged = union(into_node(left), into_node(right))?;
    settle(&mut merged)?;
    Ok(merged.into())
}

fn union_of_properties(left: Option<Value>, right: Option<Value>) -> Result<Node, String> {
    let (left, mut right) = (
        left.map(into_node).unwrap_or_default(),
        right.map(into_node).unwrap_or_default(),
    );
    // The server would add one variant's default to the objects of all others.
    let without_default = |schema| {
        let mut node = into_node(schema);
        node.remove("default");
        Value::Object(node)
    };
    let mut merged = Node::new();
    for (name, ours) in left {
        let schema = match right.remove(&name) {
            Some(theirs) => {
                settled_union(ours, theirs).map_err(|problem| format!("{name}: {problem}"))?
            }
            None => without_default(ours),
        };
        merged.insert(name, schema);
    }
    merged.extend(
        right
            .into_iter()
            .map(|(name, schema)| (name, without_default(schema))),
    );
    Ok(merged)
}
