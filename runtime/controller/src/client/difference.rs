//! Carries a typed edit over to the stored JSON, which may hold fields that the type does not
//! model.

use serde_json::{Map, Value};
use trimtab_core::resource::difference::{identity, pair};

/// The merge patch that turns `before` into `after`; `None` if it would replace a list of objects,
/// whose stored items may hold more than these show.
pub(super) fn harmless_patch(before: &Value, after: &Value) -> Option<Value> {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) => {
            let mut patch = Map::new();
            for (name, new) in after {
                match before.get(name) {
                    Some(old) if old == new => {}
                    old => {
                        _ = patch.insert(
                            name.clone(),
                            harmless_patch(old.unwrap_or(&Value::Null), new)?,
                        )
                    }
                }
            }
            patch.extend(
                before
                    .keys()
                    .filter(|name| !after.contains_key(*name))
                    .map(|name| (name.clone(), Value::Null)),
            );
            Some(Value::Object(patch))
        }
        (Value::Array(items), _)
            if items.iter().any(|item| item.is_object() || item.is_array()) =>
        {
            None
        }
        _ => Some(after.clone()),
    }
}

/// `stored` with the edit from `before` to `after`. The error is the path of a list where that
/// would lose a field.
pub(super) fn carry_over(stored: &Value, before: &Value, after: &Value) -> Result<Value, String> {
    match (stored, before, after) {
        (Value::Null, ..) => Ok(after.clone()),
        _ if before == after => Ok(stored.clone()),
        (Value::Object(stored), Value::Object(before), Value::Object(after)) => {
            let mut merged = stored.clone();
            merged.retain(|name, _| after.contains_key(name) || !before.contains_key(name));
            for (name, new) in after {
                if new.is_null() {
                    merged.insert(name.clone(), Value::Null);
                    continue;
                }
                let field = |of: &'_ Map<String, Value>| of.get(name).cloned().unwrap_or_default();
                let value = carry_over(&field(stored), &field(before), new)
                    .map_err(|path| format!(".{name}{path}"))?;
                merged.insert(name.clone(), value);
            }

            Ok(Value::Object(merged))
        }
        (Value::Object(stored), Value::Null, Value::Object(_)) => carry_over(
            &Value::Object(stored.clone()),
            &Value::Object(Map::new()),
            after,
        ),
        (Value::Array(stored), Value::Array(before), Value::Array(after)) => {
            carry_over_list(stored, before, after)
        }
        _ => Ok(after.clone()),
    }
}

fn carry_over_list(stored: &[Value], before: &[Value], after: &[Value]) -> Result<Value, String> {
    if stored.len() != before.len() {
        // The type drops or merges items, so they cannot be paired.
        return if stored.iter().any(Value::is_object) {
            Err(String::new())
        } else {
            Ok(after.into())
        };
    }
    let (mut origins, unpaired) = pair(before, after);
    // What is left was removed, or edited in a way that hides which item it became.
    let in_doubt = |old: &usize| holds_more(&stored[*old], &before[*old]);
    let fresh: Vec<usize> = (0..after.len())
        .filter(|new| origins[*new].is_none())
        .collect();
    if !fresh.is_empty() && unpaired.iter().any(in_doubt) {
        match (unpaired.as_slice(), fresh.as_slice()) {
            ([old], [new]) if old == new && identity(&before[*old]).is_none() => {
                origins[*new] = Some(*old)
            }
            _ => return Err(String::new()),
        }
    }
    let items = origins
        .iter()
        .zip(after)
        .enumerate()
        .map(|(index, (origin, new))| match origin {
            Some(old) => carry_over(&stored[*old], &before[*old], new)
                .map_err(|path| format!("[{index}]{path}")),
            None => Ok(new.clone()),
        });
    items.collect()
}

/// Whether `stored` has a field with content that `typed` lacks.
fn holds_more(stored: &Value, typed: &Value) -> bool {
    match (stored, typed) {
        (Value::Object(fields), _) => fields
            .iter()
            .any(|(name, field)| holds_more(field, &typed[name])),
        (Value::Array(items), _) => items
            .iter()
            .enumerate()
            .any(|(index, item)| holds_more(item, &typed[index])),
        (_, Value::Null) => {
            !(stored.is_null() || *stored == false || *stored == 0 || *stored == "")
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_names_only_what_changed() {
        let before = json!({"a": {"x": 1, "y": 2}, "gone": 1, "tags": ["a"], "items": [{"n": 1}]});
        let after = json!({"a": {"x": 1, "y": 3}, "tags": ["a", "b"], "items": [{"n": 1}]});
        assert_eq!(
            harmless_patch(&before, &after),
            Some(json!({"a": {"y": 3}, "gone": null, "tags": ["a", "b"]}))
        );
        assert_eq!(harmless_patch(&before, &json!({"items": [{"n": 2}]})), None);
    }

    #[test]
    fn list_items_keep_their_unknown_fields_when_moved_edited_or_joined() {
        let stored = json!([{"name": "a", "v": 1, "extra": "A"}, {"name": "b", "v": 1, "extra": "B"}, {"name": "c"}]);
        let before = json!([{"name": "a", "v": 1}, {"name": "b", "v": 1}, {"name": "c"}]);
        let after = json!([{"name": "new"}, {"name": "b", "v": 2}, {"name": "a", "v": 1}]);
        let merged = json!([{"name": "new"}, {"name": "b", "v": 2, "extra": "B"}, {"name": "a", "v": 1, "extra": "A"}]);
        assert_eq!(carry_over(&stored, &before, &after), Ok(merged));
    }

    #[test]
    fn one_nameless_item_edited_in_place_keeps_its_unknown_fields() {
        let merged = carry_over(
            &json!([{"v": 1, "extra": 1}]),
            &json!([{"v": 1}]),
            &json!([{"v": 2}]),
        );
        assert_eq!(merged, Ok(json!([{"v": 2, "extra": 1}])));
    }

    #[test]
    fn an_edit_that_hides_which_item_is_which_is_refused_only_if_a_field_would_be_lost() {
        let (before, after) = (
            json!({"l": [{"v": 1}, {"v": 2}]}),
            json!({"l": [{"v": 3}, {"v": 4}]}),
        );
        let stored = json!({"l": [{"v": 1, "extra": 1}, {"v": 2}]});
        assert_eq!(carry_over(&stored, &before, &after), Err(".l".to_owned()));
        assert_eq!(carry_over(&before, &before, &after), Ok(after));
    }
}
