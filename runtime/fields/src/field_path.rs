//! Paths such as `.labels['a.b']` in a definition, which must lead to a part of its schema.

use serde_json::Value;

/// The path as an error writes it, and the schema there.
pub(super) fn resolve<'a>(
    mut rest: &str,
    mut schema: &'a Value,
    allows_brackets: bool,
) -> Result<(String, &'a Value), &'static str> {
    let mut written = String::new();
    loop {
        let name;
        (name, rest) = match rest.split_at_checked(1) {
            Some((".", "")) | None if written.is_empty() => {
                return Err("unexpected end of JSON path");
            }
            Some((".", after)) => {
                let (name, after) =
                    after.split_at(after.find(['.', '[', ']']).unwrap_or(after.len()));
                (name.to_owned(), after)
            }
            Some(("[", _)) if !allows_brackets => return Err("array notation is not allowed"),
            Some(("[", after)) => quoted(after).ok_or("expected single quoted string")?,
            _ if rest.is_empty() => return Ok((written, schema)),
            _ => return Err("expected [ or ."),
        };
        let has_fields = schema["properties"]
            .as_object()
            .is_some_and(|fields| !fields.is_empty());
        let found = if has_fields {
            schema["properties"].get(&name)
        } else {
            schema.get("additionalProperties")
        };
        schema = found
            .filter(|_| !name.is_empty())
            .ok_or("does not refer to a valid field")?;
        written += &match has_fields {
            true if written.is_empty() => name,
            true => format!(".{name}"),
            false => format!("[{name}]"),
        };
    }
}

/// The name in `'name']`, and what follows.
fn quoted(text: &str) -> Option<(String, &str)> {
    let (mut characters, mut name) = (text.strip_prefix('\'')?.chars(), String::new());
    loop {
        name.push(match characters.next()? {
            '\'' => return Some((name, characters.as_str().strip_prefix(']')?)),
            '\\' => {
                char::from(b"\x07\x08\x0c\n\r\t\x0b'\\"["abfnrtv'\\".find(characters.next()?)?])
            }
            plain => plain,
        });
    }
}
