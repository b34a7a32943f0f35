//! Stage 4, validate: refuses an object that breaks the rules of metadata, its schema or its hooks.

mod object_meta;

use serde_json::Value;
use trimtab_core::backend::{ApiError, ApiResult, versions};
use trimtab_core::resource::Violations;
use trimtab_core::resource::meta::MAX_DEPTH;
use trimtab_fields::nests_beyond;

use crate::metadata;
use crate::request::Request;

/// The error lists every violation, as kube-apiserver's does.
pub fn validate(request: &Request, object: &Value, old: Option<&Value>) -> ApiResult<()> {
    let (strategy, kind) = (request.strategy, &request.strategy.kind);
    let mut violations = Violations::default();
    object_meta::validate(kind, object, old, &mut violations);
    if nests_beyond(object, MAX_DEPTH) {
        violations.invalid(
            "",
            format!("the object is nested more than {MAX_DEPTH} levels deep"),
        );
    }
    match own_version_violations(request, object, old) {
        Some(found) if !found.is_empty() => found
            .into_vec()
            .into_iter()
            .for_each(|each| violations.push(each)),
        _ if request.subresource() == Some("status") => {
            strategy
                .hub_shape()?
                .validate_status(object, old, &mut violations)
        }
        _ => strategy.hub_shape()?.validate(object, old, &mut violations),
    }
    strategy
        .hooks()
        .for_each(|hooks| hooks.validate(object, old, &mut violations));
    // For a built-in kind the shape has checked every type, so a controller's write is spared the
    // decoding.
    let check = kind
        .spec()
        .check
        .filter(|_| request.is_external || request.is_apply() || !kind.spec().builtin);
    if let Some(Err(violation)) = check
        .filter(|_| violations.is_empty())
        .map(|check| check(object))
    {
        violations.push(violation);
    }
    match violations.is_empty() {
        true => Ok(()),
        false => Err(ApiError::invalid(
            kind,
            metadata::text(object, "name"),
            violations.into_vec(),
        )),
    }
}

/// What a write in another version of a derived kind breaks in that version's schema, which
/// Kubernetes checks first.
fn own_version_violations(
    request: &Request,
    object: &Value,
    old: Option<&Value>,
) -> Option<Violations> {
    let (kind, version) = (&request.strategy.kind, request.version());
    let is_derived = kind.spec().check.is_some() && !kind.spec().builtin;
    versions::find(kind, version)
        .ok()?
        .filter(|other| is_derived && !other.lenient)?;
    let written = |object: &Value| versions::from_hub(kind, version, object.clone()).ok();
    let mut violations = Violations::default();
    request.strategy.shape(version).ok()?.validate(
        &written(object)?,
        old.and_then(written).as_ref(),
        &mut violations,
    );
    Some(violations)
}
