//! Which places an object sets, and which differ between two objects.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::set::FieldSet;
use crate::node::{List, Node};

pub(super) fn field_step(name: &str) -> String {
    ["f:", name].concat()
}

/// What an apply of this value owns. A struct is owned only through its fields, unless it is empty.
pub(super) fn applied(node: &Node, value: &Value) -> FieldSet {
    let mut set = FieldSet::default();
    match (value, node.associative()) {
        (Value::Object(map), _) if node.is_granular() => {
            for (key, value) in map {
                let mut child = applied(node.child(key), value);
                child.member |=
                    node.field(key).is_none() || value.as_object().is_some_and(Map::is_empty);
                set.insert(|| field_step(key), child);
            }
        }
        (Value::Array(items), Some(list)) => {
            for item in items {
                set.insert(
                    || list.element(item),
                    FieldSet {
                        member: true,
                        ..applied(&list.item, item)
                    },
                );
            }
        }
        _ => set.member = true,
    }
    set
}

#[derive(Default)]
pub(super) struct Changes {
    /// Added or modified.
    pub(super) set: FieldSet,
    pub(super) removed: FieldSet,
}

impl Changes {
    pub(super) fn between(node: &Node, old: Option<&Value>, new: Option<&Value>) -> Self {
        let mut changes = Self::default();
        if old == new {
            return changes;
        }
        let both = |test: fn(&Value) -> bool| {
            old.into_iter()
                .chain(new)
                .all(|value| value.is_null() || test(value))
        };
        match node.associative() {
            Some(list) if both(Value::is_array) => changes.items(list, old, new),
            None if node.is_granular() && both(Value::is_object) => changes.entries(node, old, new),
            _ => changes.set.member = new.is_some(),
        }
        changes.set.member |= old.is_none();
        changes.removed.member = new.is_none();
        changes
    }

    pub(super) fn is_empty(&self) -> bool {
        self.set.is_empty() && self.removed.is_empty()
    }

    fn entries(&mut self, node: &Node, old: Option<&Value>, new: Option<&Value>) {
        let (old, new) = (
            old.and_then(Value::as_object),
            new.and_then(Value::as_object),
        );
        for (key, value) in new.into_iter().flatten() {
            let before = old.and_then(|old| old.get(key));
            self.child(
                || field_step(key),
                Self::between(node.child(key), before, Some(value)),
            );
        }
        for (key, value) in old
            .into_iter()
            .flatten()
            .filter(|(key, _)| new.is_none_or(|new| !new.contains_key(*key)))
        {
            self.child(
                || field_step(key),
                Self::between(node.child(key), Some(value), None),
            );
        }
    }

    fn items(&mut self, list: &List, old: Option<&Value>, new: Option<&Value>) {
        let mut sides = BTreeMap::<String, [Vec<&Value>; 2]>::new();
        for (side, items) in [old, new].into_iter().enumerate() {
            for item in items.and_then(Value::as_array).into_iter().flatten() {
                sides.entry(list.element(item)).or_default()[side].push(item);
            }
        }
        for (step, [old, new]) in sides.into_iter().filter(|(_, [old, new])| old != new) {
            // Items that share a key, as in `env` they may, are owned as one.
            let mut changes = Self::between(&list.item, old.first().copied(), new.first().copied());
            if new.len() > 1 {
                changes = Self {
                    set: FieldSet::leaf(),
                    removed: Self::between(&list.item, old.first().copied(), None).removed,
                };
                changes.removed.member = false;
            } else if old.len() > 1 && !new.is_empty() {
                changes = Self::between(&list.item, None, new.first().copied());
            }
            self.child(|| step.clone(), changes);
        }
    }

    fn child(&mut self, step: impl Fn() -> String, changes: Self) {
        self.set.insert(&step, changes.set);
        self.removed.insert(&step, changes.removed);
    }
}
