//! Writes to a subresource that a kind's hooks handle, such as `pods/binding`.

use serde_json::Value;
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::api_error::bad_request;

use crate::strategy::Strategy;
use crate::{metadata, preconditions};

/// The object as the hooks leave it. They answer for the result, so it is neither defaulted nor
/// validated.
pub fn write_subresource(
    strategy: &Strategy,
    name: &str,
    body: &Value,
    old: &Value,
) -> ApiResult<Value> {
    let kind = &strategy.kind;
    if !body.is_object()
        || !["", metadata::text(old, "name")].contains(&metadata::text(body, "name"))
    {
        return Err(bad_request(format!(
            "the body for {kind}/{name} must be an object with the name in the request"
        )));
    }
    preconditions::check_body(kind, old, body)?;
    let mut object = old.clone();
    let mut handlers = strategy
        .hooks()
        .filter(|hooks| hooks.subresources().contains(&name));
    handlers.try_for_each(|hooks| hooks.subresource(name, body, &mut object))?;
    Ok(object)
}
