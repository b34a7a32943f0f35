//! One request, from its sending to an answer: time limits, throttling and replaced credentials.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{
    ACCEPT, CONNECTION, CONTENT_TYPE, RETRY_AFTER, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL,
    SEC_WEBSOCKET_VERSION, UPGRADE, USER_AGENT,
};
use http::response::Parts;
use http::{HeaderValue, Method, StatusCode};
use http_body_util::BodyExt;
use parking_lot::RwLock;
use tokio::time::{Instant, sleep, timeout};
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};
use trimtab_core::{Error, Result};

use super::access::Access;
use super::pool::{Request, Response};
use super::status;
use super::transport::{self, Transport};

pub(super) const JSON: &str = "application/json";
/// A little more than the minute after which the server itself gives up.
const ANSWER_TIME: Duration = Duration::from_secs(70);
/// How long a request waits in all for a server that asks it to come back later.
const THROTTLE_TIME: Duration = Duration::from_secs(60);
/// The server confirms a watch at once.
const WATCH_START_TIME: Duration = Duration::from_secs(20);
const RELOAD_PAUSE: Duration = Duration::from_secs(5);

pub(super) struct Call {
    pub(super) method: Method,
    pub(super) target: String,
    pub(super) accept: &'static str,
    /// With its media type.
    pub(super) body: Option<(&'static str, Bytes)>,
    /// The protocols of the WebSocket that it opens.
    pub(super) websocket: Option<&'static str>,
}

impl Call {
    pub(super) fn get(target: String) -> Self {
        Self {
            method: Method::GET,
            target,
            accept: JSON,
            body: None,
            websocket: None,
        }
    }

    fn request(&self, user_agent: &HeaderValue) -> ApiResult<Request> {
        let mut request = http::Request::builder()
            .method(self.method.clone())
            .uri(&self.target)
            .header(ACCEPT, HeaderValue::from_static(self.accept))
            .header(USER_AGENT, user_agent);
        if let Some((media_type, _)) = self.body {
            request = request.header(CONTENT_TYPE, HeaderValue::from_static(media_type));
        }
        if let Some(protocols) = self.websocket {
            request = request
                .header(CONNECTION, "Upgrade")
                .header(UPGRADE, "websocket")
                .header(SEC_WEBSOCKET_VERSION, "13")
                .header(
                    SEC_WEBSOCKET_KEY,
                    tokio_tungstenite::tungstenite::handshake::client::generate_key(),
                )
                .header(SEC_WEBSOCKET_PROTOCOL, protocols);
        }
        let body = self
            .body
            .as_ref()
            .map(|(_, body)| body.clone())
            .unwrap_or_default();
        request.body(body.into()).map_err(|error| {
            ApiError::new(
                ApiReason::BadRequest,
                format!("cannot form the request: {error}"),
            )
        })
    }

    fn is_write(&self) -> bool {
        self.method != Method::GET
    }
}

pub(super) struct Session {
    access: Access,
    server: String,
    /// The server's audit log shows it, and makes it the manager of a write that names none.
    user_agent: HeaderValue,
    transport: RwLock<Arc<Transport>>,
    reloaded: tokio::sync::Mutex<Option<Instant>>,
}

impl Session {
    pub(super) async fn new(access: Access, app_name: &str) -> Result<Self> {
        let config = access.load().await?;
        let transport =
            Transport::new(&config).map_err(|error| error.context(access.to_string()))?;
        Ok(Self {
            access,
            server: config
                .cluster_url
                .to_string()
                .trim_end_matches('/')
                .to_owned(),
            user_agent: format!("{app_name}/trimtab-{}", env!("CARGO_PKG_VERSION")).try_into()?,
            transport: RwLock::new(Arc::new(transport)),
            reloaded: tokio::sync::Mutex::default(),
        })
    }

    /// The whole of a successful answer.
    pub(super) async fn call(&self, call: &Call) -> ApiResult<(Parts, Bytes)> {
        let (parts, body) = self.open(call, false).await?.into_parts();
        Ok((parts, self.read(call, body).await?))
    }

    /// A successful answer whose body has yet to come.
    pub(super) async fn open(&self, call: &Call, is_watch: bool) -> ApiResult<Response> {
        let (mut waited, mut may_reload) = (Duration::ZERO, true);
        loop {
            let transport = self.transport.read().clone();
            let response = self.send(&transport, call, is_watch).await?;
            let code = response.status();
            if code.is_success() || code == StatusCode::SWITCHING_PROTOCOLS {
                return Ok(response);
            }
            let pause = retry_after(&response).filter(|pause| waited + *pause <= THROTTLE_TIME);
            let body = self
                .read(call, response.into_body())
                .await
                .unwrap_or_default();
            if let Some(pause) = pause {
                waited += pause;
                // Without jitter, all that were turned away together would come back together.
                sleep(pause + Duration::from_millis(trimtab_core::random() % 250)).await;
            } else if code != StatusCode::UNAUTHORIZED {
                return Err(status::error(code.as_u16(), &body, call.is_write()));
            } else if !(std::mem::take(&mut may_reload) && Box::pin(self.reload(&transport)).await)
            {
                let message = format!("{} refuses the credential of {}", self.server, self.access);
                return Err(ApiError::new(ApiReason::Unauthorized, message));
            }
        }
    }

    async fn send(
        &self,
        transport: &Transport,
        call: &Call,
        is_watch: bool,
    ) -> ApiResult<Response> {
        let limit = if is_watch {
            WATCH_START_TIME
        } else {
            ANSWER_TIME
        };
        match timeout(
            limit,
            transport.send(call.request(&self.user_agent)?, is_watch),
        )
        .await
        {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) => Err(self.lost(
                call.is_write() && transport::may_have_arrived(&error),
                Error::new(error),
            )),
            Err(_) => Err(self.lost(
                call.is_write(),
                Error::new(format!("no answer within {limit:?}")),
            )),
        }
    }

    async fn read(&self, call: &Call, body: hyper::body::Incoming) -> ApiResult<Bytes> {
        match timeout(ANSWER_TIME, body.collect()).await {
            Ok(Ok(body)) => Ok(body.to_bytes()),
            Ok(Err(error)) => Err(self.lost(call.is_write(), error.into())),
            Err(_) => Err(self.lost(call.is_write(), Error::new("the answer stopped half-way"))),
        }
    }

    pub(super) fn lost(&self, may_have_written: bool, cause: Error) -> ApiError {
        let reason = if may_have_written {
            ApiReason::OutcomeUnknown
        } else {
            ApiReason::Unavailable
        };
        ApiError::new(reason, format!("cannot reach {}: {cause}", self.server))
    }

    /// Reads the credential again, and says whether there is now another transport than the refused
    /// one.
    async fn reload(&self, refused: &Arc<Transport>) -> bool {
        let mut reloaded = self.reloaded.lock().await;
        if !Arc::ptr_eq(refused, &self.transport.read()) {
            return true;
        }
        if reloaded.is_some_and(|last| last.elapsed() < RELOAD_PAUSE) {
            return false;
        }
        *reloaded = Some(Instant::now());
        let fresh = self.access.load().await.and_then(|config| {
            // `kubectl config use-context` must not move a running operator to another cluster.
            match config.cluster_url.to_string().trim_end_matches('/') == self.server {
                true => Transport::new(&config),
                false => Err(Error::new(format!(
                    "{} now names another server",
                    self.access
                ))),
            }
        });
        let fresh =
            fresh.inspect_err(|error| tracing::warn!("cannot renew the credential: {error}"));
        fresh
            .map(|transport| *self.transport.write() = Arc::new(transport))
            .is_ok()
    }
}

/// The pause that the server asks for before a request that it did not carry out is sent again.
///
/// A 429 that names none is a refusal, as that of an eviction by a disruption budget is.
fn retry_after(response: &Response) -> Option<Duration> {
    if ![
        StatusCode::TOO_MANY_REQUESTS,
        StatusCode::SERVICE_UNAVAILABLE,
    ]
    .contains(&response.status())
    {
        return None;
    }
    let seconds: u32 = response
        .headers()
        .get(RETRY_AFTER)?
        .to_str()
        .ok()?
        .trim()
        .parse()
        .ok()?;
    Some(Duration::from_secs(seconds.max(1).into()))
}
