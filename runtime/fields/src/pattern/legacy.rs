//! Reads a pattern that only the `regex` crate takes, such as `\u00e9` or `a{2000}`. Stored
//! definitions may hold one.

use std::sync::Arc;

use regex_syntax::hir::{self, Hir, HirKind, Look};

use super::class::{Class, Part, ranges_of};
use super::tree::{Assertion, Tree};

pub(super) fn parse(text: &str) -> Option<Tree> {
    let mut translated = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            Some('d') => translated += "[[:digit:]]",
            Some('D') => translated += "[[:^digit:]]",
            Some('s') => translated += "[[:space:]]",
            Some('S') => translated += "[[:^space:]]",
            Some('w') => translated += "[[:word:]]",
            Some('W') => translated += "[[:^word:]]",
            Some(angle @ ('<' | '>')) => translated.push(angle),
            escaped => translated.extend(std::iter::once(character).chain(escaped)),
        }
    }
    regex_syntax::parse(&translated).ok().as_ref().map(tree)
}

fn tree(hir: &Hir) -> Tree {
    let class = |part| Tree::Class(Arc::new(Class::of(part, false)));
    match hir.kind() {
        HirKind::Empty => Tree::Sequence(Vec::new()),
        HirKind::Literal(text) => Tree::Sequence(
            String::from_utf8_lossy(&text.0)
                .chars()
                .map(Tree::Char)
                .collect(),
        ),
        HirKind::Class(hir::Class::Unicode(ranges)) => class(Part {
            ranges: ranges_of(ranges),
            negated: false,
        }),
        HirKind::Class(hir::Class::Bytes(ranges)) => class(Part::new(
            ranges
                .iter()
                .map(|range| (range.start().into(), range.end().into())),
            false,
        )),
        HirKind::Look(look) => Tree::Assert(assertion(*look)),
        HirKind::Repetition(repeat) => Tree::Repeat {
            inner: Box::new(tree(&repeat.sub)),
            min: repeat.min as usize,
            max: repeat.max.map(|max| max as usize),
            greedy: repeat.greedy,
        },
        HirKind::Capture(group) => tree(&group.sub),
        HirKind::Concat(parts) => Tree::Sequence(parts.iter().map(tree).collect()),
        HirKind::Alternation(parts) => Tree::Choice(parts.iter().map(tree).collect()),
    }
}

fn assertion(look: Look) -> Assertion {
    match look {
        Look::Start => Assertion::TextStart,
        Look::End => Assertion::TextEnd,
        Look::StartLF | Look::StartCRLF => Assertion::LineStart,
        Look::EndLF | Look::EndCRLF => Assertion::LineEnd,
        Look::WordAscii | Look::WordUnicode => Assertion::WordBoundary,
        Look::WordAsciiNegate | Look::WordUnicodeNegate => Assertion::NoWordBoundary,
        Look::WordStartAscii
        | Look::WordStartUnicode
        | Look::WordStartHalfAscii
        | Look::WordStartHalfUnicode => Assertion::WordStart,
        _ => Assertion::WordEnd,
    }
}
