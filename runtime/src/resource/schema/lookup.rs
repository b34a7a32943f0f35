//! Finds the JSON spelling of Rust fields in a schema.

use serde_json::Value;

use super::{FLATTENED, RUST_NAME, V1_TYPE};
use crate::fields::v1_outline;

/// The JSON name and the schema of a Rust field: by the note of a macro, else whatever its case and separators.
pub(super) fn field<'a>(parent: &'a Value, rust_name: &str) -> Option<(&'a str, &'a Value)> {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    let properties = || parent["properties"].as_object().into_iter().flatten().map(|(name, schema)| (&**name, schema));
    properties().find(|(_, schema)| schema[RUST_NAME] == rust_name).or_else(|| {
        let mut alike =
            properties().filter(|(name, schema)| schema[RUST_NAME].is_null() && letters(name).eq(letters(rust_name)));
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// The dotted JSON path at the end of a Rust path, and the type there as a column names it.
pub(crate) fn find(root: &Value, steps: &[&str]) -> Result<(String, &'static str), String> {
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
fn follow<'a>(schema: &Value, steps: &[&'a str], names: &mut Vec<String>) -> Result<&'static str, &'a str> {
    let Some((step, deeper)) = steps.split_first() else { return Ok(column_type(schema)) };
    if schema[FLATTENED].as_array().is_some_and(|names| names.iter().any(|name| name == step)) {
        return follow(schema, deeper, names);
    }
    let outline = schema[V1_TYPE].as_str().filter(|_| schema["properties"].is_null()).and_then(v1_outline);
    let found = field(outline.as_ref().unwrap_or(schema), step).filter(|(name, _)| !name.contains('.'));
    let (name, inner) = found.ok_or(*step)?;
    names.push(name.to_owned());
    follow(inner, deeper, names)
}

/// `other` stands for all that no column type names.
pub(crate) fn column_type(schema: &Value) -> &'static str {
    let plain = ["string", "integer", "number", "boolean"].into_iter().find(|name| schema["type"] == *name);
    if schema["format"] == "date-time" { "date" } else { plain.unwrap_or("other") }
}
