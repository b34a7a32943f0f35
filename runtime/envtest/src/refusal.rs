//! The server for settings that cannot be used.
//!
//! If the process exited, the suite would report only a time-out. So this passes envtest's checks,
//! and then answers each request for objects with the cause.

use trimtab_admission::UserInfo;
use trimtab_controlplane::rbac::Identity;
use trimtab_core::{ApiError, ApiReason, Error, Result};
use trimtab_http::{Listener, Request, Response};
use trimtab_operator::Bundle;
use trimtab_server::{Handler, HandlerOptions, refusal};
use trimtab_store::registry::Registry;

pub(crate) struct Refusal {
    /// Over an empty store.
    handler: Handler,
    cause: ApiError,
}

impl Refusal {
    pub(crate) fn new(error: &Error, listener: &Listener) -> Result<Self> {
        let registry = Registry::in_memory(Bundle::new().stored_kinds())?;
        let cause = format!("trimtab's stand-in for kube-apiserver cannot serve: {error}");
        Ok(Self {
            handler: Handler::new(registry, HandlerOptions::default(), listener.stopping())?,
            cause: ApiError::new(ApiReason::BadRequest, cause),
        })
    }

    pub(crate) fn respond(&self, mut request: Request) -> impl Future<Output = Response> + use<> {
        let segments: Vec<_> = request.uri().path().trim_matches('/').split('/').collect();
        let is_checked = matches!(
            segments[..],
            [_] | ["api", _] | ["apis", _, _] | ["api", "v1", "namespaces", "default"]
        );
        let refused =
            (!is_checked || request.method() != http::Method::GET).then(|| refusal(&self.cause));
        request
            .extensions_mut()
            .insert(Identity::from(UserInfo::new("admin", &[UserInfo::MASTERS])));
        let response = self.handler.respond(request);
        async move {
            match refused {
                Some(refusal) => refusal,
                None => response.await,
            }
        }
    }
}
