//! Finds one field in JSON text, in one scan that builds nothing of the rest.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

/// The text by which a selector sees the field at a dotted path.
pub(super) fn text_at(json: &[u8], path: &str) -> String {
    let mut found = Value::Null;
    // The scan is abandoned once the field is known, which the parser reports as an error.
    let _ = serde_json::Deserializer::from_slice(json).deserialize_map(Search {
        path,
        found: &mut found,
    });
    match found {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

struct Search<'a> {
    path: &'a str,
    found: &'a mut Value,
}

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> serde::de::DeserializeSeed<'de> for Search<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Search<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let (step, rest) = self
            .path
            .split_once('.')
            .map_or((self.path, None), |(step, rest)| (step, Some(rest)));
        while let Some(Name(name)) = fields.next_key()? {
            match rest {
                _ if name != step => _ = fields.next_value::<IgnoredAny>()?,
                Some(path) => {
                    return fields.next_value_seed(Search {
                        path,
                        found: self.found,
                    });
                }
                None => return fields.next_value().map(|value| *self.found = value),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::text_at;

    #[test]
    fn gives_the_text_of_a_field_and_nothing_for_one_that_is_absent() {
        let json = br#"{"a":{"x":{"n":0},"\u006e":7,"s":"q\"","z":null},"b":[1],"t":true}"#;
        let paths = [
            "a.n", "a.s", "a.z", "a.x.n", "t", "b.n", "a.s.n", "c", "a.q",
        ];
        assert_eq!(
            paths.map(|path| text_at(json, path)),
            ["7", "q\"", "", "0", "true", "", "", "", ""]
        );
    }
}
