//! Merges what is applied into the live object, and removes what its manager no longer sets.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::Value;
use trimtab_core::resource::{Violation, ViolationKind};

use super::set::FieldSet;
use crate::node::{List, Node, is_zero};
use crate::path::Path;

pub(super) fn merge(node: &Node, live: &mut Value, desired: Value) {
    match (live, desired, node.associative()) {
        (Value::Object(live), Value::Object(desired), _) if node.is_granular() => {
            for (key, value) in desired {
                merge(
                    node.child(&key),
                    live.entry(key).or_insert(Value::Null),
                    value,
                );
            }
        }
        (Value::Array(live), Value::Array(desired), Some(list)) => {
            *live = merge_items(list, std::mem::take(live), desired)
        }
        // A null sets nothing inside, so it takes nothing from the other managers.
        (Value::Object(live), Value::Null, _)
            if node.object().is_some() && node.is_granular() && !live.is_empty() => {}
        (Value::Array(live), Value::Null, Some(_)) if !live.is_empty() => {}
        (live, desired, _) => *live = desired,
    }
}

/// The applied items come in their order. Each other item stays before the applied one that it
/// stood before.
fn merge_items(list: &List, live: Vec<Value>, desired: Vec<Value>) -> Vec<Value> {
    let mut desired: VecDeque<_> = desired
        .into_iter()
        .map(|item| (list.element(&item), item))
        .collect();
    let applied: BTreeSet<_> = desired.iter().map(|(step, _)| step.clone()).collect();
    let mut shared = BTreeMap::new();
    let mut places = Vec::new();
    for item in live {
        let step = list.element(&item);
        if applied.contains(&step) {
            shared.entry(step.clone()).or_insert(item);
            places.push(Err(step));
        } else {
            places.push(Ok(item));
        }
    }
    let mut order: VecDeque<_> = desired
        .iter()
        .map(|(step, _)| step)
        .filter(|step| shared.contains_key(*step))
        .cloned()
        .collect();
    let mut merge_item = |(step, item): (String, Value)| {
        let mut merged = shared.remove(&step).unwrap_or_default();
        merge(&list.item, &mut merged, item);
        merged
    };
    let mut merged = Vec::new();
    for place in places {
        match place {
            Ok(other) => merged.push(other),
            Err(step) if order.front() == Some(&step) => {
                order.pop_front();
                let count = desired
                    .iter()
                    .position(|(next, _)| *next == step)
                    .map_or(0, |position| position + 1);
                merged.extend(desired.drain(..count).map(&mut merge_item));
            }
            Err(_) => {}
        }
    }
    merged.extend(desired.into_iter().map(merge_item));
    merged
}

/// Removes the places in `released` that nobody owns now, and what that empties. A field counts as
/// owned through what is below it.
pub(super) fn prune(node: &Node, value: &mut Value, released: &FieldSet, owned: Option<&FieldSet>) {
    let stays = |step: &str, is_field: bool, node: &Node, value: &mut Value| {
        let Some(released) = released.children.get(step) else {
            return true;
        };
        let owned = owned.and_then(|owned| owned.children.get(step));
        if (is_field || released.member) && !owned.is_some_and(|owned| is_field || owned.member) {
            return false;
        }
        let was_empty = is_zero(value);
        prune(node, value, released, owned);
        // A null is dropped later, but unlike an absent field it keeps its owners, as in
        // Kubernetes.
        if !was_empty && is_zero(value) {
            *value = Value::Null;
        }
        true
    };
    match (value, node.associative()) {
        (Value::Object(map), _) if node.is_granular() => map.retain(|key, value| {
            stays(
                &super::compare::field_step(key),
                node.field(key).is_some(),
                node.child(key),
                value,
            )
        }),
        (Value::Array(items), Some(list)) => {
            items.retain_mut(|item| stays(&list.element(item), false, &list.item, item))
        }
        _ => {}
    }
}

/// Takes out of `desired` each `[]` whose last item [`prune`] has just removed, and the objects that
/// held nothing else. Kubernetes loses them.
pub(super) fn drop_emptied_lists(node: &Node, pruned: &Value, desired: &mut Value) {
    match (desired, node.associative()) {
        (Value::Object(fields), _) => fields.retain(|key, value| {
            let was_empty_object = value.as_object().is_some_and(|fields| fields.is_empty());
            drop_emptied_lists(node.child(key), &pruned[key], value);
            let is_emptied =
                (value.is_array() || value.is_object()) && is_zero(value) && !was_empty_object;
            !(is_emptied && pruned[key].is_null())
        }),
        (Value::Array(items), Some(list)) => {
            let kept = pruned.as_array().into_iter().flatten();
            let kept: BTreeMap<_, _> = kept.map(|item| (list.element(item), item)).collect();
            for item in items {
                if let Some(pruned) = kept.get(&list.element(item)) {
                    drop_emptied_lists(&list.item, pruned, item);
                }
            }
        }
        _ => {}
    }
}

/// The first item of a keyed list or set that lacks its key or repeats one.
pub(super) fn check_items(node: &Node, value: &Value, path: &Path<'_>) -> Result<(), Violation> {
    match (value, node.associative()) {
        (Value::Object(map), _) => map.iter().try_for_each(|(key, value)| {
            check_items(node.child(key), value, &Path::Key(path, key))
        }),
        (Value::Array(items), Some(list)) => {
            let mut seen = BTreeSet::new();
            items.iter().enumerate().try_for_each(|(index, item)| {
                let path = Path::Index(path, index);
                if let Some(key) = list.keys().iter().find(|key| key.of(item).is_none()) {
                    return Err(Violation::new(
                        ViolationKind::Required,
                        Path::Key(&path, &key.name),
                        "must be set, as it is the item's key",
                    ));
                }
                match seen.replace(list.element(item)) {
                    Some(step) => Err(Violation::new(
                        ViolationKind::Duplicate,
                        path,
                        format!("repeats {}", &step[2..]),
                    )),
                    None => check_items(&list.item, item, &path),
                }
            })
        }
        _ => Ok(()),
    }
}
