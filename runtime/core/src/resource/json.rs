//! Reads JSON in which every key is only a key.
//!
//! serde_json takes a map that starts with `$serde_json::private::RawValue` or
//! `$serde_json::private::Number` for a message from its own parser, under features that any crate
//! in a build can turn on. So an object's JSON is never read through the `Deserialize` of [`Value`]
//! or of `RawValue`, but through this module.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use bytes::Bytes;
use serde::Serialize;
use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::{Map, Number, Value};

/// Under `arbitrary_precision`, serde_json hands over a number as a map with this key.
const NUMBER_KEY: &str = "$serde_json::private::Number";

pub fn parse(json: &[u8]) -> serde_json::Result<Value> {
    // Checking the encoding at once is faster than for each string.
    let mut reader =
        serde_json::Deserializer::from_str(str::from_utf8(json).map_err(Error::custom)?);
    let value = value(&mut reader)?;
    reader.end().map(|()| value)
}

/// Without spare capacity, since thousands of these may wait for the disk at once.
pub fn to_bytes(json: &impl Serialize) -> Bytes {
    const KEPT_CAPACITY: usize = 64 << 10;
    thread_local! {
        static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    }
    let mut buffer = BUFFER.take();
    // Only trees are written with this, and writing one to memory cannot fail.
    let _ = serde_json::to_writer(&mut buffer, json);
    let bytes = Bytes::copy_from_slice(&buffer);
    buffer.clear();
    buffer.shrink_to(KEPT_CAPACITY);
    BUFFER.set(buffer);
    bytes
}

pub(crate) fn parse_map(json: &[u8]) -> serde_json::Result<Map<String, Value>> {
    map(&mut serde_json::Deserializer::from_slice(json))
}

/// For `#[serde(deserialize_with)]`.
pub(crate) fn value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    Tree::default().deserialize(deserializer)
}

/// For `#[serde(deserialize_with)]`, also together with `flatten`.
pub fn map<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Map<String, Value>, D::Error> {
    match deserializer.deserialize_map(Tree::default())? {
        Value::Object(fields) => Ok(fields),
        _ => Err(Error::custom("expected a map")),
    }
}

/// What `#[data(sparse)]` leaves out.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The text of a field of an object. The JSON must be known to be well formed.
pub fn raw_field<'a>(object: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let mut parts = raw_items(object);
    let mut fields = std::iter::from_fn(|| parts.next().zip(parts.next()));
    let is_wanted = |key| serde_json::from_slice::<Cow<str>>(key).is_ok_and(|key| key == name);
    fields
        .find(|(key, _)| is_wanted(key))
        .map(|(_, value)| value)
}

/// The text of each item of a list, or of an object's keys and values in turn. The JSON must be well formed.
pub fn raw_items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = list.trim_ascii_start();
    std::iter::from_fn(move || {
        let (_, after) = rest
            .split_first()
            .filter(|(mark, _)| b"[{,:".contains(mark))?;
        let after = after.trim_ascii_start();
        let mut reader = serde_json::Deserializer::from_slice(after).into_iter::<IgnoredAny>();
        reader.next()?.ok()?;
        let (item, after) = after.split_at(reader.byte_offset());
        rest = after.trim_ascii_start();
        Some(item)
    })
}

#[derive(Default)]
struct Tree<'a> {
    /// Set if the value came as an owned string, as the digits under [`NUMBER_KEY`] do and a string in text does not.
    is_owned: Option<&'a mut bool>,
}

impl<'de> DeserializeSeed<'de> for Tree<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($type:ty)),*) => {
        $(fn $visit<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        })*
    };
}

impl<'de> Visitor<'de> for Tree<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_string<E>(self, text: String) -> Result<Value, E> {
        self.is_owned
            .into_iter()
            .for_each(|is_owned| *is_owned = true);
        Ok(text.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.deserialize(deserializer)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(Tree::default())? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            let mut is_owned = false;
            let value = access.next_value_seed(Tree {
                is_owned: Some(&mut is_owned),
            })?;
            if is_owned
                && key == NUMBER_KEY
                && fields.is_empty()
                && let Ok(number) =
                    Number::deserialize(Value::from_iter([(NUMBER_KEY, value.clone())]))
            {
                return Ok(number.into());
            }
            fields.insert(key, value);
        }
        Ok(fields.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::resource::Rest;

    #[test]
    fn the_keys_that_serde_json_reserves_are_like_any_other() {
        for key in ["$serde_json::private::RawValue", NUMBER_KEY] {
            for inner in [json!("1"), json!("x"), json!({key: [1.5, null]})] {
                let object = json!({"a": {key: inner}, "b": [{key: "2", "z": true}]});
                let text = object.to_string();
                assert_eq!(parse(text.as_bytes()).unwrap(), object);
                assert_eq!(
                    parse(text.replace('$', r"\u0024").as_bytes()).unwrap(),
                    object
                );
                assert_eq!(json!(serde_json::from_str::<Rest>(&text).unwrap()), object);
                assert_eq!(json!(Rest::deserialize(&object).unwrap()), object);
                assert_eq!(
                    parse(raw_field(text.as_bytes(), "a").unwrap()).unwrap(),
                    object["a"]
                );
            }
        }
    }

    #[test]
    fn the_parts_of_a_list_are_found_whatever_the_spacing() {
        let json =
            br#" { "n" : -1.5e3,"it\u0065ms" : [ 1 , "],\"" ,{"items":[]},null] , "none":null} "#;
        let items: Vec<_> = raw_items(raw_field(json, "items").unwrap()).collect();
        assert_eq!(
            items,
            [&b"1"[..], br#""],\"""#, br#"{"items":[]}"#, b"null"]
        );
        assert_eq!(
            raw_items(raw_field(json, "none").unwrap())
                .chain(raw_items(b"[ ]"))
                .count(),
            0
        );
        assert_eq!(raw_field(json, "absent"), None);
    }
}
