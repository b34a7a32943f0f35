//! Checks a value against the rules of its schema, and pays for each step.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde_json::{Map, Value};
use trimtab_core::resource::{Violation, ViolationKind};

use super::{Bound, Count, MAX_QUOTED, MAX_VIOLATIONS, Rules, Scope, canonical, embedded};
use crate::budget::{Budget, Exhausted, shortened};
use crate::formats;
use crate::path::Path;
use crate::pattern::{Patterns, Syntax};
use crate::ratchet::Correlated;
use crate::wording::{NO_FIELD, double_text, shown, too_many};

pub(super) type Checked<T = ()> = Result<T, Exhausted>;

pub(super) struct Check {
    pub(super) found: Vec<Violation>,
    /// Apart, since Kubernetes overlooks them all if the old object has one.
    pub(super) duplicates: Vec<Violation>,
    /// Inside an alternative, whether it has failed. There it does not matter why.
    pub(super) alternative_failed: Option<bool>,
    /// How often something has been wrong.
    pub(super) failures: usize,
    /// How many checks have run, as Kubernetes counts them to find the alternative that was meant.
    pub(super) score: usize,
    pub(super) budget: Budget,
    scope: Scope,
    patterns: Patterns,
}

impl Check {
    pub(super) fn new(budget: Budget, scope: Scope) -> Self {
        Self {
            found: Vec::new(),
            duplicates: Vec::new(),
            alternative_failed: None,
            failures: 0,
            score: 0,
            budget,
            scope,
            patterns: Patterns::default(),
        }
    }

    pub(super) fn value(
        &mut self,
        rules: &Rules,
        value: &Value,
        old: Option<&Value>,
        path: &Path<'_>,
    ) -> Checked {
        self.budget.spend(2)?;
        if self.found.len() >= MAX_VIOLATIONS || old == Some(value) {
            return Ok(());
        }
        let before = self.found.len();
        self.type_of(rules, value, path);
        if !value.is_null() {
            self.combinations(rules, value, path)?;
        }
        self.score += match value {
            Value::Null => 0,
            Value::Bool(_) => 4,
            Value::Number(_) => {
                self.number(rules, value, path);
                6
            }
            Value::String(text) => self.text(rules, value, text, path).map(|()| 5)?,
            Value::Array(items) => self.list(rules, items, old, path).map(|()| 6)?,
            Value::Object(map) => self.object(rules, map, old, path).map(|()| 5)?,
        };
        if !rules.allowed.is_empty() && !rules.allowed.contains(&self.paid(canonical(value))?) {
            let message =
                format_args!("{}: supported values: {}", shown(value), rules.allowed_text);
            self.report(ViolationKind::NotSupported, path, message);
        }
        if self.found.len() > before && old.is_some_and(|old| rules.is_same(value, old)) {
            self.found.truncate(before);
        }
        Ok(())
    }

    fn paid(&mut self, written: String) -> Checked<String> {
        self.budget.spend(4 + written.len() / 4).map(|()| written)
    }

    fn type_of(&mut self, rules: &Rules, value: &Value, path: &Path<'_>) {
        let (wanted, found) = (rules.type_name, type_name(value));
        let fits = match value {
            _ if wanted.is_empty() => return,
            Value::Null => rules.nullable,
            Value::Number(_) if wanted.starts_with("integer") => is_integer(value),
            Value::Number(_) => wanted == "number",
            _ => wanted.ends_with(found),
        };
        // A derived kind's types are checked as it is read, but for the range of an integer.
        let fits = fits || !(self.scope.checks_types || (value.is_u64() && wanted == "integer"));
        self.score += 1 + usize::from(fits);
        let (wanted, found) = match (rules.format.as_deref(), found) {
            _ if fits => return,
            (Some(format), "integer") => (format, "int64"),
            (Some(format), "number") => (format, "float64"),
            (Some(format), "boolean" | "object") => (format, ""),
            _ => (wanted, found),
        };
        let message = format_args!("{found:?}: {path} in body must be of type {wanted}: {found:?}");
        self.report(ViolationKind::WrongType, path, message);
    }

    fn number(&mut self, rules: &Rules, value: &Value, path: &Path<'_>) {
        // Kubernetes gives a limit the type of the value.
        let written = |limit: f64| match value.is_f64() || limit.fract() != 0.0 {
            true => double_text(limit),
            false => limit.to_string(),
        };
        if let (Some(step), Some(number)) = (rules.multiple_of, value.as_f64())
            && ((number / step).round() - number / step).abs() > 1e-9
        {
            self.should(
                value,
                path,
                format_args!("be a multiple of {}", written(step)),
            );
        }
        for (bound, side, word) in [(&rules.minimum, -1, "greater"), (&rules.maximum, 1, "less")] {
            if let Some(Bound { limit, exclusive }) = bound
                && compare(value, limit)
                    .is_some_and(|order| order == side || (order == 0 && *exclusive))
            {
                let or_equal = if *exclusive { "" } else { " or equal to" };
                let limit = written(limit.as_f64().unwrap_or_default());
                self.should(
                    value,
                    path,
                    format_args!("be {word} than{or_equal} {limit}"),
                );
            }
        }
    }

    fn text(&mut self, rules: &Rules, value: &Value, text: &str, path: &Path<'_>) -> Checked {
        self.budget
            .spend(text.len() / if rules.format.is_some() { 2 } else { 32 })?;
        let length = || text.chars().count() as u64;
        // As in Kubernetes, only the first of these three is reported.
        if let Some(max) = rules.characters.max.filter(|max| length() > *max) {
            let message = format_args!(
                "may not be more than {max} byte{}",
                if max == 1 { "" } else { "s" }
            );
            self.report(ViolationKind::TooLong, path, message);
        } else if let Some(min) = rules.characters.min.filter(|min| length() < *min) {
            self.should(value, path, format_args!("be at least {min} chars long"));
        } else if let Some(pattern) = &rules.pattern {
            let program = self
                .patterns
                .get(pattern, Syntax::GoOrRust, &mut self.budget)?;
            if !program.map_or(Ok(false), |program| {
                program.is_match(text, &mut self.budget)
            })? {
                self.should(
                    value,
                    path,
                    format_args!("match '{}'", shortened(pattern, MAX_QUOTED)),
                );
            }
        }
        if let Some(format) = rules
            .format
            .as_deref()
            .filter(|format| !formats::fits_text(format, text))
        {
            let value = shown(value);
            let message = format_args!("{value}: {path} in body must be of type {format}: {value}");
            self.report(ViolationKind::WrongType, path, message);
        }
        Ok(())
    }

    fn identify(&mut self, rules: &Rules, item: &Value) -> Checked<Option<String>> {
        let Some(keys) = rules.unique_by.as_deref() else {
            return Ok(None);
        };
        self.budget
            .spend(keys.iter().map(|key| 1 + key.len() / 8).sum())?;
        let present = keys
            .iter()
            .filter_map(|key| Some((key.clone(), item.get(key)?.clone())));
        let identity = if keys.is_empty() {
            item.to_string()
        } else {
            present.collect::<Value>().to_string()
        };
        self.paid(identity).map(Some)
    }

    /// Only the items of a list of type `map` have old values.
    fn list(
        &mut self,
        rules: &Rules,
        items: &[Value],
        old: Option<&Value>,
        path: &Path<'_>,
    ) -> Checked {
        self.budget.spend(items.len())?;
        let (mut old_items, mut seen) = (BTreeMap::new(), BTreeMap::new());
        let old = old
            .and_then(Value::as_array)
            .filter(|_| rules.keyed_items().is_some());
        for item in old.into_iter().flatten() {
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
            let Some(identity) = identity else { continue };
            let times = *seen
                .entry(identity.clone())
                .and_modify(|times| *times += 1)
                .or_insert(1);
            if times == 2
                && self.alternative_failed.is_none()
                && self.duplicates.len() < MAX_VIOLATIONS
            {
                let field = format!("{:#}", self.field(&path));
                self.duplicates
                    .push(Violation::new(ViolationKind::Duplicate, field, identity));
            }
        }
        self.count(&rules.item_count, items.len(), "items", path);
        Ok(())
    }

    fn object(
        &mut self,
        rules: &Rules,
        map: &Map<String, Value>,
        old: Option<&Value>,
        path: &Path<'_>,
    ) -> Checked {
        self.count(&rules.key_count, map.len(), "properties", path);
        for (key, value) in map {
            self.budget.spend(1 + key.len() / 32)?;
            let old = old.and_then(|old| old.get(key));
            match (rules.properties.get(key), rules.rest.as_deref()) {
                (Some(rules), _) => self.value(rules, value, old, &Path::Key(path, key))?,
                (_, Some(rules)) => self.value(rules, value, old, &Path::Entry(path, key))?,
                _ => {}
            }
        }
        for name in &rules.required {
            self.budget.spend(1 + name.len() / 32)?;
            if !map.contains_key(name) {
                self.report(ViolationKind::Required, &Path::Key(path, name), "");
            }
        }
        if rules.is_resource {
            for (below, kind, message) in embedded::faults(map, &mut self.budget)? {
                let field = format!("{:#}.{below}", self.field(path));
                self.report_at(kind, field.trim_start_matches("<nil>."), message);
            }
        }
        Ok(())
    }

    fn count(&mut self, limits: &Count, count: usize, unit: &str, path: &Path<'_>) {
        if let Some(min) = limits.min.filter(|min| (count as u64) < *min) {
            self.should(
                &count.into(),
                path,
                format_args!("have at least {min} {unit}"),
            );
        }
        if let Some(max) = limits.max.filter(|max| count as u64 > *max) {
            self.report(ViolationKind::TooMany, path, too_many(count, max));
        }
    }

    fn should(&mut self, value: &Value, path: &Path<'_>, rule: impl Display) {
        self.report(
            ViolationKind::Invalid,
            path,
            format_args!("{}: {path} in body should {rule}", shown(value)),
        );
    }

    fn field<'p>(&self, path: &'p Path<'p>) -> impl Display + use<'p> {
        let base = self.scope.base;
        fmt::from_fn(move |f| match (base, path) {
            ("", Path::Root) => f.write_str(NO_FIELD),
            (_, Path::Root) => f.write_str(base),
            ("", _) => path.fmt(f),
            _ => write!(f, "{base}.").and_then(|()| path.fmt(f)),
        })
    }

    pub(super) fn report(&mut self, kind: ViolationKind, path: &Path<'_>, message: impl Display) {
        self.report_at(kind, self.field(path), message);
    }

    fn report_at(&mut self, kind: ViolationKind, field: impl Display, message: impl Display) {
        self.failures += 1;
        match &mut self.alternative_failed {
            Some(failed) => *failed = true,
            None if self.found.len() < MAX_VIOLATIONS => {
                let _ = self.budget.spend(64);
                let violation = Violation::new(kind, field, message);
                if !self.found.contains(&violation) {
                    self.found.push(violation);
                }
            }
            None => {}
        }
    }
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_i64() => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn is_integer(value: &Value) -> bool {
    value.is_i64()
        || value
            .as_f64()
            .is_some_and(|it| it.fract() == 0.0 && it.abs() <= 2_f64.powi(53))
}

/// The sign of `a - b`, exact for integers.
fn compare(a: &Value, b: &Value) -> Option<i8> {
    let (a, b) = (a.as_number()?, b.as_number()?);
    match (a.as_i128(), b.as_i128()) {
        (Some(a), Some(b)) => Some(a.cmp(&b) as i8),
        _ => Some(a.as_f64()?.partial_cmp(&b.as_f64()?)? as i8),
    }
}
