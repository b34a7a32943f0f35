//! What Kubernetes requires of a CustomResourceDefinition. The check needs no store.
//!
//! Kubernetes checks an older form of a definition, so some paths in its errors are not those of
//! the JSON. Clients match on them, so they are the same here.

mod conversion;
mod defaults;
mod faults;
mod keywords;
mod lists;
mod names;
mod order;
mod prepare;
mod rules;
mod schema;
mod structural;
#[cfg(test)]
pub(crate) mod tests;
mod versions;

use serde_json::Value;
use trimtab_core::resource::Violations;

use self::faults::Faults;
pub use self::order::rank_of_version;
pub use self::prepare::default_definition;

/// Checks the spec of a definition that has its defaults. A fault that the stored one has too is
/// overlooked, so that it can be edited.
///
/// It may take a second or two, so call it off the threads that serve.
pub fn check_definition(definition: &Value, old: Option<&Value>, violations: &mut Violations) {
    let mut faults = check(definition, Faults::default());
    if let Some(old) = old {
        if faults.count() > 0 {
            faults = check(definition, check(old, Faults::recording()).excusing());
        }
        check_update(definition, old, &mut faults);
    }
    faults
        .into_found()
        .into_iter()
        .for_each(|fault| violations.push(fault));
}

fn check(definition: &Value, mut faults: Faults) -> Faults {
    let spec = &definition["spec"];
    names::check(definition, &mut faults);
    faults.one_of("spec.scope", &spec["scope"], &["Cluster", "Namespaced"]);
    versions::check(&spec["versions"], &mut faults);
    conversion::check(spec, &mut faults);
    if spec["preserveUnknownFields"] == true {
        let why = "cannot set to true, set x-kubernetes-preserve-unknown-fields to true in \
                   spec.versions[*].schema instead";
        faults.invalid("spec.preserveUnknownFields", &Value::Bool(true), why);
    }
    faults
}

fn check_update(definition: &Value, old: &Value, faults: &mut Faults) {
    let is_established = items(&old["status"]["conditions"])
        .iter()
        .any(|condition| condition["type"] == "Established" && condition["status"] == "True");
    // A kind that has lost its names to another may still have objects.
    let was_served = is_established || is_set(&old["status"]["acceptedNames"]["kind"]);
    let fixed = [
        ("/spec/scope", was_served),
        ("/spec/names/kind", was_served),
        ("/spec/group", true),
        ("/spec/names/plural", true),
    ];
    for (pointer, is_fixed) in fixed {
        let value = definition.pointer(pointer);
        if is_fixed && old.pointer(pointer) != value {
            faults.invalid(
                &pointer[1..].replace('/', "."),
                value.unwrap_or(&Value::Null),
                "field is immutable",
            );
        }
    }
    if is_established {
        conversion::check_new_bundle(&definition["spec"], &old["spec"], faults);
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether Go tells it from an absent field that is no pointer.
fn is_set(value: &Value) -> bool {
    !crate::node::is_zero(value)
}
