//! What a request for objects is about, as kube-apiserver's RequestInfo says it.

use std::sync::Arc;

use trimtab_controlplane::rbac::Access;
use trimtab_core::resource::Key;

use super::catalog::ApiResource;
use crate::catalog::split;

/// The objects that a request is about, and what it does to them.
#[derive(Clone)]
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
    /// As RBAC sees it. A list or a watch names an object by selecting it.
    pub(super) fn access<'a>(&'a self, selected: Option<&'a str>) -> Access<'a> {
        let (kind, name) = (&self.served.kind, self.name.as_deref());
        // A Namespace counts as being within itself.
        let namespace = if kind.id() == "namespaces" {
            name
        } else {
            self.namespace.as_deref()
        };
        Access {
            verb: self.verb,
            group: if self.served.flat {
                kind.group()
            } else {
                split(&self.served.api_version).0
            },
            resource: kind.plural(),
            subresource: self.subresource.unwrap_or_default(),
            namespace: namespace.unwrap_or_default(),
            name: name.or(selected).unwrap_or_default(),
            path: "",
        }
    }

    pub(super) fn key(&self) -> Key {
        Key::new(
            self.namespace.as_deref().unwrap_or_default(),
            self.name.as_deref().unwrap_or_default(),
        )
    }
}
