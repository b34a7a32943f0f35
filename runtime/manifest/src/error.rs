//! Why a file cannot be read, in words that are safe to print.

use std::borrow::Cow;
use std::fmt;

/// A file that cannot be read. It prints as `file:line: cause`.
#[derive(Clone, Debug)]
pub struct ManifestError {
    file: String,
    fault: Fault,
}

/// An error before the name of its file is known.
#[derive(Clone, Debug)]
pub(super) struct Fault {
    line: Option<usize>,
    cause: String,
}

impl Fault {
    pub(super) fn new(line: usize, cause: impl fmt::Display) -> Self {
        Self {
            line: Some(line),
            cause: cause.to_string(),
        }
    }

    pub(super) fn of_whole(cause: impl fmt::Display) -> Self {
        Self {
            line: None,
            cause: cause.to_string(),
        }
    }

    pub(super) fn in_file(self, file: impl fmt::Display) -> ManifestError {
        ManifestError {
            file: file.to_string(),
            fault: self,
        }
    }
}

impl fmt::Display for ManifestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, cause) = (printable(&self.file), printable(&self.fault.cause));
        match self.fault.line {
            Some(line) => write!(f, "{file}:{line}: {cause}"),
            None => write!(f, "{file}: {cause}"),
        }
    }
}

impl std::error::Error for ManifestError {}

/// Whether a character can move the cursor, start a line or turn the direction of text.
pub(super) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// One line of text for a terminal or a log. Control characters become `\uXXXX`, which is also
/// valid in JSON strings.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\n' => escaped.push_str("\\n"),
            '\t' => escaped.push_str("\\t"),
            c if is_unprintable(c) => push_escape(&mut escaped, c),
            c => escaped.push(c),
        }
    }
    escaped.into()
}

pub(super) fn push_escape(text: &mut String, c: char) {
    text.push_str("\\u");
    text.extend(
        [12, 8, 4, 0]
            .into_iter()
            .filter_map(|shift| char::from_digit(u32::from(c) >> shift & 15, 16)),
    );
}
