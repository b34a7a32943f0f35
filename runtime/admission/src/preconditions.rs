//! The `uid` and `resourceVersion` that a write may demand of the stored object.

use serde_json::Value;
use trimtab_core::backend::{ApiError, ApiResult};
use trimtab_core::resource::Kind;

use crate::metadata;

/// An empty `uid` or `version` asks for nothing.
pub(crate) fn check(kind: &Kind, old: &Value, uid: &str, version: &str) -> ApiResult<()> {
    let stored_uid = metadata::text(old, "uid");
    let why = if !uid.is_empty() && uid != stored_uid {
        format!("Precondition failed: UID in precondition: {uid}, UID in object meta: {stored_uid}")
    } else if !matches!(version, "" | "0") && version != metadata::text(old, "resourceVersion") {
        "the object has been modified; please apply your changes to the latest version and try again".to_owned()
    } else {
        return Ok(());
    };
    Err(ApiError::conflict(kind, &metadata::key(old), why))
}

/// Checks those in the metadata of a request's body.
pub(crate) fn check_body(kind: &Kind, old: &Value, body: &Value) -> ApiResult<()> {
    check(
        kind,
        old,
        metadata::text(body, "uid"),
        metadata::text(body, "resourceVersion"),
    )
}
