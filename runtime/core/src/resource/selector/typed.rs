//! What `field_selector!` expands to.

use serde::Serialize;
use serde_json::Value;

use super::FieldSelector;
use super::fields::FieldTerm;
use crate::resource::Resource;

const ALWAYS: [&str; 2] = ["metadata.name", "metadata.namespace"];

/// The Rust paths of a kind's selectable fields, in the order of their JSON paths in its `Kind`.
pub trait Selectable: Resource {
    const PATHS: &'static [&'static str];
}

/// A value that a field of type `T` can be compared with.
#[diagnostic::on_unimplemented(message = "a field of type `{T}` cannot be compared with `{Self}`")]
pub trait Comparable<T>: Serialize {}

impl<T: Serialize> Comparable<T> for T {}
impl<T: Serialize> Comparable<T> for &T {}
impl<T: Serialize> Comparable<Option<T>> for T {}
impl Comparable<String> for &str {}
impl Comparable<Option<String>> for &str {}

/// Where a path stands among all that a kind can be selected by.
pub const fn selectable_place<K: Selectable>(path: &str) -> Option<usize> {
    let mut place = 0;
    while place < ALWAYS.len() + K::PATHS.len() {
        let known = if place < ALWAYS.len() {
            ALWAYS[place]
        } else {
            K::PATHS[place - ALWAYS.len()]
        };
        if known.as_bytes().eq_ignore_ascii_case(path.as_bytes()) {
            return Some(place);
        }
        place += 1;
    }
    None
}

#[expect(missing_debug_implementations, reason = "only expansions name it")]
pub struct Term(FieldTerm);

pub fn term<K: Selectable, T>(
    _: fn(&K) -> Option<&T>,
    place: usize,
    equal: bool,
    value: &impl Comparable<T>,
) -> Term {
    let kind = K::kind();
    let path = ALWAYS
        .into_iter()
        .chain(kind.spec().selectable.iter().map(String::as_str))
        .nth(place);
    let value = match serde_json::to_value(value).unwrap_or_default() {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    };
    Term(FieldTerm {
        path: path.unwrap_or_default().to_owned(),
        equal,
        value,
    })
}

pub fn field_selector(terms: impl IntoIterator<Item = Term>) -> FieldSelector {
    FieldSelector(terms.into_iter().map(|term| term.0).collect())
}
