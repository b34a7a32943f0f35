//! Reads the `Status` of a failed request.

use serde_json::Value;
use trimtab_core::backend::{ApiError, ApiReason};
use trimtab_core::resource::{Violation, ViolationKind};

/// What a proxy answers may be a whole page.
const QUOTED_CHARACTERS: usize = 200;
/// What the server passes on when it lost track of its own request to etcd.
const STORAGE_FAULTS: [&str; 3] = ["etcdserver:", "rpc error:", "context canceled"];

pub(super) fn error(code: u16, body: &[u8], is_write: bool) -> ApiError {
    let status: Value = serde_json::from_slice(body).unwrap_or_default();
    let message = status["message"]
        .as_str()
        .map(str::to_owned)
        .unwrap_or_else(|| {
            let text: String = String::from_utf8_lossy(body)
                .trim()
                .chars()
                .take(QUOTED_CHARACTERS)
                .collect();
            format!("the server answered {code}: {text:?}")
        });
    let causes = status["details"]["causes"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    let name = status["reason"].as_str().unwrap_or_default();
    let is_ahead = causes
        .iter()
        .any(|cause| cause["reason"] == "ResourceVersionTooLarge");
    let is_lost = matches!(code, 502 | 504)
        || code == 500
            && (name == "ServerTimeout"
                || STORAGE_FAULTS
                    .iter()
                    .any(|fault| message.starts_with(fault)));
    let reason = match (is_ahead, is_lost, is_write) {
        (true, ..) => ApiReason::Expired,
        (_, true, true) => ApiReason::OutcomeUnknown,
        (_, true, false) => ApiReason::Unavailable,
        _ => ApiReason::from_status(code, name),
    };
    ApiError::new(reason, message).with_violations(causes.iter().map(violation).collect())
}

/// The error that an `ERROR` event of a watch carries.
pub(super) fn from_event(status: &[u8]) -> ApiError {
    let code = serde_json::from_slice::<Value>(status)
        .ok()
        .and_then(|status| status["code"].as_u64()?.try_into().ok());
    error(code.unwrap_or(500), status, false)
}

fn violation(cause: &Value) -> Violation {
    let text = |name: &str| cause[name].as_str().unwrap_or_default();
    let kind = ViolationKind::from_reason(text("reason"));
    let message = text("message");
    Violation::new(
        kind,
        text("field"),
        message
            .strip_prefix(kind.label())
            .map_or(message, |rest| rest.trim_start_matches(": ")),
    )
}
