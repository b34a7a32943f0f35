//! From the bytes that editors save to text.

use serde::de::IgnoredAny;

use super::Fault;
use super::error::push_escape;
use super::limits::check_file_size;

/// Decodes UTF-8 or UTF-16, with or without a byte order mark, into text whose lines end in `\n`.
pub(super) fn decode(bytes: &[u8]) -> Result<String, Fault> {
    check_file_size(bytes.len() as u64)?;
    to_text(bytes)
}

/// The same, of any size.
pub(super) fn to_text(bytes: &[u8]) -> Result<String, Fault> {
    let mut text = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            return Err(Fault::of_whole("the file is in UTF-32; save it as UTF-8"));
        }
        [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] => {
            return Err(Fault::of_whole("the file is compressed; unpack it first"));
        }
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => utf8(bytes)?,
    };
    // Files that were joined have byte order marks further down, too.
    for (from, to) in [("\r\n", "\n"), ("\r", "\n"), ("\n\u{feff}", "\n")] {
        if text.contains(from) {
            text = text.replace(from, to);
        }
    }
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    // DOS tools end a file with Ctrl-Z.
    text.truncate(text.trim_end_matches('\u{1a}').len());
    match text.find('\0') {
        Some(at) => Err(Fault::new(line_at(text.as_bytes(), at), "a NUL byte; this is not a text file")),
        None => Ok(escape_in_json(text)),
    }
}

/// JSON strings may hold characters raw that YAML allows only as escapes.
fn escape_in_json(text: String) -> String {
    let is_json_only = |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    let is_json = || serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>().all(|value| value.is_ok());
    if !text.contains(is_json_only) || !is_json() {
        return text;
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_json_only(c) { push_escape(&mut escaped, c) } else { escaped.push(c) }
    }
    escaped
}

fn utf8(bytes: &[u8]) -> Result<String, Fault> {
    let invalid = |error: std::str::Utf8Error| {
        Fault::new(line_at(bytes, error.valid_up_to()), "a byte that is not UTF-8; save the file as UTF-8")
    };
    str::from_utf8(bytes).map(str::to_owned).map_err(invalid)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Fault> {
    let broken = |text: &str| Fault::new(line_at(text.as_bytes(), text.len()), "broken UTF-16; save the file as UTF-8");
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for c in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(c.map_err(|_| broken(&text))?);
    }
    if rest.is_empty() { Ok(text) } else { Err(broken(&text)) }
}

pub(super) fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes.iter().take(offset).filter(|byte| **byte == b'\n').count()
}
