//! The objects that put an operator on a Kubernetes cluster.

use serde_json::{Value, json};
use trimtab_core::Result;

use super::{Install, crd, deployment, rbac, webhook};

impl Install<'_> {
    pub(crate) fn crds(&self) -> Result<Vec<Value>> {
        self.custom_kinds()
            .map(|kind| crd::definition(kind, webhook::client(self, "/convert")))
            .collect()
    }

    /// The namespace, the service account and its rights.
    pub(crate) fn rbac(&self) -> Vec<Value> {
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}});
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": self.local(self.name())});
        [namespace, account]
            .into_iter()
            .chain(rbac::roles(self))
            .collect()
    }

    /// Everything, in an order in which it can be applied. Without an image there is no Deployment.
    pub(crate) fn all(&self, image: Option<&str>) -> Result<Vec<Value>> {
        let deployment = image.map(|image| deployment::deployment(self, image));
        Ok(self
            .crds()?
            .into_iter()
            .chain(self.rbac())
            .chain(deployment)
            .chain(webhook::objects(self)?)
            .collect())
    }
}
