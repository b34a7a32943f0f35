//! Gives each type the shortest name that is free, from the fields that hold it.

use std::collections::{BTreeMap, BTreeSet};

use super::names;
use super::root::Root;
use super::shapes::{Declared, Place, Shape, Shapes};

/// What the modules import, and what the derives expect of Rust's prelude.
const RESERVED: &str = "AsRead BTreeMap Box Clone Conditions Copy Debug Default Drop Eq Err From Hash IntOrString Into Iterator None \
    ObjectMeta Ok Option Ord PartialEq PartialOrd Quantity Resource Rest Result Self Send Sized Some String Sync Time Value Vec";

/// These say too little without the name of the object around them.
const VAGUE: &str = "Action Config Data Format From Group Item Key Kind Level Metadata Mode Name Operator Option Options Phase \
    Policy Ref Reference Scheme Scope Selector Source Spec State Status Strategy Template Type Value Version";

pub(super) fn reserved() -> BTreeSet<String> {
    RESERVED.split(' ').map(str::to_owned).collect()
}

/// The name of each declared type. One that is nearer to a root chooses first, so a field that is
/// added further down renames nothing.
pub(super) fn of_types(roots: &[Root], shapes: &Shapes) -> Vec<String> {
    let mut taken: BTreeMap<Option<&str>, BTreeSet<String>> = BTreeMap::new();
    for root in roots {
        taken
            .entry(root.module.as_deref())
            .or_insert_with(reserved)
            .insert(root.name.clone());
    }
    let mut in_turn: Vec<_> = shapes
        .declared
        .iter()
        .enumerate()
        .filter_map(|(index, declared)| Some((index, declared, nearest(declared)?)))
        .collect();
    in_turn.sort_by_key(|(.., place)| (place.names.len(), &place.names));
    let mut all = vec![String::new(); shapes.declared.len()];
    for (index, declared, place) in in_turn {
        let taken = taken.entry(place.module.as_deref()).or_default();
        all[index] = names::first_free(candidates(declared, place), taken);
    }
    all
}

/// A type is in the module where it is first used.
pub(super) fn module(declared: &Declared) -> Option<&str> {
    declared.places.first()?.module.as_deref()
}

fn nearest(declared: &Declared) -> Option<&Place> {
    let at_home = declared
        .places
        .iter()
        .filter(|place| place.module.as_deref() == module(declared));
    at_home.min_by_key(|place| (place.names.len(), &place.names))
}

fn is_vague(name: &str) -> bool {
    VAGUE.split(' ').any(|vague| vague == name)
}

/// Its name with this many of those above it. `Spec` says nothing there.
fn qualified(place: &Place, levels: usize) -> String {
    let Some((own, above)) = place.names.split_last() else {
        return String::new();
    };
    let above = above
        .iter()
        .rev()
        .filter(|name| *name != "Spec")
        .take(levels);
    above.fold(own.clone(), |name, outer| {
        if name.starts_with(outer) && name != *outer {
            name
        } else {
            format!("{outer}{name}")
        }
    })
}

fn candidates(declared: &Declared, place: &Place) -> Vec<String> {
    let plain = |place: &Place| {
        qualified(
            place,
            usize::from(place.names.last().is_some_and(|own| is_vague(own))),
        )
    };
    let uses: BTreeSet<_> = declared.places.iter().map(plain).collect();
    let is_empty = matches!(&declared.shape, Shape::Struct(it) if it.fields.is_empty());
    let shared = if is_empty && uses.len() > 1 {
        Some("Empty".to_owned())
    } else {
        common_ending(&uses)
    };
    let of_kind = place
        .names
        .first()
        .map(|kind| kind.clone() + &plain(place))
        .filter(|_| place.names.len() > 2);
    let longer = (2..place.names.len()).map(|levels| qualified(place, levels));
    let others = uses.iter().filter(|_| place.names.len() > 2).cloned();
    shared
        .into_iter()
        .chain([plain(place)])
        .chain(others)
        .chain([qualified(place, 1)])
        .chain(of_kind)
        .chain(longer)
        .collect()
}

/// The most words that more than half of several names end in, such as `SecretRef`.
fn common_ending(uses: &BTreeSet<String>) -> Option<String> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for name in uses {
        let begins_word = |at: &usize| {
            names::words(&name[..*at]).len() + names::words(&name[*at..]).len()
                == names::words(name).len()
        };
        let starts = name
            .match_indices(|c: char| c.is_ascii_uppercase())
            .map(|(at, _)| at);
        starts
            .filter(begins_word)
            .for_each(|at| *counts.entry(&name[at..]).or_default() += 1);
    }
    let common = counts
        .into_iter()
        .filter(|(ending, count)| *count > 1 && count * 2 > uses.len() && !is_vague(ending));
    common
        .map(|(ending, _)| ending)
        .max_by_key(|ending| ending.len())
        .map(str::to_owned)
}
