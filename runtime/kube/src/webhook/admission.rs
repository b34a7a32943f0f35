//! AdmissionReviews: the defaults and validation that the registry runs on a store.

use std::panic::{AssertUnwindSafe, catch_unwind};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};
use trimtab_core::resource::difference::json_patch;
use trimtab_core::resource::{Kind, Violations};
use trimtab_fields::Shape;
use trimtab_http::status;

use super::kind_of;

pub fn default(kinds: &[Kind], request: Value) -> Value {
    judge(kinds, &request, |kind, sent, old| {
        let mut object = sent.clone();
        kind.spec()
            .hooks
            .iter()
            .for_each(|hooks| hooks.prepare(&mut object, old));
        if object == *sent {
            return Ok(json!({ "allowed": true }));
        }
        let patch = BASE64_STANDARD.encode(Value::from(json_patch(sent, &object)).to_string());
        Ok(json!({ "allowed": true, "patchType": "JSONPatch", "patch": patch }))
    })
}

pub fn validate(kinds: &[Kind], request: Value) -> Value {
    judge(kinds, &request, |kind, object, old| {
        let mut violations = Violations::default();
        // Kubernetes checks only the schema of the version that was written.
        if request["requestKind"]["version"] != kind.version() {
            check_schema(kind, object, old, &mut violations)?;
        }
        kind.spec()
            .hooks
            .iter()
            .for_each(|hooks| hooks.validate(object, old, &mut violations));
        if let Some(Err(violation)) = kind
            .spec()
            .check
            .filter(|_| violations.is_empty())
            .map(|check| check(object))
        {
            violations.push(violation);
        }
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        match violations.is_empty() {
            true => Ok(json!({ "allowed": true })),
            false => Err(ApiError::invalid(kind, name, violations.into_vec())),
        }
    })
}

fn check_schema(
    kind: &Kind,
    object: &Value,
    old: Option<&Value>,
    violations: &mut Violations,
) -> ApiResult<()> {
    let shape = Shape::of(kind)?;
    let normalized = |object: &Value| {
        let mut object = object.clone();
        shape.normalize(&mut object);
        object
    };
    shape.validate(
        &normalized(object),
        old.map(normalized).as_ref(),
        violations,
    );
    Ok(())
}

/// Runs an author's code on the new and old objects, and turns an error or a panic into a refusal.
fn judge(
    kinds: &[Kind],
    request: &Value,
    run: impl Fn(&Kind, &Value, Option<&Value>) -> ApiResult<Value>,
) -> Value {
    let (object, old) = (
        &request["object"],
        Some(&request["oldObject"]).filter(|old| old.is_object()),
    );
    let judged = kind_of(kinds, object).and_then(|kind| {
        if object["apiVersion"] != kind.api_version() {
            let message = format!(
                "{kind} are judged as {}; apply this operator's manifests",
                kind.api_version()
            );
            return Err(ApiError::new(ApiReason::BadRequest, message));
        }
        let panicked = |_| {
            Err(ApiError::new(
                ApiReason::Internal,
                format!("a hook of {kind} panicked"),
            ))
        };
        catch_unwind(AssertUnwindSafe(|| run(kind, object, old))).unwrap_or_else(panicked)
    });
    judged.unwrap_or_else(|error| json!({ "allowed": false, "status": status::failure(&error) }))
}
