//! Text and JSON as Rust literals.

use serde_json::Value;

const WIDTH: usize = 100;

/// It is raw where that spares escapes.
pub(super) fn string(text: &str) -> String {
    let is_printable = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_printable && text.contains(['"', '\\']) {
        raw(text)
    } else {
        format!("{text:?}")
    }
}

fn raw(text: &str) -> String {
    let closings = text
        .split('"')
        .skip(1)
        .map(|after| 1 + after.bytes().take_while(|byte| *byte == b'#').count());
    match closings.max().unwrap_or(0) {
        // Rust allows no more.
        256.. => format!("{text:?}"),
        count => format!("r{0}\"{text}\"{0}", "#".repeat(count)),
    }
}

/// The text of JSON, with its keys in order.
pub(super) fn json(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    string(&value.to_string())
}

/// The same, over several lines if it is long.
pub(super) fn wrapped_json(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    let (mut text, mut column) = (String::from("\n"), 0);
    // Its lines end only between tokens.
    for token in format!("{value:#}")
        .lines()
        .map(|line| ascii(line.trim_start()))
    {
        if column > 0 && column + token.len() > WIDTH {
            text.push('\n');
            column = 0;
        }
        column += token.len();
        text.push_str(&token);
    }
    raw(&text)
}

/// A raw string cannot escape what the compiler refuses, but JSON can.
fn ascii(json: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape).collect()
}
