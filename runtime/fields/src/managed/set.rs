//! A set of places in an object, as `fieldsV1` writes it.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use trimtab_core::resource::violation::{MAX_FIELD_BYTES, clipped};

/// A tree whose steps are `f:NAME` for a field, `k:{KEYS}` for an item of a keyed list and
/// `v:VALUE` for one of a set. No branch is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct FieldSet {
    /// Whether this place itself is in the set.
    pub(super) member: bool,
    pub(super) children: BTreeMap<String, FieldSet>,
}

impl FieldSet {
    pub(super) fn leaf() -> Self {
        Self {
            member: true,
            children: BTreeMap::new(),
        }
    }

    pub(super) fn from_json(json: &Value) -> Option<Self> {
        let mut set = Self::default();
        for (step, below) in json.as_object()? {
            match step.split_at_checked(2) {
                None if step == "." => set.member = true,
                Some(("f:" | "k:" | "v:" | "i:", _)) => {
                    let mut child = Self::from_json(below)?;
                    child.member |= child.children.is_empty();
                    set.children.insert(canonical(step)?, child);
                }
                _ => return None,
            }
        }
        Some(set)
    }

    pub(super) fn into_json(self) -> Value {
        let itself = (self.member && !self.children.is_empty())
            .then(|| (".".to_owned(), Value::Object(Map::new())));
        itself
            .into_iter()
            .chain(
                self.children
                    .into_iter()
                    .map(|(step, child)| (step, child.into_json())),
            )
            .collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.member && self.children.is_empty()
    }

    pub(super) fn insert(&mut self, step: impl FnOnce() -> String, child: Self) {
        if !child.is_empty() {
            self.children.insert(step(), child);
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.member |= other.member;
        for (step, theirs) in &other.children {
            self.children.entry(step.clone()).or_default().add(theirs);
        }
    }

    pub(super) fn remove(&mut self, other: &Self) {
        self.member &= !other.member;
        self.children.retain(|step, ours| {
            if let Some(theirs) = other.children.get(step) {
                ours.remove(theirs);
            }
            !ours.is_empty()
        });
    }

    pub(super) fn intersection(&self, other: &Self) -> Self {
        let mut both = Self {
            member: self.member && other.member,
            ..Self::default()
        };
        for (step, ours) in &self.children {
            if let Some(theirs) = other.children.get(step) {
                both.insert(|| step.clone(), ours.intersection(theirs));
            }
        }
        both
    }

    pub(super) fn count(&self) -> usize {
        usize::from(self.member) + self.children.values().map(Self::count).sum::<usize>()
    }

    /// The first members, as Kubernetes names them in a conflict, such as
    /// `.spec.containers[name="web"].image`.
    pub(super) fn paths(&self, limit: usize) -> Vec<String> {
        let mut paths = Vec::new();
        self.add_paths("", limit, &mut paths);
        paths
    }

    fn add_paths(&self, own: &str, limit: usize, paths: &mut Vec<String>) {
        paths.extend((self.member && paths.len() < limit).then(|| own.to_owned()));
        for (step, child) in &self.children {
            if paths.len() < limit {
                child.add_paths(
                    &clipped(format_args!("{own}{}", describe(step)), MAX_FIELD_BYTES),
                    limit,
                    paths,
                );
            }
        }
    }
}

/// Other writers order and escape the JSON in a step in their own way.
fn canonical(step: &str) -> Option<String> {
    match step.split_at_checked(2)? {
        (prefix @ ("k:" | "v:"), json) => Some(format!(
            "{prefix}{}",
            trimtab_core::resource::json::parse(json.as_bytes()).ok()?
        )),
        _ => Some(step.to_owned()),
    }
}

fn describe(step: &str) -> String {
    match step.split_at_checked(2).unwrap_or_default() {
        ("f:", name) => format!(".{name}"),
        ("k:", keys) => {
            let keys: Map<String, Value> = serde_json::from_str(keys).unwrap_or_default();
            format!(
                "[{}]",
                keys.iter()
                    .map(|(name, value)| format!("{name}={value}"))
                    .collect::<Vec<_>>()
                    .join(",")
            )
        }
        (_, value) => format!("[={value}]"),
    }
}
