//! Judges an update only by the faults that it adds.
//!
//! A store may hold objects from before their kind had rules. They may be invalid or lack defaults,
//! and must still take edits.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use trimtab::resource::{Violation, Violations};

use super::field::{Field, faults};

/// Reports what `check` finds, less what is only due to the state of `old`. Finding that out costs
/// nothing while there is no fault.
pub(super) fn judge(
    object: &Value,
    old: Option<&Value>,
    violations: &mut Violations,
    defaults: impl Fn(&mut Value),
    check: impl Fn(Field, Option<&Value>),
) {
    let run = |object: &Value, old: Option<&Value>| faults(object, |object| check(object, old));
    let mut found = run(object, old);
    if let Some(old) = old.filter(|_| !found.is_empty()) {
        // With the defaults on both sides, filling them in is no change of an immutable field.
        let [object, old] = [object, old].map(|object| {
            let mut object = object.clone();
            defaults(&mut object);
            object
        });
        // Some rules are only for a new object, and some only for a stored one.
        let known = [run(&old, None), run(&old, Some(&old))].concat();
        found = added(run(&object, Some(&old)), known);
    }
    found.into_iter().for_each(|fault| violations.push(fault));
}

/// A fault that has only moved within its list is not new, but one more of its sort is.
fn added(found: Vec<Violation>, known: Vec<Violation>) -> Vec<Violation> {
    let (mut found, known) = (distinct(found), distinct(known));
    let mut spare = BTreeMap::<_, usize>::new();
    let present: BTreeSet<_> = found.iter().map(Violation::to_string).collect();
    for gone in known.iter().filter(|it| !present.contains(&it.to_string())) {
        *spare.entry(sort(gone)).or_default() += 1;
    }
    let known: BTreeSet<_> = known.iter().map(Violation::to_string).collect();
    found.retain(|fault| !known.contains(&fault.to_string()));
    found.retain(|fault| match spare.get_mut(&sort(fault)) {
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        _ => true,
    });
    found
}

fn distinct(mut faults: Vec<Violation>) -> Vec<Violation> {
    let mut seen = BTreeSet::new();
    faults.retain(|fault| seen.insert(fault.to_string()));
    faults
}

/// A fault without its places in lists.
fn sort(fault: &Violation) -> (String, &'static str, String) {
    let steps = fault.field.split(['[', ']']);
    let path = steps
        .filter(|step| step.parse::<usize>().is_err())
        .collect();
    (path, fault.kind.reason(), fault.message.clone())
}
