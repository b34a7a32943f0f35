//! Stage 1, decode: from a body or a patch, in any served version, to the hub object that it asks
//! for.

use serde_json::Value;
use trimtab_core::backend::{Action, ApiError, ApiReason, ApiResult, Patch, versions};
use trimtab_core::resource::api_error::bad_request;
use trimtab_core::resource::{Key, Violation, ViolationKind};
use trimtab_fields::Validation;

use crate::request::Request;
use crate::{metadata, preconditions, scale};

/// The object of a POST, whose `body` the caller gives away, or of an apply to an object that does
/// not exist.
pub fn decode_create(
    request: &mut Request,
    body: impl FnOnce() -> ApiResult<Value>,
) -> ApiResult<Value> {
    let Action::Patch(patch) = &request.write.action else {
        return read(request, body()?);
    };
    let object = apply_patch(request, None, patch)?;
    if !metadata::text(&object, "uid").is_empty() {
        let why = "the apply names a uid, but the object does not exist";
        return Err(ApiError::conflict(
            &request.strategy.kind,
            &metadata::key(&object),
            why,
        ));
    }
    Ok(object)
}

/// What a PUT or a patch makes of the stored object.
pub fn decode_update(request: &mut Request, old: &Value) -> ApiResult<Value> {
    let kind = &request.strategy.kind;
    let object = match &request.write.action {
        _ if request.subresource() == Some("scale") => scale::scaled(request, old)?,
        Action::Patch(patch) => apply_patch(request, Some(old), patch)?,
        Action::Create(body) | Action::Replace(body) => {
            let object = read(request, body.clone())?;
            if request.is_external
                && !kind.spec().builtin
                && metadata::text(&object, "resourceVersion").is_empty()
            {
                let missing = "must be specified for an update";
                let missing =
                    Violation::new(ViolationKind::Invalid, "metadata.resourceVersion", missing);
                return Err(ApiError::invalid(
                    kind,
                    metadata::text(old, "name"),
                    vec![missing],
                ));
            }
            object
        }
        Action::Delete(_) => return Err(bad_request("a delete has no object to decode")),
    };
    preconditions::check_body(kind, old, &object)?;
    Ok(object)
}

/// The hub object that admission has made of `before`. It stays in its namespace, and only a new
/// one may take another name.
pub(crate) fn decode_admitted(
    request: &mut Request,
    mut object: Value,
    before: &Value,
) -> ApiResult<Value> {
    if !object.is_object() {
        return Err(bad_request("admission left no object"));
    }
    request
        .strategy
        .hub_shape()?
        .admit(&mut object, Validation::Ignore, &mut request.warnings)?;
    let key = match (metadata::key(before), metadata::text(&object, "name")) {
        (key, name) if request.is_post() && !name.is_empty() => key.sibling(name),
        (key, _) => key,
    };
    metadata::identify(&mut object, &request.strategy.kind, &key);
    Ok(object)
}

/// Checks the types of a whole object, prunes it, fills in the defaults of its schema and converts
/// it to the hub.
fn read(request: &mut Request, mut object: Value) -> ApiResult<Value> {
    let (kind, version) = (&request.strategy.kind, request.version());
    let other = versions::find(kind, version)?;
    check_type(request, &mut object)?;
    let validation = match request.options.validation {
        Validation::Strict if other.is_some_and(|version| version.lenient) => Validation::Warn,
        asked => asked,
    };
    request
        .strategy
        .shape(version)?
        .admit(&mut object, validation, &mut request.warnings)?;
    if other.is_some() {
        object = versions::to_hub(kind, version, object)?;
        request.strategy.hub_shape()?.admit(
            &mut object,
            Validation::Ignore,
            &mut request.warnings,
        )?;
    }
    let key = key_of(request, &object)?;
    metadata::identify(&mut object, kind, &key);
    Ok(object)
}

/// The object that a patch makes of the live one. Only an apply can do without that.
fn apply_patch(request: &mut Request, live: Option<&Value>, patch: &Patch) -> ApiResult<Value> {
    let (kind, version) = (&request.strategy.kind, request.version());
    let shape = request.strategy.shape(version)?;
    let live = live
        .map(|live| versions::from_hub(kind, version, live.clone()))
        .transpose()?;
    let patched = match (patch, live) {
        (Patch::Apply { desired, force }, live) => {
            let writer = request
                .writer(version)
                .ok_or_else(|| bad_request("an apply needs a fieldManager"))?;
            let mut desired = desired.clone();
            check_type(request, &mut desired)?;
            shape.apply(
                live.as_ref(),
                desired,
                &writer,
                *force,
                request.options.validation,
            )?
        }
        (_, Some(live)) => shape.patch(live, patch)?,
        (_, None) => return Err(ApiError::not_found(kind, &request.write.key)),
    };
    read(request, patched).map_err(|error| match error.violations() {
        // As in Kubernetes, a patch that is well formed but whose result cannot be read is invalid.
        faults @ [_, ..] if error.is(ApiReason::BadRequest) => {
            ApiError::new(ApiReason::Invalid, &error)
                .about(kind, request.write.key.name())
                .with_violations(faults.to_vec())
        }
        _ => error,
    })
}

/// Refuses a body of another type than the request's, and fills in a type that is left out.
fn check_type(request: &Request, object: &mut Value) -> ApiResult<()> {
    let (kind, version) = (&request.strategy.kind, request.version());
    if !object.is_object() {
        return Err(bad_request(format!(
            "a {} must be a JSON object",
            kind.name()
        )));
    }
    let names = versions::find(kind, version)?.map_or(&[][..], |version| &version.kind_names);
    let name = names
        .iter()
        .find(|name| object["kind"] == **name)
        .or(names.first());
    for (field, wanted) in [
        ("apiVersion", version),
        ("kind", name.map_or(kind.name(), String::as_str)),
    ] {
        match &object[field] {
            found if found == wanted => {}
            found if found.is_null() || found == "" => {
                metadata::set_field(object, field, Some(wanted.into()))
            }
            found => {
                return Err(bad_request(format!(
                    "the body has the {field} {found}, and needs {wanted:?}"
                )));
            }
        }
    }
    Ok(())
}

/// The key that the request and the body name. Either may leave a part out.
fn key_of<'a>(request: &Request<'a>, object: &'a Value) -> ApiResult<Key> {
    let agree = |field, requested: &'a str| match metadata::text(object, field) {
        "" => Ok(requested),
        found if requested.is_empty() || found == requested => Ok(found),
        found => Err(bad_request(format!(
            "the {field} of the object ({found:?}) does not match the {field} of the request ({requested:?})"
        ))),
    };
    let key = &request.write.key;
    let namespace = if request.strategy.kind.is_namespaced() {
        agree("namespace", key.namespace())?
    } else {
        ""
    };
    Ok(Key::new(namespace, agree("name", key.name())?))
}
