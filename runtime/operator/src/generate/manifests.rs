//! The objects that put an operator on a Kubernetes cluster.

use serde_json::{Value, json};
use trimtab_core::{Error, Result};

use super::{Install, Values, crd, deployment, rbac, validation, webhook};

impl Install<'_> {
    /// It fails with all that Kubernetes would refuse in any of them.
    pub(crate) fn crds(&self) -> Result<Vec<Value>> {
        let (mut definitions, mut problems) = (Vec::new(), Vec::new());
        for kind in self.custom_kinds() {
            match crd::definition(kind, webhook::client(self, "/convert"))
                .and_then(|made| validation::accepted(kind, made))
            {
                Ok(definition) => definitions.push(definition),
                Err(error) => problems.push(error.to_string()),
            }
        }
        if problems.is_empty() {
            Ok(definitions)
        } else {
            Err(Error::new(problems.join("\n")))
        }
    }

    /// A line for each kind whose CRD lacks versions for want of a webhook.
    pub(crate) fn dropped_versions(&self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for kind in self.custom_kinds().filter(|_| self.webhook.is_none()) {
            let dropped = crd::converted_versions(kind)?.join(", ");
            lines.extend((!dropped.is_empty()).then(|| {
                format!(
                    "the CRD of {} lacks {dropped} and the conversion, which need the webhook",
                    kind.name()
                )
            }));
        }
        Ok(lines)
    }

    /// The service account and its rights, after the namespace if that is the operator's own.
    pub(crate) fn rbac(&self) -> Vec<Value> {
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}});
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": self.local(self.name())});
        let namespace = (self.creates_namespace || self.has_usual_namespace()).then_some(namespace);
        namespace
            .into_iter()
            .chain([account])
            .chain(rbac::roles(self))
            .collect()
    }

    /// All but the CRDs, in an order in which it can be applied. Without an image there is no Deployment.
    pub(crate) fn operator(&self, values: &Values) -> Result<Vec<Value>> {
        Ok([
            self.rbac(),
            deployment::objects(self, values)?,
            webhook::objects(self)?,
        ]
        .concat())
    }
}
