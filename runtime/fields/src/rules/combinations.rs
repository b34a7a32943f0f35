//! `allOf`, `anyOf`, `oneOf` and `not`. Nothing inside them is ratcheted.

use std::fmt::Display;

use serde_json::Value;
use trimtab_core::resource::ViolationKind;

use super::Rules;
use super::check::{Check, Checked};
use crate::path::Path;

/// How a value fares in some alternatives.
struct Trial<'r> {
    passing: usize,
    /// The first that passes, or else the one that got furthest, with its score.
    best: Option<(&'r Rules, usize)>,
}

impl Check {
    pub(super) fn combinations(
        &mut self,
        rules: &Rules,
        value: &Value,
        path: &Path<'_>,
    ) -> Checked {
        if !rules.any_of.is_empty() {
            let trial = self.try_each(&rules.any_of, value, 1)?;
            if trial.passing == 0 {
                self.must(path, "validate at least one schema (anyOf)");
            }
            self.adopt(&trial, value, path)?;
        }
        if !rules.one_of.is_empty() {
            let (trial, rule) = (
                self.try_each(&rules.one_of, value, usize::MAX)?,
                "validate one and only one schema (oneOf)",
            );
            match trial.passing {
                0 => self.must(path, format_args!("{rule}. Found none valid")),
                1 => {}
                many => self.must(
                    path,
                    format_args!("{rule}. Found {many} valid alternatives"),
                ),
            }
            self.adopt(&trial, value, path)?;
        }
        let mut failing = 0;
        for part in &rules.all_of {
            let before = self.failures;
            self.value(part, value, None, path)?;
            failing += usize::from(self.failures > before);
        }
        if failing > 0 {
            let none = if failing == rules.all_of.len() {
                ". None validated"
            } else {
                ""
            };
            self.must(path, format_args!("validate all the schemas (allOf){none}"));
        }
        if let Some(not) = rules.not.as_deref()
            && self.try_each(std::slice::from_ref(not), value, 1)?.passing == 1
        {
            self.must(path, "not validate the schema (not)");
        }
        Ok(())
    }

    /// Stops once `enough` have passed.
    fn try_each<'r>(
        &mut self,
        branches: &'r [Rules],
        value: &Value,
        enough: usize,
    ) -> Checked<Trial<'r>> {
        let outer = (self.alternative_failed, self.failures, self.score);
        let mut trial = Trial {
            passing: 0,
            best: None,
        };
        for branch in branches {
            (self.alternative_failed, self.score) = (Some(false), 0);
            self.value(branch, value, None, &Path::Root)?;
            let passes = self.alternative_failed == Some(false);
            if trial.passing == 0
                && (passes || trial.best.is_none_or(|(_, score)| self.score > score))
            {
                trial.best = Some((branch, self.score));
            }
            trial.passing += usize::from(passes);
            if trial.passing == enough {
                break;
            }
        }
        (self.alternative_failed, self.failures, self.score) = outer;
        Ok(trial)
    }

    /// If none passed, what is wrong in the best one is reported too.
    fn adopt(&mut self, trial: &Trial<'_>, value: &Value, path: &Path<'_>) -> Checked {
        match trial.best {
            Some((branch, _)) if trial.passing == 0 && self.alternative_failed.is_none() => {
                return self.value(branch, value, None, path);
            }
            Some((_, score)) => self.score += score,
            None => {}
        }
        Ok(())
    }

    /// Kubernetes has the path only in the message.
    fn must(&mut self, path: &Path<'_>, rule: impl Display) {
        self.report(
            ViolationKind::Invalid,
            &Path::Root,
            format_args!("\"\": \"{path}\" must {rule}"),
        );
    }
}
