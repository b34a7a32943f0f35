//! From the bytes that editors save to text.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::Fault;
use super::error::push_escape;
use super::limits::{check_file_size, check_lines};

/// Decodes UTF-8 or UTF-16, with or without a byte order mark, into text whose lines end in `\n`.
pub(super) fn decode(bytes: Cow<'_, [u8]>) -> Result<String, Fault> {
    let fits = |size: usize| check_file_size(size as u64);
    fits(bytes.len())?;
    let text = transcode(bytes, fits)?;
    check_lines(&text)?;
    escape_in_json(tidy(text)?, fits)
}

/// The same, of any size.
pub(super) fn to_text(bytes: Cow<'_, [u8]>) -> Result<String, Fault> {
    escape_in_json(tidy(transcode(bytes, |_| Ok(()))?)?, |_| Ok(()))
}

/// Is asked before a text grows to this many bytes.
type Fits = fn(usize) -> Result<(), Fault>;

fn transcode(bytes: Cow<'_, [u8]>, fits: Fits) -> Result<String, Fault> {
    match *bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            Err(Fault::of_whole("the file is in UTF-32; save it as UTF-8"))
        }
        [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] => Err(Fault::of_whole("the file is compressed; unpack it first")),
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(&bytes, u16::from_le_bytes, fits),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(&bytes, u16::from_be_bytes, fits),
        _ => utf8(bytes.into_owned()),
    }
}

fn tidy(mut text: String) -> Result<String, Fault> {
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
        None => Ok(text),
    }
}

/// JSON strings may hold characters raw that YAML allows only as escapes.
fn escape_in_json(text: String, fits: Fits) -> Result<String, Fault> {
    let is_json_only = |c: &char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    let is_json = || serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>().all(|value| value.is_ok());
    // Nearly every text lacks their first bytes, which is quick to see.
    let may_have_any = [0x7f, 0xc2, 0xef].iter().any(|first| text.as_bytes().contains(first));
    if !may_have_any || !is_json() {
        return Ok(text);
    }
    let growth: usize = text.chars().filter(is_json_only).map(|c| r"\u0000".len() - c.len_utf8()).sum();
    if growth == 0 {
        return Ok(text);
    }
    fits(text.len() + growth)?;
    let mut escaped = String::with_capacity(text.len() + growth);
    for c in text.chars() {
        if is_json_only(&c) { push_escape(&mut escaped, c) } else { escaped.push(c) }
    }
    Ok(escaped)
}

fn utf8(bytes: Vec<u8>) -> Result<String, Fault> {
    String::from_utf8(bytes).map_err(|error| {
        let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        Fault::new(line, "a byte that is not UTF-8; save the file as UTF-8")
    })
}

fn utf16(bytes: &[u8], unit: impl Fn([u8; 2]) -> u16, fits: Fits) -> Result<String, Fault> {
    let broken = |text: &str| Fault::new(line_at(text.as_bytes(), text.len()), "broken UTF-16; save the file as UTF-8");
    let (pairs, rest) = bytes.as_chunks();
    let characters = || char::decode_utf16(pairs.iter().copied().map(&unit));
    let size = characters().flatten().map(char::len_utf8).sum();
    fits(size)?;
    let mut text = String::with_capacity(size);
    for c in characters() {
        text.push(c.map_err(|_| broken(&text))?);
    }
    if rest.is_empty() { Ok(text) } else { Err(broken(&text)) }
}

pub(super) fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes.iter().take(offset).filter(|byte| **byte == b'\n').count()
}
