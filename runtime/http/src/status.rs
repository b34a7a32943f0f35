//! Failures as the `Status` objects of Kubernetes.

use serde_json::{Map, Value, json};
use trimtab_core::backend::{ApiError, ApiReason};
use trimtab_core::resource::{Violation, ViolationKind};

pub fn failure(error: &ApiError) -> Value {
    let mut details = match error.subject() {
        // kubectl prints `The Pod "a" is invalid` from these, and `pods "a" not found` from the
        // others.
        Some(it) if error.is(ApiReason::Invalid) => subject(&it.group, &it.kind, &it.name),
        Some(it) => subject(&it.group, &it.plural, &it.name),
        None => Map::new(),
    };
    if !error.violations().is_empty() {
        details.insert(
            "causes".into(),
            error.violations().iter().map(cause).collect(),
        );
    }
    let mut status = json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
        "message": error.to_string(), "reason": error.reason().name(), "code": error.reason().code(),
    });
    if !details.is_empty() {
        status["details"] = details.into();
    }
    status
}

/// The `details` that name an object.
pub fn subject(group: &str, called: &str, name: &str) -> Map<String, Value> {
    let fields = [("name", name), ("group", group), ("kind", called)].into_iter();
    fields
        .filter(|(_, text)| !text.is_empty())
        .map(|(field, text)| (field.to_owned(), text.into()))
        .collect()
}

fn cause(violation: &Violation) -> Value {
    let message = match violation.kind {
        ViolationKind::ManagerConflict | ViolationKind::NamespaceTerminating => {
            violation.message.clone()
        }
        _ => violation.cause(),
    };
    json!({ "reason": violation.kind.reason(), "message": message, "field": violation.field })
}
