//! Structural schemas, the subset of OpenAPI v3 that a CustomResourceDefinition may have.

mod combine;
mod constraints;
pub mod controller_gen;
mod keywords;
mod lookup;
mod structural;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

pub(crate) use self::lookup::field;

type Node = Map<String, Value>;

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const RULES: &str = "x-kubernetes-validations";
/// Names the type of Kubernetes that a node stands for.
pub const V1_TYPE: &str = "x-trimtab-v1-type";
/// What the macros note for the runtime: a renamed field's Rust name, the flattened fields, and how
/// to merge.
pub const RUST_NAME: &str = "x-trimtab-field";
pub(crate) const FLATTENED: &str = "x-trimtab-flattened";
const MERGE: &str = "x-trimtab-merge";
/// What `#[field(..)]` says of the finished schema.
const CONSTRAINTS: &str = "x-trimtab-constraints";
/// The name of the struct that a node stands for.
pub const RUST_TYPE: &str = "x-trimtab-type";

/// The structural schema of a type, still with the notes that paths follow.
pub(crate) fn annotated<T: JsonSchema>() -> Result<Value, String> {
    let root = SchemaSettings::draft2020_12()
        .into_generator()
        .into_root_schema_for::<T>();
    structural::convert(root.as_value()).map(Value::Object)
}

/// The schema of a whole object, as it is published.
pub(crate) fn of_object<T: JsonSchema>() -> Result<Value, String> {
    let mut schema = annotated::<T>()?;
    controller_gen::follow_if_asked(&mut schema);
    publish(&mut schema, false);
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        properties.insert("apiVersion".into(), json!({ "type": "string" }));
        properties.insert("kind".into(), json!({ "type": "string" }));
        // The server knows metadata, and refuses a schema that describes it.
        if let Some(Value::Object(metadata)) = properties.get_mut("metadata") {
            metadata.retain(|key, _| key == CONSTRAINTS);
            metadata.insert("type".into(), "object".into());
        }
        // A status that no controller has written stays absent.
        if let Some(Value::Object(status)) = properties.get_mut("status") {
            status.remove("default");
        }
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| name != "metadata" && name != "status");
    }
    constraints::apply_all(&mut schema)?;
    Ok(schema)
}

fn publish(schema: &mut Value, is_field: bool) {
    let Value::Object(node) = schema else { return };
    // Kubernetes refuses null wherever there is an enum, even one that lists it. From a field that
    // is not nullable it drops null, which then reads as `None` unless there is a default.
    // Elsewhere the enum has to go.
    if node.contains_key("enum") && is_set(node, "nullable") {
        let null_can_go = is_field && !node.contains_key("default");
        node.remove(if null_can_go { "nullable" } else { "enum" });
        node.get_mut("enum")
            .and_then(Value::as_array_mut)
            .into_iter()
            .for_each(|all| all.retain(|one| !one.is_null()));
    }
    node.remove(RUST_NAME);
    node.remove(FLATTENED);
    node.remove(RUST_TYPE);
    // A Rust type models a part of a v1 type, so its own fields would prune the rest.
    if node.contains_key(V1_TYPE) && type_of(node) == Some("object") {
        node.retain(|key, _| {
            [
                "type",
                "description",
                "nullable",
                V1_TYPE,
                RULES,
                CONSTRAINTS,
            ]
            .contains(&key.as_str())
        });
        node.insert(PRESERVE.into(), true.into());
    }
    for (key, value) in node {
        match (key.as_str(), value) {
            ("properties", Value::Object(properties)) => properties
                .values_mut()
                .for_each(|field| publish(field, true)),
            ("items" | "additionalProperties", inner) => publish(inner, false),
            _ => {}
        }
    }
}

/// The schemas of its fields, items and values, each with the step that leads there.
pub fn parts(node: &mut Node) -> impl Iterator<Item = (&str, &mut Value)> {
    node.iter_mut()
        .flat_map(|(key, value)| match (key.as_str(), value) {
            ("properties", Value::Object(fields)) => fields
                .iter_mut()
                .map(|(name, field)| (name.as_str(), field))
                .collect(),
            ("items", items) => vec![("[]", items)],
            ("additionalProperties", values) => vec![("*", values)],
            _ => Vec::new(),
        })
}

fn type_of(node: &Node) -> Option<&str> {
    node.get("type")?.as_str()
}

fn is_set(node: &Node, key: &str) -> bool {
    node.get(key) == Some(&Value::Bool(true))
}

fn into_node(value: Value) -> Node {
    if let Value::Object(node) = value {
        node
    } else {
        Node::new()
    }
}

fn list<'a>(node: &'a Node, key: &str) -> &'a [Value] {
    node.get(key)
        .and_then(Value::as_array)
        .map_or(&[], Vec::as_slice)
}
