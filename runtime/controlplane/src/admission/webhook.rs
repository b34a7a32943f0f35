//! Mutating and validating admission webhooks.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::{BoxFuture, join_all};
use serde_json::{Value, json};
use trimtab_admission::{Attributes, Operation};
use trimtab_core::backend::{ApiResult, Backend, Document, versions};
use trimtab_core::{ApiError, ApiReason};
use trimtab_store::registry::Registry;

use super::conversion;
use super::endpoint::Caller;
use super::matching::{Conditions, Matcher, is_exempt};
use super::review::Review;
use crate::Options;
use crate::derived::Derived;
use crate::json::Json;

type Respond =
    dyn Fn(Value, Arc<dyn Backend>) -> BoxFuture<'static, Result<Value, String>> + Send + Sync;

/// A webhook that is a function in this process.
#[derive(Clone)]
pub struct LocalWebhook {
    pub is_mutating: bool,
    /// As in a configuration, without `clientConfig`.
    pub entry: Value,
    /// From the `request` of an AdmissionReview to its `response`.
    pub respond: Arc<Respond>,
}

struct Webhook {
    entry: Value,
    local: Option<Arc<Respond>>,
    matcher: Matcher,
    conditions: Conditions,
}

pub(super) struct Webhooks {
    mutating: Phase,
    validating: Phase,
}

struct Phase {
    local: Vec<Webhook>,
    /// `None` in a process that calls none.
    stored: Option<Derived<Vec<Webhook>>>,
}

impl Phase {
    fn new(options: &Options, is_mutating: bool, id: &'static str) -> Self {
        let local = options
            .local
            .iter()
            .filter(|it| it.is_mutating == is_mutating);
        Self {
            local: local
                .map(|it| Webhook::new(it.entry.clone(), Some(it.respond.clone())))
                .collect(),
            stored: options
                .transport
                .is_some()
                .then(|| Derived::new(id, compile)),
        }
    }

    fn stored(&self, registry: &Registry) -> Option<Arc<Vec<Webhook>>> {
        self.stored.as_ref()?.get(registry)
    }

    fn with<'a>(&'a self, stored: &'a Option<Arc<Vec<Webhook>>>) -> Vec<&'a Webhook> {
        self.local
            .iter()
            .chain(stored.iter().flat_map(|all| all.iter()))
            .collect()
    }
}

/// What a webhook that allowed a write said, and what it was shown.
struct Allowed {
    response: Value,
    shown: Value,
}

fn compile(configurations: Vec<Document>) -> Vec<Webhook> {
    let entries = configurations
        .iter()
        .flat_map(|it| it.shared_value()["webhooks"].list().to_vec());
    entries.map(|entry| Webhook::new(entry, None)).collect()
}

impl Webhooks {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            mutating: Phase::new(
                options,
                true,
                "mutatingwebhookconfigurations.admissionregistration.k8s.io",
            ),
            validating: Phase::new(
                options,
                false,
                "validatingwebhookconfigurations.admissionregistration.k8s.io",
            ),
        }
    }

    /// Only a webhook changes labels from here on, so if none matches now, none will.
    pub(super) fn may_match(&self, registry: &Registry, attributes: &Attributes) -> bool {
        let matches = |webhook: &Webhook| webhook.version(registry, attributes).is_some();
        [&self.mutating, &self.validating]
            .into_iter()
            .any(|phase| phase.with(&phase.stored(registry)).into_iter().any(matches))
            && !is_exempt(attributes)
    }

    /// Calls them in turn. After a change, `plugins` run again, and then those that ask for it.
    pub(super) async fn mutate(
        &self,
        caller: Caller<'_>,
        attributes: &mut Attributes<'_>,
        plugins: impl Fn(&mut Attributes) -> ApiResult<()>,
    ) -> ApiResult<()> {
        let stored = self.mutating.stored(caller.registry);
        let (before, mut left) = (attributes.object.clone(), Vec::new());
        for webhook in self.mutating.with(&stored) {
            if webhook.mutate(caller, attributes).await?
                && webhook.entry["reinvocationPolicy"] == "IfNeeded"
            {
                left.push((webhook, attributes.object.clone()));
            }
        }
        if attributes.object != before {
            plugins(attributes)?;
        }
        for (webhook, as_left) in left {
            if attributes.object != as_left {
                webhook.mutate(caller, attributes).await?;
            }
        }
        Ok(())
    }

    /// Calls them all at once.
    pub(super) async fn validate(
        &self,
        caller: Caller<'_>,
        attributes: &mut Attributes<'_>,
    ) -> ApiResult<()> {
        let stored = self.validating.stored(caller.registry);
        let webhooks = self.validating.with(&stored);
        for answer in join_all(
            webhooks
                .iter()
                .map(|webhook| webhook.call(caller, attributes, false)),
        )
        .await
        {
            attributes
                .request
                .warnings
                .extend(answer?.iter().flat_map(Allowed::warnings));
        }
        Ok(())
    }
}

impl Allowed {
    fn warnings(&self) -> impl Iterator<Item = String> {
        self.response["warnings"].texts().map(str::to_owned)
    }
}

impl Webhook {
    fn new(entry: Value, local: Option<Arc<Respond>>) -> Self {
        Self {
            matcher: Matcher::new(&entry, entry["rules"].list().to_vec()),
            conditions: Conditions::new(&entry["matchConditions"]),
            entry,
            local,
        }
    }

    fn name(&self) -> &str {
        self.entry["name"].text()
    }

    fn version<'a>(&self, registry: &Registry, attributes: &Attributes<'a>) -> Option<&'a str> {
        self.matcher
            .version(attributes)
            .filter(|_| self.matcher.selects(registry, attributes))
    }

    /// It is `None` if the webhook is not for this write, or has failed and may be ignored.
    async fn call(
        &self,
        caller: Caller<'_>,
        attributes: &Attributes<'_>,
        is_mutating: bool,
    ) -> ApiResult<Option<Allowed>> {
        let Some(version) = self.version(caller.registry, attributes) else {
            return Ok(None);
        };
        let mut review = Review::new(attributes)?;
        if Review::shows_kind(attributes) {
            for object in [&mut review.object, &mut review.old] {
                *object = by_webhook(caller, attributes, object.take(), version).await?;
            }
        }
        let review = if is_mutating {
            review.before_naming(attributes)
        } else {
            review
        }
        .into_version(attributes, version)?;
        let ignores = self.entry["failurePolicy"] == "Ignore";
        match review.evaluate((caller.registry, caller.rbac), &[], &[], |activation| {
            self.conditions.hold(activation)
        }) {
            Ok(true) => {}
            Err(why) if !ignores => return Err(attributes.forbidden(why)),
            _ => return Ok(None),
        }
        let Review {
            mut request,
            object,
            old,
            ..
        } = review;
        (request["object"], request["oldObject"]) = (object.clone(), old);
        let (entry, seconds) = (
            &self.entry,
            self.entry["timeoutSeconds"]
                .as_u64()
                .unwrap_or(10)
                .clamp(1, 30),
        );
        let answer = match &self.local {
            Some(respond) => {
                let response = respond(request, Arc::new(caller.registry.clone()));
                let timed = tokio::time::timeout(Duration::from_secs(seconds), response).await;
                timed.unwrap_or_else(|_| Err("context deadline exceeded".to_owned()))
            }
            None => {
                let (review, versions) = (
                    ("admission.k8s.io", "AdmissionReview"),
                    &entry["admissionReviewVersions"],
                );
                caller
                    .call(&entry["clientConfig"], review, versions, request, seconds)
                    .await
            }
        };
        match answer {
            Ok(response) if response["allowed"] == true => Ok(Some(Allowed {
                response,
                shown: object,
            })),
            Ok(response) => Err(self.denial(&response)),
            Err(why) if ignores => {
                tracing::debug!(
                    "ignoring the webhook {:?}, which failed: {why:?}",
                    self.name()
                );
                Ok(None)
            }
            Err(why) => Err(internal(format!(
                "failed calling webhook {:?}: failed to call webhook: {why}",
                self.name()
            ))),
        }
    }

    /// Whether it was called.
    async fn mutate(&self, caller: Caller<'_>, attributes: &mut Attributes<'_>) -> ApiResult<bool> {
        let Some(allowed) = self.call(caller, attributes, true).await? else {
            return Ok(false);
        };
        attributes.request.warnings.extend(allowed.warnings());
        let Allowed {
            response,
            mut shown,
        } = allowed;
        let (patch, version) = (
            response["patch"].text(),
            shown["apiVersion"].text().to_owned(),
        );
        if patch.is_empty()
            || !matches!(attributes.operation, Operation::Create | Operation::Update)
        {
            return Ok(true);
        }
        let unusable = |why: &dyn std::fmt::Display| {
            internal(format!(
                "admission webhook {:?} returned a patch that cannot be applied: {why}",
                self.name()
            ))
        };
        let patch = BASE64_STANDARD
            .decode(patch)
            .map_err(|error| unusable(&error))?;
        let patch =
            trimtab_core::resource::json::parse(&patch).map_err(|error| unusable(&error))?;
        if patch.list().is_empty() {
            return Ok(true);
        }
        shown = trimtab_fields::json_patch(shown, &patch).map_err(|error| unusable(&error))?;
        let kind = attributes.kind();
        let changed = match (&kind.spec().scale, &attributes.object) {
            (Some(scale), Some(object)) if !Review::shows_kind(attributes) => {
                let (mut object, replicas) = (
                    object.clone(),
                    json!(shown["spec"]["replicas"].as_i64().unwrap_or(0)),
                );
                trimtab_fields::merge_patch(
                    &mut object,
                    &scale
                        .spec_replicas
                        .rsplit('.')
                        .fold(replicas, |inner, step| json!({ step: inner })),
                );
                object
            }
            _ => versions::to_hub(
                kind,
                &version,
                by_webhook(caller, attributes, shown, kind.api_version()).await?,
            )?,
        };
        attributes.replace_object(changed).map(|()| true)
    }

    fn denial(&self, response: &Value) -> ApiError {
        let status = &response["status"];
        let code = status["code"]
            .as_u64()
            .and_then(|code| u16::try_from(code).ok())
            .filter(|code| (400..600).contains(code))
            .unwrap_or(400);
        let start = format!("admission webhook {:?} denied the request", self.name());
        let message = match [status["message"].text(), status["reason"].text()]
            .into_iter()
            .find(|text| !text.is_empty())
        {
            Some(why) => format!("{start}: {why}"),
            None => format!("{start} without explanation"),
        };
        // A refusal is final: nothing was written, whatever the code suggests.
        let reason = match ApiReason::from_status(code, status["reason"].text()) {
            ApiReason::OutcomeUnknown | ApiReason::Internal if code < 500 => ApiReason::BadRequest,
            ApiReason::OutcomeUnknown => ApiReason::Unavailable,
            reason => reason,
        };
        let details = status.get("details").filter(|details| details.is_object());
        ApiError::new(reason, message).with_status_patch(
            json!({ "code": code, "reason": status["reason"].as_str(), "details": details }),
        )
    }
}

/// Converts an object if its definition has a webhook for that, and otherwise leaves it.
async fn by_webhook(
    caller: Caller<'_>,
    attributes: &Attributes<'_>,
    object: Value,
    api_version: &str,
) -> ApiResult<Value> {
    match attributes
        .kind()
        .spec()
        .definition
        .as_ref()
        .and_then(|definition| definition.webhook.as_ref())
    {
        Some(webhook) if !object.is_null() && object["apiVersion"] != api_version => Ok(
            conversion::convert(caller, webhook, vec![object], api_version)
                .await?
                .pop()
                .unwrap_or_default(),
        ),
        _ => Ok(object),
    }
}

fn internal(why: String) -> ApiError {
    ApiError::new(
        ApiReason::Internal,
        format!("Internal error occurred: {why}"),
    )
}
