//! Reads the protobuf bodies that Go clients send for built-in kinds.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};
use trimtab_core::resource::Time;

use super::node::{Field, Form, Node, Opaque, Scalar, Zero, is_zero};
use super::normalize::{MAX_DEPTH, format_time};
use super::{bad_request, table};

const MAGIC: &[u8] = b"k8s\0";
/// An item of two bytes becomes a far larger value, so their number is limited to what JSON could
/// hold in a request.
const MAX_VALUES: usize = 1 << 20;

type Result<T> = std::result::Result<T, &'static str>;

/// The JSON of a body.
pub fn decode(body: &[u8]) -> ApiResult<Value> {
    let malformed = |why| bad_request(format!("the protobuf body is malformed: {why}"));
    let (api_version, kind, raw) = envelope(body).map_err(malformed)?;
    // Every group has these options.
    let v1 = if kind == "DeleteOptions" {
        table::named("meta.DeleteOptions")
    } else {
        table::kind(api_version, kind)
    };
    let v1 = v1.ok_or_else(|| {
        ApiError::new(
            ApiReason::UnsupportedMediaType,
            format!("{kind:?} of {api_version:?} has no protobuf form: send JSON"),
        )
    })?;
    let mut decoder = Decoder { values: 0 };
    let fields: Vec<_> = v1.object().fields().iter().collect();
    let mut object = Map::from_iter([
        ("apiVersion".to_owned(), api_version.into()),
        ("kind".to_owned(), kind.into()),
    ]);
    decoder
        .fields(&fields, 0, raw, &mut object, 0)
        .map_err(malformed)?;
    Ok(Value::Object(object))
}

fn envelope(body: &[u8]) -> Result<(&str, &str, &[u8])> {
    let envelope = Message::parse(
        body.strip_prefix(MAGIC)
            .ok_or("it does not start with k8s\\0")?,
    )?;
    let type_meta = Message::parse(envelope.last(1).bytes()?)?;
    Ok((
        type_meta.last(1).text()?,
        type_meta.last(2).text()?,
        envelope.last(2).bytes()?,
    ))
}

#[derive(Clone, Copy)]
enum Wire<'a> {
    Absent,
    Number(u64),
    Bytes(&'a [u8]),
}

impl<'a> Wire<'a> {
    fn number(self) -> Result<u64> {
        match self {
            Self::Absent => Ok(0),
            Self::Number(number) => Ok(number),
            Self::Bytes(_) => Err("bytes stand where a number should"),
        }
    }

    fn bytes(self) -> Result<&'a [u8]> {
        match self {
            Self::Absent => Ok(&[]),
            Self::Number(_) => Err("a number stands where bytes should"),
            Self::Bytes(bytes) => Ok(bytes),
        }
    }

    fn text(self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| "a string is not UTF-8")
    }
}

/// The values of each field number.
struct Message<'a>(BTreeMap<u64, Vec<Wire<'a>>>);

impl<'a> Message<'a> {
    fn parse(mut bytes: &'a [u8]) -> Result<Self> {
        let mut fields = BTreeMap::<_, Vec<_>>::new();
        while !bytes.is_empty() {
            let tag = varint(&mut bytes)?;
            let little_endian = |bytes: &[u8]| {
                bytes
                    .iter()
                    .rfold(0, |number, byte| number << 8 | u64::from(*byte))
            };
            let value = match tag & 7 {
                0 => Wire::Number(varint(&mut bytes)?),
                1 => Wire::Number(little_endian(take(&mut bytes, 8)?)),
                2 => Wire::Bytes(varint(&mut bytes).and_then(|length| take(&mut bytes, length))?),
                5 => Wire::Number(little_endian(take(&mut bytes, 4)?)),
                _ => return Err("a field has an unknown wire type"),
            };
            fields.entry(tag >> 3).or_default().push(value);
        }
        Ok(Self(fields))
    }

    fn all(&self, number: u64) -> &[Wire<'a>] {
        self.0.get(&number).map_or(&[], Vec::as_slice)
    }

    fn last(&self, number: u64) -> Wire<'a> {
        self.all(number).last().copied().unwrap_or(Wire::Absent)
    }
}

fn take<'a>(bytes: &mut &'a [u8], length: u64) -> Result<&'a [u8]> {
    usize::try_from(length)
        .ok()
        .and_then(|length| bytes.split_off(..length))
        .ok_or("it is cut short")
}

fn varint(bytes: &mut &[u8]) -> Result<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first().ok_or("it is cut short")?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err("a number is too long")
}

struct Decoder {
    values: usize,
}

impl Decoder {
    /// Reads the fields whose numbers, from `level` on, lead into this message.
    fn fields(
        &mut self,
        fields: &[&Field],
        level: usize,
        bytes: &[u8],
        into: &mut Map<String, Value>,
        depth: usize,
    ) -> Result<()> {
        for (number, wires) in Message::parse(bytes)?.0 {
            let has_number = |field: &&Field| {
                field
                    .numbers
                    .get(level)
                    .is_some_and(|own| u64::from(*own) == number)
            };
            match fields
                .iter()
                .copied()
                .filter(has_number)
                .collect::<Vec<_>>()
                .as_slice()
            {
                [] => {}
                [field] if field.numbers.len() == level + 1 => {
                    let value = self.repeated(&field.node, &wires, depth)?;
                    if !(value.is_null() || field.zero == Zero::Omitted && is_zero(&value)) {
                        into.insert(field.name.clone(), value);
                    }
                }
                inlined => wires.iter().try_for_each(|wire| {
                    self.fields(inlined, level + 1, wire.bytes()?, into, depth)
                })?,
            }
        }
        Ok(())
    }

    fn repeated(&mut self, node: &Node, wires: &[Wire<'_>], depth: usize) -> Result<Value> {
        match (
            node.list(),
            node.object().and_then(|object| object.rest.as_ref()),
        ) {
            (Some(list), _) => wires
                .iter()
                .map(|wire| self.single(&list.item, *wire, depth + 1))
                .collect(),
            (_, Some(values)) => wires
                .iter()
                .map(|wire| self.entry(values, *wire, depth + 1))
                .collect(),
            _ => self.single(node, wires.last().copied().unwrap_or(Wire::Absent), depth),
        }
    }

    fn entry<'a>(
        &mut self,
        values: &Node,
        wire: Wire<'a>,
        depth: usize,
    ) -> Result<(&'a str, Value)> {
        let entry = Message::parse(wire.bytes()?)?;
        Ok((
            entry.last(1).text()?,
            self.single(values, entry.last(2), depth)?,
        ))
    }

    fn single(&mut self, node: &Node, wire: Wire<'_>, depth: usize) -> Result<Value> {
        self.values += 1;
        if depth > MAX_DEPTH || self.values > MAX_VALUES {
            return Err("it nests too deeply or has too many values");
        }
        match &node.form {
            Form::Scalar(scalar) => decode_scalar(*scalar, wire),
            Form::Opaque(opaque) => self.opaque(*opaque, &Message::parse(wire.bytes()?)?, depth),
            Form::V1(v1) => {
                let mut object = Map::new();
                self.fields(
                    &v1.object().fields().iter().collect::<Vec<_>>(),
                    0,
                    wire.bytes()?,
                    &mut object,
                    depth + 1,
                )?;
                Ok(Value::Object(object))
            }
            // A list inside a map is wrapped in a message.
            _ => self.repeated(node, Message::parse(wire.bytes()?)?.all(1), depth + 1),
        }
    }

    fn opaque(&mut self, opaque: Opaque, message: &Message<'_>, depth: usize) -> Result<Value> {
        let schema =
            || Node::from(table::form("apiextensions.JSONSchemaProps").unwrap_or_default());
        match (opaque, message.last(1), message.last(2)) {
            (Opaque::Json, raw, _) if raw.bytes()?.is_empty() => Ok(Value::Null),
            (Opaque::Json, raw, _) => trimtab_core::resource::json::parse(raw.bytes()?)
                .map_err(|_| "embedded JSON is malformed"),
            (Opaque::SchemaOrBool, allows, Wire::Absent) => Ok((allows.number()? != 0).into()),
            (Opaque::SchemaOrList, Wire::Absent, _) => Err("a schema's items must be one schema"),
            (Opaque::SchemaOrBool, _, wire) | (Opaque::SchemaOrList, wire, _) => {
                self.single(&schema(), wire, depth)
            }
        }
    }
}

fn decode_scalar(scalar: Scalar, wire: Wire<'_>) -> Result<Value> {
    let message = || Message::parse(wire.bytes()?);
    Ok(match scalar {
        Scalar::String => wire.text()?.into(),
        Scalar::Bytes => BASE64_STANDARD.encode(wire.bytes()?).into(),
        Scalar::Boolean => (wire.number()? != 0).into(),
        Scalar::Int32 => (wire.number()? as i32).into(),
        Scalar::Int64 | Scalar::Integer => wire.number()?.cast_signed().into(),
        Scalar::Number => f64::from_bits(wire.number()?).into(),
        Scalar::Quantity => Some(message()?.last(1).text()?)
            .filter(|text| !text.is_empty())
            .unwrap_or("0")
            .into(),
        Scalar::IntOrString => match message()? {
            either if either.last(1).number()? == 0 => (either.last(2).number()? as i32).into(),
            either => either.last(3).text()?.into(),
        },
        Scalar::Time | Scalar::MicroTime if wire.bytes()?.is_empty() => Value::Null,
        Scalar::Time | Scalar::MicroTime => {
            let time = message()?;
            let (seconds, nanos) = (
                time.last(1).number()?.cast_signed(),
                time.last(2).number()?.cast_signed(),
            );
            format_time(
                scalar,
                Time::from_unix_micros(
                    seconds
                        .saturating_mul(1_000_000)
                        .saturating_add(nanos / 1000),
                ),
            )
            .into()
        }
    })
}
