//! Stage 3, mutate: the last changes to an object before it is validated.

use serde_json::Value;
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::Kind;

use crate::metadata;
use crate::request::Request;

/// Records in `managedFields` who set which field.
pub fn record_managers(
    request: &Request,
    object: &mut Value,
    old: Option<&Value>,
) -> ApiResult<()> {
    let kind = &request.strategy.kind;
    // An apply has recorded its fields while it was merged.
    if !request.is_apply() || request.subresource() == Some("scale") {
        request.strategy.hub_shape()?.track(
            object,
            old,
            request.writer(kind.api_version()).as_ref(),
        );
    }
    Ok(())
}

/// Raises the generation if anything but the metadata and the status has changed.
pub fn count_generation(kind: &Kind, object: &mut Value, old: Option<&Value>) {
    if let Some(old) = old.filter(|old| !desired(kind, object).eq(desired(kind, old))) {
        metadata::raise_generation(object, old);
    }
}

/// The fields whose changes `generation` counts.
fn desired<'a>(
    kind: &Kind,
    object: &'a Value,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    let has_status = kind.spec().has_status;
    let fields = object.as_object().into_iter().flatten();
    fields.filter(move |(name, _)| *name != "metadata" && !(has_status && *name == "status"))
}
