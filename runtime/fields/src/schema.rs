//! Reads the structure out of a structural schema.

use std::sync::Arc;

use serde_json::Value;
use trimtab_core::resource::schema::V1_TYPE;

use super::node::{ANY, Field, Form, Identity, List, ListKey, Node, Object, Scalar, Zero};
use super::table;

/// A whole object, which has `apiVersion`, `kind` and, unless it is flat, `metadata`.
pub(super) fn root(schema: &Value, flat: bool) -> Result<Node, String> {
    Ok(Form::Object(Arc::new(object(schema, resource_fields(flat))?)).into())
}

pub(super) fn node(schema: &Value) -> Result<Node, String> {
    Ok(Node {
        form: form(schema)?,
        nullable: schema["nullable"] == true,
        default: schema
            .get("default")
            .filter(|default| !default.is_null())
            .cloned(),
        atomic: schema["x-kubernetes-map-type"]
            .as_str()
            .map(|map_type| map_type == "atomic"),
    })
}

/// The `type` of a schema, or nothing.
pub(super) fn type_name(schema: &Value) -> &'static str {
    let names = ["array", "boolean", "integer", "number", "object", "string"];
    names
        .into_iter()
        .find(|name| schema["type"] == *name)
        .unwrap_or_default()
}

fn form(schema: &Value) -> Result<Form, String> {
    if let Some(name) = schema[V1_TYPE].as_str() {
        return table::form(name)
            .ok_or_else(|| format!("{V1_TYPE} names {name:?}, which is no v1 type"));
    }
    Ok(match schema["type"].as_str() {
        _ if schema["x-kubernetes-int-or-string"] == true => Form::Scalar(Scalar::IntOrString),
        Some("string") => Form::Scalar(Scalar::String),
        Some("boolean") => Form::Scalar(Scalar::Boolean),
        Some("integer") => Form::Scalar(Scalar::Integer),
        Some("number") => Form::Scalar(Scalar::Number),
        Some("array") => Form::List(Arc::new(list(schema)?)),
        Some("object") => {
            let embedded = schema["x-kubernetes-embedded-resource"] == true;
            Form::Object(Arc::new(object(
                schema,
                if embedded {
                    resource_fields(false)
                } else {
                    Vec::new()
                },
            )?))
        }
        Some(other) => return Err(format!("{other:?} is not a type")),
        None => Form::Any,
    })
}

fn list(schema: &Value) -> Result<List, String> {
    let item = node(&schema["items"])?;
    let key = |name: &str| ListKey {
        name: name.to_owned(),
        default: item.child(name).default.clone(),
    };
    let identity = match (
        schema["x-kubernetes-list-type"].as_str(),
        schema["x-kubernetes-list-map-keys"].as_array(),
    ) {
        (Some("map"), Some(keys)) => Identity::keys(keys.iter().filter_map(Value::as_str).map(key)),
        (Some("set"), _) => Identity::Value,
        _ => Identity::Atomic,
    };
    Ok(List {
        item,
        identity,
        ..List::default()
    })
}

/// The given fields win over the schema's.
fn object(schema: &Value, mut fields: Vec<Field>) -> Result<Object, String> {
    let given = fields.len();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        if !fields[..given].iter().any(|field| field.name == *name) {
            let node = node(property).map_err(|why| format!("{name}: {why}"))?;
            fields.push(Field {
                name: name.clone(),
                node,
                ..Field::default()
            });
        }
    }
    let mut object = Object::new(fields);
    object.rest = match &schema["additionalProperties"] {
        values @ Value::Object(_) => Some(node(values)?),
        other => (*other == true || schema["x-kubernetes-preserve-unknown-fields"] == true)
            .then(|| ANY.clone()),
    };
    Ok(object)
}

fn resource_fields(flat: bool) -> Vec<Field> {
    let fields = [
        ("apiVersion", "string"),
        ("kind", "string"),
        ("metadata", "meta.ObjectMeta"),
    ];
    let field = |(name, word): (&str, &str)| Field {
        name: name.to_owned(),
        node: table::form(word).unwrap_or_default().into(),
        zero: Zero::Kept,
        ..Field::default()
    };
    fields
        .into_iter()
        .take(if flat { 2 } else { 3 })
        .map(field)
        .collect()
}
