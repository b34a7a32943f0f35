//! Carries a change of a typed object over to JSON that holds more than the type models.

use serde_json::{Value, json};

/// The fields by which an edited list item is known to be the same item.
const IDENTITIES: [&str; 6] = ["uid", "name", "type", "key", "containerPort", "mountPath"];

pub fn identity(item: &Value) -> Option<(&'static str, &Value)> {
    IDENTITIES
        .iter()
        .find_map(|field| Some((*field, item.get(field)?)))
}

/// For each item of `after`, the item of `before` that is equal to it or has its identity. Then the
/// items of `before` that are left.
pub fn pair(before: &[Value], after: &[Value]) -> (Vec<Option<usize>>, Vec<usize>) {
    let mut unpaired: Vec<usize> = (0..before.len()).collect();
    let mut origins: Vec<Option<usize>> = vec![None; after.len()];
    let rules: [fn(&Value, &Value) -> bool; 2] = [
        |old, new| old == new,
        |old, new| identity(old).is_some_and(|old| Some(old) == identity(new)),
    ];
    for same in rules {
        for (origin, new) in origins
            .iter_mut()
            .zip(after)
            .filter(|(origin, _)| origin.is_none())
        {
            *origin = unpaired
                .iter()
                .position(|old| same(&before[*old], new))
                .map(|found| unpaired.remove(found));
        }
    }
    (origins, unpaired)
}

/// Changes `target` as `before` changed into `after`, and leaves what neither has.
pub fn carry_change(target: &mut Value, before: &Value, after: Value) {
    match (target, before, after) {
        (_, before, after) if *before == after => {}
        (Value::Object(target), Value::Object(before), Value::Object(after)) => {
            target.retain(|name, _| after.contains_key(name) || !before.contains_key(name));
            for (name, value) in after {
                let earlier = before.get(&name).unwrap_or(&Value::Null);
                if *earlier != value {
                    carry_change(target.entry(name).or_insert(Value::Null), earlier, value);
                }
            }
        }
        (Value::Array(target), Value::Array(before), Value::Array(after))
            if target.len() == before.len() =>
        {
            *target = carry_items(target, before, after);
        }
        (target, _, after) => *target = after,
    }
}

fn carry_items(target: &mut [Value], before: &[Value], after: Vec<Value>) -> Vec<Value> {
    // Items that were all edited alike, and perhaps added to, are still in their order.
    let (origins, unpaired) = pair(before, &after);
    let mut unpaired = unpaired.into_iter();
    let carry = |(origin, new): (Option<usize>, Value)| match origin.or_else(|| unpaired.next()) {
        Some(old) => {
            let mut item = target[old].take();
            carry_change(&mut item, &before[old], new);
            item
        }
        None => new,
    };
    origins.into_iter().zip(after).map(carry).collect()
}

/// The operations of a JSON patch that sets or removes each top-level field that differs.
pub fn json_patch(before: &Value, after: &Value) -> Vec<Value> {
    let path = |name: &str| format!("/{}", name.replace('~', "~0").replace('/', "~1"));
    let set = after
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, value)| before.get(name) != Some(value));
    let removed = before
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| after.get(name).is_none());
    set.map(|(name, value)| json!({ "op": "add", "path": path(name), "value": value }))
        .chain(removed.map(|(name, _)| json!({ "op": "remove", "path": path(name) })))
        .collect()
}
