//! Whether an update leaves a value as it was. Such a value may break a rule that came later.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// A part of a schema, as far as it matches new values with old ones.
pub(super) trait Correlated {
    fn part(&self, name: &str) -> Option<&Self>;
    /// The keys and the items of a list of type `map`.
    fn keyed_items(&self) -> Option<(&[String], &Self)>;

    /// As `==`, but the items of a list of type `map` may have moved.
    fn is_same(&self, new: &Value, old: &Value) -> bool {
        match (new, old, self.keyed_items()) {
            (Value::Object(new), Value::Object(old), _) if new.len() == old.len() => new
                .iter()
                .all(|(name, new)| match (old.get(name), self.part(name)) {
                    (Some(old), Some(field)) => field.is_same(new, old),
                    (old, _) => old == Some(new),
                }),
            (Value::Array(new), Value::Array(old), Some((keys, item)))
                if new.len() == old.len() =>
            {
                // Going by the fields of an item bounds the work, however many keys there are.
                let keys = BTreeSet::from_iter(keys);
                let identity = |item: &Value| {
                    let fields = item
                        .as_object()
                        .into_iter()
                        .flatten()
                        .filter(|(name, _)| keys.contains(name));
                    fields
                        .map(|(name, value)| (name.clone(), value.to_string()))
                        .collect::<BTreeMap<_, _>>()
                };
                let mut old: BTreeMap<_, _> = old.iter().map(|it| (identity(it), it)).collect();
                new.iter().all(|new| {
                    old.remove(&identity(new))
                        .is_some_and(|old| item.is_same(new, old))
                })
            }
            _ => new == old,
        }
    }
}
