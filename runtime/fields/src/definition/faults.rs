//! Collects what is wrong with a definition, apart from what was wrong with it before.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;
use trimtab_core::resource::violation::{MAX_FIELD_BYTES, MAX_VIOLATIONS, clipped};
use trimtab_core::resource::{Violation, ViolationKind};

use super::text;
use crate::budget::Budget;
use crate::wording::shown;

#[derive(Default)]
pub(super) struct Faults {
    /// Hashes of what the stored definition's faults are known by.
    excused: BTreeSet<u64>,
    /// It is reading the stored definition. Nothing counts then, so no check is left out.
    is_recording: bool,
    /// The path of the schema under way, which may move from one write to the next.
    pub(super) base: String,
    found: Vec<Violation>,
    count: usize,
    /// For all of its rules and defaults.
    pub(super) budget: Budget,
}

/// A path below another. Each part of a schema has a copy, so it is cut as a violation's is.
pub(super) fn below(at: &str, step: impl Display) -> String {
    clipped(format_args!("{at}.{step}"), MAX_FIELD_BYTES)
}

impl Faults {
    pub(super) fn recording() -> Self {
        Self {
            is_recording: true,
            ..Self::default()
        }
    }

    pub(super) fn excusing(self) -> Self {
        Self {
            excused: self.excused,
            ..Self::default()
        }
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn into_found(self) -> Vec<Violation> {
        self.found
    }

    /// A fault that is known by `subject` wherever it stands. Gives whether it counts.
    pub(super) fn add_about(
        &mut self,
        subject: impl Hash,
        kind: ViolationKind,
        at: &str,
        message: impl Display,
    ) -> bool {
        let mut hasher = DefaultHasher::new();
        (subject, kind.reason()).hash(&mut hasher);
        if self.is_recording {
            self.excused.insert(hasher.finish());
        }
        if self.excused.contains(&hasher.finish()) {
            return false;
        }
        self.count += 1;
        if self.found.len() <= MAX_VIOLATIONS {
            self.found.push(Violation::new(
                kind,
                format_args!("{}{at}", self.base),
                message,
            ));
        }
        true
    }

    pub(super) fn add(&mut self, kind: ViolationKind, at: &str, message: impl Display) {
        // A message about a schema may have the base in it.
        let said = self
            .base
            .is_empty()
            .then(|| clipped(&message, MAX_FIELD_BYTES));
        self.add_about((at, said), kind, at, message);
    }

    pub(super) fn invalid(&mut self, at: &str, value: &Value, why: impl Display) {
        self.add(
            ViolationKind::Invalid,
            at,
            format_args!("{}: {why}", shown(value)),
        );
    }

    pub(super) fn required(&mut self, at: &str, why: impl Display) {
        self.add(ViolationKind::Required, at, why);
    }

    pub(super) fn forbidden(&mut self, at: &str, why: impl Display) {
        self.add(ViolationKind::Forbidden, at, why);
    }

    /// Required if it is empty, and otherwise invalid.
    pub(super) fn wrong(&mut self, at: &str, value: &Value, why: impl Display) {
        if text(value).is_empty() {
            self.required(at, why)
        } else {
            self.invalid(at, value, why)
        }
    }

    pub(super) fn one_of(&mut self, at: &str, value: &Value, allowed: &[&str]) {
        if text(value).is_empty() {
            self.required(at, "");
        } else {
            self.supported(at, value, allowed);
        }
    }

    /// As `one_of`, for a field that may be left out.
    pub(super) fn supported(&mut self, at: &str, value: &Value, allowed: &[&str]) {
        if !value.is_null() && !allowed.contains(&text(value)) {
            let allowed = allowed.join("\", \"");
            self.add(
                ViolationKind::NotSupported,
                at,
                format_args!("{}: supported values: \"{allowed}\"", shown(value)),
            );
        }
    }
}
