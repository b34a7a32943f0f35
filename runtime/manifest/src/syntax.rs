//! From what the parser trips over to what the writer did.

use granit_parser::{ErrorKind, ScanError};

use super::Fault;
use super::limits::too_deep;

pub(super) const SPECIAL_SPACES: [char; 3] = ['\u{a0}', '\u{200b}', '\u{3000}'];
pub(super) const SPECIAL_SPACE: &str =
    "a no-break or other special space, as pasted from a web page; use plain spaces";

/// `text` begins at `first_line` of its file.
pub(super) fn fault(error: &ScanError, text: &str, first_line: usize) -> Fault {
    let (line, column) = (error.marker().line().max(1), error.marker().col() + 1);
    let is_json = text.trim_start().starts_with(['{', '[']);
    // The parser may notice a mistake a line or two late, or blame the value that began before it.
    let first = line.saturating_sub(2).max(1);
    let around: Vec<_> = text.lines().skip(first - 1).take(4).collect();
    let mut near = [line, line - 1, line + 1, line.saturating_sub(2)].into_iter();
    let slip =
        near.find_map(|line| Some((line, slip(around.get(line.checked_sub(first)?)?, is_json)?)));
    let (line, cause) = match (error.kind(), slip) {
        (ErrorKind::RecursionLimitExceeded, _) => (line, too_deep()),
        (_, Some((line, cause))) => (line, cause.to_owned()),
        _ => (line, format!("{} (column {column})", error.info())),
    };
    Fault::new(line + first_line - 1, cause)
}

fn slip(line: &str, is_json: bool) -> Option<&'static str> {
    let after_key = line.split_once(':').map_or("", |(_, rest)| rest);
    if !is_json && line.trim_start_matches(' ').starts_with('\t') {
        Some("a tab in the indentation; YAML is indented with spaces")
    } else if line.starts_with("```") {
        Some("a Markdown code fence; remove it")
    } else if ["//", "/*"]
        .iter()
        .any(|start| line.trim_start().starts_with(start))
    {
        Some("a comment must start with `#`")
    } else {
        after_key
            .starts_with(SPECIAL_SPACES)
            .then_some(SPECIAL_SPACE)
    }
}
