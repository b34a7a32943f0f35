//! The CEL rules of a schema.

use kube_cel::{CompiledSchema, ValidationError};
use serde_json::Value;

use crate::resource::{Violation, ViolationKind};

const RULES: &str = "x-kubernetes-validations";

pub(super) struct Cel {
    compiled: CompiledSchema,
    /// The top-level fields that hold all rules, unless a rule sees the whole object or the old one.
    confined_to: Option<Vec<String>>,
}

impl Cel {
    /// `None` if the schema has no rules.
    pub(super) fn new(schema: &Value) -> Result<Option<Self>, String> {
        let places = places_with_rules(schema);
        for place in &places {
            // A compiled schema tells only of the faults at its own level.
            if let Some(fault) = kube_cel::compile_schema(place).compilation_errors().first() {
                return Err(format!("a rule in {RULES} does not compile: {fault}"));
            }
        }
        let properties = schema["properties"].as_object().into_iter().flatten();
        let ruled = properties.filter(|(_, property)| !places_with_rules(property).is_empty());
        let sees_more = schema.get(RULES).is_some()
            || schema["additionalProperties"].is_object()
            || places.iter().any(|place| place[RULES].to_string().contains("oldSelf"));
        let confined_to = (!sees_more).then(|| ruled.map(|(name, _)| name.clone()).collect());
        Ok((!places.is_empty()).then(|| Self { compiled: kube_cel::compile_schema(schema), confined_to }))
    }

    pub(super) fn violations(&self, object: &Value, old: Option<&Value>) -> Vec<Violation> {
        if old
            .zip(self.confined_to.as_ref())
            .is_some_and(|(old, names)| names.iter().all(|name| old[name] == object[name]))
        {
            return Vec::new();
        }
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
        kube_cel::validate_compiled(&self.compiled, object, old)
            .err()
            .map(|errors| errors.into_vec())
            .unwrap_or_default()
    }
}

fn places_with_rules(schema: &Value) -> Vec<&Value> {
    let properties = schema["properties"].as_object().into_iter().flat_map(|properties| properties.values());
    let inner = properties.chain(schema.get("items")).chain(schema.get("additionalProperties"));
    schema.get(RULES).map(|_| schema).into_iter().chain(inner.flat_map(places_with_rules)).collect()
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
