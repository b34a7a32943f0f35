//! JSON patches (RFC 6902) and merge patches (RFC 7386).

use json_patch::{AddOperation, PatchOperation, ReplaceOperation};
use serde::Deserialize;
use serde_json::Value;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};

use super::normalize::{MAX_STORED_DEPTH, nests_beyond};

const MAX_OPERATIONS: usize = 10_000;
/// Each copy can double an object, so the bytes that one patch copies or moves are limited.
const MAX_COPIED_BYTES: usize = 3 << 20;
/// Adding or removing an item moves all those after it in the list.
const MAX_SHIFTED_ITEMS: usize = 50_000_000;

pub fn merge_patch(target: &mut Value, patch: &Value) {
    json_patch::merge(target, patch);
}

/// The merge patch that turns `old` into `new`.
pub fn merge_diff(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else {
        return new.clone();
    };
    let removed = old
        .keys()
        .filter(|key| !new.contains_key(*key))
        .map(|key| (key, Value::Null));
    let changed = new
        .iter()
        .filter(|(key, value)| old.get(*key) != Some(value));
    removed
        .chain(
            changed
                .map(|(key, value)| (key, merge_diff(old.get(key).unwrap_or(&Value::Null), value))),
        )
        .collect()
}

/// A merge patch as Kubernetes reads it: a null field of a list's item is left out too.
pub(super) fn without_nulls_in_lists(patch: &Value, in_list: bool) -> Value {
    match patch {
        Value::Object(fields) => (fields
            .iter()
            .filter(|(_, value)| !(in_list && value.is_null())))
        .map(|(key, value)| (key, without_nulls_in_lists(value, in_list)))
        .collect(),
        Value::Array(items) => items
            .iter()
            .map(|item| without_nulls_in_lists(item, true))
            .collect(),
        scalar => scalar.clone(),
    }
}

pub fn json_patch(mut target: Value, patch: &Value) -> ApiResult<Value> {
    let operations = operations(patch.clone()).map_err(|error| {
        ApiError::new(
            ApiReason::BadRequest,
            format!("the JSON patch is malformed: {error}"),
        )
    })?;
    if operations.len() > MAX_OPERATIONS {
        return Err(too_large(&format!(
            "has more than {MAX_OPERATIONS} operations"
        )));
    }
    let (mut copied, mut shifted) = (0, 0);
    for (index, operation) in operations.into_iter().enumerate() {
        let Some(operation) = &as_kubernetes_reads(operation, &target) else {
            continue;
        };
        check_growth(&target, operation, &mut copied)?;
        shifted += shifted_items(&target, operation);
        if shifted > MAX_SHIFTED_ITEMS {
            return Err(too_large(
                "adds or removes too often near the start of long lists: replace them whole",
            ));
        }
        json_patch::patch_unsafe(&mut target, std::slice::from_ref(operation)).map_err(
            |error| {
                let message = format!(
                    "operation {index} of the JSON patch failed at {:?}: {}",
                    error.path.as_str(),
                    error.kind
                );
                ApiError::new(ApiReason::Invalid, message)
            },
        )?;
    }
    Ok(target)
}

/// The values are moved and not decoded, since serde_json would read a meaning into some keys.
fn operations(mut patch: Value) -> serde_json::Result<Vec<PatchOperation>> {
    let listed = patch.as_array_mut().into_iter().flatten();
    let values: Vec<_> = listed
        .map(|operation| operation.get_mut("value").map(Value::take))
        .collect();
    let mut operations = Vec::<PatchOperation>::deserialize(&patch)?;
    for (operation, value) in operations.iter_mut().zip(values) {
        match (operation, value) {
            (PatchOperation::Add(add), Some(value)) => add.value = value,
            (PatchOperation::Replace(replace), Some(value)) => replace.value = value,
            (PatchOperation::Test(test), Some(value)) => test.value = value,
            _ => {}
        }
    }
    Ok(operations)
}

/// To Kubernetes an absent key of an object is there and null: it can be replaced, and a test for
/// null passes.
fn as_kubernetes_reads(operation: PatchOperation, target: &Value) -> Option<PatchOperation> {
    let parent = operation
        .path()
        .parent()
        .and_then(|parent| target.pointer(parent.as_str()));
    let is_absent =
        parent.is_some_and(Value::is_object) && target.pointer(operation.path().as_str()).is_none();
    match operation {
        PatchOperation::Replace(ReplaceOperation { path, value }) if is_absent => {
            Some(PatchOperation::Add(AddOperation { path, value }))
        }
        PatchOperation::Test(test) if is_absent && test.value.is_null() => None,
        other => Some(other),
    }
}

fn check_growth(target: &Value, operation: &PatchOperation, copied: &mut usize) -> ApiResult<()> {
    let mut source = |from: &str| {
        target
            .pointer(from)
            .inspect(|value| *copied += value.to_string().len())
    };
    let placed = match operation {
        PatchOperation::Add(add) => Some(&add.value),
        PatchOperation::Replace(replace) => Some(&replace.value),
        PatchOperation::Copy(copy) => source(copy.from.as_str()),
        PatchOperation::Move(moved) => source(moved.from.as_str()),
        PatchOperation::Remove(_) | PatchOperation::Test(_) => None,
    };
    if *copied > MAX_COPIED_BYTES {
        return Err(too_large("copies or moves more than 3 MiB"));
    }
    if placed.is_some_and(|value| {
        nests_beyond(
            value,
            MAX_STORED_DEPTH.saturating_sub(operation.path().count()),
        )
    }) {
        return Err(too_large("nests the object too deeply"));
    }
    Ok(())
}

fn shifted_items(target: &Value, operation: &PatchOperation) -> usize {
    let from = |path: &str| {
        let (list, index) = path.rsplit_once('/')?;
        target
            .pointer(list)?
            .as_array()?
            .len()
            .checked_sub(index.parse::<usize>().ok()?.checked_add(1)?)
    };
    let at_path = from(operation.path().as_str()).unwrap_or(0);
    match operation {
        PatchOperation::Move(moved) => at_path + from(moved.from.as_str()).unwrap_or(0),
        PatchOperation::Add(_) | PatchOperation::Copy(_) | PatchOperation::Remove(_) => at_path,
        PatchOperation::Replace(_) | PatchOperation::Test(_) => 0,
    }
}

fn too_large(fault: &str) -> ApiError {
    ApiError::new(ApiReason::TooLarge, format!("the JSON patch {fault}"))
}
