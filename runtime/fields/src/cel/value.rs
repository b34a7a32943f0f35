//! The values of an evaluation. Lists, maps and strings of the object are read in place.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Deref;
use std::rc::Rc;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use serde_json::Value;
use trimtab_core::resource::Quantity;

use super::meter::{Error, EvalResult, Meter, failed};
use super::schema::{ListType, Scalar, Schema, UNKNOWN};
use super::time::{Timestamp, parse_duration};

/// Comparing and dropping a value recurse, so a rule may not build one of any depth.
const MAX_NESTING: u8 = 128;

#[derive(Clone)]
pub(super) enum Val<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text<'a>),
    Bytes(Rc<[u8]>),
    List(List<'a>),
    Map(Map<'a>),
    Optional(Option<Rc<Built<Val<'a>>>>),
    Timestamp(Timestamp),
    /// A field with the format `date`. It is a timestamp, and a string where only that fits.
    Date(&'a str),
    /// In nanoseconds.
    Duration(i64),
    Type(&'static str),
    /// With whether Kubernetes takes it for an integer.
    Quantity(Rc<Quantity>, bool),
    Ip(IpAddr),
    Cidr(IpAddr, u8),
    /// These two hold a text that is known to be valid.
    Url(Rc<str>),
    Semver(Rc<str>),
    Format(&'static str),
    /// A value of the authorizer's library: its type, and what it holds.
    Authz(&'static str, Rc<Value>),
}

#[derive(Clone)]
pub(super) enum Text<'a> {
    Borrowed(&'a str),
    Built(Rc<str>),
}

pub(super) struct Built<T> {
    pub(super) content: T,
    nesting: u8,
}

#[derive(Clone)]
pub(super) enum List<'a> {
    Json(&'a [Value], &'a Schema),
    Built(Rc<Built<Vec<Val<'a>>>>, &'a ListType),
}

#[derive(Clone)]
pub(super) enum Map<'a> {
    Json(&'a serde_json::Map<String, Value>, &'a Schema),
    Built(Rc<Built<Entries<'a>>>),
}

/// Each key also as the value that it was given as.
pub(super) type Entries<'a> = BTreeMap<Key, (Val<'a>, Val<'a>)>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Bool(bool),
    Number(i128),
    String(String),
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Built(text) => text,
        }
    }
}

fn nesting_around<'v, 'a: 'v>(inner: impl Iterator<Item = &'v Val<'a>>) -> EvalResult<u8> {
    let nesting = inner.map(|value| match value {
        Val::List(List::Built(built, _)) => built.nesting,
        Val::Map(Map::Built(built)) => built.nesting,
        Val::Optional(Some(built)) => built.nesting,
        _ => 0,
    });
    let nesting = Some(nesting.max().unwrap_or(0) + 1).filter(|nesting| *nesting <= MAX_NESTING);
    nesting.ok_or_else(|| failed(format!("a value is nested over {MAX_NESTING} levels deep")))
}

impl<'a> Val<'a> {
    pub(super) fn from_json(
        json: &'a Value,
        schema: &'a Schema,
        meter: &mut Meter,
    ) -> EvalResult<Self> {
        Ok(match json {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => {
                let integer = number
                    .as_i64()
                    .map(Self::Int)
                    .or_else(|| number.as_u64().map(Self::Uint));
                let integer = integer.filter(|_| schema.scalar != Scalar::Double);
                integer.unwrap_or_else(|| Self::Double(number.as_f64().unwrap_or(f64::NAN)))
            }
            Value::String(text) if schema.scalar == Scalar::Plain => Self::borrowed(text),
            Value::String(text) => {
                meter.step(if schema.scalar == Scalar::Bytes {
                    text.len() / 4
                } else {
                    text.len() / 2
                })?;
                Self::formatted(text, schema.scalar).unwrap_or(Self::borrowed(text))
            }
            Value::Array(items) => Self::List(List::Json(items, schema)),
            Value::Object(fields) => Self::Map(Map::Json(fields, schema)),
        })
    }

    fn formatted(text: &'a str, format: Scalar) -> Option<Self> {
        match format {
            Scalar::Bytes => {
                let bytes = BASE64_STANDARD
                    .decode(text)
                    .or_else(|_| BASE64_URL_SAFE.decode(text));
                Some(Self::Bytes(bytes.ok()?.into()))
            }
            Scalar::Date => Timestamp::parse_date(text).map(|_| Self::Date(text)),
            Scalar::Timestamp => Timestamp::parse(text).map(Self::Timestamp),
            Scalar::Duration => parse_duration(text, true).map(Self::Duration),
            Scalar::Plain | Scalar::Double => None,
        }
    }

    pub(super) fn borrowed(text: &'a str) -> Self {
        Self::String(Text::Borrowed(text))
    }

    pub(super) fn string(text: &str, meter: &mut Meter) -> EvalResult<Self> {
        meter.allocate_bytes(text.len())?;
        Ok(Self::String(Text::Built(text.into())))
    }

    pub(super) fn count(count: usize) -> Self {
        Self::Int(count as i64)
    }

    pub(super) fn list(items: Vec<Self>) -> EvalResult<Self> {
        Self::list_of_type(items, &UNKNOWN.list_type)
    }

    pub(super) fn list_of_type(content: Vec<Self>, list_type: &'a ListType) -> EvalResult<Self> {
        Ok(Self::List(List::Built(
            Rc::new(Built {
                nesting: nesting_around(content.iter())?,
                content,
            }),
            list_type,
        )))
    }

    pub(super) fn strings<'t>(
        texts: impl Iterator<Item = &'t str>,
        meter: &mut Meter,
    ) -> EvalResult<Self> {
        let items = texts.map(|text| {
            meter
                .allocate_items(1)
                .and_then(|()| Self::string(text, meter))
        });
        Self::list(items.collect::<EvalResult<_>>()?)
    }

    pub(super) fn map(content: Entries<'a>) -> EvalResult<Self> {
        let nesting = nesting_around(content.values().map(|(_, value)| value))?;
        Ok(Self::Map(Map::Built(Rc::new(Built { nesting, content }))))
    }

    pub(super) fn optional(value: Option<Self>) -> EvalResult<Self> {
        let nesting = nesting_around(value.iter())?;
        Ok(Self::Optional(
            value.map(|content| Rc::new(Built { nesting, content })),
        ))
    }

    pub(super) fn into_option(self) -> EvalResult<Option<Self>> {
        let Self::Optional(value) = self else {
            return Err(Error::NoOverload);
        };
        Ok(value.map(|built| built.content.clone()))
    }

    pub(super) fn as_bool(&self) -> EvalResult<bool> {
        if let Self::Bool(flag) = self {
            Ok(*flag)
        } else {
            Err(Error::NoOverload)
        }
    }

    /// A number of any type, if it is whole.
    pub(super) fn whole(&self) -> Option<i128> {
        match self {
            Self::Int(number) => Some((*number).into()),
            Self::Uint(number) => Some((*number).into()),
            Self::Double(number) if number.fract() == 0.0 && number.abs() < 1e30 => {
                Some(*number as i128)
            }
            _ => None,
        }
    }

    pub(super) fn double(&self) -> Option<f64> {
        if let Self::Double(number) = self {
            Some(*number)
        } else {
            self.whole().map(|whole| whole as f64)
        }
    }

    pub(super) fn timestamp(&self) -> Option<Timestamp> {
        match self {
            Self::Timestamp(timestamp) => Some(*timestamp),
            Self::Date(text) => Timestamp::parse_date(text),
            _ => None,
        }
    }

    /// The value with a date as the string that it is written as.
    pub(super) fn date_as_string(&self) -> Cow<'_, Self> {
        if let Self::Date(text) = self {
            Cow::Owned(Self::borrowed(text))
        } else {
            Cow::Borrowed(self)
        }
    }

    /// What `size()` gives, and 1 for a value that has no size.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::String(text) => text.chars().count(),
            Self::Bytes(bytes) => bytes.len(),
            Self::List(list) => list.len(),
            Self::Map(map) => map.len(),
            _ => 1,
        }
    }

    /// How many bytes a function may have to read in it.
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            // They are parsed again.
            Self::Url(text) | Self::Semver(text) => text.len() * 16,
            _ => 0,
        }
    }

    pub(super) fn key(&self, meter: &mut Meter) -> EvalResult<Key> {
        match self {
            Self::Bool(flag) => Ok(Key::Bool(*flag)),
            Self::String(text) => meter
                .allocate_bytes(text.len())
                .map(|()| Key::String(text.to_string())),
            Self::Date(text) => Ok(Key::String((*text).to_owned())),
            other => other.whole().map(Key::Number).ok_or(Error::NoOverload),
        }
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Timestamp(_) | Self::Date(_) => "google.protobuf.Timestamp",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Type(_) => "type",
            Self::Quantity(..) => "kubernetes.Quantity",
            Self::Ip(_) => "net.IP",
            Self::Cidr(..) => "net.CIDR",
            Self::Url(_) => "kubernetes.URL",
            Self::Semver(_) => "kubernetes.Semver",
            Self::Format(_) => "kubernetes.NamedFormat",
            Self::Authz(name, _) => name,
        }
    }
}

impl<'a> List<'a> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Json(items, _) => items.len(),
            Self::Built(built, _) => built.content.len(),
        }
    }

    pub(super) fn list_type(&self) -> &'a ListType {
        match self {
            Self::Json(_, schema) => &schema.list_type,
            Self::Built(_, list_type) => list_type,
        }
    }

    pub(super) fn get(&self, index: usize, meter: &mut Meter) -> EvalResult<Val<'a>> {
        meter.step(1)?;
        let item = match self {
            Self::Json(items, schema) => items
                .get(index)
                .map(|item| Val::from_json(item, schema.inner(), meter)),
            Self::Built(built, _) => built.content.get(index).cloned().map(Ok),
        };
        item.unwrap_or_else(|| Err(failed(format!("index out of bounds: {index}"))))
    }

    pub(super) fn items(&self, meter: &mut Meter) -> EvalResult<Vec<Val<'a>>> {
        meter.allocate_items(self.len())?;
        (0..self.len())
            .map(|index| self.get(index, meter))
            .collect()
    }
}

impl<'a> Map<'a> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Json(fields, _) => fields.len(),
            Self::Built(built) => built.content.len(),
        }
    }

    pub(super) fn get(&self, key: &Val<'_>, meter: &mut Meter) -> EvalResult<Option<Val<'a>>> {
        meter.step(1 + key.bytes() / 8)?;
        match (self, &*key.date_as_string()) {
            (Self::Json(fields, schema), Val::String(name)) => schema
                .field(fields, name)
                .map(|(name, value)| Val::from_json(value, schema.child(name), meter))
                .transpose(),
            (Self::Json(..), _) => Ok(None),
            (Self::Built(built), key) => match key.key(meter) {
                Err(Error::NoOverload) => Ok(None),
                key => Ok(built.content.get(&key?).map(|(_, value)| value.clone())),
            },
        }
    }

    /// As `get`, but a field of an object that is null counts as not set.
    pub(super) fn get_if_set(
        &self,
        key: &Val<'_>,
        meter: &mut Meter,
    ) -> EvalResult<Option<Val<'a>>> {
        let is_object = matches!(self, Self::Json(_, schema) if !schema.properties.is_empty());
        Ok(self
            .get(key, meter)?
            .filter(|value| !(is_object && matches!(value, Val::Null))))
    }

    pub(super) fn keys(&self) -> Box<dyn Iterator<Item = Val<'a>> + '_> {
        match self {
            Self::Json(fields, _) => Box::new(fields.keys().map(|key| Val::borrowed(key))),
            Self::Built(built) => Box::new(built.content.values().map(|(key, _)| key.clone())),
        }
    }

    /// The value of a key that `keys` gave.
    pub(super) fn value_of(&self, key: &Val<'_>, meter: &mut Meter) -> EvalResult<Val<'a>> {
        let (Self::Json(fields, schema), Val::String(name)) = (self, key) else {
            return Ok(self.get(key, meter)?.unwrap_or(Val::Null));
        };
        meter.step(1 + name.len() / 8)?;
        Val::from_json(
            fields.get(&**name).unwrap_or(&Value::Null),
            schema.child(name),
            meter,
        )
    }
}

/// Gives whether the key was new.
pub(super) fn insert<'a>(
    entries: &mut Entries<'a>,
    key: Val<'a>,
    value: Val<'a>,
    meter: &mut Meter,
) -> EvalResult<bool> {
    // The first entry makes room for a dozen.
    meter.allocate_items(if entries.is_empty() { 24 } else { 4 })?;
    Ok(entries.insert(key.key(meter)?, (key, value)).is_none())
}
