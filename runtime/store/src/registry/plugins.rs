//! The seam by which the control plane takes part in writes, and how it reads the mirror.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;
use trimtab_admission::{Attributes, WriteOptions};
use trimtab_core::backend::{ApiResult, Backend, Document, Revision, Write, Written};
use trimtab_core::resource::Key;

use super::Registry;

/// The steps of a write that read other objects or call other programs.
pub trait Plugins: Send + Sync + 'static {
    /// Carries out a request that is not one write of one object, such as an eviction.
    fn intercept<'a>(
        &'a self,
        registry: &'a Registry,
        write: &Write,
        options: &'a WriteOptions,
    ) -> Option<BoxFuture<'a, ApiResult<Written>>>;

    /// Whether NamespaceLifecycle runs, which is a part of the registry.
    fn guards_namespaces(&self) -> bool;

    /// The mutating admission plug-ins.
    fn mutate(&self, registry: &Registry, attributes: &mut Attributes) -> ApiResult<()>;

    /// The validating admission plug-ins and policies.
    fn validate(&self, registry: &Registry, attributes: &mut Attributes) -> ApiResult<()>;

    /// Whether the rules of any webhook cover the write. If not, none is called.
    fn has_webhooks(&self, registry: &Registry, attributes: &Attributes) -> bool;

    fn call_mutating<'a>(
        &'a self,
        registry: &'a Registry,
        attributes: &'a mut Attributes,
    ) -> BoxFuture<'a, ApiResult<()>>;

    fn call_validating<'a>(
        &'a self,
        registry: &'a Registry,
        attributes: &'a mut Attributes,
    ) -> BoxFuture<'a, ApiResult<()>>;

    /// Has the conversion webhook of a definition bring objects into a version.
    fn convert<'a>(
        &'a self,
        registry: &'a Registry,
        webhook: &'a Value,
        objects: Vec<Value>,
        api_version: &'a str,
    ) -> BoxFuture<'a, ApiResult<Vec<Value>>>;
}

impl Registry {
    /// Has every later write pass through these. Only the first call counts.
    pub fn install(&self, plugins: Arc<dyn Plugins>) {
        self.shared.plugins.get_or_init(|| plugins);
    }

    /// An object of the kind with this id, as this process last saw it.
    pub fn peek_at(&self, id: &str, key: &Key) -> Option<Document> {
        self.shared
            .mirror
            .read()
            .find_table(id)?
            .objects
            .get(key)
            .cloned()
    }

    /// The same for those of one namespace, or for all, in key order.
    pub fn peek_all(&self, id: &str, namespace: Option<&str>) -> Vec<Document> {
        let contents = self.shared.mirror.read();
        let table = contents
            .find_table(id)
            .filter(|table| !table.objects.is_empty());
        table
            .iter()
            .flat_map(|table| table.range(namespace, None))
            .map(|(_, document)| document.clone())
            .collect()
    }

    /// Differs whenever the kind's objects do. It is `None` while there are none.
    pub fn state_of(&self, id: &str) -> Option<(u64, Revision)> {
        let last_change = self
            .shared
            .mirror
            .read()
            .find_table(id)
            .filter(|table| !table.objects.is_empty())?
            .history
            .last_change();
        Some((self.resets(), last_change))
    }
}
