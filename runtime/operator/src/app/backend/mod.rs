//! Where the objects live, as flags choose it.

pub(super) mod kubernetes;
#[cfg_attr(not(feature = "store"), path = "no_store.rs")]
mod store;

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use trimtab_core::backend::Backend;
use trimtab_core::resource::Kind;

pub(crate) use self::store::{Fence, OpenStore, StoreFlags};
use super::failure::CommandResult;

#[derive(clap::Args)]
#[command(next_help_heading = StoreFlags::HEADING)]
#[command(group = clap::ArgGroup::new("backend").args(StoreFlags::CHOICES).args(["kubeconfig", "in_cluster"]))]
pub(crate) struct BackendFlags {
    /// Holds the embedded store, certificates, logs of pods and the kubeconfig
    #[arg(
        long,
        env = "TRIMTAB_DATA_DIR",
        value_name = "DIR",
        default_value = ".trimtab"
    )]
    pub(crate) data_dir: PathBuf,
    #[command(flatten)]
    pub(crate) store: StoreFlags,
    #[command(flatten)]
    pub(super) kubernetes: kubernetes::KubernetesFlags,
}

/// A backend that is ready for requests.
pub(crate) struct Opened {
    pub(crate) backend: Arc<dyn Backend>,
    /// What else it offers, unless it is Kubernetes.
    pub(crate) store: Option<OpenStore>,
}

impl BackendFlags {
    pub(crate) fn is_kubernetes(&self) -> bool {
        self.kubernetes.is_chosen()
    }

    pub(crate) fn kinds_of(&self, bundle: &crate::Bundle) -> Vec<Kind> {
        if self.is_kubernetes() {
            bundle.all_kinds()
        } else {
            bundle.stored_kinds()
        }
    }

    pub(crate) async fn open(&self, app_name: &str, kinds: Vec<Kind>) -> CommandResult<Opened> {
        if self.is_kubernetes() {
            return Ok(Opened {
                backend: self.kubernetes.open(app_name).await?,
                store: None,
            });
        }
        let store = self.store.open(&self.data_dir, kinds).await?;
        Ok(Opened {
            backend: store.backend(),
            store: Some(store),
        })
    }

    /// A client for the backend that they choose, if that serves an API.
    #[cfg(feature = "kube-5")]
    pub(crate) fn kube_client(&self, namespace: String) -> Option<trimtab_kube::client::Client> {
        let kubeconfig = match self.is_kubernetes() {
            true => self.kubernetes.kubeconfig.clone(),
            false => Some(cfg!(feature = "server").then(|| self.data_dir.join("kubeconfig"))?),
        };
        Some(trimtab_kube::client::lazy(kubeconfig, namespace))
    }

    /// Whether opening would make an empty store in this process or on this disk.
    pub(crate) fn would_be_new(&self) -> bool {
        !self.is_kubernetes() && self.store.would_be_new(&self.data_dir)
    }

    /// Locks the directory for this run's files, which is below `--data-dir` if another process has
    /// that.
    pub(crate) fn claim_data_dir(&self) -> CommandResult<Option<(PathBuf, File)>> {
        // A run on Kubernetes keeps nothing that another could spoil.
        if self.is_kubernetes() {
            Ok(None)
        } else {
            self.store.claim_data_dir(&self.data_dir)
        }
    }
}

impl Opened {
    pub(crate) async fn close(self) {
        if let Some(store) = self.store {
            store.close().await;
        }
    }
}
