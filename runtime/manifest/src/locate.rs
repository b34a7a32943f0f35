//! Finds the line of a field in the text of a document.

use granit_parser::{Event, ScalarStyle, Span};

use super::events::parser;

/// Where a field stands.
pub struct Location {
    pub line: usize,
    /// The value as it was typed, if the field was found and is a scalar without quotes.
    pub unquoted: Option<String>,
}

/// Follows a path such as `spec.ports[0].name` or `metadata.labels[a.b/c]` as far as the first
/// document has it.
pub(super) fn find(text: &str, path: &str) -> Location {
    let mut events = parser(text).map_while(Result::ok);
    let Some((mut node, span)) = events.find(|(event, _)| event.is_node()) else {
        return Location {
            line: 1,
            unquoted: None,
        };
    };
    let (mut line, mut rest) = (span.start.line(), path);
    loop {
        rest = rest.trim_start_matches('.');
        let step = match node {
            Event::Scalar {
                value,
                style: ScalarStyle::Plain { .. },
                ..
            } if rest.is_empty() => {
                return Location {
                    line,
                    unquoted: Some(value.into_owned()),
                };
            }
            _ if rest.is_empty() => None,
            Event::MappingStart { .. } => enter_mapping(&mut events, rest),
            Event::SequenceStart { .. } => enter_sequence(&mut events, rest),
            _ => None,
        };
        match step {
            Some(step) => (node, line, rest) = step,
            None => {
                return Location {
                    line,
                    unquoted: None,
                };
            }
        }
    }
}

/// The first event of a child, its line, and what is left of the path.
type Step<'t, 'p> = Option<(Event<'t>, usize, &'p str)>;

fn enter_mapping<'t, 'p>(
    events: &mut impl Iterator<Item = (Event<'t>, Span)>,
    path: &'p str,
) -> Step<'t, 'p> {
    loop {
        let (key, span) = events.next().filter(|(key, _)| key.is_node())?;
        skip(&key, events);
        let (value, _) = events.next()?;
        let rest = key.scalar().and_then(|(key, _)| after_key(path, key));
        // Keys may hold dots, so `app` with a plain value is not the way to
        // `app.kubernetes.io/name`.
        match rest.filter(|rest| rest.is_empty() || value.scalar().is_none()) {
            Some(rest) => return Some((value, span.start.line(), rest)),
            None => skip(&value, events),
        }
    }
}

fn after_key<'p>(path: &'p str, key: &str) -> Option<&'p str> {
    match path.strip_prefix('[') {
        Some(inner) => inner
            .trim_start_matches('"')
            .strip_prefix(key)?
            .trim_start_matches('"')
            .strip_prefix(']'),
        None => path
            .strip_prefix(key)
            .filter(|rest| rest.is_empty() || rest.starts_with(['.', '['])),
    }
}

fn enter_sequence<'t, 'p>(
    events: &mut impl Iterator<Item = (Event<'t>, Span)>,
    path: &'p str,
) -> Step<'t, 'p> {
    let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
    for _ in 0..index.parse::<usize>().ok()? {
        let (item, _) = events.next().filter(|(item, _)| item.is_node())?;
        skip(&item, events);
    }
    let (item, span) = events.next().filter(|(item, _)| item.is_node())?;
    Some((item, span.start.line(), rest))
}

/// Passes over the rest of the node that began with `first`.
fn skip<'t>(first: &Event<'t>, events: &mut impl Iterator<Item = (Event<'t>, Span)>) {
    let nesting = |event: &Event<'_>| match event {
        Event::MappingStart { .. } | Event::SequenceStart { .. } => 1,
        Event::MappingEnd { .. } | Event::SequenceEnd { .. } => -1,
        _ => 0,
    };
    let mut depth = nesting(first);
    while depth > 0
        && let Some((event, _)) = events.next()
    {
        depth += nesting(&event);
    }
}
