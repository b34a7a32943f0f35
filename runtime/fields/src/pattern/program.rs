//! Compiles a pattern, and searches with all its alternatives in lockstep (a Pike VM), so that
//! nothing is tried twice.

use std::ops::Range;
use std::sync::Arc;

use super::class::{Class, cases_of};
use super::tree::{Assertion, Tree};
use crate::budget::{Budget, Exhausted};

enum Instruction {
    Char(char),
    Class(Arc<Class>),
    Assert(Assertion),
    /// Goes both ways, and prefers the first.
    Split(u32, u32),
    Jump(u32),
    Match,
}

pub(crate) struct Program {
    code: Vec<Instruction>,
    ignores_case: bool,
}

impl Program {
    pub(super) fn new(tree: &Tree) -> Self {
        let mut program = Self {
            code: Vec::new(),
            ignores_case: false,
        };
        program.emit(tree);
        program.code.push(Instruction::Match);
        program.code.shrink_to_fit();
        program
    }

    fn here(&self) -> u32 {
        self.code.len() as u32
    }

    /// Leaves room for an instruction whose target is not known yet.
    fn reserve(&mut self) -> u32 {
        self.code.push(Instruction::Match);
        self.here() - 1
    }

    fn emit(&mut self, tree: &Tree) {
        match tree {
            Tree::Char(character) => self.code.push(Instruction::Char(*character)),
            Tree::Class(class) => {
                self.ignores_case |= class.ignores_case;
                self.code.push(Instruction::Class(class.clone()));
            }
            Tree::Assert(assertion) => self.code.push(Instruction::Assert(*assertion)),
            Tree::Sequence(parts) => parts.iter().for_each(|part| self.emit(part)),
            Tree::Choice(choices) => self.emit_choice(choices),
            Tree::Repeat {
                inner,
                min,
                max,
                greedy,
            } => self.emit_repeat(inner, *min, *max, *greedy),
        }
    }

    fn emit_choice(&mut self, choices: &[Tree]) {
        let Some((last, others)) = choices.split_last() else {
            return;
        };
        let mut exits = Vec::new();
        for choice in others {
            let split = self.reserve();
            self.emit(choice);
            exits.push(self.reserve());
            self.code[split as usize] = Instruction::Split(split + 1, self.here());
        }
        self.emit(last);
        for exit in exits {
            self.code[exit as usize] = Instruction::Jump(self.here());
        }
    }

    fn emit_repeat(&mut self, inner: &Tree, min: usize, max: Option<usize>, greedy: bool) {
        let split = |more, done| {
            if greedy {
                Instruction::Split(more, done)
            } else {
                Instruction::Split(done, more)
            }
        };
        let (mut optional, mut last_copy) = (Vec::new(), 0);
        for copy in 0..max.unwrap_or(min.max(1)) {
            if copy >= min {
                optional.push(self.reserve());
            }
            last_copy = self.here();
            self.emit(inner);
        }
        if max.is_none() {
            self.code.push(split(last_copy, self.here() + 1));
        }
        for at in optional {
            self.code[at as usize] = split(at + 1, self.here());
        }
    }

    pub(crate) fn is_match(&self, text: &str, budget: &mut Budget) -> Result<bool, Exhausted> {
        Ok(self.search(text, 0, true, budget)?.is_some())
    }

    /// The leftmost match that starts at `from` or later.
    pub(crate) fn find(
        &self,
        text: &str,
        from: usize,
        budget: &mut Budget,
    ) -> Result<Option<Range<usize>>, Exhausted> {
        self.search(text, from, false, budget)
    }

    fn search(
        &self,
        text: &str,
        from: usize,
        any_will_do: bool,
        budget: &mut Budget,
    ) -> Result<Option<Range<usize>>, Exhausted> {
        budget.spend(8 + self.code.len() / 32)?;
        let is_anchored = matches!(self.code[0], Instruction::Assert(Assertion::TextStart));
        // For each instruction, one more than the last position at which it was reached.
        let mut reached = vec![0; self.code.len()];
        // A thread is an instruction and the start of its match. They are in order of preference.
        let (mut threads, mut next, mut pending) = (Vec::new(), Vec::new(), Vec::new());
        let (mut at, mut found, mut cases) = (from, None, Vec::new());
        loop {
            if found.is_none() && (at == 0 || !is_anchored) {
                threads.push((0, at));
            }
            let (character, mut steps) = (text[at..].chars().next(), 0);
            if let Some(character) = character.filter(|_| self.ignores_case) {
                cases_of(character, &mut cases);
                steps += if cases.iter().all(char::is_ascii) {
                    1
                } else {
                    16
                };
            }
            'threads: for (first, start) in threads.drain(..) {
                pending.clear();
                pending.push(first);
                while let Some(index) = pending.pop() {
                    if std::mem::replace(&mut reached[index as usize], at + 1) == at + 1 {
                        continue;
                    }
                    steps += 1;
                    match &self.code[index as usize] {
                        Instruction::Char(wanted) if character == Some(*wanted) => {
                            next.push((index + 1, start))
                        }
                        Instruction::Class(class) => {
                            budget.spend(class.parts.len().saturating_sub(1))?;
                            if character.is_some_and(|character| class.contains(character, &cases))
                            {
                                next.push((index + 1, start));
                            }
                        }
                        Instruction::Assert(assertion) if assertion.holds(text.as_bytes(), at) => {
                            pending.push(index + 1);
                        }
                        Instruction::Split(preferred, other) => {
                            pending.extend([*other, *preferred])
                        }
                        Instruction::Jump(target) => pending.push(*target),
                        Instruction::Match => {
                            found = Some(start..at);
                            break 'threads;
                        }
                        Instruction::Char(_) | Instruction::Assert(_) => {}
                    }
                }
            }
            budget.spend(steps)?;
            let is_settled = if found.is_some() {
                any_will_do || next.is_empty()
            } else {
                is_anchored && next.is_empty()
            };
            let Some(character) = character.filter(|_| !is_settled) else {
                return Ok(found);
            };
            at += character.len_utf8();
            std::mem::swap(&mut threads, &mut next);
        }
    }
}
