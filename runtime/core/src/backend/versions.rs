//! Whole objects from one served version to another.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::Value;

use super::{ApiError, ApiReason, ApiResult};
use crate::resource::Kind;
use crate::resource::kind::{ConvertFn, VersionSpec};

/// The description of a version, or `None` for the hub.
pub fn find<'a>(kind: &'a Kind, api_version: &str) -> ApiResult<Option<&'a VersionSpec>> {
    if api_version == kind.api_version() {
        return Ok(None);
    }
    let versions = &kind.spec().versions;
    versions
        .iter()
        .find(|version| version.api_version == api_version)
        .map(Some)
        .ok_or_else(|| {
            let known = versions
                .iter()
                .fold(kind.api_version().to_owned(), |all, next| {
                    all + ", " + &next.api_version
                });
            ApiError::new(
                ApiReason::BadRequest,
                format!(
                    "{} has no version {api_version:?}; it has {known}",
                    kind.name()
                ),
            )
        })
}

pub fn to_hub(kind: &Kind, api_version: &str, object: Value) -> ApiResult<Value> {
    match find(kind, api_version)? {
        None => Ok(object),
        Some(version) => convert(kind, &version.to_hub, object),
    }
}

pub fn from_hub(kind: &Kind, api_version: &str, object: Value) -> ApiResult<Value> {
    match find(kind, api_version)? {
        None => Ok(object),
        Some(version) => convert(kind, &version.from_hub, object),
    }
}

/// The `apiVersion` in which the kind's objects are stored.
pub fn storage(kind: &Kind) -> &str {
    let Some(wanted) = &kind.spec().storage_version else {
        return kind.api_version();
    };
    let mut versions = kind
        .spec()
        .versions
        .iter()
        .map(|version| version.api_version.as_str());
    versions
        .find(|known| known == wanted || known.rsplit('/').next() == Some(wanted))
        .unwrap_or(kind.api_version())
}

fn convert(kind: &Kind, convert: &ConvertFn, object: Value) -> ApiResult<Value> {
    let name = object["metadata"]["name"]
        .as_str()
        .or(object["id"].as_str())
        .unwrap_or_default()
        .to_owned();
    // Typed metadata has no place for these, and they must outlast a conversion.
    let managed = object["metadata"].get("managedFields").cloned();
    // A store's thread converts too, and an author's panic must not end it.
    let converted = catch_unwind(AssertUnwindSafe(|| convert(object))).map_err(|_| {
        ApiError::new(
            ApiReason::Internal,
            format!("the conversion of {kind} {name:?} panicked"),
        )
    })?;
    let mut converted =
        converted.map_err(|violation| ApiError::invalid(kind, &name, vec![violation]))?;
    if let (Some(managed), Some(Value::Object(metadata))) = (managed, converted.get_mut("metadata"))
    {
        metadata.entry("managedFields").or_insert(managed);
    }
    Ok(converted)
}
