//! The body of an apply, which kube-apiserver reads as YAML 1.1 whatever it looks like.
//!
//! Not all JSON means the same in YAML. This writes JSON that does, unless a key is too long for
//! that.

use std::fmt::Write;

use serde_json::Value;

/// YAML looks only 1,024 characters ahead for the colon after a key. A longer key must be announced
/// with `?`.
const LONGEST_IMPLICIT_KEY: usize = 1000;

pub(super) fn encode(value: &Value) -> String {
    let mut text = String::with_capacity(1024);
    push_value(&mut text, value);
    text
}

fn push_value(text: &mut String, value: &Value) {
    match value {
        Value::String(string) => push_string(text, string),
        Value::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                text.extend((index > 0).then_some(','));
                push_value(text, item);
            }
            text.push(']');
        }
        Value::Object(fields) => {
            text.push('{');
            for (index, (key, field)) in fields.iter().enumerate() {
                text.extend((index > 0).then_some(','));
                let start = text.len();
                push_string(text, key);
                if text.len() - start > LONGEST_IMPLICIT_KEY {
                    text.insert_str(start, "? ");
                }
                text.push(':');
                push_value(text, field);
            }
            text.push('}');
        }
        scalar => _ = write!(text, "{scalar}"),
    }
}

/// Escapes what YAML refuses or takes for a line break. Characters beyond U+FFFF stay as they are,
/// since YAML has no surrogate pairs.
fn push_string(text: &mut String, string: &str) {
    text.push('"');
    for c in string.chars() {
        match c {
            '"' | '\\' => text.extend(['\\', c]),
            '\n' => text.push_str("\\n"),
            '\r' => text.push_str("\\r"),
            '\t' => text.push_str("\\t"),
            '\0'..='\u{1f}'
            | '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                _ = write!(text, "\\u{:04x}", u32::from(c));
            }
            _ => text.push(c),
        }
    }
    text.push('"');
}
