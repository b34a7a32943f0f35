//! The scale subresource: a `Scale` as a view of an object.

use serde::Deserialize;
use serde_json::{Value, json};
use trimtab_core::backend::{Action, ApiError, ApiReason, ApiResult, Document, Patch};
use trimtab_core::resource::api_error::bad_request;
use trimtab_core::resource::kind::ScaleSpec;
use trimtab_core::resource::{Kind, LabelSelector, Selector, Violation, ViolationKind};

use crate::metadata;
use crate::request::Request;

/// The `autoscaling/v1` Scale of an object.
pub fn scale_of(document: &Document) -> ApiResult<Value> {
    Ok(view(paths(document.kind())?, &document.value()?))
}

fn paths(kind: &Kind) -> ApiResult<&ScaleSpec> {
    let lacking = || {
        ApiError::new(
            ApiReason::NotFound,
            format!("{kind} have no subresource \"scale\""),
        )
    };
    kind.spec().scale.as_ref().ok_or_else(lacking)
}

fn steps(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('.').filter(|step| !step.is_empty())
}

fn view(paths: &ScaleSpec, object: &Value) -> Value {
    let at = |path: &str| steps(path).fold(object, |value, step| &value[step]);
    let [wanted, present] =
        [&paths.spec_replicas, &paths.status_replicas].map(|path| at(path).as_i64().unwrap_or(0));
    let mut status = json!({"replicas": present});
    let selector = paths
        .selector
        .as_deref()
        .and_then(|path| selector_text(at(path)));
    metadata::set_field(
        &mut status,
        "selector",
        selector.filter(|text| !text.is_empty()).map(Value::from),
    );
    let spec = if wanted == 0 {
        json!({})
    } else {
        json!({"replicas": wanted})
    };
    let mut scale =
        json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "spec": spec, "status": status});
    for field in [
        "name",
        "namespace",
        "uid",
        "resourceVersion",
        "creationTimestamp",
    ] {
        metadata::set(&mut scale, field, object["metadata"].get(field).cloned());
    }
    scale
}

fn selector_text(value: &Value) -> Option<String> {
    let selector = match (value, Deserialize::deserialize(value)) {
        (Value::String(text), _) => return Some(text.clone()),
        (_, Ok(labels)) => Selector::from_labels(&labels),
        _ => LabelSelector::deserialize(value).ok()?.compile(),
    };
    selector.ok().map(|selector| selector.to_string())
}

/// The object with the replicas that a write to its scale asks for, and that write's preconditions.
pub(crate) fn scaled(request: &Request, old: &Value) -> ApiResult<Value> {
    let kind = &request.strategy.kind;
    let paths = paths(kind)?;
    let scale = match &request.write.action {
        Action::Replace(scale) => scale.clone(),
        // A Scale has no lists, so these patches all mean the same.
        Action::Patch(
            Patch::Merge(patch) | Patch::Strategic(patch) | Patch::Apply { desired: patch, .. },
        ) => {
            let mut scale = view(paths, old);
            trimtab_fields::merge_patch(&mut scale, patch);
            scale
        }
        Action::Patch(patch) => request
            .strategy
            .hub_shape()?
            .patch(view(paths, old), patch)?,
        Action::Create(_) | Action::Delete(_) => {
            return Err(ApiError::new(
                ApiReason::MethodNotAllowed,
                "a scale can only be read, replaced and patched",
            ));
        }
    };
    let (name, replicas) = (metadata::text(old, "name"), replicas_of(&scale)?);
    if !["", name].contains(&metadata::text(&scale, "name")) {
        return Err(bad_request(format!(
            "the name of the Scale does not match the name of the request ({name:?})"
        )));
    }
    // The schema of a custom kind refuses it under its own path.
    if replicas < 0 && kind.spec().builtin {
        let violation = Violation::new(
            ViolationKind::Invalid,
            "spec.replicas",
            format_args!("{replicas}: must be greater than or equal to 0"),
        );
        return Err(ApiError::invalid(kind, name, vec![violation]));
    }
    let mut object = old.clone();
    let change =
        steps(&paths.spec_replicas).rfold(json!(replicas), |inner, step| json!({step: inner}));
    trimtab_fields::merge_patch(&mut object, &change);
    for field in ["uid", "resourceVersion"] {
        metadata::set(&mut object, field, scale["metadata"].get(field).cloned());
    }
    request.strategy.hub_shape()?.normalize(&mut object);
    Ok(object)
}

fn replicas_of(scale: &Value) -> ApiResult<i32> {
    let spec = &scale["spec"];
    let is_scale = scale.is_object() && (spec.is_object() || spec.is_null());
    let is_scale = is_scale && scale.get("kind").is_none_or(|kind| kind == "Scale");
    let replicas = Option::<i32>::deserialize(&spec["replicas"])
        .ok()
        .filter(|_| is_scale);
    replicas
        .map(Option::unwrap_or_default)
        .ok_or_else(|| bad_request("the body must be a Scale with whole replicas"))
}
