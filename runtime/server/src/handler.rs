//! The API without a listener.

use std::sync::Arc;

use tokio::sync::{Semaphore, watch};
use trimtab_controlplane::rbac::Rbac;
use trimtab_core::Result;
use trimtab_core::resource::Serving;
use trimtab_http::{Probes, Request, Response};
use trimtab_store::registry::Registry;

use crate::catalog::Catalogs;
use crate::credentials::Tokens;
use crate::{Api, Faults, Issuer, MAX_OPEN_STREAMS, dispatch};

#[derive(Default)]
pub struct HandlerOptions {
    pub servings: Vec<Serving>,
    pub probes: Probes,
    /// kube-apiserver's authorization mode `AlwaysAllow`.
    pub allows_all: bool,
    pub issuer: Issuer,
    pub faults: Option<Faults>,
}

/// Answers requests. One that has an [`Identity`](trimtab_controlplane::rbac::Identity) as an
/// extension is that user's, and needs no token.
#[derive(Clone)]
pub struct Handler(Arc<Api>);

impl Handler {
    /// Watches end when `stopping` turns true, or its sender is dropped.
    pub fn new(
        registry: Registry,
        options: HandlerOptions,
        stopping: watch::Receiver<bool>,
    ) -> Result<Self> {
        let tokens = Tokens::new(Tokens::new_admin_token()?);
        Ok(Self::with_tokens(registry, options, stopping, tokens))
    }

    pub(super) fn with_tokens(
        registry: Registry,
        options: HandlerOptions,
        stopping: watch::Receiver<bool>,
        tokens: Tokens,
    ) -> Self {
        Self(Arc::new(Api {
            catalogs: Catalogs::new(&registry, options.servings),
            registry,
            tokens,
            issuer: options.issuer,
            rbac: Arc::new(Rbac::new(options.allows_all)),
            probes: options.probes,
            faults: options.faults,
            encodings: Default::default(),
            open_streams: Arc::new(Semaphore::new(MAX_OPEN_STREAMS)),
            stopping,
        }))
    }

    pub fn respond(&self, request: Request) -> impl Future<Output = Response> + Send + use<> {
        dispatch::respond(self.0.clone(), request)
    }
}
