//! A place in an object under validation. Its path is spelled out only when something is wrong
//! there.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use serde_json::Value;
use trimtab::resource::{Quantity, Violation, ViolationKind, Violations};

use super::edit::Json;
use super::formats::Format;

/// Enough to tell the faults of an update from those that it found, and a bound on their memory.
const MOST_FAULTS: usize = 10_000;

pub(crate) const NOT_NEGATIVE: RangeInclusive<i64> = 0..=i64::MAX;
pub(crate) const POSITIVE: RangeInclusive<i64> = 1..=i64::MAX;
pub(crate) const PORTS: RangeInclusive<i64> = 1..=65535;

#[derive(Clone, Copy)]
enum Step<'a> {
    Name(&'a str),
    Index(usize),
    Key(&'a str),
}

/// A field, which may be absent. A check passes if it is, unless it says otherwise.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub(crate) value: &'a Value,
    path: Option<(&'a Field<'a>, Step<'a>)>,
    found: &'a RefCell<Vec<Violation>>,
}

pub(crate) fn inspect(object: &Value, violations: &mut Violations, rules: impl FnOnce(Field)) {
    faults(object, rules)
        .into_iter()
        .for_each(|fault| violations.push(fault));
}

pub(super) fn faults(object: &Value, rules: impl FnOnce(Field)) -> Vec<Violation> {
    let found = RefCell::default();
    rules(Field {
        value: object,
        path: None,
        found: &found,
    });
    found.into_inner()
}

impl Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path {
            None => Ok(()),
            Some((parent, Step::Name(name))) if parent.path.is_none() => f.write_str(name),
            Some((parent, Step::Name(name))) => write!(f, "{parent}.{name}"),
            Some((parent, Step::Index(index))) => write!(f, "{parent}[{index}]"),
            Some((parent, Step::Key(key))) => write!(f, "{parent}[{key}]"),
        }
    }
}

impl<'a> Field<'a> {
    fn child<'b>(&'b self, step: Step<'b>, value: &'b Value) -> Field<'b> {
        Field {
            value,
            path: Some((self, step)),
            found: self.found,
        }
    }

    pub(crate) fn get<'b>(&'b self, name: &'b str) -> Field<'b> {
        self.child(Step::Name(name), &self.value[name])
    }

    /// A child with another value than the object has there, for where Kubernetes names a place that
    /// is not quite the one that it checked.
    pub(super) fn child_with<'b>(&'b self, name: &'b str, value: &'b Value) -> Field<'b> {
        self.child(Step::Name(name), value)
    }

    /// The same for its own place.
    pub(super) fn with_value(self, value: &'a Value) -> Self {
        Self { value, ..self }
    }

    pub(crate) fn key<'b>(&'b self, key: &'b str) -> Field<'b> {
        self.child(Step::Key(key), &self.value[key])
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = Field<'_>> {
        self.value
            .list()
            .iter()
            .enumerate()
            .map(|(index, item)| self.child(Step::Index(index), item))
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, Field<'_>)> {
        let entries = self.value.as_object().into_iter().flatten();
        entries.map(|(key, value)| (key.as_str(), self.child(Step::Key(key), value)))
    }

    /// Applies rules to each item of a list in this object.
    pub(crate) fn each(self, name: &str, mut rules: impl FnMut(Field)) {
        self.get(name).items().for_each(&mut rules);
    }

    /// Applies rules to a field of this object, if it is there.
    pub(crate) fn with(self, name: &str, rules: impl FnOnce(Field)) {
        if self.has(name) {
            rules(self.get(name));
        }
    }

    pub(crate) fn has(self, name: &str) -> bool {
        !self.value[name].is_null()
    }

    pub(crate) fn text(self) -> &'a str {
        self.value.text()
    }

    pub(crate) fn number(self) -> i64 {
        self.value.as_i64().unwrap_or(0)
    }

    pub(crate) fn quantity(self) -> Option<Quantity> {
        self.value.as_str()?.parse().ok()
    }

    pub(crate) fn is_empty(self) -> bool {
        match self.value {
            Value::Null => true,
            Value::String(text) => text.is_empty(),
            Value::Array(items) => items.is_empty(),
            _ => false,
        }
    }

    pub(crate) fn report(self, kind: ViolationKind, message: impl Display) {
        let mut found = self.found.borrow_mut();
        if found.len() < MOST_FAULTS {
            found.push(Violation::new(kind, self, message));
        }
    }

    pub(super) fn required(self, why: impl Display) {
        self.report(ViolationKind::Required, why);
    }

    pub(super) fn forbidden(self, why: impl Display) {
        self.report(ViolationKind::Forbidden, why);
    }

    /// Reports a broken rule, with the value if that is short.
    pub(crate) fn invalid(self, rule: impl Display) {
        match self.value {
            Value::Null | Value::Array(_) | Value::Object(_) => {
                self.report(ViolationKind::Invalid, rule)
            }
            Value::String(text) if text.len() > 300 => self.report(ViolationKind::Invalid, rule),
            value => self.report(ViolationKind::Invalid, format_args!("{value}: {rule}")),
        }
    }

    pub(crate) fn must(self, holds: bool, rule: &str) -> Self {
        if !holds && !self.value.is_null() {
            self.invalid(rule);
        }
        self
    }

    /// Fails if it is absent or empty.
    pub(crate) fn needed(self) -> Self {
        if self.is_empty() {
            self.report(ViolationKind::Required, "must be set");
        }
        self
    }

    pub(crate) fn needs(self, names: &[&str]) {
        for name in names {
            self.get(name).needed();
        }
    }

    pub(crate) fn forbidden_if(self, applies: bool, why: &str) -> Self {
        if applies && !self.is_empty() {
            self.report(ViolationKind::Forbidden, why);
        }
        self
    }

    pub(crate) fn format(self, format: Format) -> Self {
        if let Some(Err(rule)) = self
            .value
            .as_str()
            .filter(|text| !text.is_empty())
            .map(format)
        {
            self.invalid(rule);
        }
        self
    }

    /// As [`Field::format`], but an empty text is checked too.
    pub(super) fn if_set(self, format: Format) -> Self {
        if self.value.is_null() {
            self
        } else {
            self.always(format)
        }
    }

    /// As [`Field::format`], but an empty or absent text is checked too.
    pub(super) fn always(self, format: Format) -> Self {
        self.format_of(self.text(), format);
        self
    }

    /// Checks a text that is not this field's value, such as one of its keys.
    pub(crate) fn format_of(self, text: &str, format: Format) {
        if let Err(rule) = format(text) {
            let text = &text[..text.floor_char_boundary(300)];
            self.report(ViolationKind::Invalid, format_args!("{text:?}: {rule}"));
        }
    }

    pub(crate) fn one_of(self, words: &[&str]) -> Self {
        if self.is_empty() {
            self
        } else {
            self.if_set_one_of(words)
        }
    }

    /// As [`Field::one_of`], but an empty text is checked too.
    pub(super) fn if_set_one_of(self, words: &[&str]) -> Self {
        if !self.value.is_null() && !words.contains(&self.text()) {
            let message = format_args!(
                "{}: supported values: \"{}\"",
                self.value,
                words.join("\", \"")
            );
            self.report(ViolationKind::NotSupported, message);
        }
        self
    }

    pub(crate) fn in_range(self, range: RangeInclusive<i64>) -> Self {
        match (
            self.value.as_i64().filter(|number| !range.contains(number)),
            range.into_inner(),
        ) {
            (None, _) => {}
            (_, (least, i64::MAX)) => {
                self.invalid(format_args!("must be greater than or equal to {least}"))
            }
            (_, (least, most)) => self.invalid(format_args!(
                "must be between {least} and {most}, inclusive"
            )),
        }
        self
    }

    /// Limits the bytes of a text, or the items of a list.
    pub(super) fn at_most(self, most: usize) -> Self {
        if self.text().len() > most {
            self.report(
                ViolationKind::TooLong,
                format_args!("may not be more than {most} bytes"),
            );
        } else if self.value.list().len() > most {
            self.report(
                ViolationKind::TooLong,
                format_args!("must have at most {most} items"),
            );
        }
        self
    }

    pub(super) fn positive_quantity(self) {
        self.must(
            self.quantity().is_none_or(|amount| amount.nanos() > 0),
            "must be greater than zero",
        );
    }

    /// Reports it if its identity is already in `seen`.
    pub(crate) fn distinct<T: Ord>(self, seen: &mut BTreeSet<T>, identity: T) {
        if !seen.insert(identity) {
            let shown = if self.value.is_object() || self.value.is_array() {
                &Value::from("this entry")
            } else {
                self.value
            };
            self.report(
                ViolationKind::Duplicate,
                format_args!("{shown}: it is used twice"),
            );
        }
    }

    /// The items of this list differ in a field, where they have it.
    pub(crate) fn unique_by(self, name: &str) -> Self {
        if self.value.list().len() > 1 {
            let mut seen = BTreeSet::new();
            for item in self.items().filter(|item| !item.get(name).is_empty()) {
                item.get(name).distinct(&mut seen, item.value[name].text());
            }
        }
        self
    }

    pub(crate) fn exactly_one_of(self, names: &[&str]) {
        let mut present = names.iter().filter(|name| self.has(name));
        let Some(first) = present.next() else {
            return self.report(
                ViolationKind::Required,
                format_args!("set one of {}", names.join(", ")),
            );
        };
        for name in present {
            self.get(name).report(
                ViolationKind::Forbidden,
                format_args!("may not be set together with {first}"),
            );
        }
    }

    pub(crate) fn immutable(self, old: &Value) {
        if self.value != old {
            self.invalid("field is immutable");
        }
    }
}
