//! From the bytes that editors save to text.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::Fault;
use super::error::push_escape;
use super::limits::{check_file_size, check_lines};

/// Text whose lines end in `\n`, within the limits on a file.
pub(super) fn decode(bytes: Cow<'_, [u8]>) -> Result<String, Fault> {
    let fits = |size: usize| check_file_size(size as u64);
    fits(bytes.len())?;
    let text = transcode(bytes)?;
    fits(text.len())?;
    check_lines(&text)?;
    escape_in_json(normalize_lines(text), fits)
}

/// The same, of any size.
pub(super) fn to_text(bytes: Cow<'_, [u8]>) -> Result<String, Fault> {
    escape_in_json(normalize_lines(transcode(bytes)?), |_| Ok(()))
}

/// Is asked before a text grows to this many bytes.
type Fits = fn(usize) -> Result<(), Fault>;

/// UTF-8, unless a byte order mark says UTF-16.
fn transcode(bytes: Cow<'_, [u8]>) -> Result<String, Fault> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let refuse = |at: usize, cause: String| Err(Fault::new(line_at(text.as_bytes(), at), cause));
    if let Some(at) = text.find('\0') {
        let causes = "the file is UTF-16 without a byte order mark, UTF-32, compressed or not text";
        return refuse(at, format!("a NUL byte, so {causes}; save it as UTF-8"));
    }
    match text
        .find(char::REPLACEMENT_CHARACTER)
        .filter(|_| is_malformed)
    {
        Some(at) => refuse(
            at,
            format!(
                "a byte that is not {}; save the file as UTF-8",
                encoding.name()
            ),
        ),
        None => Ok(text.into_owned()),
    }
}

fn normalize_lines(mut text: String) -> String {
    // Files that were joined have byte order marks further down, too.
    for (from, to) in [("\r\n", "\n"), ("\r", "\n"), ("\n\u{feff}", "\n")] {
        if text.contains(from) {
            text = text.replace(from, to);
        }
    }
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    // DOS tools end a file with Ctrl-Z.
    text.truncate(text.trim_end_matches('\u{1a}').len());
    text
}

/// JSON strings may hold characters raw that YAML allows only as escapes.
fn escape_in_json(text: String, fits: Fits) -> Result<String, Fault> {
    let is_json_only = |c: &char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    let is_json = || {
        serde_json::Deserializer::from_str(&text)
            .into_iter::<IgnoredAny>()
            .all(|value| value.is_ok())
    };
    // Nearly every text lacks their first bytes, which is quick to see.
    let may_have_any = [0x7f, 0xc2, 0xef]
        .iter()
        .any(|first| text.as_bytes().contains(first));
    if !may_have_any || !is_json() {
        return Ok(text);
    }
    let growth: usize = text
        .chars()
        .filter(is_json_only)
        .map(|c| r"\u0000".len() - c.len_utf8())
        .sum();
    if growth == 0 {
        return Ok(text);
    }
    fits(text.len() + growth)?;
    let mut escaped = String::with_capacity(text.len() + growth);
    for c in text.chars() {
        if is_json_only(&c) {
            push_escape(&mut escaped, c)
        } else {
            escaped.push(c)
        }
    }
    Ok(escaped)
}

pub(super) fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes
        .iter()
        .take(offset)
        .filter(|byte| **byte == b'\n')
        .count()
}
