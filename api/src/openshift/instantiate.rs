//! What the `instantiate` subresources share.

use serde::de::DeserializeOwned;
use serde_json::Value;
use trimtab::{ApiError, ApiReason, HasStatus};

use crate::rules::edit::Json;

pub(super) const INSTANTIATE: &[&str] = &["instantiate"];

pub(super) fn bad_request(why: impl std::fmt::Display) -> ApiError {
    ApiError::new(ApiReason::BadRequest, why)
}

pub(super) fn read<T: DeserializeOwned>(json: &Value) -> Result<T, ApiError> {
    T::deserialize(json).map_err(bad_request)
}

/// Changes the status of a stored object as its Rust type.
pub(super) fn edit_status<K: HasStatus<Status: serde::Serialize>>(
    json: &mut Value,
    edit: impl FnOnce(&mut K) -> Result<(), ApiError>,
) -> Result<(), ApiError> {
    let mut object: K = read(json)?;
    edit(&mut object)?;
    json.set(
        "status",
        serde_json::to_value(object.status_mut()).map_err(bad_request)?,
    );
    Ok(())
}
