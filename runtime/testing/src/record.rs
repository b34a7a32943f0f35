//! A record of the writes that reach a backend.

use std::fmt;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use trimtab_core::backend;
use trimtab_core::backend::{
    Action, ApiResult, Backend, Batch, Document, Filter, ListOptions, Page, Patch, Revision, Write,
};
use trimtab_core::resource::{Key, Kind};
use trimtab_store::registry::Registry;

use crate::control_plane::Account;

/// A request to write. It prints as `apply Deployment default/web` or
/// `update Website/status default/web`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Written {
    /// `create`, `update`, `apply` or `delete`.
    pub verb: &'static str,
    /// The kind.
    pub kind: Kind,
    /// The subresource, such as `status`.
    pub subresource: Option<String>,
    /// The object.
    pub key: Key,
}

impl Written {
    pub(super) fn of(write: &Write) -> Self {
        let verb = match write.action {
            Action::Create(_) => "create",
            Action::Patch(Patch::Apply { .. }) => "apply",
            Action::Replace(_) | Action::Patch(_) => "update",
            Action::Delete(_) => "delete",
        };
        Self {
            verb,
            kind: write.kind.clone(),
            subresource: write.subresource.clone(),
            key: write.key.clone(),
        }
    }
}

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = self
            .subresource
            .as_ref()
            .map(|name| format!("/{name}"))
            .unwrap_or_default();
        write!(f, "{} {}{part} {}", self.verb, self.kind.name(), self.key)
    }
}

impl PartialEq<&str> for Written {
    fn eq(&self, text: &&str) -> bool {
        self.to_string().as_str() == *text
    }
}

pub(super) struct Recording {
    pub(super) inner: Registry,
    pub(super) account: Account,
    pub(super) writes: Arc<Mutex<Vec<Written>>>,
}

impl Backend for Recording {
    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> BoxFuture<'a, ApiResult<Document>> {
        self.inner.get(kind, key)
    }

    fn list<'a>(&'a self, kind: &'a Kind, options: ListOptions) -> BoxFuture<'a, ApiResult<Page>> {
        self.inner.list(kind, options)
    }

    fn watch(
        &self,
        kind: &Kind,
        filter: Filter,
        after: Revision,
    ) -> BoxStream<'static, ApiResult<Batch>> {
        self.inner.watch(kind, filter, after)
    }

    fn write(&self, write: Write) -> BoxFuture<'_, ApiResult<backend::Written>> {
        Box::pin(async move {
            let mut request = Written::of(&write);
            // As on a real store, a write takes time, so that a controller that never rests cannot
            // stop a paused clock.
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            let result = self.account.write(&self.inner, write).await;
            if let Ok(backend::Written {
                document: Some(document),
                ..
            }) = &result
            {
                request.key = document.key().clone();
            }
            self.writes.lock().push(request);
            result
        })
    }

    fn last_change(&self, kind: &Kind) -> Option<Revision> {
        self.inner.last_change(kind)
    }

    fn kinds(&self) -> Option<tokio::sync::watch::Receiver<Vec<Kind>>> {
        self.inner.kinds()
    }
}
