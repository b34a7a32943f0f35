//! The Kubernetes HTTP API over the registry.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only the other parts of trimtab use these items"
)]

mod access;
mod account_tokens;
mod authentication;
mod catalog;
mod credentials;
mod decode;
pub mod definitions;
mod discovery;
mod dispatch;
mod events;
mod faults;
mod handler;
mod issuer;
mod openapi;
mod options;
mod query;
mod read;
mod references;
mod reviews;
mod route;
mod start;
mod status;
mod streams;
mod target;
mod transport;
mod view;
mod watch;
mod write;

use std::sync::Arc;

pub use credentials::{Credentials, Scope};
pub use events::with_newer_events;
pub use faults::Faults;
pub use handler::{Handler, HandlerOptions};
pub use issuer::{Issuer, SigningKey};
pub use start::{Advertised, Server, ServerOptions};
pub use status::{refusal, with_warnings};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
pub use transport::Https;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};
use trimtab_core::resource::api_error::bad_request;
use trimtab_http::Probes;
use trimtab_store::registry::Registry;
pub use watch::expiry_event;

/// The most watches and streams that are open at once.
const MAX_OPEN_STREAMS: usize = 10_000;

/// What all requests share.
struct Api {
    registry: Registry,
    catalogs: catalog::Catalogs,
    tokens: credentials::Tokens,
    rbac: Arc<trimtab_controlplane::rbac::Rbac>,
    issuer: Issuer,
    probes: Probes,
    faults: Option<Faults>,
    encodings: view::EncodingCache,
    open_streams: Arc<Semaphore>,
    stopping: tokio::sync::watch::Receiver<bool>,
}

/// One request for objects, understood but not yet allowed.
struct Call {
    caller: authentication::Caller,
    target: target::Target,
    query: query::Query,
    view: view::View,
    headers: http::HeaderMap,
    /// The revision that a read shows, if not the newest.
    as_of: Option<trimtab_core::backend::Revision>,
}

impl Api {
    /// Room for one more watch or stream, until the permit is dropped.
    fn admit_stream(&self) -> ApiResult<OwnedSemaphorePermit> {
        self.open_streams.clone().try_acquire_owned().map_err(|_| {
            let message = format!(
                "{MAX_OPEN_STREAMS} watches and streams are open, which is the limit; close some"
            );
            ApiError::new(ApiReason::TooManyRequests, message)
        })
    }

    /// Ends when the server is told to stop.
    fn stopped(&self) -> impl Future<Output = ()> + Send + 'static {
        let mut stopping = self.stopping.clone();
        async move { drop(stopping.wait_for(|stopping| *stopping).await) }
    }
}
