//! An operator: a name, and what it is made of.

use std::path::PathBuf;

use trimtab_controller::Handle;
use trimtab_controller::admission::Admission;
use trimtab_core::resource::{Kind, Resource};

use super::Bundle;
use crate::generate::{Catalog, Install, Webhook};

/// An operator. The same value runs on every backend, in tests and in the simulator.
#[derive(Clone)]
#[must_use]
pub struct App {
    #[doc(hidden)]
    pub name: String,
    pub(crate) version: Option<String>,
    /// Each folder of CRDs, and that of their types.
    pub(crate) types: Vec<(PathBuf, PathBuf)>,
    #[doc(hidden)]
    pub bundle: Bundle,
}

impl std::fmt::Debug for App {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("App")
            .field("name", &self.name)
            .field("version", &self.version)
            .finish_non_exhaustive()
    }
}

impl App {
    /// The name is that of its program, its lease and its objects on a cluster.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            version: None,
            types: Vec::new(),
            bundle: Bundle::new(),
        }
    }

    /// Sets what `--version` prints.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self {
            version: Some(version.into()),
            ..self
        }
    }

    /// Has `generate` keep the folder `types` current with a module for each CustomResourceDefinition
    /// in the folder `crds`, which may be absent. Both are relative to where `generate` runs.
    pub fn types_from(mut self, crds: impl Into<PathBuf>, types: impl Into<PathBuf>) -> Self {
        self.types.push((crds.into(), types.into()));
        self
    }

    /// Adds a controller, and the kinds that it names.
    pub fn controller<C: Handle>(self) -> Self {
        self.with(Bundle::new().controller::<C>())
    }

    /// Adds a kind that no controller names.
    pub fn resource<K: Resource>(self) -> Self {
        self.with(Bundle::new().resource::<K>())
    }

    /// Gives a value to each `#[controller(given)]` field of its type.
    pub fn given<T: Clone + Send + Sync + 'static>(self, value: T) -> Self {
        self.with(Bundle::new().given(value))
    }

    /// Adds a function that changes or checks the writes of a kind.
    pub fn admission<K: Resource>(self, admission: Admission<K>) -> Self {
        self.with(Bundle::new().admission(admission))
    }

    /// Adds to `/metrics`. See [`Bundle::metrics`].
    pub fn metrics(self, collect: impl Fn() -> String + Send + Sync + 'static) -> Self {
        self.with(Bundle::new().metrics(collect))
    }

    /// Adds to `/readyz`. See [`Bundle::readiness`].
    pub fn readiness(
        self,
        name: &'static str,
        check: impl Fn() -> trimtab_core::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.with(Bundle::new().readiness(name, check))
    }

    /// The controllers that run under its own account on a cluster, and what `manifests rbac` prints
    /// for them.
    #[doc(hidden)]
    pub fn rbac(&self) -> (Vec<&'static str>, Vec<serde_json::Value>) {
        let controllers = self.bundle.for_kubernetes(&[]).specs().collect();
        let catalog = Catalog {
            name: self.name.clone(),
            kinds: Vec::new(),
            controllers,
            on_request: Vec::new(),
            admissions: self.bundle.admissions.clone(),
        };
        (self.bundle.own_controllers(), Install::new(&catalog).rbac())
    }

    /// Fails if Kubernetes would refuse the CRD of this kind, with all its versions.
    #[doc(hidden)]
    pub fn check_definition(kind: &Kind) -> trimtab_core::Result<()> {
        let catalog = Catalog {
            kinds: vec![kind.clone()],
            ..Catalog::default()
        };
        let webhook = Some(Webhook::Url("https://localhost".to_owned()));
        Install {
            webhook,
            ..Install::new(&catalog)
        }
        .crds()
        .map(drop)
    }

    /// Adds a bundle.
    pub fn with(self, bundle: Bundle) -> Self {
        Self {
            bundle: self.bundle.with(bundle),
            ..self
        }
    }
}
