//! A parsed pattern.

use std::sync::Arc;

use super::class::Class;

pub(super) enum Tree {
    Char(char),
    Class(Arc<Class>),
    Assert(Assertion),
    Sequence(Vec<Tree>),
    /// In order of preference.
    Choice(Vec<Tree>),
    Repeat {
        inner: Box<Tree>,
        min: usize,
        max: Option<usize>,
        greedy: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Assertion {
    TextStart,
    TextEnd,
    LineStart,
    LineEnd,
    WordBoundary,
    NoWordBoundary,
    WordStart,
    WordEnd,
}

impl Tree {
    /// At least as many as its instructions.
    pub(super) fn size(&self) -> usize {
        let sum = |parts: &[Self]| parts.iter().map(Self::size).fold(1, usize::saturating_add);
        match self {
            Self::Char(_) | Self::Class(_) | Self::Assert(_) => 1,
            Self::Sequence(parts) => sum(parts),
            Self::Choice(parts) => sum(parts).saturating_add(2 * parts.len()),
            Self::Repeat {
                inner, min, max, ..
            } => inner
                .size()
                .saturating_add(1)
                .saturating_mul(max.unwrap_or(*min).max(1))
                .saturating_add(1),
        }
    }
}

impl Assertion {
    pub(super) fn holds(self, text: &[u8], at: usize) -> bool {
        let (before, after) = (text[..at].last(), text.get(at));
        let is_word = |byte: Option<&u8>| {
            byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        };
        match self {
            Self::TextStart => before.is_none(),
            Self::TextEnd => after.is_none(),
            Self::LineStart => before.is_none_or(|byte| *byte == b'\n'),
            Self::LineEnd => after.is_none_or(|byte| *byte == b'\n'),
            Self::WordBoundary => is_word(before) != is_word(after),
            Self::NoWordBoundary => is_word(before) == is_word(after),
            Self::WordStart => !is_word(before) && is_word(after),
            Self::WordEnd => is_word(before) && !is_word(after),
        }
    }
}
