//! Writes, and what their answers say became of the object.

use bytes::Bytes;
use http::header::WARNING;
use http::{HeaderMap, Method, StatusCode};
use serde_json::{Value, json};
use trimtab_core::backend::{
    Action, ApiError, ApiReason, ApiResult, DeleteOptions, Document, Effect, Patch, Write, Written,
};
use trimtab_fields::{Shape, merge_diff, merge_patch};

use super::endpoint::Endpoint;
use super::session::{Call, JSON};
use super::{Kubernetes, yaml};

/// The subresources whose body and answer are the object itself.
const WHOLE_OBJECT: [&str; 5] = [
    "approval",
    "ephemeralcontainers",
    "finalize",
    "resize",
    "status",
];
/// How often a converted patch is made again because another writer came between its read and its
/// write.
const ATTEMPTS: usize = 8;

impl Kubernetes {
    pub(super) async fn carry_out(&self, write: Write) -> ApiResult<Written> {
        let endpoint = self.endpoint(&write.kind).await?;
        let written = match endpoint.converts && is_whole_object(&write) {
            true => Box::pin(self.send_converted(&endpoint, &write)).await,
            false => self.send(&endpoint, &write, &write.action).await,
        };
        written.map_err(|error| error.about(&write.kind, write.key.name()))
    }

    async fn send(
        &self,
        endpoint: &Endpoint,
        write: &Write,
        action: &Action,
    ) -> ApiResult<Written> {
        let call = call(endpoint, write, action)?;
        let _permit = self.in_flight.admit(write, &call.method).await;
        let (answer, body) = self.session.call(&call).await?;
        let is_delete = matches!(action, Action::Delete(_));
        let has_object = is_whole_object(write) && !(is_delete && is_status(&body));
        // The write is done, so failing to read its answer must not pass for a refusal.
        let unreadable = |error| ApiError::new(ApiReason::OutcomeUnknown, error);
        let document = has_object
            .then(|| endpoint.document(body, false))
            .transpose()
            .map_err(unreadable)?;
        let effect = match &document {
            None if is_delete => Effect::Removed,
            None => Effect::Changed,
            Some(_) if answer.status == StatusCode::CREATED => Effect::Created,
            Some(document) if is_gone(document, is_delete) => Effect::Removed,
            Some(document)
                if precondition(action).and_then(|text| text.parse().ok())
                    == Some(document.revision()) =>
            {
                Effect::Unchanged
            }
            Some(_) => Effect::Changed,
        };
        Ok(Written {
            document,
            effect,
            warnings: warnings(&answer.headers),
        })
    }

    async fn send_converted(&self, endpoint: &Endpoint, write: &Write) -> ApiResult<Written> {
        let action = match &write.action {
            Action::Create(object) => Action::Create(endpoint.to_served(object.clone())?),
            Action::Replace(object) => Action::Replace(endpoint.to_served(object.clone())?),
            Action::Patch(Patch::Apply { desired, force }) => Action::Patch(Patch::Apply {
                desired: endpoint.to_served(desired.clone())?,
                force: *force,
            }),
            Action::Patch(patch) => return self.patch_converted(endpoint, write, patch).await,
            Action::Delete(_) => write.action.clone(),
        };
        self.send(endpoint, write, &action).await
    }

    /// A patch cannot be converted, but its result can.
    async fn patch_converted(
        &self,
        endpoint: &Endpoint,
        write: &Write,
        patch: &Patch,
    ) -> ApiResult<Written> {
        let mut attempts = if precondition(&write.action).is_some() {
            1
        } else {
            ATTEMPTS
        };
        loop {
            let (_, live) = self
                .session
                .call(&Call::get(endpoint.object(&write.key)?.finish()))
                .await?;
            let before = endpoint.to_hub(Document::from_json(&write.kind, live)?.value()?)?;
            let after =
                endpoint.to_served(Shape::of(&write.kind)?.patch(before.clone(), patch)?)?;
            let mut converted = merge_diff(&endpoint.to_served(before)?, &after);
            merge_patch(
                &mut converted,
                &json!({ "metadata": { "resourceVersion": after["metadata"]["resourceVersion"] } }),
            );
            attempts -= 1;
            match self
                .send(endpoint, write, &Action::Patch(Patch::Merge(converted)))
                .await
            {
                Err(error) if error.is(ApiReason::Conflict) && attempts > 0 => {}
                written => return written,
            }
        }
    }
}

fn is_whole_object(write: &Write) -> bool {
    write
        .subresource
        .as_deref()
        .is_none_or(|name| WHOLE_OBJECT.contains(&name))
}

fn call(endpoint: &Endpoint, write: &Write, action: &Action) -> ApiResult<Call> {
    let mut target = match (action, &write.subresource) {
        (Action::Create(_), None) => endpoint.collection(Some(write.key.namespace()))?,
        (_, None) => endpoint.object(&write.key)?,
        (_, Some(subresource)) => endpoint.object(&write.key)?.segment(subresource)?,
    };
    if !matches!(action, Action::Delete(_)) {
        target = target.with("fieldManager", write.manager.as_deref().unwrap_or_default());
        target = target.with("dryRun", if write.dry_run { "All" } else { "" });
    }
    let (method, media_type, body) = match action {
        Action::Create(object) => (Method::POST, JSON, object),
        Action::Replace(object) => (Method::PUT, JSON, object),
        Action::Patch(Patch::Merge(patch)) => {
            (Method::PATCH, "application/merge-patch+json", patch)
        }
        Action::Patch(Patch::Json(patch)) => (Method::PATCH, "application/json-patch+json", patch),
        Action::Patch(Patch::Strategic(patch)) => (
            Method::PATCH,
            "application/strategic-merge-patch+json",
            patch,
        ),
        Action::Patch(Patch::Apply { desired, force }) => {
            target = target.with("force", if *force { "true" } else { "" });
            (Method::PATCH, "application/apply-patch+yaml", desired)
        }
        Action::Delete(options) => (
            Method::DELETE,
            JSON,
            &delete_options(options, write.dry_run),
        ),
    };
    let body = match action {
        Action::Patch(Patch::Apply { .. }) => yaml::encode(body).into_bytes(),
        _ => {
            serde_json::to_vec(body).map_err(|error| ApiError::new(ApiReason::BadRequest, error))?
        }
    };
    Ok(Call {
        method,
        target: target.finish(),
        accept: JSON,
        body: Some((media_type, body.into())),
        websocket: None,
    })
}

/// The server reads no parameter of a delete that has a body, so `dryRun` must be in here.
fn delete_options(options: &DeleteOptions, dry_run: bool) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "DeleteOptions",
        "dryRun": dry_run.then_some(["All"]),
        "gracePeriodSeconds": options.grace_period,
        "propagationPolicy": options.propagation,
        "preconditions": { "uid": options.uid, "resourceVersion": options.resource_version },
    })
}

fn precondition(action: &Action) -> Option<&str> {
    match action {
        Action::Replace(body) | Action::Patch(Patch::Merge(body) | Patch::Strategic(body)) => {
            body["metadata"]["resourceVersion"].as_str()
        }
        _ => None,
    }
}

fn is_status(body: &Bytes) -> bool {
    serde_json::from_slice::<Value>(body)
        .is_ok_and(|answer| answer["kind"] == "Status" && answer["apiVersion"] == "v1")
}

/// The server answers with the last state of what it removed, so whether anything still holds it
/// must be read off that.
fn is_gone(document: &Document, is_delete: bool) -> bool {
    if !document.is_deleting() {
        return is_delete;
    }
    let object = trimtab_core::resource::json::parse(&document.json()).unwrap_or_default();
    let is_empty = |list: &Value| list.as_array().is_none_or(Vec::is_empty);
    is_empty(&object["metadata"]["finalizers"])
        && object["metadata"]["deletionGracePeriodSeconds"]
            .as_i64()
            .unwrap_or(0)
            == 0
        && (document.kind().id() != "namespaces" || is_empty(&object["spec"]["finalizers"]))
}

/// Each header is `299 - "text"`.
fn warnings(headers: &HeaderMap) -> Vec<String> {
    let text = |header: &http::HeaderValue| {
        let header = String::from_utf8_lossy(header.as_bytes());
        serde_json::from_str(header.splitn(3, ' ').nth(2)?).ok()
    };
    headers.get_all(WARNING).iter().filter_map(text).collect()
}
