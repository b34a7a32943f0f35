//! Creates, replaces, patches and deletes.

use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use trimtab_admission::{Authorizer, WriteOptions};
use trimtab_controlplane::rbac::Access;
use trimtab_core::backend::{
    Action, ApiReason, ApiResult, Backend, Document, Effect, ListOptions, Page, Patch, Write,
    Written, versions,
};
use trimtab_core::resource::{Kind, ViolationKind};
use trimtab_fields::Validation;
use trimtab_http::RequestBody;
use trimtab_http::Response;

use super::access::{RequestContent, authorize, require_uid, screen};
use super::decode::{self, APPLY_PATCH, Decoded, JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH};
use super::options::{delete_options, field_validation, is_dry_run, manager};
use super::query::invalid_option;
use super::read::{list_answer, object_answer};
use super::{Api, Call, bad_request, references, status};

const DELETES_IN_FLIGHT: usize = 128;

/// What a body asks for.
struct WriteBody {
    action: Action,
    dry_run: bool,
    duplicates: Vec<String>,
}

pub(super) async fn one(api: &Api, mut call: Call, body: RequestBody) -> ApiResult<Response> {
    screen(&call.caller.scope, &call.target)?;
    let validation = field_validation(&call.query)?;
    let WriteBody {
        mut action,
        dry_run,
        duplicates,
    } = read_request(&call, body).await?;
    let mut warnings = judge_duplicates(duplicates, &validation)?;
    // An approval is a write of the status, for which RBAC gives the right by another name.
    if call.target.subresource == Some("approval") && call.target.served.kind.spec().builtin {
        call.target.subresource = Some("status");
    }
    let version = body_to_hub(&mut call, &mut action)?;
    let content = match &action {
        Action::Create(sent) | Action::Replace(sent) => RequestContent::Sent(sent),
        Action::Patch(Patch::Apply { desired, .. }) => RequestContent::Sent(desired),
        Action::Patch(_) | Action::Delete(_) => RequestContent::None,
    };
    if let Some(allowed) = authorize(api, &call.caller.scope, &call.target, content).await? {
        require_uid(&mut action, &allowed)?;
    }
    let write = Write {
        subresource: call.target.subresource.map(str::to_owned),
        manager: Some(manager(&call, &action)?),
        dry_run,
        ..Write::new(&call.target.served.kind, call.target.key(), action)
    };
    let authorizer = authorizer(api, &call);
    let mut written = api
        .registry
        .write_external(
            write,
            &WriteOptions {
                version,
                validation,
                authorizer,
                ..options_of(&call)
            },
        )
        .await?;
    let mut response = answer(&call, &written)?;
    warnings.append(&mut written.warnings);
    // For a simulation, which calls the handler itself.
    response.extensions_mut().insert(written);
    Ok(status::with_warnings(response, &warnings))
}

pub(super) async fn delete_collection(
    api: &Api,
    call: &Call,
    body: RequestBody,
) -> ApiResult<Response> {
    let (kind, filter) = (&call.target.served.kind, call.query.filter(&call.target)?);
    authorize(
        api,
        &call.caller.scope,
        &call.target,
        RequestContent::Selected(&filter),
    )
    .await?;
    let (options, dry_run) = delete_options(call, body).await?;
    let page = api
        .registry
        .list(
            kind,
            ListOptions {
                filter,
                ..ListOptions::default()
            },
        )
        .await?;
    let write_options = &options_of(call);
    let delete = |listed: Document| {
        // An object that took the name since the list may not match the selectors.
        let uid = options.uid.clone().or(Some(listed.uid().to_owned()));
        let mut own = options.clone();
        own.uid = uid;
        let action = Action::Delete(own);
        let has_precondition = options.uid.is_some() || options.resource_version.is_some();
        async move {
            match api
                .registry
                .write_external(
                    Write {
                        dry_run,
                        ..Write::new(kind, listed.key().clone(), action)
                    },
                    write_options,
                )
                .await
            {
                Err(error) if error.is(ApiReason::NotFound) => Ok(None),
                Err(error) if error.is(ApiReason::Conflict) && !has_precondition => Ok(None),
                written => written.map(|written| written.document),
            }
        }
    };
    let deleted: Vec<_> = futures::stream::iter(page.items)
        .map(delete)
        .buffered(DELETES_IN_FLIGHT)
        .try_collect()
        .await?;
    let items = deleted.into_iter().flatten().collect();
    list_answer(
        call.view,
        &call.target.served,
        Page {
            items,
            revision: page.revision,
            resume: None,
        },
    )
}

fn options_of(call: &Call) -> WriteOptions {
    WriteOptions {
        user: Some(call.caller.identity.user.clone()),
        ..WriteOptions::default()
    }
}

/// The rights that depend on what a write changes.
fn authorizer(api: &Api, call: &Call) -> Authorizer {
    if call.caller.is_admin() {
        return Authorizer::default();
    }
    let (registry, rbac, caller, target) = (
        api.registry.clone(),
        api.rbac.clone(),
        call.caller.clone(),
        call.target.clone(),
    );
    Authorizer::new(move |object, old| {
        if caller.needs_roles() && old.is_none() && target.verb != "create" {
            rbac.authorize(
                &registry,
                &caller.identity,
                &Access {
                    verb: "create",
                    ..target.access(None)
                },
            )?;
        }
        rbac.check_escalation(
            &registry,
            &caller.identity,
            &target.served.kind,
            object,
            old,
        )?;
        references::check(&registry, &rbac, &caller, &target.served, object, old)
    })
}

async fn read_request(call: &Call, body: RequestBody) -> ApiResult<WriteBody> {
    let (action, duplicates) = match call.target.verb {
        "delete" => {
            let (options, dry_run) = delete_options(call, body).await?;
            return Ok(WriteBody {
                action: Action::Delete(options),
                dry_run,
                duplicates: Vec::new(),
            });
        }
        "patch" => read_patch(call, body).await?,
        verb => match decode::object(&call.headers, body, call.target.served.flat).await? {
            Decoded {
                value: Value::Null, ..
            } => return Err(bad_request("the request has no body")),
            Decoded { value, duplicates } if verb == "create" => {
                (Action::Create(value), duplicates)
            }
            Decoded { value, duplicates } => (Action::Replace(value), duplicates),
        },
    };
    Ok(WriteBody {
        action,
        dry_run: is_dry_run(&call.query, &[])?,
        duplicates,
    })
}

async fn read_patch(call: &Call, body: RequestBody) -> ApiResult<(Action, Vec<String>)> {
    let (media_type, force) = (
        decode::media_type(&call.headers),
        call.query.switch("force"),
    );
    let Decoded { value, duplicates } = decode::patch(body, media_type == APPLY_PATCH).await?;
    let patch = match (&*media_type, force) {
        (APPLY_PATCH, force) => Patch::Apply {
            desired: value,
            force: force.unwrap_or(false),
        },
        (_, Some(_)) => {
            return Err(invalid_option(
                ViolationKind::Forbidden,
                "force",
                "it is only for an apply patch",
            ));
        }
        (MERGE_PATCH, _) => Patch::Merge(value),
        (JSON_PATCH, _) => Patch::Json(value),
        (STRATEGIC_PATCH, _) => Patch::Strategic(value),
        (other, _) => {
            return Err(decode::unsupported(
                other,
                &[MERGE_PATCH, JSON_PATCH, STRATEGIC_PATCH, APPLY_PATCH],
            ));
        }
    };
    Ok((Action::Patch(patch), duplicates))
}

fn judge_duplicates(duplicates: Vec<String>, validation: &Validation) -> ApiResult<Vec<String>> {
    match (validation, duplicates.first()) {
        (Validation::Strict, Some(first)) => {
            Err(bad_request(format!("strict decoding error: {first}")))
        }
        (Validation::Warn, _) => Ok(duplicates),
        _ => Ok(Vec::new()),
    }
}

/// Brings what hooks will read into the hub's version, and names the target of a create after its
/// body. Gives the version that the body then has, if it is not the hub's.
fn body_to_hub(call: &mut Call, action: &mut Action) -> ApiResult<Option<String>> {
    let (served, subresource) = (&call.target.served, call.target.subresource);
    let for_hooks = subresource.filter(|name| !["status", "scale"].contains(name));
    let is_old = !served.is_hub();
    if let Action::Create(body) | Action::Replace(body) = action {
        if let Some(kind) =
            for_hooks.and_then(|name| served.request(name).or(is_old.then_some(&served.kind)))
        {
            // An Eviction is of another group than its pod.
            let is_of_route = kind.group() == served.kind.group();
            let version = if is_of_route {
                &served.api_version
            } else {
                kind.api_version()
            };
            *body = to_hub(kind, version, body.take())?;
        }
        let name = if served.flat && for_hooks.is_none() {
            &body["id"]
        } else {
            &body["metadata"]["name"]
        };
        call.target
            .name
            .get_or_insert_with(|| name.as_str().unwrap_or_default().to_owned());
    }
    Ok(
        (is_old && matches!(subresource, None | Some("status")))
            .then(|| served.api_version.clone()),
    )
}

fn to_hub(kind: &Kind, api_version: &str, body: Value) -> ApiResult<Value> {
    if let Some(sent) = body["kind"].as_str().filter(|sent| *sent != kind.name()) {
        return Err(bad_request(format!(
            "the body is a {sent:?}: send a {}",
            kind.name()
        )));
    }
    versions::to_hub(kind, api_version, body)
}

fn answer(call: &Call, written: &Written) -> ApiResult<Response> {
    let (target, served) = (&call.target, &call.target.served);
    let code = if target.verb == "create" || written.effect == Effect::Created {
        201
    } else {
        200
    };
    let removed = target.verb == "delete"
        && written.effect == Effect::Removed
        && !served.serving.returns_deleted;
    let requested = target
        .subresource
        .is_some_and(|name| served.request(name).is_some());
    match &written.document {
        Some(document) if !removed && !requested => object_answer(code, call, document),
        document => Ok(status::success(
            code,
            served,
            target.key().name(),
            document.as_ref().map_or("", Document::uid),
        )),
    }
}
