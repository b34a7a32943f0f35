//! The objects that put an operator on a Kubernetes cluster.

use serde_json::{Value, json};

use super::{Catalog, crd, deployment, rbac, webhook};
use crate::Result;
use crate::resource::Kind;

/// How the cluster reaches the operator's webhook.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Webhook {
    Service,
    Url(String),
}

/// One operator on one cluster.
pub(crate) struct Install<'a> {
    pub(crate) catalog: &'a Catalog,
    /// Where the operator runs.
    pub(crate) namespace: String,
    /// Whether it watches only that namespace.
    pub(crate) namespaced: bool,
    pub(crate) webhook: Option<Webhook>,
    /// The value of `--controllers`, if any.
    pub(crate) controllers: Vec<String>,
}

impl<'a> Install<'a> {
    pub(crate) fn new(catalog: &'a Catalog) -> Self {
        let namespace = format!("{}-system", catalog.name);
        Self { catalog, namespace, namespaced: false, webhook: None, controllers: Vec::new() }
    }

    pub(super) fn name(&self) -> &str {
        &self.catalog.name
    }

    pub(super) fn labels(&self) -> Value {
        json!({"app.kubernetes.io/name": self.name()})
    }

    /// The metadata of an object in the operator's namespace.
    pub(super) fn local(&self, name: &str) -> Value {
        json!({"name": name, "namespace": self.namespace, "labels": self.labels()})
    }

    /// The metadata of an object without a namespace.
    pub(super) fn global(&self, name: &str) -> Value {
        json!({"name": name, "labels": self.labels()})
    }

    /// The kinds that Kubernetes lacks.
    pub(super) fn custom_kinds(&self) -> impl Iterator<Item = &Kind> {
        self.catalog.kinds.iter().filter(|kind| kind.needs_definition())
    }

    /// Whether a kind has versions, defaults or validation that only a webhook brings to Kubernetes.
    pub(crate) fn needs_webhook(&self) -> Result<bool> {
        for kind in self.custom_kinds() {
            if !kind.spec().hooks.is_empty() || crd::servable_versions(kind)?.len() > 1 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn crds(&self) -> Result<Vec<Value>> {
        self.custom_kinds().map(|kind| crd::definition(kind, webhook::client(self, "/convert"))).collect()
    }

    /// The namespace, the service account and its rights.
    pub(crate) fn rbac(&self) -> Vec<Value> {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}});
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": self.local(self.name())});
        [namespace, account].into_iter().chain(rbac::roles(self)).collect()
    }

    /// Everything, in an order in which it can be applied. Without an image there is no Deployment.
    pub(crate) fn all(&self, image: Option<&str>) -> Result<Vec<Value>> {
        let deployment = image.map(|image| deployment::deployment(self, image));
        Ok(self.crds()?.into_iter().chain(self.rbac()).chain(deployment).chain(webhook::objects(self)).collect())
    }
}
