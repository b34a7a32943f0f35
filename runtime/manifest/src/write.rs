//! Writes YAML that means the same to readers of YAML 1.1 and 1.2.

use serde_json::Value;

use super::error::is_unprintable;
use super::{printable, scalar};

/// The longest key that YAML allows without `?`, less room for quotes.
const MAX_SIMPLE_KEY: usize = 1000;

/// One YAML document. Text that a reader could take for anything else is quoted, and control
/// characters are escaped.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    write_value(&mut out, value, 0);
    out
}

/// Writes a value whose first line is already indented, and ends the line.
fn write_value(out: &mut String, value: &Value, indent: usize) {
    let begin_entry = |out: &mut String, index| pad(out, if index == 0 { 0 } else { indent });
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, value)) in map.iter().enumerate() {
                begin_entry(out, index);
                write_entry(out, key, value, indent);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                begin_entry(out, index);
                out.push_str("- ");
                write_value(out, item, indent + 2);
            }
        }
        Value::String(text) if indent > 0 && suits_block(text) => write_block(out, text, indent),
        Value::String(text) => out.extend([&inline(text), "\n"]),
        other => out.extend([&other.to_string(), "\n"]),
    }
}

fn write_entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    let key = inline(key);
    if key.len() > MAX_SIMPLE_KEY {
        out.extend(["? ", &key, "\n"]);
        pad(out, indent);
    } else {
        out.push_str(&key);
    }
    let (separator, padding, inner) = match value {
        Value::Object(map) if !map.is_empty() => (":\n", indent + 2, indent + 2),
        Value::Array(items) if !items.is_empty() => (":\n", indent, indent),
        _ => (": ", 0, indent + 2),
    };
    out.push_str(separator);
    pad(out, padding);
    write_value(out, value, inner);
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

fn suits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && text
            .split('\n')
            .all(|line| !line.ends_with(' ') && !line.contains(is_unprintable))
}

fn write_block(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        pad(out, if line.is_empty() { 0 } else { indent });
        out.extend([line, "\n"]);
    }
}

fn inline(text: &str) -> String {
    if needs_no_quotes(text) {
        text.to_owned()
    } else {
        printable(&Value::from(text).to_string()).into_owned()
    }
}

fn needs_no_quotes(text: &str) -> bool {
    // Some readers see dates, times and numbers in more than kubectl does, so only the likes of
    // `100Mi` go bare.
    let is_amount = text.starts_with(|c: char| matches!(c, '1'..='9'))
        && text
            .trim_start_matches(|c: char| c.is_ascii_digit())
            .chars()
            .all(|c| c.is_ascii_alphabetic());
    (is_amount || text.starts_with(|c: char| c.is_alphabetic() || c == '/'))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(is_unprintable)
        && scalar::unquoted(text) == Ok(None)
}
