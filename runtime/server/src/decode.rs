//! Request bodies: JSON, YAML and protobuf.

use std::fmt;

use http::HeaderMap;
use http::header::CONTENT_TYPE;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};
use trimtab_core::resource::meta::MAX_DEPTH;
use trimtab_http::RequestBody;
use trimtab_http::{JSON, read_body};

use super::bad_request;

const MAX_BODY_BYTES: usize = 3 << 20;

pub(super) const MERGE_PATCH: &str = "application/merge-patch+json";
pub(super) const JSON_PATCH: &str = "application/json-patch+json";
pub(super) const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";
pub(super) const APPLY_PATCH: &str = "application/apply-patch+yaml";
const YAML: &str = "application/yaml";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

#[derive(Default)]
pub(super) struct Decoded {
    /// Null if the body is empty.
    pub(super) value: Value,
    /// Keys that an object has twice. The last one won.
    pub(super) duplicates: Vec<String>,
}

/// Without its parameters. `kubectl scale` sends JSON and does not say so.
pub(super) fn media_type(headers: &HeaderMap) -> String {
    let text = headers
        .get(CONTENT_TYPE)
        .map(|value| String::from_utf8_lossy(value.as_bytes()))
        .unwrap_or_default();
    Some(text.split(';').next().unwrap_or_default().trim())
        .filter(|text| !text.is_empty())
        .unwrap_or(JSON)
        .to_lowercase()
}

pub(super) fn unsupported(media_type: &str, served: &[&str]) -> ApiError {
    let message = format!(
        "the body's Content-Type is {media_type:?}: send one of {}",
        served.join(", ")
    );
    ApiError::new(ApiReason::UnsupportedMediaType, message)
}

/// An object. `loose` reads anything as YAML that is not JSON, as the first Kubernetes servers did.
pub(super) async fn object(
    headers: &HeaderMap,
    body: RequestBody,
    loose: bool,
) -> ApiResult<Decoded> {
    let bytes = read_body(body, MAX_BODY_BYTES).await?;
    let plain = |value| Decoded {
        value,
        duplicates: Vec::new(),
    };
    let decoded = match &*media_type(headers) {
        _ if bytes.is_empty() => return Ok(Decoded::default()),
        PROTOBUF => plain(trimtab_fields::protobuf::decode(&bytes)?),
        YAML => json_or_yaml(&bytes)?,
        _ if loose => json_or_yaml(&bytes)?,
        JSON => json(&bytes)?,
        other => return Err(unsupported(other, &[JSON, YAML, PROTOBUF])),
    };
    if decoded.value.is_object() {
        Ok(decoded)
    } else {
        Err(bad_request("the body must be one object"))
    }
}

pub(super) async fn patch(body: RequestBody, may_be_yaml: bool) -> ApiResult<Decoded> {
    let bytes = read_body(body, MAX_BODY_BYTES).await?;
    if may_be_yaml {
        json_or_yaml(&bytes)
    } else {
        json(&bytes)
    }
}

fn json_or_yaml(bytes: &[u8]) -> ApiResult<Decoded> {
    json(bytes).or_else(|_| {
        let value = yaml(bytes)?;
        let mut duplicates = Vec::new();
        let value = Checked {
            depth: 0,
            duplicates: &mut duplicates,
        }
        .deserialize(value)
        .map_err(bad_request)?;
        Ok(Decoded { value, duplicates })
    })
}

pub(super) fn yaml(bytes: &[u8]) -> ApiResult<Value> {
    trimtab_manifest::parse_body(bytes)
        .map_err(|error| bad_request(format!("the body is not valid YAML: {error}")))
}

fn json(bytes: &[u8]) -> ApiResult<Decoded> {
    let mut duplicates = Vec::new();
    let mut reader = serde_json::Deserializer::from_slice(
        bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes),
    );
    let value = Checked {
        depth: 0,
        duplicates: &mut duplicates,
    }
    .deserialize(&mut reader);
    let value = value.and_then(|value| reader.end().map(|()| value));
    Ok(Decoded {
        value: value
            .map_err(|error| bad_request(format!("the body is not valid JSON: {error}")))?,
        duplicates,
    })
}

/// Builds a [`Value`], minding depth and repeated keys.
struct Checked<'a> {
    depth: usize,
    duplicates: &'a mut Vec<String>,
}

impl Checked<'_> {
    fn inner<E: de::Error>(&mut self) -> Result<Checked<'_>, E> {
        match self.depth < MAX_DEPTH {
            true => Ok(Checked {
                depth: self.depth + 1,
                duplicates: self.duplicates,
            }),
            false => Err(E::custom(format_args!(
                "it nests deeper than {MAX_DEPTH} levels"
            ))),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Checked<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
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

impl<'de> Visitor<'de> for Checked<'_> {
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

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self.inner()?)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            let value = access.next_value_seed(self.inner()?)?;
            match fields.entry(key) {
                serde_json::map::Entry::Vacant(entry) => drop(entry.insert(value)),
                serde_json::map::Entry::Occupied(mut entry) => {
                    self.duplicates
                        .push(format!("duplicate field {:?}", entry.key()));
                    entry.insert(value);
                }
            }
        }
        Ok(fields.into())
    }
}
