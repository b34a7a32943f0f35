//! JSON patches (RFC 6902) and merge patches (RFC 7386).

use json_patch::PatchOperation;
use serde::Deserialize;
use serde_json::Value;

use super::normalize::{MAX_STORED_DEPTH, nests_beyond};
use crate::backend::{ApiError, ApiReason, ApiResult};

const MAX_OPERATIONS: usize = 10_000;
/// Each copy can double an object, so the bytes that one patch copies or moves are limited.
const MAX_COPIED_BYTES: usize = 3 << 20;

pub(crate) fn merge_patch(target: &mut Value, patch: &Value) {
    json_patch::merge(target, patch);
}

/// The merge patch that turns `old` into `new`.
#[cfg(any(feature = "kubernetes", feature = "server"))]
pub(crate) fn merge_diff(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key, Value::Null));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    removed.chain(changed.map(|(key, value)| (key, merge_diff(old.get(key).unwrap_or(&Value::Null), value)))).collect()
}

pub(super) fn json_patch(mut target: Value, patch: &Value) -> ApiResult<Value> {
    let operations = Vec::<PatchOperation>::deserialize(patch)
        .map_err(|error| ApiError::new(ApiReason::BadRequest, format!("the JSON patch is malformed: {error}")))?;
    if operations.len() > MAX_OPERATIONS {
        return Err(too_large(&format!("has more than {MAX_OPERATIONS} operations")));
    }
    let mut copied = 0;
    for (index, operation) in operations.iter().enumerate() {
        check_growth(&target, operation, &mut copied)?;
        json_patch::patch_unsafe(&mut target, std::slice::from_ref(operation)).map_err(|error| {
            let message =
                format!("operation {index} of the JSON patch failed at {:?}: {}", error.path.as_str(), error.kind);
            ApiError::new(ApiReason::Invalid, message)
        })?;
    }
    Ok(target)
}

fn check_growth(target: &Value, operation: &PatchOperation, copied: &mut usize) -> ApiResult<()> {
    let mut source = |from: &str| target.pointer(from).inspect(|value| *copied += value.to_string().len());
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
    if placed.is_some_and(|value| nests_beyond(value, MAX_STORED_DEPTH.saturating_sub(operation.path().count()))) {
        return Err(too_large("nests the object too deeply"));
    }
    Ok(())
}

fn too_large(fault: &str) -> ApiError {
    ApiError::new(ApiReason::TooLarge, format!("the JSON patch {fault}"))
}
