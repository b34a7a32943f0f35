//! `Status` objects and warnings.

use http::HeaderValue;
use http::header::{RETRY_AFTER, WARNING};
use serde_json::{Value, json};
use trimtab_core::backend::{ApiError, ApiReason};
use trimtab_http::{JSON, Response, answer, status};

use super::catalog::ApiResource;

/// Clients limit the size of a head.
const MAX_WARNINGS: usize = 32;
const MAX_WARNING_CHARS: usize = 256;

pub(super) fn json_answer(code: u16, value: &Value) -> Response {
    answer(code, JSON, value.to_string())
}

/// The answer to a request that does not reach the handler.
pub fn refusal(error: &ApiError) -> Response {
    failure(error, None)
}

pub(super) fn failure(error: &ApiError, served: Option<&ApiResource>) -> Response {
    if error.is(ApiReason::Internal) && error.status_patch().is_none() {
        tracing::warn!("a request failed: {:?}", error.to_string());
    }
    let status = describe(error, served);
    let code = status["code"]
        .as_u64()
        .and_then(|code| u16::try_from(code).ok());
    let mut response = json_answer(code.unwrap_or(error.reason().code()), &status);
    response.extensions_mut().insert(error.clone());
    // Clients send a request with this header again by themselves, which a budget's refusal must
    // not cause.
    if error.is(ApiReason::TooManyRequests)
        && (error.status_patch().is_none() || status["details"]["retryAfterSeconds"].is_number())
    {
        response
            .headers_mut()
            .insert(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

pub(super) fn describe(error: &ApiError, served: Option<&ApiResource>) -> Value {
    let mut status = status::failure(error);
    error
        .status_patch()
        .inspect(|patch| trimtab_fields::merge_patch(&mut status, patch));
    in_version(status, served)
}

/// Says that an object was removed, or that a request to it was carried out.
pub(super) fn success(code: u16, served: &ApiResource, name: &str, uid: &str) -> Response {
    let mut details = status::subject(served.kind.group(), served.kind.plural(), name);
    details.insert("uid".into(), uid.into());
    let status = json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": code, "details": details,
    });
    json_answer(code, &in_version(status, Some(served)))
}

/// A flat version has no `metadata`, and calls a name an `id`.
fn in_version(mut status: Value, served: Option<&ApiResource>) -> Value {
    if let (Some(flat), Value::Object(fields)) = (served.filter(|served| served.flat), &mut status)
    {
        fields.remove("metadata");
        fields.insert("apiVersion".into(), flat.api_version.as_str().into());
        if let Some(Value::Object(details)) = fields.get_mut("details")
            && let Some(name) = details.remove("name")
        {
            details.insert("id".into(), name);
        }
    }
    status
}

pub fn with_warnings(mut response: Response, warnings: &[String]) -> Response {
    let more = warnings.len().saturating_sub(MAX_WARNINGS);
    let summary = (more > 0).then(|| format!("and {more} more warnings"));
    for warning in warnings.iter().take(MAX_WARNINGS).chain(&summary) {
        let plain = warning
            .chars()
            .take(MAX_WARNING_CHARS)
            .map(|c| if c.is_control() { ' ' } else { c });
        let quoted = plain
            .collect::<String>()
            .replace('\\', r"\\")
            .replace('"', "\\\"");
        if let Ok(value) = HeaderValue::try_from(format!("299 - \"{quoted}\"")) {
            response.headers_mut().append(WARNING, value);
        }
    }
    response
}
