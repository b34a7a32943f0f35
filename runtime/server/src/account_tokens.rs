//! The tokens of service accounts: JWTs that expire, and that die with the objects that they name.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trimtab_admission::UserInfo;
use trimtab_controlplane::rbac::CONFINED;
use trimtab_core::backend::{ApiResult, Backend};
use trimtab_core::resource::api_error::bad_request;
use trimtab_core::resource::{Violation, ViolationKind};
use trimtab_core::{ApiError, ApiReason, Key, Time, env};
use trimtab_http::RequestBody;
use trimtab_http::Response;

use crate::access::{RequestContent, authorize};
use crate::options::is_dry_run;
use crate::status::json_answer;
use crate::{Api, Call, decode};

const SECONDS: std::ops::RangeInclusive<i64> = 600..=1 << 32;
/// How long a token outlives the deletion time of a pod that lingers.
const LEEWAY: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
struct Claims {
    aud: Vec<String>,
    exp: i64,
    iat: i64,
    #[serde(default)]
    nbf: i64,
    iss: String,
    jti: String,
    sub: String,
    #[serde(rename = "kubernetes.io")]
    objects: Objects,
    /// Whoever asked for it could act only in the account's namespace, and so can the token.
    #[serde(
        default,
        rename = "trimtab.dev/confined",
        skip_serializing_if = "std::ops::Not::not"
    )]
    is_confined: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Objects {
    namespace: String,
    serviceaccount: Reference,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<Reference>,
}

#[derive(Default, Serialize, Deserialize)]
struct Reference {
    name: String,
    uid: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    audiences: Option<Vec<String>>,
    expiration_seconds: Option<i64>,
    bound_object_ref: Value,
}

fn seconds(time: Time) -> i64 {
    time.unix_micros() / 1_000_000
}

/// Answers a TokenRequest.
pub(super) async fn issue(api: &Api, call: &Call, body: RequestBody) -> ApiResult<Response> {
    let (kind, key) = (&call.target.served.kind, call.target.key());
    authorize(api, &call.caller.scope, &call.target, RequestContent::None).await?;
    let sent = decode::object(&call.headers, body, false).await?.value;
    let spec = Option::<Spec>::deserialize(&sent["spec"])
        .map_err(|error| bad_request(format!("the body is not a TokenRequest: {error}")))?
        .unwrap_or_default();
    let (account, lifetime) = (
        api.registry.get(kind, &key).await?,
        spec.expiration_seconds.unwrap_or(3600),
    );
    if !SECONDS.contains(&lifetime) {
        let rule = if lifetime < *SECONDS.start() {
            "less than 10 minutes"
        } else {
            "larger than 2^32 seconds"
        };
        let violation = Violation::new(
            ViolationKind::Invalid,
            "spec.expirationSeconds",
            format!("{lifetime}: may not specify a duration {rule}"),
        );
        let message = format!(
            "TokenRequest.authentication.k8s.io {:?} is invalid: {violation}",
            key.name()
        );
        return Err(ApiError::new(ApiReason::Invalid, message).with_violations(vec![violation]));
    }
    let is_confined = call.caller.identity.confined_to().is_some();
    let serviceaccount = Reference {
        name: key.name().to_owned(),
        uid: account.uid().to_owned(),
    };
    let mut objects = Objects {
        namespace: key.namespace().to_owned(),
        serviceaccount,
        ..Objects::default()
    };
    if !spec.bound_object_ref.is_null() {
        bind(api, &mut objects, &spec.bound_object_ref, is_confined).await?;
    }
    let (now, aud) = (
        Time::now(),
        spec.audiences
            .filter(|all| !all.is_empty())
            .unwrap_or_else(|| api.issuer.audiences.clone()),
    );
    let sub = UserInfo::service_account(key.namespace(), key.name()).username;
    let claims = Claims {
        aud,
        exp: seconds(now) + lifetime,
        iat: seconds(now),
        nbf: seconds(now),
        iss: api.issuer.url.clone(),
        jti: env::new_uid(),
        sub,
        objects,
        is_confined,
    };

    let token = if is_dry_run(&call.query, &[])? {
        String::new()
    } else {
        api.issuer.sign(&api.tokens, &json!(claims))?
    };
    Ok(json_answer(
        201,
        &json!({
            "apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest",
            "metadata": { "name": key.name(), "namespace": key.namespace(), "creationTimestamp": now },
            "spec": { "audiences": claims.aud, "expirationSeconds": lifetime, "boundObjectRef": spec.bound_object_ref },
            "status": { "token": token, "expirationTimestamp": now + Duration::from_secs(lifetime.unsigned_abs()) },
        }),
    ))
}

async fn bind(
    api: &Api,
    objects: &mut Objects,
    reference: &Value,
    is_confined: bool,
) -> ApiResult<()> {
    let [kind_name, name, uid] =
        ["kind", "name", "uid"].map(|field| reference[field].as_str().unwrap_or_default());
    let (kind, slot) = match kind_name {
        "Pod" => (api.registry.kind("pods"), &mut objects.pod),
        "Secret" => (api.registry.kind("secrets"), &mut objects.secret),
        // The answer would tell which nodes there are.
        "Node" if !is_confined => (api.registry.kind("nodes"), &mut objects.node),
        _ => (None, &mut objects.node),
    };
    let kind = kind
        .ok_or_else(|| bad_request(format!("cannot bind token to object of type {kind_name:?}")))?;
    let bound = api
        .registry
        .get(&kind, &kind.scoped(&Key::new(&objects.namespace, name)))
        .await?;
    if !["", bound.uid()].contains(&uid) {
        return Err(ApiError::conflict(
            &kind,
            bound.key(),
            "the UID in the bound object reference does not match the UID in record",
        ));
    }
    let runs_as = Some(bound.field("spec.serviceAccountName"))
        .filter(|name| !name.is_empty())
        .unwrap_or("default");
    if kind_name == "Pod" && runs_as != objects.serviceaccount.name {
        return Err(bad_request(format!(
            "cannot bind token for serviceaccount {:?} to pod running with different serviceaccount name.",
            objects.serviceaccount.name
        )));
    }
    *slot = Some(Reference {
        name: name.to_owned(),
        uid: bound.uid().to_owned(),
    });
    Ok(())
}

/// The user of a token, and those of `audiences` that it is for. There is at least one.
pub(super) async fn verify(
    api: &Api,
    token: &str,
    audiences: &[&str],
) -> ApiResult<Option<(UserInfo, Vec<String>)>> {
    let claims = api
        .issuer
        .verify(&api.tokens, token)
        .and_then(|claims| serde_json::from_slice::<Claims>(&claims).ok());
    let Some(mut claims) = claims.filter(|claims| claims.exp > seconds(Time::now())) else {
        return Ok(None);
    };
    claims
        .aud
        .retain(|audience| audiences.contains(&audience.as_str()));
    let Objects {
        namespace,
        serviceaccount,
        pod,
        secret,
        node,
    } = &claims.objects;
    let mut user = UserInfo {
        uid: serviceaccount.uid.clone(),
        ..UserInfo::service_account(namespace, &serviceaccount.name)
    };
    for (noun, reference) in [
        ("serviceaccount", Some(serviceaccount)),
        ("pod", pod.as_ref()),
        ("secret", secret.as_ref()),
        ("node", node.as_ref()),
    ] {
        let Some(reference) = reference else { continue };
        if !is_alive(api, &format!("{noun}s"), namespace, reference).await? {
            return Ok(None);
        }
        if matches!(noun, "pod" | "node") {
            user.extra
                .extend([("name", &reference.name), ("uid", &reference.uid)].map(
                    |(part, text)| {
                        (
                            format!("authentication.kubernetes.io/{noun}-{part}"),
                            vec![text.clone()],
                        )
                    },
                ));
        }
    }
    user.extra.insert(
        "authentication.kubernetes.io/credential-id".to_owned(),
        vec![format!("JTI={}", claims.jti)],
    );
    user.extra.extend(
        claims
            .is_confined
            .then(|| (CONFINED.to_owned(), vec![namespace.clone()])),
    );
    Ok((!claims.aud.is_empty()).then_some((user, claims.aud)))
}

async fn is_alive(api: &Api, id: &str, namespace: &str, reference: &Reference) -> ApiResult<bool> {
    let Some(kind) = api.registry.kind(id) else {
        return Ok(false);
    };
    let key = kind.scoped(&Key::new(namespace, &reference.name));
    let found = match api
        .registry
        .peek(&kind, &key)
        .filter(|found| found.uid() == reference.uid)
    {
        Some(found) => found,
        // Another replica may have issued the token a moment ago.
        None => match api.registry.get(&kind, &key).await {
            Err(error) if error.is(ApiReason::NotFound) => return Ok(false),
            found => found?,
        },
    };
    let has_lapsed = || {
        Time::deserialize(&found.shared_value()["metadata"]["deletionTimestamp"])
            .is_ok_and(|deadline| deadline + LEEWAY < Time::now())
    };
    Ok(found.uid() == reference.uid && !(found.is_deleting() && has_lapsed()))
}
