//! Lets a kind write back exactly the JSON that it read.

use std::fmt;

use bytes::Bytes;
use serde::{Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;

use super::difference::carry_change;
use super::{Violation, json};

/// These are always written from the typed object.
const ENVELOPE: [&str; 3] = ["apiVersion", "kind", "metadata"];

/// Keeps what a kind's fields cannot hold of the JSON that was read: unknown fields at any depth,
/// empty lists, nulls, and the spelling of quantities and times.
///
/// Give the struct that derives `Resource` a field of this type. The object is then written as it
/// was read, apart from its metadata and from what was changed since. Comparisons ignore it.
#[derive(Clone, Default)]
pub struct AsRead(Option<Bytes>);

impl PartialEq for AsRead {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for AsRead {}

impl fmt::Debug for AsRead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("AsRead")
    }
}

type Encode<K> = fn(&K) -> serde_json::Result<Value>;
type Decode<K> = fn(&Value) -> Result<K, Violation>;

/// Takes the envelope out of an object.
fn split(object: &mut Value) -> Vec<(String, Value)> {
    let entries = ENVELOPE
        .iter()
        .filter_map(|name| object.as_object_mut()?.remove_entry(*name));
    entries.collect()
}

pub fn read_as_read<'de, K, D: Deserializer<'de>>(
    from: D,
    field: fn(&mut K) -> &mut AsRead,
    encode: Encode<K>,
    decode: Decode<K>,
) -> Result<K, D::Error> {
    let mut read = Value::Object(json::map(from)?);
    let mut object = decode(&read).map_err(de::Error::custom)?;
    let mut written = encode(&object).map_err(de::Error::custom)?;
    split(&mut read);
    split(&mut written);
    *field(&mut object) = AsRead((read != written).then(|| json::to_bytes(&read)));
    Ok(object)
}

pub fn write_as_read<K, S: Serializer>(
    object: &K,
    as_read: &AsRead,
    serializer: S,
    encode: Encode<K>,
    decode: Decode<K>,
) -> Result<S::Ok, S::Error> {
    let mut after = encode(object).map_err(ser::Error::custom)?;
    let Some(read) = &as_read.0 else {
        return after.serialize(serializer);
    };
    let mut read = json::parse(read).map_err(ser::Error::custom)?;
    let unchanged = decode(&read).map_err(ser::Error::custom)?;
    let mut before = encode(&unchanged).map_err(ser::Error::custom)?;
    split(&mut before);
    let envelope = split(&mut after);
    carry_change(&mut read, &before, after);
    if let Value::Object(fields) = &mut read {
        fields.extend(envelope);
    }
    read.serialize(serializer)
}
