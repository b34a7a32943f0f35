//! The name of an object within its kind.

use std::fmt;
use std::sync::Arc;

/// The namespace and name of an object. It prints as `namespace/name`, or `name` without a
/// namespace.
///
/// Keys sort as they print, which is the order of a store. They are cheap to clone.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    text: Arc<str>,
    // Kept apart from the text, so that a name with a slash cannot pose as a namespace.
    name_start: usize,
}

impl Key {
    /// The key of an object in a namespace. An empty namespace is none.
    pub fn new(namespace: &str, name: &str) -> Self {
        match namespace {
            "" => Self::cluster(name),
            _ => Self {
                text: [namespace, name].join("/").into(),
                name_start: namespace.len() + 1,
            },
        }
    }

    /// The key of an object that has no namespace.
    pub fn cluster(name: &str) -> Self {
        Self {
            text: name.into(),
            name_start: 0,
        }
    }

    /// The namespace, or `""`.
    pub fn namespace(&self) -> &str {
        &self.text[..self.name_start.saturating_sub(1)]
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.text[self.name_start..]
    }

    /// The key of another object in the same namespace.
    #[must_use]
    pub fn sibling(&self, name: &str) -> Self {
        Self::new(self.namespace(), name)
    }

    /// The key as it prints.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

/// Reads `namespace/name` or `name`.
impl From<&str> for Key {
    fn from(text: &str) -> Self {
        let (namespace, name) = text.split_once('/').unwrap_or(("", text));
        Self::new(namespace, name)
    }
}

impl From<&Key> for Key {
    fn from(key: &Key) -> Self {
        key.clone()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}
