//! What a pass read and wrote, by name. No content of an object gets here.

use std::any::TypeId;
use std::fmt;

use trimtab_core::backend::{Action, Patch, Write};
use trimtab_core::resource::{Key, Kind, Selector};

use super::pass;

/// Further reads, and further writes, are only counted.
const MOST_NOTED: usize = 32;

/// A part of a kind.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Read {
    Object(Key),
    All,
    /// In this namespace.
    Selected(String, Selector),
    Indexed(TypeId, String),
}

#[derive(Default)]
pub(crate) struct Trace {
    pub(crate) reads: Noted<(Kind, Read)>,
    pub(crate) writes: Noted<Sent>,
}

pub(crate) struct Noted<T> {
    first: Vec<T>,
    more: usize,
}

pub(crate) struct Sent {
    verb: &'static str,
    kind: Kind,
    subresource: Option<String>,
    key: Key,
}

impl<T> Default for Noted<T> {
    fn default() -> Self {
        Self {
            first: Vec::new(),
            more: 0,
        }
    }
}

impl<T> Noted<T> {
    fn push(&mut self, item: impl FnOnce() -> T) {
        match self.first.len() {
            MOST_NOTED => self.more += 1,
            _ => self.first.push(item()),
        }
    }

    pub(crate) fn lines(&self, show: impl Fn(&T) -> String) -> Vec<String> {
        let more = (self.more > 0).then(|| format!("and {} more", self.more));
        self.first.iter().map(show).chain(more).collect()
    }
}

pub(crate) fn note_read(kind: &Kind, read: impl FnOnce() -> Read) {
    pass::with_current(|pass| pass.trace.lock().reads.push(|| (kind.clone(), read())));
}

pub(super) fn note_write(write: &Write) {
    let verb = match write.action {
        Action::Create(_) => "create",
        Action::Patch(Patch::Apply { .. }) => "apply",
        Action::Replace(_) | Action::Patch(_) => "update",
        Action::Delete(_) => "delete",
    };
    note_sent(verb, &write.kind, write.subresource.as_deref(), &write.key);
}

pub(super) fn note_sent(verb: &'static str, kind: &Kind, subresource: Option<&str>, key: &Key) {
    let sent = || Sent {
        verb,
        kind: kind.clone(),
        subresource: subresource.map(str::to_owned),
        key: key.clone(),
    };
    pass::with_current(|pass| pass.trace.lock().writes.push(sent));
}

impl fmt::Display for Read {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object(key) => write!(f, "{key}"),
            Self::All => f.write_str("*"),
            Self::Selected(namespace, labels) => {
                write!(f, "{}", Key::new(namespace, "*"))?;
                if labels.is_empty() {
                    Ok(())
                } else {
                    write!(f, " with {labels}")
                }
            }
            // An index may be over a Secret's data.
            Self::Indexed(..) => f.write_str("by an index"),
        }
    }
}

impl fmt::Display for Sent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = self
            .subresource
            .as_ref()
            .map(|name| format!("/{name}"))
            .unwrap_or_default();
        write!(f, "{} {}{part} {}", self.verb, self.kind.name(), self.key)
    }
}
