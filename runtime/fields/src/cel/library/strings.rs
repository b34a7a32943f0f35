//! Functions of strings and bytes. An index counts characters.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};

use crate::cel::meter::{Error, EvalResult, Meter, failed};
use crate::cel::value::{List, Val};

pub(super) fn call<'a>(
    name: &str,
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    match (name, arguments) {
        ("size", [sized @ (Val::String(_) | Val::Bytes(_) | Val::List(_) | Val::Map(_))]) => {
            Ok(Val::count(sized.size()))
        }
        (_, [Val::String(text), rest @ ..]) => method(name, text, rest, meter),
        ("join", [Val::List(list)]) => join(list, "", meter),
        ("join", [Val::List(list), Val::String(separator)]) => join(list, separator, meter),
        ("base64.encode", [Val::Bytes(bytes)]) => {
            Val::string(&BASE64_STANDARD.encode(bytes), meter)
        }
        ("contains", [Val::Bytes(bytes), Val::Bytes(part)]) => {
            meter.step(bytes.len().saturating_mul(1 + part.len() / 32))?;
            Ok(Val::Bool(
                part.is_empty() || bytes.windows(part.len()).any(|window| *window == **part),
            ))
        }
        _ => Err(Error::NoOverload),
    }
}

fn method(
    name: &str,
    text: &str,
    arguments: &[Val<'_>],
    meter: &mut Meter,
) -> EvalResult<Val<'static>> {
    let size = || text.chars().count();
    let (passes, made) = match (name, arguments) {
        ("startsWith", [Val::String(start)]) => {
            return meter
                .charge_text(size().min(start.len()))
                .map(|()| Val::Bool(text.starts_with(&**start)));
        }
        ("endsWith", [Val::String(end)]) => {
            return meter
                .charge_text(size().min(end.len()))
                .map(|()| Val::Bool(text.ends_with(&**end)));
        }
        ("contains", [Val::String(part)]) => {
            meter.charge(
                size()
                    .div_ceil(10)
                    .saturating_mul(part.chars().count().div_ceil(10)),
            )?;
            return Ok(Val::Bool(text.contains(&**part)));
        }
        ("indexOf" | "lastIndexOf", [Val::String(part), from @ ..]) => {
            meter.charge(text.len() / 10)?;
            return index_of(
                text,
                part,
                optional_integer(from)?,
                name == "lastIndexOf",
                meter,
            );
        }
        ("split", [Val::String(separator), limit @ ..]) => {
            meter.charge_text(2 * size())?;
            return split(text, separator, count_or_all(limit)?, meter);
        }
        ("base64.decode", []) => {
            meter.allocate_bytes(text.len())?;
            let bytes = BASE64_STANDARD
                .decode(text)
                .or_else(|_| BASE64_STANDARD_NO_PAD.decode(text));
            return Ok(Val::Bytes(
                bytes
                    .map_err(|_| failed("the string is not base64"))?
                    .into(),
            ));
        }
        ("charAt", [Val::Int(index)]) => (
            0,
            text[offset(text, *index, meter)?..]
                .chars()
                .take(1)
                .collect(),
        ),
        ("substring", [Val::Int(start), end @ ..]) => {
            let end =
                optional_integer(end)?.map_or(Ok(text.len()), |end| offset(text, end, meter))?;
            let part = text.get(offset(text, *start, meter)?..end);
            (
                1,
                part.ok_or_else(|| failed("a substring ends before it starts"))?
                    .to_owned(),
            )
        }
        ("replace", [Val::String(old), Val::String(new), limit @ ..]) => {
            meter.charge_text(2 * size())?;
            let count = text.matches(&**old).take(count_or_all(limit)?).count();
            meter.step(count.saturating_mul(1 + new.len() / 8))?;
            (0, text.replacen(&**old, new, count))
        }
        ("lowerAscii", []) => (1, text.to_ascii_lowercase()),
        ("upperAscii", []) => (1, text.to_ascii_uppercase()),
        ("trim", []) => (1, text.trim().to_owned()),
        ("reverse", []) => (0, text.chars().rev().collect()),
        ("strings.quote", []) => (1, quote(text)),
        ("jsonpatch.escapeKey", []) => (1, text.replace('~', "~0").replace('/', "~1")),
        _ => return Err(Error::NoOverload),
    };
    meter.charge_text(passes * size())?;
    Val::string(&made, meter)
}

fn optional_integer(last: &[Val<'_>]) -> EvalResult<Option<i64>> {
    match last {
        [] => Ok(None),
        [Val::Int(number)] => Ok(Some(*number)),
        _ => Err(Error::NoOverload),
    }
}

/// A last argument that limits the number of results. Without it, or if it is negative, there is no
/// limit.
pub(super) fn count_or_all(last: &[Val<'_>]) -> EvalResult<usize> {
    Ok(optional_integer(last)?
        .and_then(|count| usize::try_from(count).ok())
        .unwrap_or(usize::MAX))
}

/// The byte at which a character starts. The end counts as one.
fn offset(text: &str, index: i64, meter: &mut Meter) -> EvalResult<usize> {
    let wanted = usize::try_from(index)
        .ok()
        .filter(|wanted| *wanted <= text.len());
    let found = match wanted {
        Some(wanted) if !text.is_ascii() => {
            meter.step(wanted / 8)?;
            text.char_indices()
                .map(|(at, _)| at)
                .chain([text.len()])
                .nth(wanted)
        }
        wanted => wanted,
    };
    found.ok_or_else(|| failed(format!("index out of range: {index}")))
}

fn index_of(
    text: &str,
    part: &str,
    from: Option<i64>,
    last: bool,
    meter: &mut Meter,
) -> EvalResult<Val<'static>> {
    match from {
        Some(from) if part.is_empty() => return Ok(Val::Int(from)),
        Some(from) if from >= text.chars().count() as i64 => return Ok(Val::Int(-1)),
        _ => {}
    }
    let found = match (
        from.map(|from| offset(text, from, meter)).transpose()?,
        last,
    ) {
        (None, false) => text.find(part),
        (None, true) => text.rfind(part),
        (Some(from), false) => text[from..].find(part).map(|at| from + at),
        (Some(from), true) => text[..text.floor_char_boundary(from + part.len())].rfind(part),
    };
    Ok(found.map_or(Val::Int(-1), |at| Val::count(text[..at].chars().count())))
}

fn split(text: &str, separator: &str, limit: usize, meter: &mut Meter) -> EvalResult<Val<'static>> {
    if !separator.is_empty() {
        return Val::strings(text.splitn(limit, separator), meter);
    }
    let piece = |(index, (at, character)): (usize, (usize, char))| {
        if index + 1 == limit {
            &text[at..]
        } else {
            &text[at..at + character.len_utf8()]
        }
    };
    Val::strings(
        text.char_indices().take(limit).enumerate().map(piece),
        meter,
    )
}

fn join(list: &List<'_>, separator: &str, meter: &mut Meter) -> EvalResult<Val<'static>> {
    let mut joined = String::new();
    for index in 0..list.len() {
        let item = list.get(index, meter)?;
        let Val::String(text) = &*item.date_as_string() else {
            return Err(failed("join takes a list of strings"));
        };
        meter.step((separator.len() + text.len()) / 4)?;
        joined.extend([if index == 0 { "" } else { separator }, text]);
    }
    meter.charge_text(2 * joined.chars().count())?;
    Val::string(&joined, meter)
}

pub(super) fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match "\x07\x08\x0c\n\r\t\x0b\\\"".find(character) {
            Some(index) => quoted.extend(['\\', char::from(b"abfnrtv\\\""[index])]),
            None => quoted.push(character),
        }
    }
    quoted + "\""
}
