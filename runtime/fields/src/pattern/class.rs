//! Classes of characters. A class refers to Unicode's tables and never merges or copies them.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use regex_syntax::hir::{self, ClassUnicode, ClassUnicodeRange, HirKind};

/// In order, and apart from each other.
pub(super) type Ranges = Arc<[(char, char)]>;

pub(super) struct Class {
    pub(super) parts: Vec<Part>,
    pub(super) negated: bool,
    pub(super) ignores_case: bool,
}

pub(super) struct Part {
    pub(super) ranges: Ranges,
    pub(super) negated: bool,
}

impl Class {
    pub(super) fn of(part: Part, ignores_case: bool) -> Self {
        Self {
            parts: vec![part],
            negated: false,
            ignores_case,
        }
    }

    /// `cases` is what [`cases_of`] gives for the character.
    pub(super) fn contains(&self, character: char, cases: &[char]) -> bool {
        let candidates = if self.ignores_case {
            cases
        } else {
            &[character]
        };
        self.negated
            != self
                .parts
                .iter()
                .any(|part| part.negated != candidates.iter().any(|each| part.has(*each)))
    }
}

impl Part {
    pub(super) fn new(ranges: impl IntoIterator<Item = (char, char)>, negated: bool) -> Self {
        let ranges = ranges
            .into_iter()
            .map(|(first, last)| ClassUnicodeRange::new(first, last));
        Self {
            ranges: ranges_of(&ClassUnicode::new(ranges)),
            negated,
        }
    }

    /// `\d`, `\s`, `\w` and their opposites, which know only ASCII.
    pub(super) fn perl(letter: char) -> Option<Self> {
        let pairs = match letter.to_ascii_lowercase() {
            'd' => "09",
            's' => "\t\n\x0c\r  ",
            'w' => "09AZ__az",
            _ => return None,
        };
        Some(Self::ascii(pairs, letter.is_ascii_uppercase()))
    }

    pub(super) fn posix(name: &str) -> Option<Self> {
        let pairs = match name.strip_prefix('^').unwrap_or(name) {
            "alnum" => "09AZaz",
            "alpha" => "AZaz",
            "ascii" => "\0\x7f",
            "blank" => "\t\t  ",
            "cntrl" => "\0\x1f\x7f\x7f",
            "digit" => "09",
            "graph" => "!~",
            "lower" => "az",
            "print" => " ~",
            "punct" => "!/:@[`{~",
            "space" => "\t\r  ",
            "upper" => "AZ",
            "word" => "09AZ__az",
            "xdigit" => "09AFaf",
            _ => return None,
        };
        Some(Self::ascii(pairs, name.starts_with('^')))
    }

    /// A general category such as `Lu`, a script such as `Greek`, or `Any`.
    pub(super) fn unicode(name: &str, negated: bool) -> Option<Self> {
        static TABLES: Mutex<BTreeMap<String, Ranges>> = Mutex::new(BTreeMap::new());
        // Unicode's names are compared loosely. One spelling for each keeps the number of tables
        // small.
        let key = name.replace(['_', ' ', '-'], "").to_ascii_lowercase();
        if !key.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return None;
        }
        let mut tables = TABLES.lock();
        if !tables.contains_key(&key) {
            let find = |property| match regex_syntax::parse(&format!(r"\p{{{property}={key}}}"))
                .ok()?
                .into_kind()
            {
                HirKind::Class(hir::Class::Unicode(class)) => Some(ranges_of(&class)),
                HirKind::Literal(only) => Some(
                    str::from_utf8(&only.0)
                        .ok()?
                        .chars()
                        .map(|it| (it, it))
                        .collect(),
                ),
                _ => None,
            };
            // No string holds a surrogate.
            let ranges = if key == "cs" {
                Ranges::default()
            } else {
                find("gc").or_else(|| find("sc"))?
            };
            tables.insert(key.clone(), ranges);
        }
        Some(Self {
            ranges: tables.get(&key)?.clone(),
            negated,
        })
    }

    fn ascii(pairs: &str, negated: bool) -> Self {
        Self {
            ranges: pairs
                .chars()
                .step_by(2)
                .zip(pairs.chars().skip(1).step_by(2))
                .collect(),
            negated,
        }
    }

    fn has(&self, character: char) -> bool {
        let index = self.ranges.partition_point(|(_, last)| *last < character);
        self.ranges
            .get(index)
            .is_some_and(|(first, _)| *first <= character)
    }
}

pub(super) fn ranges_of(class: &ClassUnicode) -> Ranges {
    class
        .iter()
        .map(|range| (range.start(), range.end()))
        .collect()
}

/// The character in all its cases.
pub(super) fn cases_of(character: char, cases: &mut Vec<char>) {
    cases.clear();
    // Of ASCII, only these two have a third form: the Kelvin sign and the long s.
    if character.is_ascii() && !matches!(character.to_ascii_lowercase(), 'k' | 's') {
        return cases.extend([
            character.to_ascii_lowercase(),
            character.to_ascii_uppercase(),
        ]);
    }
    let mut class = ClassUnicode::new([ClassUnicodeRange::new(character, character)]);
    class.case_fold_simple();
    cases.extend(class.iter().flat_map(|range| range.start()..=range.end()));
}
