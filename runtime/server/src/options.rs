//! The options of a write.

use http::header::USER_AGENT;
use serde::Deserialize;
use trimtab_core::backend::{Action, ApiResult, DeleteOptions, Patch, Propagation};
use trimtab_core::resource::ViolationKind;
use trimtab_fields::Validation;
use trimtab_http::RequestBody;

use super::query::{Query, invalid_option};
use super::{Call, bad_request, decode};

const MAX_MANAGER_BYTES: usize = 128;

/// The options, from the body or else the query, and whether it is a dry run.
pub(super) async fn delete_options(
    call: &Call,
    body: RequestBody,
) -> ApiResult<(DeleteOptions, bool)> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Sent {
        #[serde(alias = "gracePeriod")]
        grace_period_seconds: Option<i64>,
        propagation_policy: Option<String>,
        orphan_dependents: Option<bool>,
        preconditions: Option<Preconditions>,
        dry_run: Option<Vec<String>>,
    }
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Preconditions {
        uid: Option<String>,
        resource_version: Option<String>,
    }
    let (query, value) = (
        &call.query,
        decode::object(&call.headers, body, call.target.served.flat)
            .await?
            .value,
    );
    let sent: Option<Sent> = serde_path_to_error::deserialize(value)
        .map_err(|error| bad_request(format!("the body is not DeleteOptions: {error}")))?;
    let sent = sent.unwrap_or_default();
    let policy = sent
        .propagation_policy
        .as_deref()
        .or(query.text("propagationPolicy"));
    let Preconditions {
        uid,
        resource_version,
    } = sent.preconditions.unwrap_or_default();
    let mut options = DeleteOptions::default();
    options.grace_period = sent
        .grace_period_seconds
        .or(query.number("gracePeriodSeconds")?);
    options.propagation = propagation(
        policy,
        sent.orphan_dependents.or(query.switch("orphanDependents")),
    )?;
    // As in Kubernetes, a Job leaves its pods behind unless the request says otherwise.
    if call.target.served.kind.id() == "jobs.batch" && call.target.served.kind.spec().builtin {
        options.propagation.get_or_insert(Propagation::Orphan);
    }
    (options.uid, options.resource_version) = (uid, resource_version);
    Ok((
        options,
        is_dry_run(query, &sent.dry_run.unwrap_or_default())?,
    ))
}

fn propagation(policy: Option<&str>, orphan: Option<bool>) -> ApiResult<Option<Propagation>> {
    let refuse = |kind, problem| Err(invalid_option(kind, "propagationPolicy", problem));
    match (policy, orphan) {
        (None, None) => Ok(None),
        (Some(_), Some(_)) => refuse(
            ViolationKind::Invalid,
            "it does not go with orphanDependents",
        ),
        (Some("Orphan"), _) | (_, Some(true)) => Ok(Some(Propagation::Orphan)),
        (Some("Background"), _) | (_, Some(false)) => Ok(Some(Propagation::Background)),
        (Some("Foreground"), _) => Ok(Some(Propagation::Foreground)),
        (Some(_), _) => refuse(
            ViolationKind::NotSupported,
            "use Background, Foreground or Orphan",
        ),
    }
}

/// Any value but `All` is refused, so that a misspelt dry run never writes.
pub(super) fn is_dry_run(query: &Query, in_body: &[String]) -> ApiResult<bool> {
    let mut values = query
        .0
        .iter()
        .filter(|(name, _)| name == "dryRun")
        .map(|(_, value)| value)
        .chain(in_body);
    values.try_fold(false, |_, value| match value.as_str() {
        "All" => Ok(true),
        _ => Err(invalid_option(
            ViolationKind::NotSupported,
            "dryRun",
            "its only value is All",
        )),
    })
}

pub(super) fn field_validation(query: &Query) -> ApiResult<Validation> {
    match query.text("fieldValidation") {
        None | Some("Warn") => Ok(Validation::Warn),
        Some("Strict") => Ok(Validation::Strict),
        Some("Ignore") => Ok(Validation::Ignore),
        Some(_) => Err(invalid_option(
            ViolationKind::NotSupported,
            "fieldValidation",
            "use Ignore, Warn or Strict",
        )),
    }
}

/// The one named, or else the client's program.
pub(super) fn manager(call: &Call, action: &Action) -> ApiResult<String> {
    let refuse = |kind, problem| Err(invalid_option(kind, "fieldManager", problem));
    match call.query.text("fieldManager") {
        Some(name) if name.len() > MAX_MANAGER_BYTES => {
            refuse(ViolationKind::TooLong, "it may have 128 bytes")
        }
        Some(name) if name.contains(char::is_control) => {
            refuse(ViolationKind::Invalid, "it must be printable")
        }
        Some(name) => Ok(name.to_owned()),
        None if matches!(action, Action::Patch(Patch::Apply { .. })) => {
            refuse(ViolationKind::Required, "is required for apply patch")
        }
        None => {
            let agent = call
                .headers
                .get(USER_AGENT)
                .and_then(|agent| agent.to_str().ok()?.split('/').next());
            let agent = agent.filter(|agent| !agent.is_empty()).unwrap_or("unknown");
            Ok(agent
                .chars()
                .filter(|letter| !letter.is_control())
                .take(MAX_MANAGER_BYTES)
                .collect())
        }
    }
}
