//! `'%s of %d'.format([a, b])`.

use super::conversions::scalar_text;
use super::strings::quote;
use crate::cel::meter::{Error, EvalResult, Meter, failed};
use crate::cel::value::Val;
use crate::wording::split_exponent;

pub(super) fn call<'a>(
    name: &str,
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    let ("format", [template @ Val::String(text), Val::List(values)]) = (name, arguments) else {
        return Err(Error::NoOverload);
    };
    meter.charge_text(template.size())?;
    let (mut rest, mut out, mut used) = (&**text, String::new(), 0);
    while let Some((plain, clause)) = rest.split_once('%') {
        out += plain;
        let (precision, after) = clause.split_at(
            clause
                .find(|it: char| it != '.' && !it.is_ascii_digit())
                .unwrap_or(0),
        );
        let precision = match precision {
            "" => Some(6),
            _ => precision
                .strip_prefix('.')
                .and_then(|digits| digits.parse::<u8>().ok()),
        };
        let clause = precision.zip(after.chars().next());
        let (precision, verb) =
            clause.ok_or_else(|| failed("the format has a malformed % clause"))?;
        rest = &after[verb.len_utf8()..];
        if verb == '%' {
            out.push('%');
        } else {
            write(
                verb,
                precision.into(),
                &values.get(used, meter)?,
                &mut out,
                meter,
            )?;
            used += 1;
        }
    }
    Val::string(&(out + rest), meter)
}

fn write(
    verb: char,
    precision: usize,
    value: &Val<'_>,
    out: &mut String,
    meter: &mut Meter,
) -> EvalResult<()> {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    let (whole, double) = (value.whole(), value.double().unwrap_or(f64::NAN));
    let (sign, size) = (
        if double < 0.0 { "-" } else { "" },
        whole.unwrap_or(0).unsigned_abs(),
    );
    let text = match (verb, value) {
        ('s', _) => return write_plainly(value, false, out, meter),
        ('d', _) if whole.is_some() => format!("{sign}{size}"),
        ('b', _) if whole.is_some() => format!("{sign}{size:b}"),
        ('o', _) if whole.is_some() => format!("{sign}{size:o}"),
        ('x' | 'X', _) if whole.is_some() => format!("{sign}{size:x}"),
        ('b', Val::Bool(flag)) => u8::from(*flag).to_string(),
        ('x' | 'X', Val::String(text)) => hex(text.as_bytes()),
        ('x' | 'X', Val::Bytes(bytes)) => hex(bytes),
        ('f' | 'e', Val::String(text)) if matches!(&**text, "NaN" | "Infinity" | "-Infinity") => {
            in_english(verb, text.parse().unwrap_or(f64::NAN), precision)
        }
        ('f' | 'e', Val::Double(_) | Val::Int(_) | Val::Uint(_)) => {
            in_english(verb, double, precision)
        }
        _ => {
            return Err(failed(format!(
                "%{verb} cannot format a {}",
                value.type_name()
            )));
        }
    };
    meter.step(text.len())?;
    *out += &if verb == 'X' {
        text.to_ascii_uppercase()
    } else {
        text
    };
    Ok(())
}

/// Kubernetes writes `%f` and `%e` for American readers, and takes the precision of `%e` for a
/// width.
fn in_english(verb: char, number: f64, precision: usize) -> String {
    let size = number.abs();
    let digits = if !size.is_finite() {
        if size.is_nan() { "NaN" } else { "∞" }.to_owned()
    } else if verb == 'f' {
        let mut text = format!("{size:.precision$}");
        let point = text.find('.').unwrap_or(text.len());
        (1..point.div_ceil(3)).for_each(|group| text.insert(point - 3 * group, ','));
        text
    } else {
        let (digits, exponent) = split_exponent(format!("{size:.6e}"));
        let raised = |sign: char| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(sign.to_digit(10)? as usize);
        let power: String = format!("{:02}", exponent.abs())
            .chars()
            .filter_map(raised)
            .collect();
        format!("{digits}×10{}{power}", if exponent < 0 { "⁻" } else { "" })
    };
    let (sign, width) = (
        if number < 0.0 { "-" } else { "" },
        if verb == 'e' { precision } else { 0 },
    );
    format!("{:>width$}", format!("{sign}{digits}"))
}

/// Inside a list or a map, a value is written as a literal.
fn write_plainly(
    value: &Val<'_>,
    is_inside: bool,
    out: &mut String,
    meter: &mut Meter,
) -> EvalResult<()> {
    meter.allocate_bytes(16 + value.bytes())?;
    let scalar = || {
        scalar_text(value)
            .ok_or_else(|| failed(format!("%s cannot format a {}", value.type_name())))
    };
    match value {
        Val::Null => *out += "null",
        Val::Type(name) => *out += name,
        Val::String(text) if is_inside => *out += &quote(text),
        Val::String(text) => *out += text,
        Val::Bytes(bytes) if is_inside => {
            out.extend(["b", &quote(&String::from_utf8_lossy(bytes))])
        }
        Val::Bytes(bytes) => *out += &String::from_utf8_lossy(bytes),
        Val::Double(number) if is_inside => {
            let text = format!("{number:.6}");
            meter.step(text.len())?;
            *out += &text;
        }
        Val::Timestamp(_) | Val::Date(_) if is_inside => {
            *out += &format!("timestamp(\"{}\")", scalar()?)
        }
        Val::Duration(_) if is_inside => *out += &format!("duration(\"{}\")", scalar()?),
        Val::List(list) => {
            out.push('[');
            for index in 0..list.len() {
                *out += if index == 0 { "" } else { ", " };
                write_plainly(&list.get(index, meter)?, true, out, meter)?;
            }
            out.push(']');
        }
        Val::Map(map) => {
            out.push('{');
            for (index, key) in map.keys().enumerate() {
                *out += if index == 0 { "" } else { ", " };
                write_plainly(&key, true, out, meter)?;
                out.push(':');
                write_plainly(&map.value_of(&key, meter)?, true, out, meter)?;
            }
            out.push('}');
        }
        _ => *out += &scalar()?,
    }
    Ok(())
}
