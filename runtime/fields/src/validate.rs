//! Holds an object to the schema of its kind, with Kubernetes' order of checks and its words.

use serde_json::Value;
use trimtab_core::resource::{Violation, ViolationKind, Violations};

use crate::Shape;
use crate::normalize::{Mode, normalize};
use crate::rules::Scope;
use crate::wording::NO_FIELD;

impl Shape {
    /// Checks a normalized object against the schema's rules. The kinds of the table have theirs in
    /// hooks.
    pub fn validate(&self, object: &Value, old: Option<&Value>, violations: &mut Violations) {
        self.check(
            object,
            old,
            Scope {
                base: "",
                checks_types: self.is_defined(),
            },
            violations,
        );
    }

    /// As `validate`, for a write to the status subresource. The paths in its messages start there.
    pub fn validate_status(
        &self,
        object: &Value,
        old: Option<&Value>,
        violations: &mut Violations,
    ) {
        self.check(
            object,
            old,
            Scope {
                base: "status",
                checks_types: self.is_defined(),
            },
            violations,
        );
    }

    fn check(
        &self,
        object: &Value,
        old: Option<&Value>,
        scope: Scope,
        violations: &mut Violations,
    ) {
        let Some(rules) = &self.0.rules else { return };
        let found = match scope.base {
            "" => rules.violations(object, old, scope),
            base => match rules.property(base).zip(object.get(base)) {
                Some((rules, part)) => {
                    rules.violations(part, old.and_then(|old| old.get(base)), scope)
                }
                None => Vec::new(),
            },
        };
        found
            .into_iter()
            .chain(self.replica_violations(object, old))
            .for_each(|it| violations.push(it));
        let Some(cel) = &self.0.cel else { return };
        if violations.iter().any(blocks_cel) {
            let why = "null: some validation rules were not checked because the object was invalid; \
                       correct the existing errors to complete validation";
            return violations.invalid(NO_FIELD, why);
        }
        cel.violations(object, old)
            .into_iter()
            .for_each(|it| violations.push(it));
    }

    /// The counts at the paths of the scale subresource must fit in a Scale.
    fn replica_violations(&self, object: &Value, old: Option<&Value>) -> Vec<Violation> {
        let kind = &self.0.kind;
        let scale = kind
            .spec()
            .scale
            .iter()
            .filter(|_| self.0.api_version == kind.api_version());
        let check = |path: &String| {
            let count = |of| {
                path.split('.')
                    .filter(|step| !step.is_empty())
                    .try_fold(of, Value::get)?
                    .as_i64()
            };
            let replicas = count(object).filter(|new| old.and_then(count) != Some(*new))?;
            let rule = match i32::try_from(replicas) {
                _ if replicas < 0 => "a non-negative integer",
                Err(_) => "less than or equal to 2147483647",
                Ok(_) => return None,
            };
            let field = format!(".{}", path.trim_start_matches('.'));
            Some(Violation::new(
                ViolationKind::Invalid,
                field,
                format_args!("{replicas}: should be {rule}"),
            ))
        };
        scale
            .flat_map(|it| [&it.spec_replicas, &it.status_replicas])
            .filter_map(check)
            .collect()
    }

    /// Puts Kubernetes' words on the wrong types that the schema knows of. Gives whether those are
    /// all.
    pub(crate) fn reword(&self, object: &Value, wrong: &mut [Violation]) -> bool {
        let Some(rules) = self.0.rules.as_ref().filter(|_| !wrong.is_empty()) else {
            return false;
        };
        let (found, mut reworded) = (rules.violations(object, None, Scope::STRICT), 0);
        for violation in wrong
            .iter_mut()
            .filter(|it| !it.field.starts_with("metadata"))
        {
            if let Some(same) = found
                .iter()
                .find(|it| (it.kind, &it.field) == (violation.kind, &violation.field))
            {
                violation.clone_from(same);
                reworded += 1;
            }
        }
        reworded == wrong.len()
    }

    /// What is wrong with the result of an apply, if it has a null where the schema allows none.
    /// Other writes lose such a null before they are validated.
    pub(crate) fn null_violations(
        &self,
        merged: &Value,
        live: &Value,
        subresource: Option<&str>,
    ) -> Vec<Violation> {
        let (mut object, mut violations) = (merged.clone(), Violations::default());
        normalize(&self.0.root, &mut object, Mode::WithNulls);
        let is_status = subresource == Some("status");
        if let Some(fields) = object
            .as_object_mut()
            .filter(|_| self.0.kind.spec().has_status)
        {
            // What the write cannot change stays as it is.
            let is_written = |name: &str| (name == "status") == is_status;
            fields.retain(|name, _| is_written(name));
            let kept = live
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, _)| !is_written(name));
            fields.extend(kept.map(|(name, value)| (name.clone(), value.clone())));
        }
        let scope = Scope {
            base: if is_status { "status" } else { "" },
            checks_types: true,
        };
        self.check(&object, Some(live), scope, &mut violations);
        let is_null = |it: &Violation| {
            it.kind == ViolationKind::WrongType && it.message.starts_with(r#""null": "#)
        };
        if violations.iter().any(is_null) {
            violations.into_vec()
        } else {
            Vec::new()
        }
    }
}

/// Rules may rely on types, required fields, enums and the limits that their cost was estimated by.
fn blocks_cel(violation: &Violation) -> bool {
    use ViolationKind::{NotSupported, Required, TooLong, TooMany, WrongType};
    matches!(
        violation.kind,
        NotSupported | Required | TooLong | TooMany | WrongType
    )
}
