//! Where the objects live, as flags choose it.

mod embedded;
mod etcd;
pub(super) mod kubernetes;

use std::path::PathBuf;
use std::sync::Arc;

use super::failure::Done;
use crate::backend::Backend;
use crate::env::Task;
use crate::registry::Registry;
use crate::resource::Kind;
use crate::store::{MemoryStore, Snapshot, Store};

#[derive(clap::Args)]
#[command(next_help_heading = "Where objects live (by default in the embedded store)")]
#[command(group = clap::ArgGroup::new("backend").args(["in_memory", "etcd", "kubeconfig", "in_cluster"]))]
pub(crate) struct BackendFlags {
    /// Holds the embedded store, certificates, logs of pods and the kubeconfig
    #[arg(long, env = "TRIMTAB_DATA_DIR", value_name = "DIR", default_value = ".trimtab")]
    pub(crate) data_dir: PathBuf,
    /// In memory, until the process ends
    #[arg(long)]
    in_memory: bool,
    #[command(flatten)]
    etcd: etcd::EtcdFlags,
    #[command(flatten)]
    pub(super) kubernetes: kubernetes::KubernetesFlags,
}

/// A backend that is ready for requests.
pub(crate) struct Opened {
    pub(crate) backend: Arc<dyn Backend>,
    /// The same backend, unless it is Kubernetes.
    pub(crate) registry: Option<Registry>,
    /// Serves the kinds that CustomResourceDefinitions in the store define.
    definitions: Option<Task>,
}

impl BackendFlags {
    pub(crate) fn is_kubernetes(&self) -> bool {
        self.kubernetes.is_chosen()
    }

    pub(crate) async fn open(&self, app_name: &str, kinds: Vec<Kind>) -> Done<Opened> {
        if self.is_kubernetes() {
            return Ok(Opened { backend: self.kubernetes.open(app_name).await?, registry: None, definitions: None });
        }
        #[cfg(feature = "server")]
        let kinds: Vec<Kind> = kinds.into_iter().map(crate::server::with_newer_events).collect();
        #[cfg(feature = "server")]
        let (registry, definitions) =
            crate::definitions::open(self.store()?, kinds).await.map(|(r, task)| (r, Some(task)))?;
        #[cfg(not(feature = "server"))]
        let (registry, definitions) = (Registry::open(self.store()?, kinds).await?, None);
        Ok(Opened { backend: Arc::new(registry.clone()), registry: Some(registry), definitions })
    }

    /// Whether opening would make an empty store in this process or on this disk.
    pub(crate) fn would_be_new(&self) -> bool {
        #[cfg(feature = "sqlite")]
        if self.is_embedded() {
            return !crate::store::SqliteStore::exists(&self.data_dir);
        }
        self.in_memory
    }

    #[cfg(any(feature = "server", feature = "sqlite"))]
    pub(super) fn is_embedded(&self) -> bool {
        self.is_lasting_store() && !self.etcd.is_chosen()
    }

    pub(crate) fn is_lasting_store(&self) -> bool {
        !self.in_memory && !self.is_kubernetes()
    }

    /// All that the store holds, even while another process runs on it.
    pub(crate) async fn snapshot(&self) -> Done<Snapshot> {
        #[cfg(feature = "sqlite")]
        if !self.etcd.is_chosen() {
            return Ok(crate::store::SqliteStore::read(&self.data_dir)?);
        }
        Ok(self.store()?.snapshot().await?)
    }

    pub(crate) fn store_for_import(&self) -> Done<Arc<dyn Store>> {
        #[cfg(feature = "sqlite")]
        if self.is_embedded() {
            return Ok(Arc::new(crate::store::SqliteStore::open_for_import(&self.data_dir)?));
        }
        self.store()
    }

    fn store(&self) -> Done<Arc<dyn Store>> {
        if self.in_memory {
            Ok(Arc::new(MemoryStore::default()))
        } else if self.etcd.is_chosen() {
            self.etcd.open()
        } else {
            embedded::open(&self.data_dir)
        }
    }
}

impl Opened {
    pub(crate) async fn close(self) {
        drop(self.definitions);
        if let Some(registry) = self.registry {
            registry.close().await;
        }
    }
}
