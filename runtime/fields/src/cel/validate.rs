//! Runs the rules of a schema over an object, within Kubernetes' limits on their cost.

use std::collections::BTreeMap;

use serde_json::Value;
use trimtab_core::resource::Violation;

use super::meter::{CALL_COST, CALL_STEPS, Meter, TOTAL_COST};
use super::rule::{OldSelf, Rule, invalid};
use super::schema::{ListType, Schema};
use crate::budget::{Budget, Exhausted, quick_or_in_full};
use crate::path::Path;
use crate::ratchet::Correlated;
use crate::rules::{MAX_VIOLATIONS, differs_only_in_metadata};

pub(crate) struct Cel {
    schema: Schema,
    root: Place,
}

/// A part of the schema with rules at it or below it.
struct Place {
    rules: Vec<Rule>,
    properties: BTreeMap<String, Place>,
    /// A list's items, or a map's values.
    inner: Option<Box<Place>>,
    /// Those of `allOf`, `anyOf` and `oneOf`, which only the schema of a compiled kind can have.
    branches: Vec<Place>,
    sees_old: bool,
}

impl Place {
    fn new(schema: &Value) -> Result<Option<Self>, String> {
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let rules = list("x-kubernetes-validations")
            .filter_map(|entry| Rule::new(entry, schema).transpose());
        let rules = rules.collect::<Result<Vec<_>, _>>()?;
        let mut properties = BTreeMap::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            properties.extend(Self::new(property)?.map(|place| (name.clone(), place)));
        }
        let inner = [&schema["items"], &schema["additionalProperties"]]
            .into_iter()
            .find(|inner| inner.is_object());
        let inner = inner.map(Self::new).transpose()?.flatten().map(Box::new);
        let branches = ["allOf", "anyOf", "oneOf"]
            .into_iter()
            .flat_map(list)
            .filter_map(|it| Self::new(it).transpose());
        let branches = branches.collect::<Result<Vec<_>, _>>()?;
        let below = || properties.values().chain(inner.as_deref()).chain(&branches);
        let sees_old = rules.iter().any(|rule| rule.old_self != OldSelf::Unused)
            || below().any(|place| place.sees_old);
        let has_rules = !rules.is_empty() || below().next().is_some();
        Ok(has_rules.then_some(Self {
            rules,
            properties,
            inner,
            branches,
            sees_old,
        }))
    }
}

impl Cel {
    /// `None` if the schema has no rules.
    pub(crate) fn new(schema: &Value) -> Result<Option<Self>, String> {
        Ok(Place::new(schema)?.map(|root| Self {
            schema: Schema::new(schema),
            root,
        }))
    }

    pub(crate) fn violations(&self, object: &Value, old: Option<&Value>) -> Vec<Violation> {
        let quick = |steps| {
            let (ended, walk) = self.run(object, old, steps, true);
            ended.map(|()| walk.found)
        };
        quick_or_in_full(quick, |steps| self.run(object, old, steps, false).1.found)
    }

    /// For one of many values that share a budget.
    pub(crate) fn violations_within(
        &self,
        value: &Value,
        old: Option<&Value>,
        budget: &mut Budget,
    ) -> Vec<Violation> {
        let (_, walk) = self.run(value, old, *budget, false);
        budget.0 = walk.allowances[0].steps.0.min(walk.allowances[1].steps.0);
        walk.found
    }

    fn run(
        &self,
        object: &Value,
        old: Option<&Value>,
        steps: Budget,
        is_trial: bool,
    ) -> (Result<(), Exhausted>, Walk) {
        let allowance = Allowance {
            cost: Budget(TOTAL_COST),
            steps,
        };
        let meter = Meter::new(Budget(0), Budget(0));
        let mut walk = Walk {
            meter,
            allowances: [allowance; 2],
            is_trial,
            found: Vec::new(),
        };
        let old = Old {
            value: old,
            list_is_unchanged: None,
        };
        (
            walk.place(&self.root, &self.schema, object, old, &Path::Root),
            walk,
        )
    }
}

/// What a value was before the write.
#[derive(Clone, Copy)]
struct Old<'a> {
    value: Option<&'a Value>,
    /// Inside a list without keys, only the list as a whole counts as changed or not.
    list_is_unchanged: Option<bool>,
}

#[derive(Clone, Copy)]
struct Allowance {
    cost: Budget,
    steps: Budget,
}

struct Walk {
    meter: Meter,
    /// One for the rules that read something new, and one for the others. To those the limits are
    /// no reason to refuse: an object that was stored before them must not be stuck.
    allowances: [Allowance; 2],
    /// It has a small budget, and will be repeated in full if that runs out.
    is_trial: bool,
    found: Vec<Violation>,
}

impl Walk {
    /// `Exhausted` ends the walk.
    fn place(
        &mut self,
        place: &Place,
        schema: &Schema,
        value: &Value,
        before: Old<'_>,
        path: &Path<'_>,
    ) -> Result<(), Exhausted> {
        let old = before.value.filter(|old| !old.is_null());
        // A value that did not change does not block other edits, even if it breaks a rule.
        let is_unchanged = before
            .list_is_unchanged
            .unwrap_or_else(|| old == Some(value));
        if value.is_null() || (is_unchanged && !place.sees_old) {
            return Ok(());
        }
        self.spend(
            1 + place.rules.len() + place.branches.len(),
            is_unchanged,
            schema,
            path,
        )?;
        if is_unchanged && self.allowances[1].steps.0 == 0 {
            return if self.is_trial {
                Err(Exhausted)
            } else {
                Ok(())
            };
        }
        let (mut compared, mut is_only_reordered) = (BTreeMap::new(), None);
        for rule in &place.rules {
            match rule.old_self {
                OldSelf::Unused if is_unchanged => continue,
                OldSelf::Required if old.is_none() => continue,
                _ => {}
            }
            let reads_nothing_new = old.filter(|_| !self.is_trial).is_some_and(|old| {
                is_unchanged
                    || rule.reads.iter().all(|read| {
                        *compared
                            .entry(read)
                            .or_insert_with(|| is_same_at(read, schema, value, old, path))
                    })
            });
            let found = self.found.len();
            self.rule(rule, schema, (value, old), reads_nothing_new, path)?;
            if self.found.len() > found
                && rule.old_self == OldSelf::Unused
                && before.list_is_unchanged.is_none()
                && *is_only_reordered
                    .get_or_insert_with(|| old.is_some_and(|old| schema.is_same(value, old)))
            {
                self.found.pop();
            }
        }
        for branch in &place.branches {
            self.place(branch, schema, value, before, path)?;
        }
        match (value, place.inner.as_deref()) {
            (Value::Object(fields), inner) => fields.iter().try_for_each(|(key, value)| {
                let (place, path) = match (place.properties.get(key), inner) {
                    (Some(place), _) => (place, Path::Key(path, key)),
                    (_, Some(place)) => (place, Path::Entry(path, key)),
                    _ => return Ok(()),
                };
                let old = Old {
                    value: old.and_then(|old| old.get(key)),
                    ..before
                };
                self.place(place, schema.child(key), value, old, &path)
            }),
            (Value::Array(items), Some(inner)) => {
                let own = schema.keyed_items().is_none().then_some(is_unchanged);
                let old = Old {
                    value: old,
                    list_is_unchanged: before.list_is_unchanged.or(own),
                };
                self.items(inner, schema, items, old, path)
            }
            _ => Ok(()),
        }
    }

    /// An item's old value is the one with the same keys. Stored rules may also use `oldSelf` in
    /// other lists, where it is the one at the same index.
    fn items(
        &mut self,
        place: &Place,
        schema: &Schema,
        items: &[Value],
        before: Old<'_>,
        path: &Path<'_>,
    ) -> Result<(), Exhausted> {
        let old = before
            .value
            .and_then(Value::as_array)
            .map_or(&[][..], Vec::as_slice);
        let keys = match &schema.list_type {
            ListType::Map(keys) if !old.is_empty() => keys.as_slice(),
            _ => &[],
        };
        self.spend(
            keys.len().saturating_mul(items.len() + old.len()),
            false,
            schema,
            path,
        )?;
        let identity = |item: &Value| {
            keys.iter()
                .map(|key| item[key].to_string())
                .collect::<Vec<_>>()
        };
        let by_keys: BTreeMap<_, _> = old
            .iter()
            .filter(|_| !keys.is_empty())
            .map(|it| (identity(it), it))
            .collect();
        items.iter().enumerate().try_for_each(|(index, item)| {
            let value = if keys.is_empty() {
                old.get(index)
            } else {
                by_keys.get(&identity(item)).copied()
            };
            self.place(
                place,
                schema.inner(),
                item,
                Old { value, ..before },
                &Path::Index(path, index),
            )
        })
    }

    fn rule(
        &mut self,
        rule: &Rule,
        schema: &Schema,
        (value, old): (&Value, Option<&Value>),
        reads_nothing_new: bool,
        path: &Path<'_>,
    ) -> Result<(), Exhausted> {
        let allowance = &mut self.allowances[usize::from(reads_nothing_new)];
        let (cost, steps) = (
            allowance.cost.0.min(CALL_COST),
            allowance.steps.0.min(CALL_STEPS),
        );
        (self.meter.cost, self.meter.steps) = (Budget(cost), Budget(steps));
        let outcome = rule.violation(value, old, schema, path, &mut self.meter);
        allowance.cost.0 -= cost - self.meter.cost.0;
        allowance.steps.0 -= steps - self.meter.steps.0;
        match outcome {
            _ if self.is_trial && allowance.steps.0 == 0 => return Err(Exhausted),
            Ok(violation) => self.found.extend(violation),
            Err(_) if reads_nothing_new => {}
            Err(_) if allowance.cost.0 == 0 || allowance.steps.0 == 0 => {
                return self.stop(OUT_OF_BUDGET, schema, path);
            }
            Err(_) => {
                let why = "'operation cancelled: actual cost limit exceeded': no further validation rules \
                           will be run due to call cost exceeds limit for rule";
                return self.stop(&format!("{why}: {}", rule.name), schema, path);
            }
        }
        if self.found.len() < MAX_VIOLATIONS {
            Ok(())
        } else {
            Err(Exhausted)
        }
    }

    fn spend(
        &mut self,
        steps: usize,
        is_unchanged: bool,
        schema: &Schema,
        path: &Path<'_>,
    ) -> Result<(), Exhausted> {
        match self.allowances[usize::from(is_unchanged)]
            .steps
            .spend(steps)
        {
            Err(Exhausted) if !is_unchanged => self.stop(OUT_OF_BUDGET, schema, path),
            _ => Ok(()),
        }
    }

    fn stop(&mut self, why: &str, schema: &Schema, path: &Path<'_>) -> Result<(), Exhausted> {
        self.found.push(invalid(schema, path, why));
        Err(Exhausted)
    }
}

pub(super) const OUT_OF_BUDGET: &str =
    "validation failed due to running out of cost budget, no further validation rules will be run";

/// Whether what a rule reads below a value is as it was.
fn is_same_at<'a>(
    read: &[String],
    mut schema: &Schema,
    mut value: &'a Value,
    mut old: &'a Value,
    path: &Path<'_>,
) -> bool {
    if read.is_empty() && matches!(path, Path::Root) {
        return differs_only_in_metadata(value, old);
    }
    for name in read {
        let field = |of: &'a Value| of.as_object().and_then(|fields| schema.field(fields, name));
        match (field(value), field(old)) {
            (Some((key, inner)), Some((_, old_inner))) => {
                (schema, value, old) = (schema.child(key), inner, old_inner)
            }
            (inner, old_inner) => return inner == old_inner,
        }
    }
    value == old
}
