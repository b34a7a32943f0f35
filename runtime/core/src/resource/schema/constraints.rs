//! Puts `items(..)`, `schema`, `keywords` and their like into a finished schema.

use serde_json::{Value, json};

use super::{CONSTRAINTS, Node, RULES, into_node, list, parts, type_of};
use crate::resource::json;

/// The innermost first, so that a field has the last word on its items.
pub(super) fn apply_all(schema: &mut Value) -> Result<(), String> {
    let Value::Object(node) = schema else {
        return Ok(());
    };
    for (step, part) in parts(node) {
        apply_all(part).map_err(|problem| format!("{step}: {problem}"))?;
    }
    node.remove(CONSTRAINTS)
        .map_or(Ok(()), |constraints| apply(node, into_node(constraints)))
}

fn apply(node: &mut Node, mut constraints: Node) -> Result<(), String> {
    if let Some(schema) = parsed(&mut constraints, "schema")? {
        node.retain(|key, _| ["description", "default", "nullable", RULES].contains(&key.as_str()));
        node.extend(schema);
    }
    let keywords = parsed(&mut constraints, "keywords")?;
    for (key, value) in constraints {
        let (key, value) = match (key.as_str(), type_of(node)) {
            ("items", _) => {
                apply(items_of(node)?, into_node(value))?;
                continue;
            }
            ("rules", _) => {
                let added = value.as_array().into_iter().flatten();
                (
                    RULES,
                    list(node, RULES).iter().chain(added).cloned().collect(),
                )
            }
            ("minLength", Some("array")) => ("minItems", value),
            ("maxLength", Some("array")) => ("maxItems", value),
            ("minLength", Some("object")) => ("minProperties", value),
            ("maxLength", Some("object")) => ("maxProperties", value),
            ("atomic", Some("array")) => ("x-kubernetes-list-type", json!("atomic")),
            ("atomic", _) => ("x-kubernetes-map-type", json!("atomic")),
            (key, _) => (key, value),
        };
        node.insert(key.to_owned(), value);
    }
    node.extend(keywords.into_iter().flatten());
    node.retain(|_, value| !value.is_null());
    Ok(())
}

fn items_of(node: &mut Node) -> Result<&mut Node, String> {
    let found = node
        .iter_mut()
        .find(|(key, _)| matches!(key.as_str(), "items" | "additionalProperties"));
    found
        .and_then(|(_, items)| items.as_object_mut())
        .ok_or_else(|| {
            "`items(..)` is for a list, or a map whose values have a type: remove it".to_owned()
        })
}

fn parsed(constraints: &mut Node, option: &str) -> Result<Option<Node>, String> {
    let parse = |text: Value| {
        json::parse_map(text.as_str().unwrap_or_default().as_bytes())
            .map_err(|error| format!("`{option}` must be the text of a JSON object: {error}"))
    };
    constraints.remove(option).map(parse).transpose()
}
