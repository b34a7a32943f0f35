//! The way of every request: who sends it, what it means, and who answers.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use http::HeaderMap;
use hyper::upgrade::OnUpgrade;
use trimtab_admission::UserInfo;
use trimtab_controlplane::rbac::Access;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};
use trimtab_http::RequestBody;
use trimtab_http::{Request, Response, answer};

use super::query::Query;
use super::route::{self, Route};
use super::target::Target;
use super::view::View;
use super::{Api, Call, Scope, discovery, openapi, read, reviews, status, streams, watch, write};
use crate::account_tokens;
use crate::authentication::{Caller, authenticate};
use crate::discovery::{aggregated, wants_aggregated};

pub(super) async fn respond(api: Arc<Api>, request: Request) -> Response {
    if let Some(health) = api.probes.health(request.uri().path()) {
        return health;
    }
    let answered = AssertUnwindSafe(dispatch(&api, request))
        .catch_unwind()
        .await;
    let answered = answered.unwrap_or_else(|_| {
        Err(ApiError::new(
            ApiReason::Internal,
            "the request caused a panic; the server's log has the place",
        ))
    });
    answered.unwrap_or_else(|error| status::failure(&error, None))
}

async fn dispatch(api: &Arc<Api>, request: Request) -> ApiResult<Response> {
    let (mut head, body) = request.into_parts();
    let caller = authenticate(api, &head.headers, head.extensions.remove()).await?;
    let (catalog, query) = (api.catalogs.current(), Query::parse(head.uri.query()));
    let route = route::resolve(&catalog, &head.method, head.uri.path(), &query)?;
    if !matches!(route, Route::Objects(_)) && caller.identity.user.is_in(UserInfo::UNAUTHENTICATED)
    {
        caller.check_roles(
            api,
            &Access {
                verb: "get",
                path: head.uri.path(),
                ..Access::default()
            },
        )?;
    }
    match route {
        Route::Objects(target) => {
            let served = target.served.clone();
            let answered = objects(
                api,
                caller,
                target,
                query,
                (head.headers, head.extensions.remove()),
                body,
            )
            .await;
            let response = answered.unwrap_or_else(|error| status::failure(&error, Some(&served)));
            let deprecation = served
                .kind
                .spec()
                .definition
                .as_ref()
                .and_then(|definition| definition.deprecation.clone());
            Ok(status::with_warnings(response, deprecation.as_slice()))
        }
        Route::Metrics if caller.scope == Scope::Admin => {
            caller.check_roles(
                api,
                &Access {
                    verb: "get",
                    path: "/metrics",
                    ..Access::default()
                },
            )?;
            Ok(api.probes.metrics())
        }
        Route::Metrics => Err(ApiError::new(
            ApiReason::Forbidden,
            format!("{} may not read /metrics", caller.scope),
        )),
        Route::Version => Ok(discovery::version()),
        Route::CoreVersions if wants_aggregated(&head.headers) => Ok(aggregated(&catalog, true)),
        Route::Groups if wants_aggregated(&head.headers) => Ok(aggregated(&catalog, false)),
        Route::CoreVersions => Ok(discovery::core_versions(&catalog)),
        Route::Groups => Ok(discovery::groups(&catalog)),
        Route::Group(name) => discovery::group(&catalog, &name),
        Route::Resources(api_version) => discovery::resources(&catalog, &api_version),
        // kubectl fetches it for `kind: List` files, and an empty protobuf document satisfies it.
        Route::OpenApiV2 => Ok(answer(200, "application/octet-stream", "")),
        Route::OpenApiIndex => Ok(openapi::index(&catalog)),
        Route::OpenApi(api_version, entry) => openapi::document(&api_version, entry),
        Route::Review(review, namespace) => {
            Box::pin(reviews::answer(
                api,
                &caller,
                review,
                namespace.as_deref(),
                &head.headers,
                body,
            ))
            .await
        }
    }
}

async fn objects(
    api: &Arc<Api>,
    caller: Caller,
    mut target: Target,
    query: Query,
    (headers, upgrade): (HeaderMap, Option<OnUpgrade>),
    body: RequestBody,
) -> ApiResult<Response> {
    if streams::is_interactive(&target) {
        // A WebSocket opens with a GET, which must not make the right to read a right to run.
        target.verb = "create";
    }
    if caller.needs_roles() {
        let filter = matches!(target.verb, "list" | "watch" | "deletecollection")
            .then(|| query.filter(&target).ok())
            .flatten();
        let selected = filter
            .iter()
            .flat_map(|filter| filter.fields.equalities())
            .find(|(path, _)| *path == "metadata.name");
        caller.check_roles(api, &target.access(selected.map(|(_, name)| name)))?;
    }
    let stream = target
        .served
        .serving
        .streams
        .iter()
        .find(|(name, _)| Some(*name) == target.subresource);
    if let Some((_, open)) = stream {
        return Box::pin(async {
            match streams::is_interactive(&target) {
                true => {
                    streams::upgrade(
                        api,
                        &caller.scope,
                        &target,
                        query,
                        (&headers, upgrade),
                        open,
                    )
                    .await
                }
                false => streams::open(api, &caller.scope, &target, query, body, open).await,
            }
        })
        .await;
    }
    let view = View::negotiate(&headers, &query, &target)?;
    let call = Call {
        caller,
        target,
        query,
        view,
        headers,
        as_of: None,
    };
    match api.faults.as_ref().and_then(|faults| faults.draw(&call)) {
        Some(draw) => Box::pin(draw.answer(api, call, body)).await,
        None => answer_call(api, call, body).await,
    }
}

pub(super) async fn answer_call(
    api: &Arc<Api>,
    call: Call,
    body: RequestBody,
) -> ApiResult<Response> {
    match call.target.verb {
        "get" => read::get(api, &call).await,
        "list" => read::list(api, &call).await,
        "watch" => watch::open(api, call).await,
        "deletecollection" => write::delete_collection(api, &call, body).await,
        "create"
            if call.target.served.issues_tokens() && call.target.subresource == Some("token") =>
        {
            Box::pin(account_tokens::issue(api, &call, body)).await
        }
        _ => write::one(api, call, body).await,
    }
}
