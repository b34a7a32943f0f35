//! Holds the events of the YAML parser to the limits, and keeps none of their values.

use std::collections::BTreeMap;

use granit_parser::Event;

use super::limits::{Budget, Size};

#[derive(Default)]
pub(super) struct Meter {
    open: Vec<Open>,
    anchors: BTreeMap<usize, Measured>,
    budget: Budget,
}

#[derive(Clone, Copy)]
struct Measured {
    size: Size,
    /// It is a map that looks like an object.
    is_named: bool,
}

/// A collection whose end has not come yet.
struct Open {
    so_far: Measured,
    anchor: usize,
    next: Next,
}

#[derive(Clone, Copy)]
enum Next {
    Item { follows_an_object: bool },
    Key,
    Value { of_items: bool },
}

impl Meter {
    pub(super) fn values(&self) -> usize {
        self.budget.values()
    }

    pub(super) fn take(&mut self, event: &Event<'_>) -> Result<(), String> {
        if event.is_node() && self.is_at_list_item() {
            self.budget.start_object();
        }
        match event {
            Event::DocumentStart { .. } => {
                self.anchors.clear();
                self.budget.start_document()
            }
            Event::Scalar {
                value: text,
                anchor_id,
                ..
            } => {
                let size = Size::of_one(text.len());
                self.budget.spell(size, self.open.len())?;
                self.finish(
                    Measured {
                        size,
                        is_named: false,
                    },
                    *anchor_id,
                    text,
                )
            }
            Event::Alias { anchor_id, .. } => {
                let copy = *self.anchors.get(anchor_id).ok_or(INSIDE_ITS_ANCHOR)?;
                self.budget.copy(copy.size)?;
                self.budget.place(copy.size, self.open.len())?;
                self.finish(copy, 0, "")
            }
            Event::SequenceStart { anchor_id, .. } => self.begin(
                Next::Item {
                    follows_an_object: false,
                },
                *anchor_id,
            ),
            Event::MappingStart { anchor_id, .. } => self.begin(Next::Key, *anchor_id),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match self.open.pop() {
                Some(Open { so_far, anchor, .. }) => self.finish(so_far, anchor, ""),
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// Each item of a list has the limits of an object to itself.
    fn is_at_list_item(&self) -> bool {
        match self.open.as_slice() {
            [list]
            | [
                Open {
                    next: Next::Value { of_items: true },
                    ..
                },
                list,
            ] => {
                matches!(
                    list.next,
                    Next::Item {
                        follows_an_object: true
                    }
                )
            }
            _ => false,
        }
    }

    fn begin(&mut self, next: Next, anchor: usize) -> Result<(), String> {
        let size = Size::of_one(0);
        self.budget.spell(size, self.open.len())?;
        self.open.push(Open {
            so_far: Measured {
                size,
                is_named: false,
            },
            anchor,
            next,
        });
        Ok(())
    }

    /// `text` is that of a scalar.
    fn finish(&mut self, node: Measured, anchor: usize, text: &str) -> Result<(), String> {
        if anchor != 0 {
            self.budget.copy(node.size)?;
            self.anchors.insert(anchor, node);
        }
        let Some(parent) = self.open.last_mut() else {
            return Ok(());
        };
        parent.so_far.size.hold(node.size);
        parent.next = match parent.next {
            Next::Item { .. } => Next::Item {
                follows_an_object: node.is_named,
            },
            Next::Key => {
                // A merge may bring the metadata.
                parent.so_far.is_named |= matches!(text, "metadata" | "id" | "<<");
                Next::Value {
                    of_items: text == "items",
                }
            }
            Next::Value { .. } => Next::Key,
        };
        Ok(())
    }
}

pub(super) const INSIDE_ITS_ANCHOR: &str = "an alias stands inside its own anchor";
