//! The CEL rules of a schema.

use std::collections::BTreeSet;

use kube_cel::{CompiledSchema, ValidationError};
use serde_json::Value;

use crate::resource::{Violation, ViolationKind};

pub(super) struct Cel(CompiledSchema);

impl Cel {
    /// `None` if the schema has no rules.
    pub(super) fn new(schema: &Value) -> Result<Option<Self>, String> {
        if !has_rules(schema) {
            return Ok(None);
        }
        let compiled = kube_cel::compile_schema(schema);
        let faults: BTreeSet<_> = compiled.compilation_errors().iter().map(ToString::to_string).collect();
        match faults.first() {
            Some(fault) => Err(format!("a rule in x-kubernetes-validations does not compile: {fault}")),
            None => Ok(Some(Self(compiled))),
        }
    }

    pub(super) fn violations(&self, object: &Value, old: Option<&Value>) -> Vec<Violation> {
        let mut failures = self.failures(object, old);
        if let Some(old) = old.filter(|_| !failures.is_empty()) {
            // A value that broke a rule before, and did not change, does not block other edits.
            let earlier = self.failures(old, None);
            let is_unchanged = |path| at(object, path).is_some_and(|value| at(old, path) == Some(value));
            let is_excused = |failure| earlier.iter().any(|known| *known == failure && is_unchanged(&known.field_path));
            failures.retain(|failure| !is_excused(failure.clone()));
        }
        failures.sort_by(|a, b| (&a.field_path, &a.message).cmp(&(&b.field_path, &b.message)));
        failures.into_iter().map(violation).collect()
    }

    fn failures(&self, object: &Value, old: Option<&Value>) -> Vec<ValidationError> {
        kube_cel::validate_compiled(&self.0, object, old).err().map(|errors| errors.into_vec()).unwrap_or_default()
    }
}

fn has_rules(schema: &Value) -> bool {
    schema.as_object().is_some_and(|map| map.contains_key("x-kubernetes-validations") || map.values().any(has_rules))
}

fn at<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    path.split(['.', '[', ']']).filter(|step| !step.is_empty()).try_fold(object, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    })
}

fn violation(failure: ValidationError) -> Violation {
    let kind = failure.reason.as_deref().map_or(ViolationKind::Invalid, ViolationKind::from_reason);
    Violation::new(kind, failure.field_path, failure.message)
}
