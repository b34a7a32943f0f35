//! The keywords of one node, as Kubernetes wants them.

use serde_json::{Value, json};

use super::{INT_OR_STRING, MERGE, Node, PRESERVE, into_node, is_set, list, lookup, type_of};

const LIST_TYPE: &str = "x-kubernetes-list-type";
const COPIED: [&str; 16] = [
    "default",
    "description",
    "enum",
    "format",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "nullable",
    "pattern",
    "required",
];

/// Those keywords of a node that hold no schema.
pub(super) fn plain(source: &Node) -> Node {
    let copied = source.iter().filter(|(key, _)| {
        COPIED.contains(&key.as_str())
            || key.starts_with("x-kubernetes-")
            || key.starts_with("x-trimtab-")
    });
    let mut node: Node = copied
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    node.extend(types(source));
    if let Some(value) = source.get("const") {
        node.insert("enum".into(), json!([value]));
    }
    if let Some(value) = source.get("not").and_then(|not| not.get("const")) {
        node.insert("not".into(), json!({ "enum": [value] }));
    }
    if let Some(example) = list(source, "examples").first() {
        node.insert("example".into(), example.clone());
    }
    for (exclusive, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if let Some(limit) = source.get(exclusive).filter(|limit| limit.is_number()) {
            node.extend([
                (bound.into(), limit.clone()),
                (exclusive.into(), true.into()),
            ]);
        }
    }
    if is_set(source, "uniqueItems") {
        node.entry(MERGE).or_insert("unique".into());
    }
    if type_of(&node) == Some("integer") {
        integer_range(&mut node);
    }
    node
}

fn types(source: &Node) -> Node {
    let mut names: Vec<_> = list(source, "type")
        .iter()
        .filter_map(Value::as_str)
        .chain(type_of(source))
        .collect();
    let nullable = names.len() > 1 && names.contains(&"null");
    names.retain(|name| !nullable || *name != "null");
    names.sort_unstable();
    let mut node = into_node(match names[..] {
        [] => json!({}),
        [name] => json!({ "type": name }),
        ["integer", "number"] => json!({ "type": "number" }),
        ["integer", "string"] => json!({ INT_OR_STRING: true }),
        _ => json!({ PRESERVE: true }),
    });
    node.extend(nullable.then(|| ("nullable".into(), true.into())));
    node
}

/// Kubernetes knows two formats of integer, so the limits say the rest. It holds no integer past 64
/// signed bits.
fn integer_range(node: &mut Node) {
    let (format, range): (_, (Option<i64>, Option<i64>)) =
        match node.get("format").and_then(Value::as_str) {
            Some("int8" | "uint8" | "int16" | "uint16") => ("int32", (None, None)),
            Some("int32") => ("int32", (Some(i32::MIN.into()), Some(i32::MAX.into()))),
            Some("uint32") => ("int64", (Some(0), Some(u32::MAX.into()))),
            Some(_) => ("int64", (None, None)),
            None => return,
        };
    node.insert("format".into(), format.into());
    for (key, limit) in [("minimum", range.0), ("maximum", range.1)] {
        if let Some(limit) = limit {
            node.entry(key).or_insert(limit.into());
        }
    }
}

/// Completes a node once all that describes its value has been combined.
pub(super) fn settle(node: &mut Node) -> Result<(), String> {
    if type_of(node) == Some("null") || is_set(node, INT_OR_STRING) {
        node.remove("type");
    }
    if !node.contains_key("type") && !is_set(node, INT_OR_STRING) && !is_set(node, PRESERVE) {
        node.extend(anything());
    }
    if type_of(node) == Some("array") {
        node.entry("items").or_insert_with(|| anything().into());
    }
    let takes_anything = node
        .get("additionalProperties")
        .is_some_and(|values| *values == Value::Object(anything()));
    if takes_anything
        || (node.contains_key("additionalProperties") && node.contains_key("properties"))
    {
        node.remove("additionalProperties");
        node.insert(PRESERVE.into(), true.into());
    }
    node.retain(|key, value| match key.as_str() {
        "default" => !value.is_null(),
        "required" => *value != json!([]),
        _ => true,
    });
    node.remove(MERGE)
        .map_or(Ok(()), |how| merge_rule(node, &how))
}

fn anything() -> Node {
    into_node(json!({ PRESERVE: true, "nullable": true }))
}

fn is_scalar(schema: &Value) -> bool {
    matches!(
        schema["type"].as_str(),
        Some("string" | "integer" | "number" | "boolean")
    ) || schema[INT_OR_STRING] == true
}

fn merge_rule(node: &mut Node, how: &Value) -> Result<(), String> {
    let items = node.get("items").unwrap_or(&Value::Null);
    let plain_items = is_scalar(items) && items["nullable"] != true;
    let rule = match (how.as_str(), type_of(node)) {
        (Some("unique" | "set"), _) if plain_items => json!({ LIST_TYPE: "set" }),
        (Some("unique"), _) => return Ok(()),
        (Some("set"), _) => {
            return Err(
                "`set` needs a list of strings, numbers or booleans: use `keys(..)`".into(),
            );
        }
        (Some(_), Some("array")) => json!({ LIST_TYPE: "atomic" }),
        (Some(_), Some("object")) => json!({ "x-kubernetes-map-type": "atomic" }),
        (Some(_), _) => return Err("`atomic` is for a list, a map or a struct: remove it".into()),
        (None, _) => {
            let names = how
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            let keys: Vec<_> = names
                .map(|name| merge_key(items, name))
                .collect::<Result<_, _>>()?;
            json!({ LIST_TYPE: "map", "x-kubernetes-list-map-keys": keys })
        }
    };
    node.extend(into_node(rule));
    Ok(())
}

fn merge_key<'a>(items: &'a Value, rust_name: &str) -> Result<&'a str, String> {
    let found = lookup::field(items, rust_name);
    let (name, schema) =
        found.ok_or_else(|| format!("the items have no field `{rust_name}` to be a key"))?;
    let required = items["required"]
        .as_array()
        .is_some_and(|names| names.iter().any(|other| other == name));
    if is_scalar(schema) && (required || schema.get("default").is_some()) {
        Ok(name)
    } else {
        Err(format!(
            "the key `{rust_name}` must be a string, number or boolean that is required or has a default"
        ))
    }
}
