//! What kube-apiserver adds to its generic registry: Kubernetes' own kinds, admission, RBAC,
//! evictions and the objects that a cluster starts with.
//!
//! The API server and the test cluster both use it, so they judge a write alike. Use it through
//! `trimtab`: only what that shows is kept between releases.
#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only the other parts of trimtab use these items"
)]

mod admission;
mod bootstrap;
mod derived;
mod eviction;
mod json;
mod kinds;
pub mod rbac;

use std::sync::Arc;

use trimtab_store::registry::Registry;

pub use self::admission::{Endpoint, LocalWebhook, Plugin, PluginSet, Transport};
pub use self::kinds::{builtin_kinds, served_kinds};

#[derive(Clone, Default)]
pub struct Options {
    /// Whether the controllers of a whole control plane are at hand. Without them nobody would
    /// remove a protection finalizer, and nobody expects the default objects.
    pub is_whole: bool,
    /// How webhooks are reached. Without one, none is called.
    pub transport: Option<Arc<dyn Transport>>,
    /// The app's own admission functions. They run before the stored webhooks.
    pub local: Vec<LocalWebhook>,
    /// Present if it stands in for kube-apiserver, with none of a store's leniencies.
    pub upstream: Option<Upstream>,
}

/// What kube-apiserver's flags say.
#[derive(Clone, Copy)]
pub struct Upstream {
    pub plugins: PluginSet,
    /// The authorization mode `AlwaysAllow`.
    pub allows_all: bool,
    /// The network and prefix length of the Services' addresses.
    pub service_range: (std::net::Ipv4Addr, u8),
    /// Where it listens.
    pub port: u16,
}

/// Creates the default objects that are missing, and then turns admission on. In that order no
/// webhook can keep the server from starting.
pub async fn start(registry: &Registry, options: Options) {
    if options.is_whole {
        bootstrap::create_defaults(registry, options.upstream).await;
    }
    registry.install(Arc::new(admission::Chain::new(options)));
}
