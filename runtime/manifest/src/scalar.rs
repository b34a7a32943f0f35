//! What a scalar means in YAML 1.1, as kubectl reads it.

use base64::Engine;
use serde_json::{Number, Value};

use super::syntax::{SPECIAL_SPACE, SPECIAL_SPACES};

/// The value of a scalar. `tag` is the name of a standard tag, such as `str` for `!!str`.
pub(super) fn value(text: &str, quoted: bool, tag: Option<&str>) -> Result<Value, String> {
    if !quoted && text.starts_with(SPECIAL_SPACES) {
        return Err(SPECIAL_SPACE.into());
    }
    let fits = match tag {
        None if !quoted => return Ok(unquoted(text)?.unwrap_or_else(|| text.into())),
        None | Some("str" | "timestamp") => return Ok(text.into()),
        Some("binary") => return binary(text),
        Some("int" | "float") => Value::is_number,
        Some("bool") => Value::is_boolean,
        Some("null") => Value::is_null,
        Some(_) => |_: &Value| false,
    };
    unquoted(text)?
        .filter(fits)
        .ok_or_else(|| format!("{text:?} is not a !!{}", tag.unwrap_or_default()))
}

/// What text without quotes stands for, or `None` if it is a string.
pub(super) fn unquoted(text: &str) -> Result<Option<Value>, String> {
    Ok(Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            false.into()
        }
        _ if matches!(
            unsigned(text),
            ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN"
        ) =>
        {
            return Err(format!(
                "{text} is a number that JSON cannot hold; quote it if it is text"
            ));
        }
        _ => return Ok(number(text).map(Value::Number)),
    }))
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn number(text: &str) -> Option<Number> {
    if !unsigned(text).starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let text = text.replace('_', "");
    integer(&text).or_else(|| float(&text))
}

fn integer(text: &str) -> Option<Number> {
    let digits = unsigned(text);
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x" | "0X", rest)) => (16, rest),
        Some(("0o" | "0O", rest)) => (8, rest),
        Some(("0b" | "0B", rest)) => (2, rest),
        _ if digits.starts_with('0') => (8, digits),
        _ => (10, digits),
    };
    let magnitude = i128::from(
        u64::from_str_radix(digits, radix)
            .ok()
            .filter(|_| !digits.starts_with('+'))?,
    );
    Number::from_i128(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

fn float(text: &str) -> Option<Number> {
    const EXACT: f64 = (1u64 << 53) as f64;
    let float: f64 = text.parse().ok()?;
    // kubectl sends `2.0` as `2`, so it fits an integer field.
    if float.fract() == 0.0 && float.abs() <= EXACT {
        Some((float as i64).into())
    } else {
        Number::from_f64(float)
    }
}

fn binary(text: &str) -> Result<Value, String> {
    let bytes =
        base64::prelude::BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
    let text = bytes.ok().and_then(|bytes| String::from_utf8(bytes).ok());
    text.map(Value::String).ok_or_else(|| {
        "!!binary must be the base64 of UTF-8 text; drop the tag to keep base64".into()
    })
}
