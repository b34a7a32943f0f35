//! The kinds that are only ever posted, as a question: who is this, and what may they do?

use http::HeaderMap;
use serde_json::{Value, json};
use trimtab_controlplane::rbac::{self, Access};
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::api_error::bad_request;
use trimtab_http::RequestBody;
use trimtab_http::Response;

use crate::access::{RequestContent, authorize};
use crate::account_tokens;
use crate::authentication::Caller;
use crate::catalog::{Collection, split};
use crate::status::json_answer;
use crate::target::Target;
use crate::{Api, Scope, decode};

const AUTHENTICATION: &str = "authentication.k8s.io/v1";
const AUTHORIZATION: &str = "authorization.k8s.io/v1";

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Review {
    pub(super) api_version: &'static str,
    pub(super) plural: &'static str,
    pub(super) kind: &'static str,
}

impl Review {
    pub(super) const ALL: [Self; 6] = [
        Self::new(AUTHENTICATION, "selfsubjectreviews", "SelfSubjectReview"),
        Self::new(AUTHENTICATION, "tokenreviews", "TokenReview"),
        Self::new(
            AUTHORIZATION,
            "localsubjectaccessreviews",
            "LocalSubjectAccessReview",
        ),
        Self::new(
            AUTHORIZATION,
            "selfsubjectaccessreviews",
            "SelfSubjectAccessReview",
        ),
        Self::new(
            AUTHORIZATION,
            "selfsubjectrulesreviews",
            "SelfSubjectRulesReview",
        ),
        Self::new(AUTHORIZATION, "subjectaccessreviews", "SubjectAccessReview"),
    ];

    const fn new(api_version: &'static str, plural: &'static str, kind: &'static str) -> Self {
        Self {
            api_version,
            plural,
            kind,
        }
    }

    pub(super) fn is_namespaced(self) -> bool {
        self.kind.starts_with("Local")
    }

    pub(super) fn at(api_version: &str, plural: &str, in_namespace: bool) -> Option<Self> {
        Self::ALL.into_iter().find(|review| {
            (review.api_version, review.plural, review.is_namespaced())
                == (api_version, plural, in_namespace)
        })
    }
}

pub(super) async fn answer(
    api: &Api,
    caller: &Caller,
    review: Review,
    namespace: Option<&str>,
    headers: &HeaderMap,
    body: RequestBody,
) -> ApiResult<Response> {
    // Anybody may ask about themselves.
    if !review.kind.starts_with("Self") {
        let (group, namespace) = (split(review.api_version).0, namespace.unwrap_or_default());
        api.rbac.authorize(
            &api.registry,
            &caller.identity,
            &Access {
                verb: "create",
                group,
                resource: review.plural,
                namespace,
                ..Access::default()
            },
        )?;
    }
    let question = decode::object(headers, body, false).await?.value;
    let (spec, registry) = (&question["spec"], &api.registry);
    let status = match review.kind {
        "SelfSubjectReview" => json!({ "userInfo": &*caller.identity.user }),
        "TokenReview" => token_review(api, spec).await?,
        "SelfSubjectRulesReview" => {
            rules_review(api, caller, spec["namespace"].as_str().unwrap_or_default())?
        }
        "SelfSubjectAccessReview" if caller.needs_roles() => {
            rbac::access_review(&api.rbac, registry, spec, Some(&caller.identity), None)?
        }
        "SelfSubjectAccessReview" => {
            json!({ "allowed": is_allowed(api, &caller.scope, &spec["resourceAttributes"]).await })
        }
        _ => rbac::access_review(&api.rbac, registry, spec, None, namespace)?,
    };
    let mut answer = json!({ "apiVersion": review.api_version, "kind": review.kind, "metadata": {}, "status": status });
    if !spec.is_null() {
        answer["spec"] = spec.clone();
    }
    Ok(json_answer(201, &answer))
}

async fn token_review(api: &Api, spec: &Value) -> ApiResult<Value> {
    let token = spec["token"]
        .as_str()
        .filter(|token| !token.is_empty())
        .ok_or_else(|| bad_request("token is required for TokenReview in authentication"))?;
    let mut audiences: Vec<_> = spec["audiences"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    let mut own = api.issuer.audiences();
    if audiences.is_empty() {
        audiences.clone_from(&own);
    }
    own.retain(|audience| audiences.contains(audience));
    let found = match api.tokens.verify(token).filter(|_| !own.is_empty()) {
        Some(scope) => Some((
            (*Caller::of_scope(scope).identity.user).clone(),
            own.into_iter().map(str::to_owned).collect(),
        )),
        None => account_tokens::verify(api, token, &audiences).await?,
    };
    Ok(match found {
        Some((user, audiences)) => {
            json!({ "authenticated": true, "user": user, "audiences": audiences })
        }
        None => json!({ "user": {}, "error": "invalid bearer token" }),
    })
}

fn rules_review(api: &Api, caller: &Caller, namespace: &str) -> ApiResult<Value> {
    if namespace.is_empty() {
        return Err(bad_request("no namespace on request"));
    }
    Ok(match &caller.scope {
        Scope::Node(_) => json!({
            "resourceRules": [], "nonResourceRules": [], "incomplete": true,
            "evaluationError": "a node's rights depend on the object, and are not listed",
        }),
        _ => rbac::rules_review(&api.rbac, &api.registry, &caller.identity, namespace),
    })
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
