//! `kubectl auth can-i` and `whoami`. k9s asks the first before it shows anything.

use http::HeaderMap;
use hyper::body::Incoming;
use serde_json::{Value, json};
use trimtab_core::backend::ApiResult;
use trimtab_http::Response;

use super::access::{RequestContent, authorize};
use super::catalog::{Collection, split};
use super::status::json_answer;
use super::target::Target;
use super::{Api, Scope, decode};

/// A kind that is only ever posted, as a question.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Review {
    pub(super) api_version: &'static str,
    pub(super) plural: &'static str,
    pub(super) kind: &'static str,
}

impl Review {
    const IDENTITY: Self = Self {
        api_version: "authentication.k8s.io/v1",
        plural: "selfsubjectreviews",
        kind: "SelfSubjectReview",
    };
    const ACCESS: Self = Self {
        api_version: "authorization.k8s.io/v1",
        plural: "selfsubjectaccessreviews",
        kind: "SelfSubjectAccessReview",
    };
    pub(super) const ALL: [Self; 2] = [Self::IDENTITY, Self::ACCESS];

    pub(super) fn at(api_version: &str, plural: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|review| (review.api_version, review.plural) == (api_version, plural))
    }
}

pub(super) async fn answer(
    api: &Api,
    scope: &Scope,
    review: Review,
    headers: &HeaderMap,
    body: Incoming,
) -> ApiResult<Response> {
    let question = decode::object(headers, body, false).await?.value;
    let mut answer =
        json!({ "apiVersion": review.api_version, "kind": review.kind, "metadata": {} });
    if review == Review::IDENTITY {
        answer["status"] = json!({ "userInfo": { "username": scope.to_string() } });
    } else {
        answer["status"] = json!({ "allowed": is_allowed(api, scope, &question["spec"]["resourceAttributes"]).await });
        answer["spec"] = question["spec"].clone();
    }
    Ok(json_answer(201, &answer))
}

async fn is_allowed(api: &Api, scope: &Scope, attributes: &Value) -> bool {
    match (scope, target_of(api, attributes)) {
        (Scope::Admin, _) => true,
        (_, Some(target)) => authorize(api, scope, &target, RequestContent::None)
            .await
            .is_ok(),
        (Scope::Namespace(own), None) => {
            attributes["verb"] == "*" && attributes["namespace"] == **own
        }
        (_, None) => false,
    }
}

fn target_of(api: &Api, attributes: &Value) -> Option<Target> {
    let text = |field: &str| attributes[field].as_str().filter(|text| !text.is_empty());
    let (catalog, group) = (api.catalogs.current(), text("group").unwrap_or_default());
    let mut versions = catalog
        .listed()
        .filter(|(api_version, _)| split(api_version).0 == group);
    let Collection::Objects(served) =
        versions.find_map(|(_, entry)| entry.collections.get(text("resource")?))?
    else {
        return None;
    };
    let (subresource, verbs) = match text("subresource") {
        Some(wanted) => served
            .subresources()
            .find(|(name, _)| *name == wanted)
            .map(|found| (Some(found.0), found.1))?,
        None => (None, served.verbs()),
    };
    Some(Target {
        served: served.clone(),
        verb: verbs.iter().find(|verb| Some(**verb) == text("verb"))?,
        namespace: text("namespace")
            .filter(|_| served.kind.is_namespaced())
            .map(str::to_owned),
        name: text("name").map(str::to_owned),
        subresource,
    })
}
