//! What a path means.

use std::borrow::Cow;

use http::Method;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};

use super::bad_request;
use super::catalog::{ApiResource, Catalog, Collection, GroupVersion};
use super::query::Query;
use super::reviews::Review;
use super::target::Target;

pub(super) enum Route<'a> {
    Metrics,
    Version,
    CoreVersions,
    Groups,
    Group(String),
    Resources(String),
    OpenApiV2,
    OpenApiIndex,
    OpenApi(String, &'a GroupVersion),
    /// With the namespace of a local one.
    Review(Review, Option<String>),
    Objects(Target),
}

pub(super) fn no_such_path() -> ApiError {
    ApiError::new(
        ApiReason::NotFound,
        "the server could not find the requested resource",
    )
}

pub(super) fn wrong_method() -> ApiError {
    ApiError::new(
        ApiReason::MethodNotAllowed,
        "the server does not allow this method on the requested resource",
    )
}

pub(super) fn resolve<'a>(
    catalog: &'a Catalog,
    method: &Method,
    path: &str,
    query: &Query,
) -> ApiResult<Route<'a>> {
    // A script whose variable for the name is empty must not delete the whole collection.
    if *method == Method::DELETE && path.ends_with('/') {
        return Err(no_such_path());
    }
    let decoded = path
        .trim_matches('/')
        .split('/')
        .map(decode_segment)
        .collect::<ApiResult<Vec<_>>>()?;
    let segments: Vec<&str> = decoded.iter().map(|segment| &**segment).collect();
    let only = |allowed: Method, route| {
        if *method == allowed {
            Ok(route)
        } else {
            Err(wrong_method())
        }
    };
    let route = match segments[..] {
        ["metrics"] => Route::Metrics,
        ["version"] => Route::Version,
        ["api"] => Route::CoreVersions,
        ["apis"] => Route::Groups,
        ["apis", group] => Route::Group(group.to_owned()),
        ["openapi", "v2"] => Route::OpenApiV2,
        ["openapi", "v3"] => Route::OpenApiIndex,
        ["openapi", "v3", ref rest @ ..] => {
            let (api_version, _) = versioned(rest)
                .filter(|(_, rest)| rest.is_empty())
                .ok_or_else(no_such_path)?;
            let entry = catalog
                .0
                .get(&api_version)
                .filter(|entry| !entry.flat)
                .ok_or_else(no_such_path)?;
            Route::OpenApi(api_version, entry)
        }
        _ => match versioned(&segments).ok_or_else(no_such_path)? {
            (api_version, []) => Route::Resources(api_version),
            (api_version, [plural])
                if let Some(review) = Review::at(&api_version, plural, false) =>
            {
                return only(Method::POST, Route::Review(review, None));
            }
            (api_version, ["namespaces", namespace, plural])
                if let Some(review) = Review::at(&api_version, plural, true) =>
            {
                return only(
                    Method::POST,
                    Route::Review(review, Some((*namespace).to_owned())),
                );
            }
            (api_version, rest) => {
                let entry = catalog.0.get(&api_version).ok_or_else(no_such_path)?;
                return target(entry, method, rest, query).map(Route::Objects);
            }
        },
    };
    only(Method::GET, route)
}

fn decode_segment(segment: &str) -> ApiResult<Cow<'_, str>> {
    let decoded = percent_encoding::percent_decode_str(segment)
        .decode_utf8()
        .ok();
    match decoded.filter(|text| !text.contains(['/', '%']) && !matches!(&**text, "." | "..")) {
        Some(text) if text.is_empty() => Err(no_such_path()),
        Some(text) => Ok(text),
        None => Err(bad_request(format!(
            "{segment:?} cannot be a name: it is '.' or '..', or holds '/' or '%'"
        ))),
    }
}

/// The `apiVersion` that a path starts with, and the rest.
fn versioned<'a, 'b>(segments: &'a [&'b str]) -> Option<(String, &'a [&'b str])> {
    match segments {
        ["api", version, rest @ ..] => Some(((*version).to_owned(), rest)),
        ["apis", group, version, rest @ ..] => Some((format!("{group}/{version}"), rest)),
        _ => None,
    }
}

fn target(
    entry: &GroupVersion,
    method: &Method,
    segments: &[&str],
    query: &Query,
) -> ApiResult<Target> {
    let (watch_path, segments) = match segments {
        ["watch", rest @ ..] => (true, rest),
        _ => (false, segments),
    };
    let (namespace, segments) = match segments {
        ["namespaces", namespace, rest @ ..]
            if !entry.flat
                && rest
                    .first()
                    .is_some_and(|plural| entry.collections.contains_key(*plural)) =>
        {
            (Some(*namespace), rest)
        }
        _ => (None, segments),
    };
    let (plural, name, subresource) = match *segments {
        [plural] => (plural, None, None),
        [plural, name] => (plural, Some(name), None),
        [plural, name, subresource] if !watch_path => (plural, Some(name), Some(subresource)),
        _ => return Err(no_such_path()),
    };
    let plural = if entry.flat {
        Cow::Owned(plural.to_lowercase())
    } else {
        Cow::Borrowed(plural)
    };
    let (served, subresource) = match (entry.collections.get(&*plural), name) {
        (Some(Collection::Objects(served)), _) => (served, subresource),
        (Some(Collection::Requests(served, subresource)), None) => (served, Some(*subresource)),
        _ => return Err(no_such_path()),
    };
    let (subresource, verbs) = match subresource {
        Some(wanted) => {
            let found = served
                .subresources()
                .find(|(name, _)| *name == wanted)
                .ok_or_else(no_such_path)?;
            (Some(found.0), found.1)
        }
        None => (None, served.verbs()),
    };
    let watching =
        watch_path || (query.flag("watch") && subresource.is_none() && *method == Method::GET);
    let verb = verb(method, watching, name.is_some(), subresource.is_some());
    let verb = verb
        .filter(|verb| verbs.contains(verb))
        .ok_or_else(wrong_method)?;
    let namespace = namespace_of(served, verb, namespace, name.is_some(), query)?;
    Ok(Target {
        served: served.clone(),
        verb,
        namespace,
        name: name.map(str::to_owned),
        subresource,
    })
}

fn verb(
    method: &Method,
    watching: bool,
    named: bool,
    to_subresource: bool,
) -> Option<&'static str> {
    match (method.as_str(), watching, named) {
        ("GET", true, _) => Some("watch"),
        (_, true, _) => None,
        ("GET", _, true) => Some("get"),
        ("GET", _, false) => Some("list"),
        ("POST", ..) if to_subresource || !named => Some("create"),
        ("PUT", _, true) => Some("update"),
        ("PATCH", _, true) => Some("patch"),
        ("DELETE", _, true) => Some("delete"),
        ("DELETE", _, false) => Some("deletecollection"),
        _ => None,
    }
}

fn namespace_of(
    served: &ApiResource,
    verb: &str,
    in_path: Option<&str>,
    named: bool,
    query: &Query,
) -> ApiResult<Option<String>> {
    let spans_namespaces = matches!(verb, "list" | "watch") && !named;
    match (served.kind.is_namespaced(), served.flat, in_path) {
        (false, _, None) => Ok(None),
        (false, _, Some(_)) => Err(no_such_path()),
        (true, true, _) => match query.text("namespace") {
            Some(namespace) => Ok(Some(decode_segment(namespace)?.into_owned())),
            None => Ok((!spans_namespaces).then(|| "default".to_owned())),
        },
        (true, false, Some(namespace)) => Ok(Some(namespace.to_owned())),
        (true, false, None) if spans_namespaces => Ok(None),
        (true, false, None) => Err(if named {
            no_such_path()
        } else {
            wrong_method()
        }),
    }
}
