//! Makes the cases: small edits of the samples.

use std::collections::BTreeSet;
use std::fmt;

use fastrand::Rng;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verb {
    Create,
    Update,
    Status,
}

/// Sets the value at a JSON pointer. Null removes it.
#[derive(Clone)]
pub(super) struct Edit(String, Value);

#[derive(Clone)]
pub(super) struct Case {
    pub(super) sample: usize,
    pub(super) verb: Verb,
    pub(super) edits: Vec<Edit>,
}

impl Edit {
    /// Does nothing if an earlier edit has removed the place.
    pub(super) fn apply(&self, object: &mut Value) {
        let (parent, step) = self.0.rsplit_once('/').unwrap();
        let step = step.replace("~1", "/");
        match (
            object.pointer_mut(parent),
            step.parse::<usize>(),
            self.1.clone(),
        ) {
            (Some(Value::Object(fields)), _, Value::Null) => drop(fields.remove(&step)),
            (Some(Value::Object(fields)), _, value) => drop(fields.insert(step, value)),
            (Some(Value::Array(items)), Ok(place), value) if place < items.len() => match value {
                Value::Null => drop(items.remove(place)),
                value => items[place] = value,
            },
            _ => {}
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.verb)?;
        self.edits
            .iter()
            .try_for_each(|edit| write!(f, " {}={:.100}", edit.0, edit.1.to_string()))
    }
}

/// Every value below this one, by its pointer.
pub(super) fn places(value: &Value) -> Vec<(String, &Value)> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, it)| (key.replace('/', "~1"), it))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(at, it)| (at.to_string(), it))
            .collect(),
        _ => Vec::new(),
    };
    let mut all = Vec::new();
    for (step, child) in children {
        all.push((format!("/{step}"), child));
        all.extend(
            places(child)
                .into_iter()
                .map(|(below, it)| (format!("/{step}{below}"), it)),
        );
    }
    all
}

/// What is tried in place of a value. The first two are its removal and a mild change, which is all
/// that an update needs beside a create.
fn replacements(value: &Value) -> Vec<Value> {
    let mut all = vec![Value::Null];
    match value {
        Value::Bool(flag) => all.push(json!(!flag)),
        Value::Number(number) => {
            all.extend([number.as_i64().unwrap() + 1, 0, -1, i32::MAX.into()].map(Value::from))
        }
        Value::String(text) if text.starts_with(|first: char| first.is_ascii_digit()) => {
            all.extend([&format!("1{text}"), "0", "-1", "101%", ""].map(Value::from));
        }
        Value::String(text) => all.extend(
            [
                &format!("{text}x"),
                "",
                "Bad word/%",
                "*",
                "A.b",
                "a/b",
                &"a".repeat(300),
            ]
            .map(Value::from),
        ),
        Value::Array(items) => all.push(items.iter().chain(items.first()).cloned().collect()),
        _ => all.push(json!({})),
    }
    all
}

fn is_editable(pointer: &str) -> bool {
    // The rest of the metadata has the same rules in every kind.
    let is_fixed = ["/apiVersion", "/kind", "/metadata"]
        .iter()
        .any(|start| pointer.starts_with(start));
    !is_fixed
        || [
            "/metadata/name",
            "/metadata/labels",
            "/metadata/annotations",
        ]
        .contains(&pointer)
}

/// Each edit, and whether an update gets it too. A sample also borrows the values of others of its
/// kind, which gives valid changes, and fields that exclude each other.
fn edits(sample: &Value, samples: &[Value]) -> Vec<(Edit, bool)> {
    let mut all = Vec::new();
    for (pointer, value) in places(sample) {
        let values = replacements(value).into_iter().enumerate();
        all.extend(values.map(|(rank, value)| (Edit(pointer.clone(), value), rank < 2)));
    }
    let is_relative = |other: &&Value| {
        other["kind"] == sample["kind"] && other["apiVersion"] == sample["apiVersion"]
    };
    for (pointer, value) in samples.iter().filter(is_relative).flat_map(places) {
        let fits = match sample.pointer(&pointer) {
            Some(own) => own != value && !own.is_object() && !own.is_array(),
            None => sample
                .pointer(pointer.rsplit_once('/').unwrap().0)
                .is_some_and(Value::is_object),
        };
        if fits && pointer != "/metadata/name" {
            all.push((Edit(pointer, value.clone()), true));
        }
    }
    let mut seen = BTreeSet::new();
    all.retain(|(edit, _)| is_editable(&edit.0) && seen.insert(format!("{}={}", edit.0, edit.1)));
    all
}

/// Every case with one edit, in an order that looks random and is always the same.
pub(super) fn singles(samples: &[Value]) -> Vec<Case> {
    let mut all = Vec::new();
    for (sample, object) in samples.iter().enumerate() {
        for (edit, updates) in edits(object, samples) {
            let verbs: &[Verb] = match &edit.0 {
                pointer if pointer.starts_with("/status") => &[Verb::Status],
                pointer if updates && pointer != "/metadata/name" => &[Verb::Create, Verb::Update],
                _ => &[Verb::Create],
            };
            all.extend(verbs.iter().map(|&verb| Case {
                sample,
                verb,
                edits: vec![edit.clone()],
            }));
        }
    }
    Rng::with_seed(0).shuffle(&mut all);
    all
}

/// The singles in turn, and after them pairs at random.
pub(super) fn nth(singles: &[Case], number: usize) -> Case {
    let mut case = singles[number % singles.len()].clone();
    if number >= singles.len() {
        let start = Rng::with_seed(number as u64).usize(..singles.len());
        let mut others = singles.iter().cycle().skip(start);
        let other = others.find(|it| it.sample == case.sample && it.verb == case.verb);
        case.edits.extend(other.unwrap().edits.clone());
    }
    case
}
