//! ConversionReviews.

use serde_json::{Value, json};
use trimtab_core::backend::{ApiResult, versions};
use trimtab_core::resource::Kind;

use super::{kind_of, take};

pub fn convert(kinds: &[Kind], mut request: Value) -> Value {
    let objects = match take(&mut request, "objects") {
        Value::Array(objects) => objects,
        _ => Vec::new(),
    };
    let wanted = request["desiredAPIVersion"].as_str().unwrap_or_default();
    match objects
        .into_iter()
        .map(|object| convert_one(kinds, object, wanted))
        .collect::<ApiResult<Value>>()
    {
        Ok(converted) => {
            let mut response = json!({ "result": { "status": "Success" } });
            response["convertedObjects"] = converted;
            response
        }
        Err(error) => {
            tracing::warn!("cannot convert to {wanted}: {error}");
            json!({ "result": { "status": "Failure", "message": error.to_string() } })
        }
    }
}

fn convert_one(kinds: &[Kind], mut object: Value, wanted: &str) -> ApiResult<Value> {
    let kind = kind_of(kinds, &object)?;
    let given = object["apiVersion"].as_str().unwrap_or_default().to_owned();
    if given == wanted {
        return Ok(object);
    }
    let convert =
        |object| versions::from_hub(kind, wanted, versions::to_hub(kind, &given, object)?);
    convert(object.clone()).or_else(|error| {
        // To work out what an apply removes, Kubernetes converts objects from which it has cut
        // whole fields.
        let schema = versions::find(kind, &given)?
            .map(|version| &version.schema)
            .or(kind.spec().schema.as_ref());
        fill_required(
            &mut object,
            &schema.and_then(|schema| schema().ok()).unwrap_or_default(),
        );
        convert(object).map_err(|_| error)
    })
}

/// Gives each required field that is absent a blank value.
fn fill_required(value: &mut Value, schema: &Value) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| fill_required(item, &schema["items"])),
        Value::Object(fields) => {
            for name in schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
            {
                fields
                    .entry(name)
                    .or_insert_with(|| blank(&schema["properties"][name]));
            }
            for (name, field) in fields {
                fill_required(
                    field,
                    schema["properties"]
                        .get(name)
                        .unwrap_or(&schema["additionalProperties"]),
                );
            }
        }
        _ => {}
    }
}

fn blank(schema: &Value) -> Value {
    match (
        schema.get("default").or(schema["enum"].get(0)),
        schema["type"].as_str(),
    ) {
        (Some(known), _) => known.clone(),
        (_, Some("object")) => json!({}),
        (_, Some("array")) => json!([]),
        (_, Some("boolean")) => json!(false),
        (_, Some("string")) if schema["format"] == "date-time" => {
            json!(trimtab_core::Time::default())
        }
        (_, Some("string")) => json!(""),
        _ => json!(
            schema["minimum"]
                .as_f64()
                .map_or(0, |least| least.max(0.0).ceil() as u64)
        ),
    }
}
