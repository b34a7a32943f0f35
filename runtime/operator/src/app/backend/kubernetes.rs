//! `--kubeconfig` and `--in-cluster`. A cluster is reached only when named, so `KUBECONFIG` is not
//! read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use trimtab_core::Result;
use trimtab_core::backend::Backend;

use crate::app::failure::{CommandResult, Failure};

#[derive(clap::Args)]
pub(in crate::app) struct KubernetesFlags {
    /// On the Kubernetes cluster of this file's current context
    #[arg(long, env = "TRIMTAB_KUBECONFIG", value_name = "FILE")]
    pub(super) kubeconfig: Option<PathBuf>,
    /// On the Kubernetes cluster that this pod runs in
    #[arg(long, env = "TRIMTAB_IN_CLUSTER", value_parser = clap::builder::BoolishValueParser::new())]
    in_cluster: bool,
}

impl KubernetesFlags {
    pub(super) fn is_chosen(&self) -> bool {
        self.in_cluster || self.kubeconfig.is_some()
    }

    /// The namespace of the kubeconfig's current context. Opening the backend reports a file that
    /// cannot be read.
    pub(in crate::app) fn context_namespace(&self) -> Option<String> {
        let file = self.kubeconfig.as_ref().filter(|file| file.is_file())?;
        let config = trimtab_manifest::read(file).ok()?.pop()?.into_value();
        let current = config["contexts"]
            .as_array()?
            .iter()
            .find(|named| named["name"] == config["current-context"])?;
        current["context"]["namespace"]
            .as_str()
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
    }

    pub(super) async fn open(&self, app_name: &str) -> CommandResult<Arc<dyn Backend>> {
        connect(self.kubeconfig.as_deref(), app_name)
            .await
            .map_err(Failure::usage)
    }
}

/// Without a kubeconfig, it uses the service account of its pod.
#[cfg(feature = "kubernetes")]
pub(in crate::app) async fn connect(
    kubeconfig: Option<&Path>,
    app_name: &str,
) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(
        trimtab_kube::Kubernetes::connect(kubeconfig, app_name).await?,
    ))
}

#[cfg(not(feature = "kubernetes"))]
pub(in crate::app) async fn connect(_: Option<&Path>, _: &str) -> Result<Arc<dyn Backend>> {
    Err(trimtab_core::Error::new(
        "this program was built without Kubernetes; turn on trimtab's feature `kubernetes`",
    ))
}
