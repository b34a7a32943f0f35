//! The way of every request: who sends it, what it means, and who answers.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use hyper::body::Incoming;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};
use trimtab_http::{Request, Response, answer};

use super::query::Query;
use super::route::{self, Route};
use super::target::Target;
use super::view::View;
use super::{Api, Call, Scope, discovery, openapi, read, reviews, status, streams, watch, write};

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
    let (head, body) = request.into_parts();
    let scope = authenticate(api, &head.headers)?;
    let (catalog, query) = (api.catalogs.current(), Query::parse(head.uri.query()));
    match route::resolve(&catalog, &head.method, head.uri.path(), &query)? {
        Route::Objects(target) => {
            let served = target.served.clone();
            let answered = objects(api, scope, target, query, head.headers, body).await;
            Ok(answered.unwrap_or_else(|error| status::failure(&error, Some(&served))))
        }
        Route::Metrics if scope == Scope::Admin => Ok(api.probes.metrics()),
        Route::Metrics => Err(ApiError::new(
            ApiReason::Forbidden,
            format!("{scope} may not read /metrics"),
        )),
        Route::Version => Ok(discovery::version()),
        Route::CoreVersions => Ok(discovery::core_versions(&catalog)),
        Route::Groups => Ok(discovery::groups(&catalog)),
        Route::Group(name) => discovery::group(&catalog, &name),
        Route::Resources(api_version) => discovery::resources(&catalog, &api_version),
        // kubectl fetches it for `kind: List` files, and an empty protobuf document satisfies it.
        Route::OpenApiV2 => Ok(answer(200, "application/octet-stream", "")),
        Route::OpenApiIndex => Ok(openapi::index(&catalog)),
        Route::OpenApi(api_version, entry) => openapi::document(&api_version, entry),
        Route::Review(review) => reviews::answer(api, &scope, review, &head.headers, body).await,
    }
}

fn authenticate(api: &Api, headers: &HeaderMap) -> ApiResult<Scope> {
    let header = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = header
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token.trim());
    let scope = token
        .and_then(|token| api.tokens.verify(token))
        .ok_or_else(|| {
            ApiError::new(
                ApiReason::Unauthorized,
                "Unauthorized: send the bearer token of this server's kubeconfig",
            )
        })?;
    // Were it ignored, `kubectl --as` would act with more rights than its user meant to have.
    if headers
        .keys()
        .any(|name| name.as_str().starts_with("impersonate-"))
    {
        return Err(ApiError::new(
            ApiReason::Forbidden,
            "impersonation is not served; use a credential with a scope",
        ));
    }
    Ok(scope)
}

async fn objects(
    api: &Arc<Api>,
    scope: Scope,
    target: Target,
    query: Query,
    headers: HeaderMap,
    body: Incoming,
) -> ApiResult<Response> {
    let stream = target
        .served
        .serving
        .streams
        .iter()
        .find(|(name, _)| Some(*name) == target.subresource);
    if let Some((_, open)) = stream {
        return streams::open(api, &scope, &target, query, body, open).await;
    }
    let view = View::negotiate(&headers, &query, &target)?;
    let call = Call {
        scope,
        target,
        query,
        view,
        headers,
    };
    match call.target.verb {
        "get" => read::get(api, &call).await,
        "list" => read::list(api, &call).await,
        "watch" => watch::open(api, call).await,
        "deletecollection" => write::delete_collection(api, &call, body).await,
        _ => write::one(api, call, body).await,
    }
}
