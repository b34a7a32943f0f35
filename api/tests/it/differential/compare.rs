//! Says how two answers differ.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::cases::places;
use super::known;
use super::servers::{Answer, Refusal, Row};

/// What the tests of operators look for in a message.
const WORDING: [&str; 7] = [
    "field is immutable",
    "updates to statefulset spec for fields other than",
    "cannot change roleRef",
    "spec is immutable after creation",
    "`selector` does not match template `labels`",
    "must be greater than or equal to 0",
    "pod updates may not change fields other than",
];

pub(super) fn answers(ours: &Answer, theirs: &Answer) -> Vec<String> {
    match (ours, theirs) {
        (Ok(ours), Ok(theirs)) => objects(ours, theirs),
        // A body that cannot be decoded has no fields to name.
        (Err(ours), Err(theirs)) if ours.code == 400 && theirs.code == 400 => Vec::new(),
        (Err(ours), Err(theirs)) if ours.code == theirs.code => {
            let (here, there) = (causes(ours), causes(theirs));
            let mut found = only("here", &here, &there);
            found.extend(only("there", &there, &here));
            let says = |refusal: &Refusal, words: &str| {
                refusal.causes.iter().any(|it| it.message.contains(words))
            };
            let missing = WORDING
                .iter()
                .filter(|words| says(theirs, words) && !says(ours, words));
            found.extend(missing.map(|words| format!("only there {words:?}")));
            found
        }
        _ => {
            let verdict = |answer: &Answer| match answer {
                Ok(_) => "accepted".to_owned(),
                Err(refusal) if refusal.code == 422 => format!("{:?}", causes(refusal)),
                Err(refusal) => format!("{} {:.200}", refusal.code, refusal.message),
            };
            vec![format!("here {}, there {}", verdict(ours), verdict(theirs))]
        }
    }
}

/// Each field with its reason.
fn causes(refusal: &Refusal) -> BTreeSet<String> {
    refusal.causes.iter().map(known::spelling).collect()
}

fn only(side: &str, own: &BTreeSet<String>, other: &BTreeSet<String>) -> Vec<String> {
    own.difference(other)
        .map(|cause| format!("only {side} {cause}"))
        .collect()
}

/// The values of an object that are not null and hold no others, by their pointers.
pub(super) fn leaves(object: &Value) -> BTreeMap<String, Value> {
    let is_leaf = |value: &Value| !value.is_null() && !value.is_object() && !value.is_array();
    let all = places(object).into_iter().filter(|place| is_leaf(place.1));
    all.map(|(pointer, value)| (pointer, value.clone()))
        .collect()
}

fn is_uid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

/// Without what each server picks for itself.
fn comparable(object: &Value) -> BTreeMap<String, Value> {
    const PICKED: [&str; 7] = [
        "/metadata/creationTimestamp",
        "/lastPhaseTransitionTime",
        "/lastTransitionTime",
        "/clusterIP",
        "/clusterIPs/0",
        "/nodePort",
        "/healthCheckNodePort",
    ];
    let mut object = object.clone();
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|name, _| name != "managedFields" && name != "resourceVersion");
    let mut all = leaves(&object);
    for (pointer, value) in &mut all {
        let text = value.as_str().unwrap_or_default();
        if is_uid(text) || (PICKED.iter().any(|end| pointer.ends_with(end)) && text != "None") {
            *value = "any".into();
        } else if pointer.contains("/autoscaling.alpha.") {
            // The order of keys in such JSON means nothing.
            *value = serde_json::from_str(text).map_or(Value::Null, |json| {
                Value::Object(leaves(&json).into_iter().collect())
            });
        }
    }
    let empty = places(&object).into_iter().filter(|place| {
        place
            .1
            .as_object()
            .is_some_and(|it| it.values().all(Value::is_null))
    });
    all.extend(empty.map(|(pointer, _)| (pointer, "{}".into())));
    all
}

pub(super) fn objects(ours: &Value, theirs: &Value) -> Vec<String> {
    let (here, there) = (comparable(ours), comparable(theirs));
    let pointers: BTreeSet<_> = here.keys().chain(there.keys()).collect();
    let show = |value: Option<&Value>| value.map_or("absent".to_owned(), Value::to_string);
    pointers
        .into_iter()
        .filter(|it| here.get(*it) != there.get(*it) && !known::may_differ(ours, it))
        .map(|it| {
            format!(
                "{it} is {} here and {} there",
                show(here.get(it)),
                show(there.get(it))
            )
        })
        .collect()
}

pub(super) fn rows(ours: Row, theirs: Row) -> Vec<String> {
    let printed = |row: Row| -> Vec<String> {
        let row = row
            .into_iter()
            .filter(|(name, wide, _)| !known::is_extra_column(name, *wide));
        row.map(|(name, wide, cell)| {
            let cell = cell.as_str().map_or(cell.to_string(), str::to_owned);
            let is_picked = ["Age", "Created At"].contains(&&*name)
                // The two clocks are years apart.
|| (["Duration", "Last Schedule"].contains(&&*name) && cell.contains('y'))
|| cell.contains("controller-uid=")
                || cell.starts_with("10.96.");
            // A node port follows a colon.
            let cell = if name == "Port(s)" {
                cell.split(':').next().unwrap()
            } else {
                &cell
            };
            format!(
                "{name}{}: {}",
                if wide { " (wide)" } else { "" },
                if is_picked { "any" } else { cell }
            )
        })
        .collect()
    };
    let (here, there) = (printed(ours), printed(known::row_as_ours(theirs)));
    Vec::from_iter((here != there).then(|| format!("the row is {here:?} here and {there:?} there")))
}
