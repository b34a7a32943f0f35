//! Regular expressions with Go's syntax and meaning, for `pattern` and for CEL.
//!
//! The `regex` crate does not do: it copies a Unicode class, as an automaton over bytes, for each
//! count of a repetition, and a search cannot be cut off. Here an instruction matches a whole
//! character, and each step is paid.

mod class;
mod legacy;
mod parse;
mod program;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

pub(super) use self::program::Program;
use self::tree::Tree;
use super::budget::{Budget, Exhausted, shortened};

/// The most instructions of one pattern, with its repetitions written out.
const MAX_SIZE: usize = 500_000;
/// In bytes.
const MAX_LENGTH: usize = 100_000;
/// In steps of a budget, which makes about 16 MB.
const CACHE_SIZE: usize = 2_000_000;

/// A schema holds only the text of its patterns. Their programs are here, once for the process.
static CACHE: Mutex<Cache> = Mutex::new(Cache {
    programs: BTreeMap::new(),
    size: 0,
});

struct Cache {
    programs: BTreeMap<Arc<str>, Compiled>,
    size: usize,
}

#[derive(Clone)]
struct Compiled {
    program: Arc<Program>,
    syntax: Syntax,
    steps: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Syntax {
    Go,
    /// Where Go refuses a pattern, that of the `regex` crate. Stored definitions and compiled kinds
    /// may have it.
    GoOrRust,
}

fn read(text: &str, syntax: Syntax) -> Result<(Tree, Syntax), String> {
    let too_large = || {
        format!(
            "it has over {MAX_LENGTH} bytes, or over {MAX_SIZE} parts with its repetitions written out"
        )
    };
    let read = match syntax {
        Syntax::Go if text.len() > MAX_LENGTH => Err(too_large()),
        _ => parse::parse(text),
    };
    let read = match read {
        Ok(tree) if text.len() <= MAX_LENGTH && tree.size() <= MAX_SIZE => Ok((tree, Syntax::Go)),
        Ok(_) if syntax == Syntax::Go => Err(too_large()),
        Ok(tree) => Ok((tree, syntax)),
        Err(why) if syntax == Syntax::Go => Err(why),
        Err(why) => legacy::parse(text).map(|tree| (tree, syntax)).ok_or(why),
    };
    read.map_err(|why| {
        format!(
            "the pattern {:?} is not a regular expression: {why}",
            shortened(text, 256)
        )
    })
}

pub(super) fn check(text: &str, syntax: Syntax) -> Result<(), String> {
    read(text, syntax).map(drop)
}

/// Whether a new definition may have this pattern.
pub(super) fn check_pattern(text: &str) -> Result<(), String> {
    check(text, Syntax::Go)
}

/// The patterns that the check of one object has paid for. What it pays does not depend on the
/// cache.
#[derive(Default)]
pub(super) struct Patterns(BTreeMap<Arc<str>, Compiled>);

impl Patterns {
    pub(super) fn get(
        &mut self,
        text: &str,
        syntax: Syntax,
        budget: &mut Budget,
    ) -> Result<Result<Arc<Program>, String>, Exhausted> {
        budget.scan(text.len())?;
        let fits = |compiled: &&Compiled| compiled.syntax <= syntax;
        if let Some(paid) = self.0.get(text).filter(fits) {
            return Ok(Ok(paid.program.clone()));
        }
        let reading = text.len().saturating_mul(16);
        budget.spend(reading)?;
        let cached = CACHE.lock().programs.get(text).filter(fits).cloned();
        let compiled = match cached {
            Some(compiled) => budget.spend(compiled.steps).map(|()| compiled)?,
            None => {
                let (tree, syntax) = match read(text, syntax) {
                    Ok(read) => read,
                    Err(why) => return Ok(Err(why)),
                };
                let steps = tree.size().saturating_mul(4).saturating_add(32);
                budget.spend(steps)?;
                let compiled = Compiled {
                    program: Arc::new(Program::new(&tree)),
                    syntax,
                    steps,
                };
                CACHE.lock().insert(text, &compiled, reading + steps);
                compiled
            }
        };
        self.0.insert(text.into(), compiled.clone());
        Ok(Ok(compiled.program))
    }
}

impl Cache {
    fn insert(&mut self, text: &str, compiled: &Compiled, size: usize) {
        if size > CACHE_SIZE / 2 {
            return;
        }
        if self.size + size > CACHE_SIZE {
            *self = Self {
                programs: BTreeMap::new(),
                size: 0,
            };
        }
        self.size += size;
        self.programs.insert(text.into(), compiled.clone());
    }
}
