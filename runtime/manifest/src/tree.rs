//! Builds values from the events of the YAML parser.

use std::collections::BTreeMap;

use granit_parser::{Event, ScalarStyle};
use serde_json::{Map, Value};

use super::events::{self, Place};
use super::meter::{INSIDE_ITS_ANCHOR, Meter};
use super::{Fault, scalar};

/// A value can take a hundred times the memory of its text. So a file with more than these is first
/// measured to its end, and then read again.
const BUILT_ON_TRUST: usize = 150_000;

/// The documents of a text that are not empty.
pub(super) fn documents(text: &str) -> Result<Vec<(Value, Place)>, Fault> {
    let (mut meter, mut builder) = (Meter::default(), Some(Builder::default()));
    events::each(text, |event, place| {
        meter.take(&event)?;
        builder.take_if(|_| meter.values() > BUILT_ON_TRUST);
        builder
            .as_mut()
            .map_or(Ok(()), |builder| builder.take(event, place))
    })?;
    if let Some(builder) = builder {
        return Ok(builder.documents);
    }
    let mut builder = Builder::default();
    events::each(text, |event, place| builder.take(event, place))?;
    Ok(builder.documents)
}

#[derive(Default)]
struct Builder {
    /// The collections whose end has not come yet, with their anchors.
    open: Vec<(Content, usize)>,
    anchors: BTreeMap<usize, Value>,
    root: Value,
    documents: Vec<(Value, Place)>,
}

enum Content {
    Sequence(Vec<Value>),
    Mapping {
        own: Map<String, Value>,
        merged: Map<String, Value>,
        next: Slot,
    },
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
    fn take(&mut self, event: Event<'_>, place: &Place) -> Result<(), String> {
        if let Some(tag) = event
            .tag()
            .filter(|tag| tag.suffix_in_namespace(STANDARD_TAGS).is_none())
        {
            return Err(format!(
                "the tag {} is not known; quote a text that starts with `!`",
                tag.original()
            ));
        }
        match event {
            Event::DocumentStart { .. } => self.anchors.clear(),
            Event::DocumentEnd { .. } if !self.root.is_null() => {
                self.documents.push((self.root.take(), place.clone()))
            }
            Event::Scalar {
                value: text,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let quoted = !matches!(style, ScalarStyle::Plain { .. });
                if let Some(next @ Slot::Key) = self.slot().filter(|_| !quoted && text == "<<") {
                    *next = Slot::Merge;
                    return Ok(());
                }
                let tag = tag
                    .as_ref()
                    .and_then(|tag| tag.suffix_in_namespace(STANDARD_TAGS));
                self.finish(scalar::value(&text, quoted, tag.as_deref())?, anchor_id)?;
            }
            Event::Alias { anchor_id, .. } => {
                self.finish(
                    self.anchors
                        .get(&anchor_id)
                        .ok_or(INSIDE_ITS_ANCHOR)?
                        .clone(),
                    0,
                )?;
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.open.push((Content::Sequence(Vec::new()), anchor_id))
            }
            Event::MappingStart { anchor_id, .. } => {
                self.open.push((
                    Content::Mapping {
                        own: Map::new(),
                        merged: Map::new(),
                        next: Slot::Key,
                    },
                    anchor_id,
                ));
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                if let Some((content, anchor)) = self.open.pop() {
                    self.finish(content.into_value(), anchor)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn slot(&mut self) -> Option<&mut Slot> {
        match &mut self.open.last_mut()?.0 {
            Content::Mapping { next, .. } => Some(next),
            Content::Sequence(_) => None,
        }
    }

    fn finish(&mut self, value: Value, anchor: usize) -> Result<(), String> {
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        let Some((parent, _)) = self.open.last_mut() else {
            self.root = value;
            return Ok(());
        };
        parent.push(value)
    }
}

const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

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
            Self::Mapping {
                mut own, merged, ..
            } => {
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
            return Err(
                "a key is a list or a map; if `{{ }}` is a template, render it first or quote it"
                    .into(),
            );
        }
    };
    if siblings.contains_key(&key) {
        let hint = if matches!(&*key, "apiVersion" | "kind") {
            "put `---` between objects"
        } else {
            "remove one"
        };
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
