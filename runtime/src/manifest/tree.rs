//! Builds values from the events of the YAML parser. JSON is read as the YAML that it is.

use std::collections::BTreeMap;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, StrInput};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::encoding::line_at;
use super::limits::{Budget, Size};
use super::{Fault, scalar, syntax};

pub(super) struct Document {
    pub(super) value: Value,
    pub(super) bytes: Range<usize>,
    pub(super) first_line: usize,
}

/// The documents of a text that are not empty.
pub(super) fn documents(text: &str) -> Result<Vec<Document>, Fault> {
    let mut builder = Builder::default();
    let (mut start, mut first_line) = (0, 1);
    for end in json_boundaries(text).into_iter().chain([text.len()]) {
        let part = text.get(start..end).unwrap_or_default();
        builder.read(part, start, first_line)?;
        (start, first_line) = (end, first_line + line_at(part.as_bytes(), part.len()) - 1);
    }
    Ok(builder.documents)
}

pub(super) fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! { emit_comments: false, block_scalar_eof_without_line_feed: true };
    Parser::new_from_str_with_options(text, options)
}

/// Where one JSON object ends and another follows with no `---` between them, as in JSON Lines.
fn json_boundaries(text: &str) -> Vec<usize> {
    let object_at = |offset| text.get(offset..).is_some_and(|rest: &str| rest.trim_start().starts_with('{'));
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut boundaries = Vec::new();
    while object_at(stream.byte_offset()) && matches!(stream.next(), Some(Ok(_))) && object_at(stream.byte_offset()) {
        boundaries.push(stream.byte_offset());
    }
    boundaries
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchors: BTreeMap<usize, (Value, Size)>,
    budget: Budget,
    root: Value,
    documents: Vec<Document>,
}

/// A collection whose end has not come yet.
struct Open {
    content: Content,
    anchor: usize,
    size: Size,
}

enum Content {
    Sequence(Vec<Value>),
    Mapping { own: Map<String, Value>, merged: Map<String, Value>, next: Slot },
}

/// What the next value in a mapping is.
#[derive(Default)]
enum Slot {
    #[default]
    Key,
    ValueOf(String),
    Merge,
}

impl Builder {
    fn read(&mut self, text: &str, offset: usize, first_line: usize) -> Result<(), Fault> {
        let mut start = (offset, first_line);
        for event in parser(text) {
            let (event, span) = event.map_err(|error| syntax::fault(&error, text, first_line))?;
            let line = span.start.line() + first_line - 1;
            match event {
                Event::DocumentStart { .. } => {
                    let at = span.start.byte_offset().unwrap_or(0);
                    // With its indentation, so that the document reads the same on its own.
                    let line_start = text.get(..at).and_then(|before| before.rfind('\n')).map_or(0, |end| end + 1);
                    start = (offset + line_start, line);
                    self.anchors.clear();
                    self.budget.start_object();
                }
                Event::DocumentEnd { .. } if !self.root.is_null() => {
                    let bytes = start.0..offset + text.len();
                    self.documents.push(Document { value: self.root.take(), bytes, first_line: start.1 });
                }
                event => self.take(event).map_err(|cause| Fault::new(line, cause))?,
            }
        }
        Ok(())
    }

    fn take(&mut self, event: Event<'_>) -> Result<(), String> {
        if event.is_node() && self.is_at_list_item() {
            self.budget.start_object();
        }
        if let Some(tag) = event.tag().filter(|tag| tag.suffix_in_namespace(STANDARD_TAGS).is_none()) {
            return Err(format!("the tag {} is not known; quote a text that starts with `!`", tag.original()));
        }
        match event {
            Event::Scalar { value: text, style, anchor_id, tag, .. } => {
                let (size, quoted) = (Size::of_one(text.len()), !matches!(style, ScalarStyle::Plain { .. }));
                self.budget.spell(size, self.open.len())?;
                if let Some(next @ Slot::Key) = self.slot().filter(|_| !quoted && text == "<<") {
                    *next = Slot::Merge;
                    return Ok(());
                }
                let tag = tag.as_ref().and_then(|tag| tag.suffix_in_namespace(STANDARD_TAGS));
                self.finish(scalar::value(&text, quoted, tag.as_deref())?, size, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let (value, size) = self.anchors.get(&anchor_id).ok_or("an alias stands inside its own anchor")?;
                self.budget.copy(*size)?;
                self.budget.place(*size, self.open.len())?;
                self.finish(value.clone(), *size, 0)
            }
            Event::SequenceStart { anchor_id, .. } => self.begin(Content::Sequence(Vec::new()), anchor_id),
            Event::MappingStart { anchor_id, .. } => {
                self.begin(Content::Mapping { own: Map::new(), merged: Map::new(), next: Slot::Key }, anchor_id)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match self.open.pop() {
                Some(Open { content, anchor, size }) => self.finish(content.into_value(), size, anchor),
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// Each item of a list has the limits of an object to itself.
    fn is_at_list_item(&self) -> bool {
        use Content::{Mapping, Sequence};
        match self.open.as_slice() {
            [Open { content: Sequence(items), .. }] => items.last().is_some_and(is_named),
            [Open { content: Mapping { next: Slot::ValueOf(key), .. }, .. }, Open { content: Sequence(items), .. }] => {
                key == "items" && items.last().is_some_and(is_named)
            }
            _ => false,
        }
    }

    fn slot(&mut self) -> Option<&mut Slot> {
        match &mut self.open.last_mut()?.content {
            Content::Mapping { next, .. } => Some(next),
            Content::Sequence(_) => None,
        }
    }

    fn begin(&mut self, content: Content, anchor: usize) -> Result<(), String> {
        let size = Size::of_one(0);
        self.budget.spell(size, self.open.len())?;
        self.open.push(Open { content, anchor, size });
        Ok(())
    }

    fn finish(&mut self, value: Value, size: Size, anchor: usize) -> Result<(), String> {
        if anchor != 0 {
            self.budget.copy(size)?;
            self.anchors.insert(anchor, (value.clone(), size));
        }
        let Some(parent) = self.open.last_mut() else {
            self.root = value;
            return Ok(());
        };
        parent.size.hold(size);
        parent.content.push(value)
    }
}

const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

fn is_named(item: &Value) -> bool {
    ["metadata", "id"].into_iter().any(|key| item.get(key).is_some())
}

impl Content {
    fn push(&mut self, value: Value) -> Result<(), String> {
        match self {
            Self::Sequence(items) => items.push(value),
            Self::Mapping { own, merged, next } => match std::mem::take(next) {
                Slot::Key => *next = Slot::ValueOf(new_key(value, own)?),
                Slot::ValueOf(key) => drop(own.insert(key, value)),
                Slot::Merge => merge(value, merged)?,
            },
        }
        Ok(())
    }

    fn into_value(self) -> Value {
        match self {
            Self::Sequence(items) => items.into(),
            Self::Mapping { mut own, merged, .. } => {
                fill(&mut own, merged);
                own.into()
            }
        }
    }
}

fn new_key(key: Value, siblings: &Map<String, Value>) -> Result<String, String> {
    let key = match key {
        Value::String(key) => key,
        Value::Bool(_) | Value::Number(_) => key.to_string(),
        Value::Null => return Err("a key is empty or null; quote it if it is text".into()),
        Value::Array(_) | Value::Object(_) => {
            return Err("a key is a list or a map; if `{{ }}` is a template, render it first or quote it".into());
        }
    };
    if siblings.contains_key(&key) {
        let hint = if matches!(&*key, "apiVersion" | "kind") { "put `---` between objects" } else { "remove one" };
        return Err(format!("duplicate key {key:?}; {hint}"));
    }
    Ok(key)
}

fn merge(value: Value, merged: &mut Map<String, Value>) -> Result<(), String> {
    match value {
        Value::Object(map) => fill(merged, map),
        Value::Array(maps) => return maps.into_iter().try_for_each(|map| merge(map, merged)),
        _ => return Err("`<<` takes a map or a list of maps".into()),
    }
    Ok(())
}

fn fill(map: &mut Map<String, Value>, defaults: Map<String, Value>) {
    for (key, value) in defaults {
        map.entry(key).or_insert(value);
    }
}
