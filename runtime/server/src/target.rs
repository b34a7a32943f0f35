//! What a request for objects is about, as kube-apiserver's RequestInfo says it.

use std::sync::Arc;

use trimtab_core::resource::Key;

use super::catalog::ApiResource;

/// The objects that a request is about, and what it does to them.
pub(super) struct Target {
    pub(super) served: Arc<ApiResource>,
    /// As RBAC names it.
    pub(super) verb: &'static str,
    /// `None` for all namespaces, or if the kind has none.
    pub(super) namespace: Option<String>,
    pub(super) name: Option<String>,
    pub(super) subresource: Option<&'static str>,
}

impl Target {
    pub(super) fn key(&self) -> Key {
        Key::new(
            self.namespace.as_deref().unwrap_or_default(),
            self.name.as_deref().unwrap_or_default(),
        )
    }
}
