//! A text as the events of the YAML parser. JSON is read as the YAML that it is.

use std::ops::Range;

use granit_parser::{Event, Parser, StrInput};
use serde::de::IgnoredAny;

use super::encoding::line_at;
use super::{Fault, syntax};

/// Where a document stands. Its text begins with `bytes`, which may go on past its end.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub(super) bytes: Range<usize>,
    pub(super) first_line: usize,
}

pub(super) fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let options =
        granit_parser::options! { emit_comments: false, block_scalar_eof_without_line_feed: true };
    Parser::new_from_str_with_options(text, options)
}

/// Gives each event, with the place of its document, to `take`, whose error gets the event's line.
pub(super) fn each(
    text: &str,
    mut take: impl FnMut(Event<'_>, &Place) -> Result<(), String>,
) -> Result<(), Fault> {
    let (mut start, mut first_line, mut place) = (0, 1, Place::default());
    for end in json_boundaries(text).chain([text.len()]) {
        let part = text.get(start..end).unwrap_or_default();
        for event in parser(part) {
            let (event, span) = event.map_err(|error| syntax::fault(&error, part, first_line))?;
            let line = span.start.line() + first_line - 1;
            if let Event::DocumentStart { .. } = event {
                let at = span.start.byte_offset().unwrap_or(0);
                // With its indentation, so that the document reads the same on its own.
                let line_start = part
                    .get(..at)
                    .and_then(|before| before.rfind('\n'))
                    .map_or(0, |end| end + 1);
                place = Place {
                    bytes: start + line_start..end,
                    first_line: line,
                };
            }
            take(event, &place).map_err(|cause| Fault::new(line, cause))?;
        }
        (start, first_line) = (end, first_line + line_at(part.as_bytes(), part.len()) - 1);
    }
    Ok(())
}

/// Where one JSON object ends and another follows with no `---` between them, as in JSON Lines.
fn json_boundaries(text: &str) -> impl Iterator<Item = usize> {
    let object_at = |offset| {
        text.get(offset..)
            .is_some_and(|rest: &str| rest.trim_start().starts_with('{'))
    };
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    std::iter::from_fn(move || {
        let is_whole = object_at(stream.byte_offset()) && matches!(stream.next(), Some(Ok(_)));
        Some(stream.byte_offset()).filter(|end| is_whole && object_at(*end))
    })
}
