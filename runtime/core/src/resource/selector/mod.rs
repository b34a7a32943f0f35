//! Label and field selectors. One that exists is valid, so a mistake can never match everything.

mod fields;
mod labels;
mod structured;
#[cfg(test)]
mod tests;
#[doc(hidden)]
pub mod typed;

pub use fields::FieldSelector;
pub use labels::Selector;
pub use structured::{LabelSelector, Requirement};

use super::violation::{MAX_FIELD_BYTES, clipped};

/// Each term of a query is tested against each object.
const MAX_TERMS: usize = 1000;

/// A selector that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid selector {text:?}: {problem}")]
pub struct SelectorError {
    text: String,
    problem: String,
}

impl SelectorError {
    fn new(text: &str, problem: impl Into<String>) -> Self {
        Self {
            text: clipped(text, MAX_FIELD_BYTES),
            problem: problem.into(),
        }
    }

    fn too_many_terms() -> Self {
        Self::new("...", format!("it has more than {MAX_TERMS} terms"))
    }
}
