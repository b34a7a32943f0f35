//! `int`, `string` and the other functions that are named after a type.

use crate::cel::meter::{Error, EvalResult, Meter, failed, overflow};
use crate::cel::time::{SECOND, Timestamp, parse_duration};
use crate::cel::value::Val;
use crate::wording::double_text;

pub(super) fn call<'a>(
    name: &str,
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    let [value] = arguments else {
        return Err(Error::NoOverload);
    };
    let converted = match (name, value) {
        ("type", _) => Some(Val::Type(value.type_name())),
        ("dyn", _)
        | ("bool", Val::Bool(_))
        | ("string", Val::String(_))
        | ("bytes", Val::Bytes(_))
        | ("duration", Val::Duration(_))
        | ("timestamp", Val::Timestamp(_) | Val::Date(_)) => Some(value.clone()),
        ("int" | "uint" | "double" | "duration", Val::String(text)) => {
            meter.step(text.len() / 2)?;
            parse(name, text)
        }
        ("bool", Val::String(text)) => match &**text {
            "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(Val::Bool(true)),
            "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(Val::Bool(false)),
            _ => None,
        },
        ("int", Val::Int(_) | Val::Uint(_)) => value
            .whole()
            .and_then(|it| it.try_into().ok())
            .map(Val::Int),
        ("int", Val::Double(number)) => {
            (number.abs() < 2_f64.powi(63)).then_some(Val::Int(*number as i64))
        }
        ("int", Val::Timestamp(_) | Val::Date(_)) => {
            value.timestamp().map(|time| Val::Int(time.seconds))
        }
        ("int", Val::Duration(nanos)) => Some(Val::Int(*nanos)),
        ("uint", Val::Int(_) | Val::Uint(_)) => value
            .whole()
            .and_then(|it| it.try_into().ok())
            .map(Val::Uint),
        ("uint", Val::Double(number)) => (0.0..2_f64.powi(64))
            .contains(number)
            .then_some(Val::Uint(*number as u64)),
        ("double", Val::Int(_) | Val::Uint(_) | Val::Double(_)) => value.double().map(Val::Double),
        ("timestamp", Val::String(text)) => Timestamp::parse(text).map(Val::Timestamp),
        ("timestamp", Val::Int(seconds)) => {
            Timestamp::from_nanos(i128::from(*seconds) * i128::from(SECOND)).map(Val::Timestamp)
        }
        ("bytes", Val::String(text)) => {
            meter.charge_text(value.size())?;
            meter.allocate_bytes(text.len())?;
            Some(Val::Bytes(text.as_bytes().into()))
        }
        ("string", Val::Bytes(bytes)) => {
            meter.charge_text(bytes.len())?;
            str::from_utf8(bytes)
                .ok()
                .map(|text| Val::string(text, meter))
                .transpose()?
        }
        ("string", _) => Some(Val::string(
            &scalar_text(value).ok_or(Error::NoOverload)?,
            meter,
        )?),
        _ => return Err(Error::NoOverload),
    };
    converted.ok_or_else(|| {
        let to = match name {
            "duration" => "google.protobuf.Duration",
            "timestamp" => "google.protobuf.Timestamp",
            _ => name,
        };
        match value.double() {
            Some(_) => overflow(),
            None => failed(format!(
                "type conversion error from '{}' to '{to}'",
                value.type_name()
            )),
        }
    })
}

fn parse(type_name: &str, text: &str) -> Option<Val<'static>> {
    match type_name {
        "int" => text.parse().ok().map(Val::Int),
        "uint" => text
            .parse()
            .ok()
            .filter(|_| !text.starts_with('+'))
            .map(Val::Uint),
        "double" => text
            .parse()
            .ok()
            .filter(|it: &f64| it.is_finite() || text.contains(['n', 'N']))
            .map(Val::Double),
        _ => parse_duration(text, false).map(Val::Duration),
    }
}

pub(super) fn scalar_text(value: &Val<'_>) -> Option<String> {
    Some(match value {
        Val::Bool(flag) => flag.to_string(),
        Val::Int(number) => number.to_string(),
        Val::Uint(number) => number.to_string(),
        Val::Double(number) => double_text(*number),
        Val::Timestamp(_) | Val::Date(_) => value.timestamp()?.text(),
        Val::Duration(nanos) => format!(
            "{}s",
            (nanos / SECOND) as f64 + (nanos % SECOND) as f64 / 1e9
        ),
        Val::Ip(address) => address.to_string(),
        Val::Cidr(address, bits) => format!("{address}/{bits}"),
        Val::Url(text) | Val::Semver(text) => text.to_string(),
        _ => return None,
    })
}
