//! Checks a value against the rules of its schema, and pays for each step.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};
use trimtab_core::resource::{Violation, ViolationKind};

use super::{Bound, Count, MAX_QUOTED, MAX_VIOLATIONS, Rules, canonical};
use crate::budget::{Budget, Exhausted, shortened};
use crate::formats;
use crate::normalize::describe;
use crate::path::Path;
use crate::pattern::{Patterns, Syntax};

type Checked<T = ()> = Result<T, Exhausted>;

pub(super) struct Check {
    pub(super) found: Vec<Violation>,
    /// Inside an alternative, whether it has failed. There it does not matter why.
    alternative_failed: Option<bool>,
    pub(super) budget: Budget,
    patterns: Patterns,
}

impl Check {
    pub(super) fn new(budget: Budget) -> Self {
        Self {
            found: Vec::new(),
            alternative_failed: None,
            budget,
            patterns: Patterns::default(),
        }
    }

    fn is_settled(&self) -> bool {
        self.alternative_failed == Some(true) || self.found.len() >= MAX_VIOLATIONS
    }

    pub(super) fn value(
        &mut self,
        rules: &Rules,
        value: &Value,
        old: Option<&Value>,
        path: &Path<'_>,
    ) -> Checked {
        self.budget.spend(2)?;
        if self.is_settled()
            || old == Some(value)
            || (value.is_null() && rules.nullable && rules.allowed.is_empty())
        {
            return Ok(());
        }
        if !rules.allowed.is_empty() && !rules.allowed.contains(&self.paid(canonical(value))?) {
            let message = || {
                format!(
                    "{}: supported values: {}",
                    describe(value),
                    rules.allowed_text
                )
            };
            self.report(ViolationKind::NotSupported, path, message);
        }
        match value {
            Value::Number(_) => self.number(rules, value, path),
            Value::String(text) => self.text(rules, value, text, path)?,
            Value::Array(items) => self.list(rules, items, old, path)?,
            Value::Object(map) => self.object(rules, map, old, path)?,
            Value::Null | Value::Bool(_) => {}
        }
        self.combinations(rules, value, path)
    }

    fn paid(&mut self, written: String) -> Checked<String> {
        self.budget.spend(4 + written.len() / 4).map(|()| written)
    }

    fn number(&mut self, rules: &Rules, value: &Value, path: &Path<'_>) {
        for (bound, side, word) in [(&rules.minimum, -1, "greater"), (&rules.maximum, 1, "less")] {
            if let Some(Bound { limit, exclusive }) = bound
                && compare(value, limit)
                    .is_some_and(|order| order == side || (order == 0 && *exclusive))
            {
                let or_equal = if *exclusive { "" } else { " or equal to" };
                self.invalid(value, path, || {
                    format!("must be {word} than{or_equal} {}", plain_number(limit))
                });
            }
        }
        if let (Some(step), Some(number)) = (rules.multiple_of, value.as_f64())
            && ((number / step).round() - number / step).abs() > 1e-9
        {
            self.invalid(value, path, || format!("must be a multiple of {step}"));
        }
        if let Some(format) = rules
            .format
            .as_deref()
            .filter(|format| !formats::fits_number(format, value))
        {
            self.invalid(value, path, || format!("must fit in {format}"));
        }
    }

    fn text(&mut self, rules: &Rules, value: &Value, text: &str, path: &Path<'_>) -> Checked {
        self.budget
            .spend(text.len() / if rules.format.is_some() { 2 } else { 32 })?;
        self.count(
            &rules.characters,
            || text.chars().count(),
            "characters",
            path,
        );
        if let Some(pattern) = &rules.pattern {
            let program = self
                .patterns
                .get(pattern, Syntax::GoOrRust, &mut self.budget)?;
            if !program.map_or(Ok(false), |program| {
                program.is_match(text, &mut self.budget)
            })? {
                self.invalid(value, path, || {
                    format!("must match '{}'", shortened(pattern, MAX_QUOTED))
                });
            }
        }
        if let Some(format) = rules
            .format
            .as_deref()
            .filter(|format| !formats::fits_text(format, text))
        {
            let message = || format!("{}: must have the format {format}", describe(value));
            self.report(ViolationKind::WrongType, path, message);
        }
        Ok(())
    }

    fn identify(&mut self, rules: &Rules, item: &Value) -> Checked<Option<String>> {
        let identity = rules.unique_by.as_deref().map(|keys| match keys {
            [] => item.to_string(),
            keys => keys
                .iter()
                .map(|key| (key.clone(), item[key].clone()))
                .collect::<Value>()
                .to_string(),
        });
        self.budget.spend(
            rules
                .unique_by
                .iter()
                .flatten()
                .map(|key| 1 + key.len() / 8)
                .sum(),
        )?;
        identity.map(|identity| self.paid(identity)).transpose()
    }

    fn list(
        &mut self,
        rules: &Rules,
        items: &[Value],
        old: Option<&Value>,
        path: &Path<'_>,
    ) -> Checked {
        self.count(&rules.item_count, || items.len(), "items", path);
        self.budget.spend(items.len())?;
        let (mut old_items, mut seen) = (BTreeMap::new(), BTreeSet::new());
        for item in old.and_then(Value::as_array).into_iter().flatten() {
            old_items.extend(self.identify(rules, item)?.map(|identity| (identity, item)));
        }
        for (index, item) in items.iter().enumerate() {
            let (path, identity) = (Path::Index(path, index), self.identify(rules, item)?);
            if let Some(item_rules) = &rules.items {
                let old = identity
                    .as_ref()
                    .and_then(|identity| old_items.get(identity))
                    .copied();
                self.value(item_rules, item, old, &path)?;
            }
            if let Some(identity) = identity.and_then(|identity| seen.replace(identity)) {
                self.report(ViolationKind::Duplicate, &path, || {
                    shortened(&identity, MAX_QUOTED)
                });
            }
        }
        Ok(())
    }

    fn object(
        &mut self,
        rules: &Rules,
        map: &Map<String, Value>,
        old: Option<&Value>,
        path: &Path<'_>,
    ) -> Checked {
        self.count(&rules.key_count, || map.len(), "keys", path);
        for name in &rules.required {
            self.budget.spend(1 + name.len() / 32)?;
            if !map.contains_key(name) {
                self.report(ViolationKind::Required, &Path::Key(path, name), || {
                    "must be set".to_owned()
                });
            }
        }
        for (key, value) in map {
            self.budget.spend(1 + key.len() / 32)?;
            if let Some(rules) = rules.properties.get(key).or(rules.rest.as_deref()) {
                self.value(
                    rules,
                    value,
                    old.and_then(|old| old.get(key)),
                    &Path::Key(path, key),
                )?;
            }
        }
        Ok(())
    }

    fn combinations(&mut self, rules: &Rules, value: &Value, path: &Path<'_>) -> Checked {
        for part in &rules.all_of {
            self.value(part, value, None, path)?;
        }
        if !rules.any_of.is_empty() && self.passing(&rules.any_of, value, 1)? == 0 {
            self.invalid(value, path, || {
                format!(
                    "must fit at least one alternative{}",
                    alternatives(&rules.any_of)
                )
            });
        }
        if !rules.one_of.is_empty() && self.passing(&rules.one_of, value, 2)? != 1 {
            self.invalid(value, path, || {
                format!(
                    "must fit exactly one alternative{}",
                    alternatives(&rules.one_of)
                )
            });
        }
        if let Some(not) = rules.not.as_deref()
            && self.passing(std::slice::from_ref(not), value, 1)? == 1
        {
            self.invalid(value, path, || {
                "is ruled out by the schema's `not`".to_owned()
            });
        }
        Ok(())
    }

    /// How many of the alternatives a value fits, counted up to `enough`.
    fn passing(&mut self, branches: &[Rules], value: &Value, enough: usize) -> Checked<usize> {
        let (outer, mut passing) = (self.alternative_failed, 0);
        for branch in branches {
            self.alternative_failed = Some(false);
            self.value(branch, value, None, &Path::Root)?;
            passing += usize::from(self.alternative_failed == Some(false));
            if passing == enough {
                break;
            }
        }
        self.alternative_failed = outer;
        Ok(passing)
    }

    fn count(&mut self, count: &Count, measure: impl Fn() -> usize, unit: &str, path: &Path<'_>) {
        if let Some(min) = count.min.filter(|min| (measure() as u64) < *min) {
            self.report(ViolationKind::Invalid, path, || {
                format!("must have at least {min} {unit}")
            });
        }
        if let Some(max) = count.max.filter(|max| (measure() as u64) > *max) {
            self.report(ViolationKind::TooLong, path, || {
                format!("must have at most {max} {unit}")
            });
        }
    }

    fn invalid(&mut self, value: &Value, path: &Path<'_>, rule: impl FnOnce() -> String) {
        self.report(ViolationKind::Invalid, path, || {
            format!("{}: {}", describe(value), rule())
        });
    }

    fn report(&mut self, kind: ViolationKind, path: &Path<'_>, message: impl FnOnce() -> String) {
        match &mut self.alternative_failed {
            Some(failed) => *failed = true,
            None if self.found.len() < MAX_VIOLATIONS => {
                self.found.push(Violation::new(kind, path, message()))
            }
            None => {}
        }
    }
}

/// The sign of `a - b`, exact for integers.
fn compare(a: &Value, b: &Value) -> Option<i8> {
    let (a, b) = (a.as_number()?, b.as_number()?);
    match (a.as_i128(), b.as_i128()) {
        (Some(a), Some(b)) => Some(a.cmp(&b) as i8),
        _ => Some(a.as_f64()?.partial_cmp(&b.as_f64()?)? as i8),
    }
}

fn plain_number(number: &Value) -> String {
    number.to_string().trim_end_matches(".0").to_owned()
}

/// Names the alternatives where each requires fields, as those of an enum with data do.
fn alternatives(branches: &[Rules]) -> String {
    let names: Vec<_> = branches
        .iter()
        .map(|branch| branch.required.join(" and "))
        .collect();
    if names.iter().any(String::is_empty) {
        String::new()
    } else {
        format!(": set {}", shortened(&names.join(", or "), MAX_QUOTED))
    }
}
