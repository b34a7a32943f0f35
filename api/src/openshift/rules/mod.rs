//! The validation of OpenShift's kinds, and their `instantiate` subresources.

mod builds;
mod deployment_config;

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde_json::Value;
use trimtab::resource::{Violation, ViolationKind, Violations};
use trimtab::{ApiError, ApiReason, HasStatus};

pub(super) use self::builds::{BuildConfigRules, build};
pub(super) use self::deployment_config::DeploymentConfigRules;
use super::ImageStream;
use crate::rules::edit::Json;

const INSTANTIATE: &[&str] = &["instantiate"];

fn bad_request(why: impl std::fmt::Display) -> ApiError {
    ApiError::new(ApiReason::BadRequest, why)
}

fn read<T: DeserializeOwned>(json: &Value) -> Result<T, ApiError> {
    T::deserialize(json).map_err(bad_request)
}

/// Changes the status of a stored object as its Rust type.
fn edit_status<K: HasStatus<Status: serde::Serialize>>(
    json: &mut Value,
    edit: impl FnOnce(&mut K) -> Result<(), ApiError>,
) -> Result<(), ApiError> {
    let mut object: K = read(json)?;
    edit(&mut object)?;
    json.set("status", serde_json::to_value(object.status_mut()).map_err(bad_request)?);
    Ok(())
}

pub(super) fn image_stream(stream: &ImageStream, _: Option<&ImageStream>, violations: &mut Violations) {
    let mut seen = BTreeSet::new();
    for (index, tag) in stream.spec.tags.iter().enumerate() {
        let field = format_args!("spec.tags[{index}].name");
        if tag.name.is_empty() {
            violations.required(field, "must be set");
        } else if !seen.insert(&tag.name) {
            violations.push(Violation::new(ViolationKind::Duplicate, field, format_args!("{:?}", tag.name)));
        }
    }
}
