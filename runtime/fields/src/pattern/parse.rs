//! Reads the syntax of Go's `regexp`.

use std::sync::Arc;

use super::class::{Class, Part};
use super::tree::{Assertion, Tree};

/// Go's limit on a count, and on the product of nested counts.
const MAX_COUNT: usize = 1000;
const MAX_NESTING: usize = 250;

type Parsed<T> = Result<T, String>;

pub(super) fn parse(text: &str) -> Parsed<Tree> {
    let mut parser = Parser {
        rest: text,
        flags: Flags::default(),
        nesting: 0,
    };
    let tree = parser.choice()?;
    if !parser.rest.is_empty() {
        return Err("a ) closes nothing".into());
    }
    if count_of(&tree) > MAX_COUNT {
        return Err(format!(
            "it repeats a part over {MAX_COUNT} times; use maxLength instead"
        ));
    }
    Ok(tree)
}

fn count_of(tree: &Tree) -> usize {
    match tree {
        Tree::Sequence(parts) | Tree::Choice(parts) => {
            parts.iter().map(count_of).max().unwrap_or(1)
        }
        Tree::Repeat {
            inner, min, max, ..
        } => count_of(inner).saturating_mul(max.unwrap_or(*min).max(1)),
        _ => 1,
    }
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignores_case: bool,
    multi_line: bool,
    dot_matches_newline: bool,
    ungreedy: bool,
}

struct Parser<'a> {
    rest: &'a str,
    flags: Flags,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn next(&mut self) -> Parsed<char> {
        let mut characters = self.rest.chars();
        let next = characters
            .next()
            .ok_or("it ends inside a group, a class or an escape")?;
        self.rest = characters.as_str();
        Ok(next)
    }

    fn until(&mut self, end: &str) -> Parsed<&'a str> {
        let (inside, rest) = self
            .rest
            .split_once(end)
            .ok_or_else(|| format!("a {end} is missing"))?;
        self.rest = rest;
        Ok(inside)
    }

    fn choice(&mut self) -> Parsed<Tree> {
        let (mut choices, mut parts) = (Vec::new(), Vec::new());
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            if self.eat("|") {
                choices.push(Tree::Sequence(std::mem::take(&mut parts)));
            } else if self.eat("(") {
                self.group(&mut parts)?;
            } else if !self.repetition(&mut parts)? {
                self.atom(&mut parts)?;
            }
        }
        choices.push(Tree::Sequence(parts));
        Ok(if choices.len() == 1 {
            choices.remove(0)
        } else {
            Tree::Choice(choices)
        })
    }

    fn group(&mut self, parts: &mut Vec<Tree>) -> Parsed<()> {
        let outer = self.flags;
        if !self.group_head()? {
            return Ok(());
        }
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(format!("its groups are nested over {MAX_NESTING} deep"));
        }
        parts.push(self.choice()?);
        (self.flags, self.nesting) = (outer, self.nesting - 1);
        self.next().map(drop)
    }

    /// Reads a name or flags. `false` if there are only flags, which hold for the rest of the outer
    /// group.
    fn group_head(&mut self) -> Parsed<bool> {
        let unknown = || "Go knows no look-around, and no flags but i, m, s and U".to_owned();
        if self.eat("?P<") || self.eat("?<") {
            let name = self.until(">").map_err(|_| unknown())?;
            let is_word = !name.is_empty()
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            return if is_word { Ok(true) } else { Err(unknown()) };
        }
        if !self.eat("?") {
            return Ok(true);
        }
        let mut on = true;
        loop {
            match self.next()? {
                'i' => self.flags.ignores_case = on,
                'm' => self.flags.multi_line = on,
                's' => self.flags.dot_matches_newline = on,
                'U' => self.flags.ungreedy = on,
                '-' if on && !self.rest.starts_with([':', ')']) => on = false,
                end @ (':' | ')') => return Ok(end == ':'),
                _ => return Err(unknown()),
            }
        }
    }

    fn repetition(&mut self, parts: &mut Vec<Tree>) -> Parsed<bool> {
        let Some((min, max)) = self.counts() else {
            return Ok(false);
        };
        let greedy = self.eat("?") == self.flags.ungreedy;
        if max.is_some_and(|max| max < min) {
            return Err("a count has its greater number first".into());
        }
        let inner = Box::new(parts.pop().ok_or("a repetition has nothing to repeat")?);
        // The second is how `a*(?i)*` would nest without a group.
        if self.counts().is_some() || matches!(*inner, Tree::Repeat { .. }) {
            return Err("a repetition follows another; put the first in a group".into());
        }
        parts.push(Tree::Repeat {
            inner,
            min,
            max,
            greedy,
        });
        Ok(true)
    }

    /// A brace that starts no count is a plain character.
    fn counts(&mut self) -> Option<(usize, Option<usize>)> {
        for (sign, counts) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.eat(sign) {
                return Some(counts);
            }
        }
        let inside = self.rest.strip_prefix('{')?;
        let (inside, rest) =
            inside.split_at(inside.find(|next: char| !next.is_ascii_digit() && next != ',')?);
        let number = |digits: &str| {
            digits
                .parse::<usize>()
                .ok()
                .filter(|_| digits == "0" || !digits.starts_with('0'))
        };
        let counts = match inside.split_once(',') {
            None => (number(inside)?, number(inside)),
            Some((min, "")) => (number(min)?, None),
            Some((min, max)) => (number(min)?, Some(number(max)?)),
        };
        self.rest = rest.strip_prefix('}')?;
        Some(counts)
    }

    fn atom(&mut self, parts: &mut Vec<Tree>) -> Parsed<()> {
        let lines = self.flags.multi_line;
        let assertions = [
            (
                "^",
                if lines {
                    Assertion::LineStart
                } else {
                    Assertion::TextStart
                },
            ),
            (
                "$",
                if lines {
                    Assertion::LineEnd
                } else {
                    Assertion::TextEnd
                },
            ),
            (r"\A", Assertion::TextStart),
            (r"\z", Assertion::TextEnd),
            (r"\b", Assertion::WordBoundary),
            (r"\B", Assertion::NoWordBoundary),
        ];
        if let Some((_, assertion)) = assertions.into_iter().find(|(sign, _)| self.eat(sign)) {
            parts.push(Tree::Assert(assertion));
        } else if self.eat(r"\Q") {
            let quoted = self
                .until(r"\E")
                .unwrap_or_else(|_| std::mem::take(&mut self.rest));
            parts.extend(quoted.chars().map(|character| self.literal(character)));
        } else if self.eat(".") {
            let excluded = (!self.flags.dot_matches_newline).then_some(('\n', '\n'));
            parts.push(Tree::Class(Arc::new(Class::of(
                Part::new(excluded, true),
                false,
            ))));
        } else if self.eat("[") {
            parts.push(Tree::Class(Arc::new(self.class()?)));
        } else if let Some(part) = self.named_class()? {
            parts.push(Tree::Class(Arc::new(Class::of(
                part,
                self.flags.ignores_case,
            ))));
        } else {
            let character = self.character()?;
            parts.push(self.literal(character));
        }
        Ok(())
    }

    fn literal(&self, character: char) -> Tree {
        match self.flags.ignores_case {
            true => Tree::Class(Arc::new(Class::of(
                Part::new([(character, character)], false),
                true,
            ))),
            false => Tree::Char(character),
        }
    }

    fn class(&mut self) -> Parsed<Class> {
        let (negated, mut parts, mut ranges) = (self.eat("^"), Vec::new(), Vec::new());
        while (parts.is_empty() && ranges.is_empty()) || !self.eat("]") {
            let near = &self.rest[..self.rest.floor_char_boundary(32)];
            if let Some((name, _)) = near
                .strip_prefix("[:")
                .and_then(|rest| rest.split_once(":]"))
            {
                parts.push(
                    Part::posix(name).ok_or_else(|| format!("there is no class [:{name}:]"))?,
                );
                self.rest = &self.rest[name.len() + 4..];
            } else if let Some(part) = self.named_class()? {
                parts.push(part);
            } else {
                let first = self.character()?;
                let last = if !self.rest.starts_with("-]") && self.eat("-") {
                    self.character()?
                } else {
                    first
                };
                if last < first {
                    return Err(format!("the range {first}-{last} runs backwards"));
                }
                ranges.push((first, last));
            }
        }
        if !ranges.is_empty() {
            parts.insert(0, Part::new(ranges, false));
        }
        Ok(Class {
            parts,
            negated,
            ignores_case: self.flags.ignores_case,
        })
    }

    fn named_class(&mut self) -> Parsed<Option<Part>> {
        let Some(letter) = self
            .rest
            .strip_prefix('\\')
            .and_then(|rest| rest.chars().next())
        else {
            return Ok(None);
        };
        if !matches!(letter, 'p' | 'P') {
            return Ok(Part::perl(letter).inspect(|_| self.rest = &self.rest[2..]));
        }
        self.rest = &self.rest[2..];
        let name = if self.eat("{") {
            self.until("}")?.to_owned()
        } else {
            self.next()?.to_string()
        };
        let part = Part::unicode(
            name.strip_prefix('^').unwrap_or(&name),
            name.starts_with('^') != (letter == 'P'),
        );
        part.map(Some)
            .ok_or_else(|| r"a \p names no Unicode category or script".into())
    }

    fn character(&mut self) -> Parsed<char> {
        if !self.eat("\\") {
            return self.next();
        }
        let octal = self
            .rest
            .bytes()
            .take(3)
            .take_while(|digit| matches!(digit, b'0'..=b'7'))
            .count();
        let code = |digits: &str, radix| {
            let number = u32::from_str_radix(digits, radix)
                .ok()
                .filter(|_| !digits.starts_with('+'));
            number
                .and_then(char::from_u32)
                .ok_or_else(|| "an escape names no character".to_owned())
        };
        // One digit alone would refer to a group.
        if octal > 1 || self.rest.starts_with('0') {
            let digits;
            (digits, self.rest) = self.rest.split_at(octal);
            return code(digits, 8);
        }
        Ok(match self.next()? {
            'x' if self.eat("{") => code(self.until("}")?, 16)?,
            'x' => code(&String::from_iter([self.next()?, self.next()?]), 16)?,
            'a' => '\x07',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            sign if sign.is_ascii() && !sign.is_ascii_alphanumeric() => sign,
            other => return Err(format!("Go knows no escape \\{other}")),
        })
    }
}
