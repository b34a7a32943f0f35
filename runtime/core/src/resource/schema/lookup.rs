//! Finds the JSON spelling of Rust fields in a schema.

use serde_json::Value;

use super::RUST_NAME;

/// The JSON name and the schema of a Rust field: by the note of a macro, else whatever its case and
/// separators.
pub(crate) fn field<'a>(parent: &'a Value, rust_name: &str) -> Option<(&'a str, &'a Value)> {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars()
            .filter(|c| c.is_alphanumeric())
            .flat_map(char::to_lowercase)
    }
    let properties = || {
        parent["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, schema)| (&**name, schema))
    };
    properties()
        .find(|(_, schema)| schema[RUST_NAME] == rust_name)
        .or_else(|| {
            let mut alike = properties().filter(|(name, schema)| {
                schema[RUST_NAME].is_null() && letters(name).eq(letters(rust_name))
            });
            alike.next().filter(|_| alike.next().is_none())
        })
}
