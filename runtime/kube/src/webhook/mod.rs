//! What Kubernetes calls to convert, default and validate the operator's kinds.

pub mod admission;
pub mod conversion;
mod trust;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::{Value, json};
use trimtab_core::Result;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Backend};
use trimtab_core::env::Task;
use trimtab_core::resource::Kind;
use trimtab_http::{
    CertificateFiles, Identity, JSON, Listener, Listening, Request, Response, TEXT, answer,
    read_body,
};

use self::trust::CaInjector;

/// A review of a conversion holds a whole list.
const MAX_BODY_BYTES: usize = 128 << 20;

/// From the `request` of an AdmissionReview to its `response`.
pub type Respond = Arc<dyn Fn(Value) -> BoxFuture<'static, Result<Value, String>> + Send + Sync>;

pub struct WebhookOptions {
    /// The operator's name, which its webhook configurations have too.
    pub name: String,
    /// Where its Secret is.
    pub namespace: String,
    /// The operator's own kinds.
    pub kinds: Vec<Kind>,
    /// Its admission functions, by name.
    pub admissions: BTreeMap<&'static str, Respond>,
    pub certificate: Option<CertificateFiles>,
    /// What signed `certificate`. Without it, `caBundle` is left to others.
    pub certificate_authority: Option<PathBuf>,
}

/// A webhook that takes requests, and that the cluster has been told to trust.
pub struct Webhook {
    listening: Listening,
    _upkeep: Option<Task>,
}

impl Webhook {
    pub async fn start(
        listener: Listener,
        options: WebhookOptions,
        backend: Arc<dyn Backend>,
    ) -> Result<Self> {
        let (names, named) = tokio::sync::watch::channel(["localhost".to_owned()].into());
        let (identity, bundle) = match (options.certificate, options.certificate_authority) {
            (Some(files), authority) => {
                (Identity::Files(files), authority.map(trust::CaBundle::File))
            }
            (None, _) => {
                let authority =
                    trust::shared_authority(&*backend, &options.namespace, &options.name).await?;
                let bundle = trust::CaBundle::Own(authority.certificate.clone());
                (
                    Identity::Issued {
                        authority,
                        names: named,
                    },
                    Some(bundle),
                )
            }
        };
        let kinds: Arc<[Kind]> = options.kinds.into();
        let trust = bundle.map(|bundle| {
            CaInjector::new(
                backend,
                &options.name,
                &options.namespace,
                &kinds,
                !options.admissions.is_empty(),
                bundle,
                names,
            )
        });
        let (address, admissions) = (listener.address(), Arc::new(options.admissions));
        let listening = listener.serve(Some(identity), move |request| {
            respond(kinds.clone(), admissions.clone(), request)
        })?;
        let upkeep = match trust {
            Some(trust) => Some(trust.establish().await?),
            None => None,
        };
        tracing::info!("serving the webhook on {address}");
        Ok(Self {
            listening,
            _upkeep: upkeep,
        })
    }

    pub async fn stop(self) {
        self.listening.stop().await;
    }
}

async fn respond(
    kinds: Arc<[Kind]>,
    admissions: Arc<BTreeMap<&'static str, Respond>>,
    request: Request,
) -> Response {
    if let Some(admission) = request
        .uri()
        .path()
        .strip_prefix("/admit/")
        .and_then(|name| admissions.get(name))
    {
        return admit(admission, request)
            .await
            .unwrap_or_else(|error| answer(error.reason().code(), TEXT, error.to_string()));
    }
    let judge = match (request.method().as_str(), request.uri().path()) {
        ("POST", "/convert") => conversion::convert,
        ("POST", "/default") => admission::default,
        ("POST", "/validate") => admission::validate,
        _ => {
            return answer(
                404,
                TEXT,
                "post a review to /convert, /default, /validate or /admit/NAME\n",
            );
        }
    };
    match read_body(request.into_body(), MAX_BODY_BYTES)
        .await
        .and_then(|body| review(&kinds, &body, judge))
    {
        Ok(review) => answer(200, JSON, review.to_string()),
        Err(error) => answer(error.reason().code(), TEXT, error.to_string()),
    }
}

/// A failure is no review, so that the failure policy decides.
async fn admit(respond: &Respond, request: Request) -> ApiResult<Response> {
    let (mut review, request) = unwrap(&read_body(request.into_body(), MAX_BODY_BYTES).await?)?;
    let response = respond(request)
        .await
        .map_err(|why| ApiError::new(ApiReason::Internal, why))?;
    trimtab_fields::merge_patch(&mut review["response"], &response);
    Ok(answer(200, JSON, review.to_string()))
}

/// Unwraps the request of a review, and wraps the response to it.
pub fn review(kinds: &[Kind], body: &[u8], judge: fn(&[Kind], Value) -> Value) -> ApiResult<Value> {
    let (mut review, request) = unwrap(body)?;
    let uid = review["response"]["uid"].take();
    review["response"] = judge(kinds, request);
    review["response"]["uid"] = uid;
    Ok(review)
}

/// The answer's review, whose response has only its uid, and the request.
fn unwrap(body: &[u8]) -> ApiResult<(Value, Value)> {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Review {
        api_version: String,
        kind: String,
        #[serde(deserialize_with = "trimtab_core::resource::json::map")]
        request: serde_json::Map<String, Value>,
    }
    let Review {
        api_version,
        kind,
        request,
    } = serde_json::from_slice(body).map_err(|error| {
        ApiError::new(
            ApiReason::BadRequest,
            format!("the body is not a review: {error}"),
        )
    })?;
    let uid = request.get("uid").cloned().unwrap_or_default();
    Ok((
        json!({ "apiVersion": api_version, "kind": kind, "response": { "uid": uid } }),
        request.into(),
    ))
}

/// The kind that an object says it has.
fn kind_of<'a>(kinds: &'a [Kind], object: &Value) -> ApiResult<&'a Kind> {
    let group = object["apiVersion"]
        .as_str()
        .and_then(|text| text.split_once('/'))
        .map(|(group, _)| group);
    kinds
        .iter()
        .find(|kind| Some(kind.group()) == group && object["kind"] == kind.name())
        .ok_or_else(|| {
            let message = format!(
                "this operator has no {} in {}",
                object["kind"], object["apiVersion"]
            );
            ApiError::new(ApiReason::BadRequest, message)
        })
}

fn take(request: &mut Value, field: &str) -> Value {
    request.get_mut(field).map(Value::take).unwrap_or_default()
}
