//! `--kubeconfig` and `--in-cluster`. A cluster is reached only when named, so `KUBECONFIG` is not read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::app::failure::{Done, Failure};
use crate::backend::Backend;
use crate::{Error, Result};

#[derive(clap::Args)]
pub(super) struct KubernetesFlags {
    /// On the Kubernetes cluster of this file's current context
    #[arg(long, env = "TRIMTAB_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// On the Kubernetes cluster that this pod runs in
    #[arg(long, env = "TRIMTAB_IN_CLUSTER", value_parser = clap::builder::BoolishValueParser::new())]
    in_cluster: bool,
}

impl KubernetesFlags {
    pub(super) fn is_chosen(&self) -> bool {
        self.in_cluster || self.kubeconfig.is_some()
    }

    pub(super) async fn open(&self, app_name: &str) -> Done<Arc<dyn Backend>> {
        connect(self.kubeconfig.as_deref(), app_name).await.map_err(Failure::usage)
    }
}

/// Without a kubeconfig, it uses the service account of its pod.
pub(in crate::app) async fn connect(_kubeconfig: Option<&Path>, _app_name: &str) -> Result<Arc<dyn Backend>> {
    Err(Error::new("this program was built without Kubernetes; turn on trimtab's feature `kubernetes`"))
}
