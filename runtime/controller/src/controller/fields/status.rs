//! Writing a status.

use std::sync::Arc;

use trimtab_core::resource::{HasStatus, Resource};
use trimtab_core::{ApiError, Result};

use super::{Capability, FieldOptions};
use crate::client::Client;
use crate::controller::{Access, Role, Wiring};

/// Writes the status subresource. A controller's own status writes never start another pass.
pub struct StatusWriter<K>(Client<K>);

impl<K> std::fmt::Debug for StatusWriter<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StatusWriter")
            .field("client", &self.0)
            .finish_non_exhaustive()
    }
}

impl<K> Clone for StatusWriter<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: HasStatus> StatusWriter<K> {
    /// Edits the newest known status, and edits again if another writer came first.
    /// Nothing is sent if the edit changes nothing.
    pub async fn update(
        &self,
        object: &K,
        edit: impl FnMut(&mut K::Status) + Send,
    ) -> Result<Arc<K>, ApiError> {
        self.0.update_status(object, edit).await
    }
}

impl<R: Resource, K: HasStatus> Capability<R> for StatusWriter<K> {
    fn access(_: &FieldOptions) -> Vec<Access> {
        let reread = Access::new(Role::Status, K::kind(), None, &["get"]);
        vec![
            reread,
            Access::new(
                Role::Status,
                K::kind(),
                Some("status"),
                &["patch", "update"],
            ),
        ]
    }

    fn wire(wiring: &mut Wiring<'_, R>, _: &FieldOptions) -> Result<Self> {
        Ok(Self(wiring.client(vec!["status"])))
    }
}
