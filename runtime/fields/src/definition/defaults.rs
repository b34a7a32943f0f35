//! A default must pass the schema that it stands in.

use serde_json::Value;
use trimtab_core::resource::{Violation, ViolationKind};

use super::Faults;
use super::faults::below;
use super::schema::{has, inner, properties};
use crate::budget::Budget;
use crate::cel::Cel;
use crate::normalize::{Mode, least_size, normalize};
use crate::rules::{Rules, Scope};
use crate::wording::{NO_FIELD, shown};

pub(super) fn check(root: &Value, faults: &mut Faults) {
    check_part(root, "", faults);
}

/// As in Kubernetes, the defaults of a map's values are not looked at.
fn check_part(schema: &Value, at: &str, faults: &mut Faults) {
    if has(schema, "default") {
        let at = below(at, "default");
        for found in violations(schema, &mut faults.budget).unwrap_or_default() {
            let at = if found.field == NO_FIELD {
                at.clone()
            } else {
                below(&at, &found.field)
            };
            faults.add(found.kind, &at, found.message);
        }
    }
    let fields = properties(schema, at).map(|(_, at, field)| (at, field));
    for (at, part) in fields.chain(inner(schema, at, "items")) {
        check_part(part, &at, faults);
    }
}

/// `None` for a schema that cannot be read, which another stage reports.
fn violations(schema: &Value, budget: &mut Budget) -> Option<Vec<Violation>> {
    let default = &schema["default"];
    let invalid = |why| {
        Violation::new(
            ViolationKind::Invalid,
            NO_FIELD,
            format_args!("{}: {why}", shown(default)),
        )
    };
    if budget.spend(least_size(schema) / 2).is_err() {
        return Some(vec![invalid(
            "checking the defaults takes too long; have fewer, or simpler schemas",
        )]);
    }
    let unknown = normalize(
        &crate::schema::node(schema).ok()?,
        &mut default.clone(),
        Mode::Sparse,
    )
    .unknown;
    let mut found = Rules::new(schema)
        .ok()?
        .violations_within(default, Scope::STRICT, budget);
    if found.is_empty()
        && let Ok(Some(cel)) = Cel::new(schema)
    {
        found = cel.violations_within(default, None, budget);
        if found.is_empty() {
            found = cel.violations_within(default, Some(default), budget);
        }
    }
    found.extend(
        unknown
            .first()
            .map(|_| invalid("must not have unknown fields")),
    );
    Some(found)
}
