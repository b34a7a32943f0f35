//! What an evaluation may spend, and how it fails.
//!
//! Kubernetes' cost decides which rules pass. It takes some work to be free, such as constants and
//! deep comparisons, so the steps that are really taken are bounded too.

use crate::budget::{Budget, Exhausted};
use crate::pattern::{Patterns, Syntax};

/// Kubernetes' limits on the cost of one expression, and of all for one object or binding.
pub(super) const CALL_COST: u64 = 1_000_000;
pub(super) const TOTAL_COST: u64 = 10_000_000;
pub(super) const CALL_STEPS: u64 = 20_000_000;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Error {
    /// `&&`, `||`, `all` and `exists` overlook it if another term decides.
    Failed(String),
    /// A function does not take these arguments.
    NoOverload,
    /// Nothing overlooks it.
    Exhausted,
}

pub(super) type EvalResult<T> = Result<T, Error>;

impl From<Exhausted> for Error {
    fn from(_: Exhausted) -> Self {
        Self::Exhausted
    }
}

pub(super) fn failed(why: impl Into<String>) -> Error {
    Error::Failed(why.into())
}

pub(super) fn overflow() -> Error {
    failed("integer overflow")
}

pub(super) struct Meter {
    pub(super) cost: Budget,
    pub(super) steps: Budget,
    pub(super) patterns: Patterns,
    /// That of the pattern in the call under way.
    pub(super) syntax: Syntax,
}

impl Meter {
    pub(super) fn new(cost: Budget, steps: Budget) -> Self {
        Self {
            cost,
            steps,
            patterns: Patterns::default(),
            syntax: Syntax::Go,
        }
    }

    /// In Kubernetes' units.
    pub(super) fn charge(&mut self, cost: usize) -> EvalResult<()> {
        Ok(self.cost.spend(cost)?)
    }

    /// Kubernetes' cost of reading so many characters.
    pub(super) fn charge_text(&mut self, characters: usize) -> EvalResult<()> {
        self.charge(characters.div_ceil(10))
    }

    pub(super) fn step(&mut self, steps: usize) -> EvalResult<()> {
        Ok(self.steps.spend(steps)?)
    }

    pub(super) fn scan(&mut self, bytes: usize) -> EvalResult<()> {
        Ok(self.steps.scan(bytes)?)
    }

    /// Before a string is made.
    pub(super) fn allocate_bytes(&mut self, bytes: usize) -> EvalResult<()> {
        self.step(2 + bytes / 4)
    }

    /// Before a list is made, or grows.
    pub(super) fn allocate_items(&mut self, items: usize) -> EvalResult<()> {
        self.step(items.saturating_mul(8))
    }
}
