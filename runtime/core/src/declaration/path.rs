//! Follows a path of Rust fields through a schema.

use serde_json::Value;

use crate::resource::schema::{FLATTENED, V1_TYPE, field};
use crate::v1_table;

/// The dotted JSON path at the end of a Rust path, and the type there as a column names it.
pub(super) fn find(root: &Value, steps: &[&str]) -> Result<(String, &'static str), String> {
    let mut names = Vec::new();
    let found_type = follow(root, steps, &mut names).map_err(|step| {
        format!(
            "cannot tell the JSON name of `{step}` in `{}`: put `#[data]` on the type that renames or flattens it, \
             or write the JSON path in quotes",
            steps.join(".")
        )
    })?;
    Ok((names.join("."), found_type))
}

/// The error is the step that leads nowhere.
fn follow<'a>(
    schema: &Value,
    steps: &[&'a str],
    names: &mut Vec<String>,
) -> Result<&'static str, &'a str> {
    let Some((step, deeper)) = steps.split_first() else {
        return Ok(column_type(schema));
    };
    if schema[FLATTENED]
        .as_array()
        .is_some_and(|names| names.iter().any(|name| name == step))
    {
        return follow(schema, deeper, names);
    }
    let outline = schema[V1_TYPE]
        .as_str()
        .filter(|_| schema["properties"].is_null())
        .and_then(v1_table::outline);
    let found =
        field(outline.as_ref().unwrap_or(schema), step).filter(|(name, _)| !name.contains('.'));
    let (name, inner) = found.ok_or(*step)?;
    names.push(name.to_owned());
    follow(inner, deeper, names)
}

/// `other` stands for all that no column type names.
pub(super) fn column_type(schema: &Value) -> &'static str {
    let plain = ["string", "integer", "number", "boolean"]
        .into_iter()
        .find(|name| schema["type"] == *name);
    if schema["format"] == "date-time" {
        "date"
    } else {
        plain.unwrap_or("other")
    }
}
