//! The type that a schema gives a value, and the size that Kubernetes expects of it at most.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::{Value, json};

use super::types::{BOOL, INT, Object, STRING, Type};
use crate::budget::Budget;
use crate::cel::schema::is_keyword;

/// What has no limit of its own must still fit in a request.
const REQUEST_BYTES: u64 = 3 << 20;

pub(crate) struct Declared {
    pub(super) of: Type,
    /// Items, entries or bytes. It is 0 for numbers and objects.
    pub(super) max_size: u64,
    /// The least that its JSON takes.
    min_bytes: u64,
    /// A list's items, or a map's values.
    pub(super) inner: Option<Rc<Declared>>,
}

impl Declared {
    pub(super) fn plain(of: Type, max_size: u64, min_bytes: u64) -> Self {
        Self {
            of,
            max_size,
            min_bytes,
            inner: None,
        }
    }

    /// `None` for a value whose type the schema leaves open, and once the budget has run out.
    pub(crate) fn of(schema: &Value, is_root: bool, budget: &mut Budget) -> Option<Rc<Self>> {
        budget.spend(32).ok()?;
        let limit = |key: &str| {
            schema[key]
                .as_i64()
                .map(|limit| limit.max(0).cast_unsigned())
        };
        let declared = match schema["type"].as_str() {
            _ if schema["x-kubernetes-int-or-string"] == true => {
                Self::plain(Type::Dyn, text_bytes(limit("maxLength")), 1)
            }
            Some("array") => {
                let item = Self::of(&schema["items"], false, budget)?;
                let most = limit("maxItems").unwrap_or((REQUEST_BYTES - 2) / (item.min_bytes + 1));
                Self {
                    inner: Some(item.clone()),
                    ..Self::plain(Type::list(item.of.clone()), most, 2)
                }
            }
            Some("object") if schema["additionalProperties"].is_object() => {
                let value = Self::of(&schema["additionalProperties"], false, budget)?;
                let most =
                    limit("maxProperties").unwrap_or((REQUEST_BYTES - 2) / (value.min_bytes + 6));
                let of = Type::map(STRING, value.of.clone());
                Self {
                    inner: Some(value),
                    ..Self::plain(of, most, 2)
                }
            }
            Some("object") => Self::object(schema, is_root, budget),
            Some("string") => Self::text(schema, limit("maxLength"), budget)?,
            Some("boolean") => Self::plain(BOOL, 0, 4),
            Some("number") => Self::plain(Type::Plain("double"), 0, 1),
            Some("integer") => Self::plain(INT, 0, 1),
            _ => return None,
        };
        Some(Rc::new(declared))
    }

    fn object(schema: &Value, is_root: bool, budget: &mut Budget) -> Self {
        let is_resource = is_root || schema["x-kubernetes-embedded-resource"] == true;
        let implied = (is_resource && !declares_resource_fields(schema)).then(|| {
            let text = json!({ "type": "string" });
            let metadata =
                json!({ "type": "object", "properties": { "name": text, "generateName": text } });
            json!({ "apiVersion": text, "kind": text, "metadata": metadata })
        });
        let properties = [schema.get("properties"), implied.as_ref()]
            .into_iter()
            .flatten();
        let properties: BTreeMap<_, _> =
            properties.filter_map(Value::as_object).flatten().collect();
        let required = schema["required"].as_array().into_iter().flatten();
        let required: BTreeSet<_> = required.filter_map(Value::as_str).collect();
        let _ = budget.spend(4 * required.len());
        let (mut fields, mut min_bytes) = (BTreeMap::new(), 2);
        for (name, property) in properties {
            let paid = budget.spend(name.len() / 4).ok();
            let Some(field) = paid.and_then(|()| Self::of(property, false, budget)) else {
                continue;
            };
            if required.contains(name.as_str()) && property["default"].is_null() {
                min_bytes += name.len() as u64 + field.min_bytes + 4;
            }
            fields.insert(escaped(name), field);
        }
        Self::plain(Type::Object(Object(Rc::new(fields))), 0, min_bytes)
    }

    fn text(schema: &Value, max_length: Option<u64>, budget: &mut Budget) -> Option<Self> {
        let allowed = schema["enum"]
            .as_array()
            .filter(|all| max_length.is_none() && !all.is_empty());
        Some(match (schema["format"].as_str(), allowed) {
            (Some("byte"), _) => Self::plain(
                Type::Plain("bytes"),
                max_length.unwrap_or(REQUEST_BYTES - 2),
                2,
            ),
            (Some("duration"), _) => Self::plain(Type::Plain("duration"), 32, 3),
            (Some("date"), _) => Self::plain(Type::Plain("timestamp"), 12, 12),
            (Some("date-time"), _) => Self::plain(Type::Plain("timestamp"), 32, 21),
            (_, Some(allowed)) => {
                budget.spend(allowed.len()).ok()?;
                let longest = allowed.iter().filter_map(Value::as_str).map(str::len).max();
                Self::plain(STRING, longest.unwrap_or(0) as u64, 2)
            }
            _ => Self::plain(STRING, text_bytes(max_length), 2),
        })
    }

    /// How many such values a request can hold.
    pub(crate) fn most_in_a_request(&self) -> u64 {
        REQUEST_BYTES / (self.min_bytes + 1)
    }
}

/// A character takes up to four bytes.
fn text_bytes(max_length: Option<u64>) -> u64 {
    max_length.map_or(REQUEST_BYTES - 2, |length| length.saturating_mul(4))
}

fn declares_resource_fields(schema: &Value) -> bool {
    let (fields, metadata) = (
        &schema["properties"],
        &schema["properties"]["metadata"]["properties"],
    );
    [
        &fields["apiVersion"],
        &fields["kind"],
        &metadata["name"],
        &metadata["generateName"],
    ]
    .iter()
    .all(|field| field["type"] == "string")
}

/// A name with other signs stays one that no rule can write.
fn escaped(name: &str) -> String {
    if is_keyword(name) {
        return format!("__{name}__");
    }
    name.replace("__", "__underscores__")
        .replace('.', "__dot__")
        .replace('-', "__dash__")
        .replace('/', "__slash__")
}
