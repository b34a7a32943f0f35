//! The kinds that a store serves: all of Kubernetes' stable ones, and an app's own.

mod declared;
mod table;

use std::collections::BTreeMap;

use trimtab_core::kinds::{Event, Lease};
use trimtab_core::{Kind, Resource};

/// Every stable kind of Kubernetes that is stored, in the order of their ids. Those of `ruled` have
/// a type and rules, and the others come from the table.
pub fn builtin_kinds(ruled: Vec<Kind>) -> Vec<Kind> {
    by_id(ruled).into_values().collect()
}

fn by_id(ruled: Vec<Kind>) -> BTreeMap<String, Kind> {
    let all = table::kinds()
        .chain([Event::kind(), Lease::kind()])
        .chain(ruled);
    all.map(|kind| (kind.id().to_owned(), kind)).collect()
}

/// Those and the kinds that an app declares, of which a later one outranks an earlier one.
///
/// Rules belong to the kind, so a type for one of Kubernetes' kinds adds to it and replaces nothing.
pub fn served_kinds(ruled: Vec<Kind>, declared: &[Kind]) -> Vec<Kind> {
    let mut served = by_id(ruled);
    let mut types = BTreeMap::<_, Vec<_>>::new();
    declared
        .iter()
        .rev()
        .for_each(|kind| types.entry(kind.id()).or_default().push(kind));
    for (id, types) in types {
        let merged = served
            .get(id)
            .and_then(|builtin| declared::merged(builtin, &types));
        served.extend(
            merged
                .or_else(|| types.first().copied().cloned())
                .map(|kind| (id.to_owned(), kind)),
        );
    }
    served.into_values().collect()
}
