//! How an operator is to be installed on a Kubernetes cluster.

use serde_json::{Value, json};
use trimtab_core::Result;
use trimtab_core::resource::Kind;

use super::{Catalog, crd};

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
    /// Whether that is made and deleted with it even if it is not the usual one.
    pub(crate) creates_namespace: bool,
    /// The namespaces that it watches; none for all.
    pub(crate) watched: Vec<String>,
    pub(crate) webhook: Option<Webhook>,
    /// The value of `--controllers`, if any.
    pub(crate) controllers: Vec<String>,
}

fn usual_namespace(catalog: &Catalog) -> String {
    format!("{}-system", catalog.name)
}

impl<'a> Install<'a> {
    pub(crate) fn new(catalog: &'a Catalog) -> Self {
        Self {
            catalog,
            namespace: usual_namespace(catalog),
            creates_namespace: false,
            watched: Vec::new(),
            webhook: None,
            controllers: Vec::new(),
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.catalog.name
    }

    pub(crate) fn has_usual_namespace(&self) -> bool {
        self.namespace == usual_namespace(self.catalog)
    }

    /// A name outside namespaces, which no other install of the operator has.
    pub(super) fn unique_name(&self, separator: char) -> String {
        match self.has_usual_namespace() && self.watched.is_empty() {
            true => self.name().to_owned(),
            false => format!("{}{separator}{}", self.name(), self.namespace),
        }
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
        self.catalog
            .kinds
            .iter()
            .filter(|kind| kind.needs_definition())
    }

    /// Whether it has versions, defaults, validation or admission that only a webhook brings to
    /// Kubernetes.
    pub(crate) fn needs_webhook(&self) -> Result<bool> {
        for kind in self.custom_kinds() {
            if !kind.spec().hooks.is_empty() || !crd::converted_versions(kind)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(!self.catalog.admissions.is_empty())
    }
}
