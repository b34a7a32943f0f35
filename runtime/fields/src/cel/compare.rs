//! Equality and order of values.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::meter::{Error, EvalResult, Meter, failed};
use super::schema::ListType;
use super::value::{List, Map, Val};

/// Values of different types are unequal, apart from numbers.
pub(super) fn equal(a: &Val<'_>, b: &Val<'_>, meter: &mut Meter) -> EvalResult<bool> {
    meter.step(1 + a.bytes().min(b.bytes()) / 32)?;
    Ok(match (a, b) {
        (Val::Int(a), Val::Int(b)) => a == b,
        (Val::String(a), Val::String(b)) => **a == **b,
        (Val::Null, Val::Null) | (Val::Optional(None), Val::Optional(None)) => true,
        (Val::List(a), Val::List(b)) => equal_lists(a, b, meter)?,
        (Val::Map(a), Val::Map(b)) => equal_maps(a, b, meter)?,
        (Val::Optional(Some(a)), Val::Optional(Some(b))) => equal(&a.content, &b.content, meter)?,
        (Val::Type(a), Val::Type(b)) | (Val::Format(a), Val::Format(b)) => a == b,
        (Val::Quantity(a, _), Val::Quantity(b, _)) => a == b,
        (Val::Ip(a), Val::Ip(b)) => a == b,
        (Val::Cidr(a, a_bits), Val::Cidr(b, b_bits)) => (a, a_bits) == (b, b_bits),
        (Val::Url(a), Val::Url(b)) | (Val::Semver(a), Val::Semver(b)) => a == b,
        _ => partial_order(a, b) == Ok(Some(Ordering::Equal)),
    })
}

/// If the left one has the list type `set` or `map`, the order does not count.
fn equal_lists(a: &List<'_>, b: &List<'_>, meter: &mut Meter) -> EvalResult<bool> {
    if a.len() != b.len() {
        return Ok(false);
    }
    let positions = positions(a, meter)?;
    for index in 0..b.len() {
        let item = b.get(index, meter)?;
        let position = match identity(a.list_type(), &item, meter)? {
            Some(identity) => positions.get(&identity).copied(),
            None => Some(index),
        };
        let Some(position) = position else {
            return Ok(false);
        };
        if !equal(&a.get(position, meter)?, &item, meter)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn equal_maps(a: &Map<'_>, b: &Map<'_>, meter: &mut Meter) -> EvalResult<bool> {
    if a.len() != b.len() {
        return Ok(false);
    }
    for key in a.keys() {
        let other = match (b, &key) {
            (Map::Json(fields, _), Val::String(name)) if fields.contains_key(&**name) => {
                Some(b.value_of(&key, meter)?)
            }
            _ => b.get(&key, meter)?,
        };
        let Some(other) = other else { return Ok(false) };
        if !equal(&a.value_of(&key, meter)?, &other, meter)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Where each item of a set or a list of type `map` is. Empty for an atomic list.
pub(super) fn positions(list: &List<'_>, meter: &mut Meter) -> EvalResult<BTreeMap<String, usize>> {
    let mut positions = BTreeMap::new();
    for index in 0..list.len() {
        let Some(identity) = identity(list.list_type(), &list.get(index, meter)?, meter)? else {
            break;
        };
        positions.insert(identity, index);
    }
    Ok(positions)
}

/// What tells an item from the others, in a list whose type has such a thing.
pub(super) fn identity(
    list_type: &ListType,
    item: &Val<'_>,
    meter: &mut Meter,
) -> EvalResult<Option<String>> {
    let mut identity = String::new();
    match (list_type, item) {
        (ListType::Atomic, _) => return Ok(None),
        (ListType::Map(keys), Val::Map(item)) => {
            for key in keys {
                write_identity(
                    &item.value_of(&Val::borrowed(key), meter)?,
                    &mut identity,
                    meter,
                )?;
            }
        }
        _ => write_identity(item, &mut identity, meter)?,
    }
    Ok(Some(identity))
}

fn write_identity(value: &Val<'_>, out: &mut String, meter: &mut Meter) -> EvalResult<()> {
    meter.allocate_bytes(32 + value.bytes())?;
    match value {
        Val::String(text) => out.extend([&text.len().to_string(), "'", text]),
        Val::Bytes(bytes) => out.extend(bytes.escape_ascii().map(char::from)),
        Val::Bool(flag) => out.push(if *flag { 't' } else { 'f' }),
        Val::Duration(nanos) => *out += &format!("{nanos}ns"),
        Val::List(list) => {
            out.push('[');
            (0..list.len())
                .try_for_each(|index| write_identity(&list.get(index, meter)?, out, meter))?;
        }
        Val::Map(map) => {
            out.push('{');
            for key in map.keys() {
                write_identity(&key, out, meter)?;
                write_identity(&map.value_of(&key, meter)?, out, meter)?;
            }
        }
        other => {
            let whole = other
                .whole()
                .or_else(|| Some(other.timestamp()?.nanos()))
                .map(|whole| whole.to_string());
            out.extend(whole.or_else(|| other.double().map(|double| format!("{double:e}"))));
        }
    }
    out.push(';');
    Ok(())
}

pub(super) fn order(a: &Val<'_>, b: &Val<'_>, meter: &mut Meter) -> EvalResult<Ordering> {
    meter.step(1 + a.bytes().min(b.bytes()) / 32)?;
    partial_order(a, b)?.ok_or_else(|| failed("NaN values cannot be ordered"))
}

fn partial_order(a: &Val<'_>, b: &Val<'_>) -> EvalResult<Option<Ordering>> {
    Ok(Some(match (a, b) {
        (Val::Int(_) | Val::Uint(_), Val::Int(_) | Val::Uint(_)) => a.whole().cmp(&b.whole()),
        (Val::String(a), Val::String(b)) => str::cmp(a, b),
        (Val::Date(a), Val::String(b)) => str::cmp(a, b),
        (Val::String(a), Val::Date(b)) => str::cmp(a, b),
        (Val::Bool(a), Val::Bool(b)) => a.cmp(b),
        (Val::Bytes(a), Val::Bytes(b)) => a.cmp(b),
        (Val::Duration(a), Val::Duration(b)) => a.cmp(b),
        _ => match (a.double().zip(b.double()), a.timestamp().zip(b.timestamp())) {
            (Some((a, b)), _) => return Ok(a.partial_cmp(&b)),
            (_, Some((a, b))) => a.nanos().cmp(&b.nanos()),
            _ => return Err(Error::NoOverload),
        },
    }))
}

pub(super) fn contains(list: &List<'_>, wanted: &Val<'_>, meter: &mut Meter) -> EvalResult<bool> {
    for index in 0..list.len() {
        if equal(wanted, &list.get(index, meter)?, meter)? {
            return Ok(true);
        }
    }
    Ok(false)
}
