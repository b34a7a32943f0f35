//! Finds the JSON spelling of Rust fields in a schema.

use serde_json::Value;

use super::{FLATTENED, RUST_NAME};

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

/// The dotted JSON path and the schema at the end of a Rust path.
pub(crate) fn find<'a>(root: &'a Value, steps: &[&str]) -> Result<(String, &'a Value), String> {
    let (mut names, mut schema) = (Vec::new(), root);
    for step in steps {
        if schema[FLATTENED].as_array().is_some_and(|names| names.iter().any(|name| name == step)) {
            continue;
        }
        let (name, inner) = field(schema, step).filter(|(name, _)| !name.contains('.')).ok_or_else(|| {
            format!(
                "cannot tell the JSON name of `{step}` in `{}`: put `#[data]` on the type that renames or flattens \
                 it, or write the JSON path in quotes",
                steps.join(".")
            )
        })?;
        names.push(name);
        schema = inner;
    }
    Ok((names.join("."), schema))
}
