//! The stores of our own: embedded, in memory and etcd.

#[cfg_attr(not(feature = "sqlite"), path = "no_embedded.rs")]
mod embedded;
mod etcd;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use trimtab_core::backend::{ApiResult, Backend, Document};
use trimtab_core::env::Task;
use trimtab_core::resource::Kind;
use trimtab_store::registry::Registry;
use trimtab_store::{MemoryStore, Snapshot, Store, lock};

use crate::app::failure::CommandResult;

#[derive(clap::Args)]
pub(crate) struct StoreFlags {
    /// In memory, until the process ends
    #[arg(long)]
    pub(crate) in_memory: bool,
    #[command(flatten)]
    etcd: etcd::EtcdFlags,
}

impl StoreFlags {
    pub(super) const HEADING: &str = "Where objects live (by default in the embedded store)";
    pub(super) const CHOICES: [&str; 2] = ["in_memory", "etcd"];

    fn is_embedded(&self) -> bool {
        !self.in_memory && !self.etcd.is_chosen()
    }

    pub(super) async fn open(&self, data_dir: &Path, kinds: Vec<Kind>) -> CommandResult<OpenStore> {
        let store: Arc<dyn Store> = match self.in_memory {
            true => Arc::new(MemoryStore::default()),
            false if self.etcd.is_chosen() => self.etcd.open()?,
            false => embedded::open(data_dir)?,
        };
        Ok(OpenStore::new(store, kinds).await?)
    }

    pub(super) fn would_be_new(&self, data_dir: &Path) -> bool {
        self.in_memory || (self.is_embedded() && embedded::is_missing(data_dir))
    }

    /// All that the store holds, even while another process runs on it.
    pub(crate) async fn snapshot(&self, data_dir: &Path) -> CommandResult<Snapshot> {
        if self.etcd.is_chosen() {
            Ok(self.etcd.open()?.snapshot().await?)
        } else {
            embedded::read(data_dir)
        }
    }

    pub(crate) fn open_for_import(&self, data_dir: &Path) -> CommandResult<Arc<dyn Store>> {
        if self.etcd.is_chosen() {
            self.etcd.open()
        } else {
            embedded::open_for_import(data_dir)
        }
    }

    pub(super) fn claim_data_dir(&self, wanted: &Path) -> CommandResult<Option<(PathBuf, File)>> {
        // The embedded store takes the lock itself, and without a server there is no kubeconfig to
        // keep.
        if self.is_embedded() || !cfg!(feature = "server") {
            return Ok(None);
        }
        let taken = match lock::try_acquire(wanted)? {
            Ok(lock) => return Ok(Some((wanted.to_owned(), lock))),
            Err(taken) => taken,
        };
        let mut number = 2_u64;
        loop {
            let path = wanted.join(format!("run-{number}"));
            if let Ok(lock) = lock::try_acquire(&path)? {
                tracing::warn!(
                    "{taken}, so this run keeps its kubeconfig and other files in {}",
                    path.display()
                );
                return Ok(Some((path, lock)));
            }
            number += 1;
        }
    }
}

/// A store with its registry.
#[derive(Clone)]
pub(crate) struct OpenStore {
    pub(crate) registry: Registry,
    /// Serves the kinds that CustomResourceDefinitions in the store define.
    definitions: Arc<parking_lot::Mutex<Option<Task>>>,
}

impl OpenStore {
    #[cfg(feature = "server")]
    async fn new(store: Arc<dyn Store>, kinds: Vec<Kind>) -> ApiResult<Self> {
        let kinds = kinds
            .into_iter()
            .map(trimtab_server::with_newer_events)
            .collect();
        let (registry, definitions) = trimtab_server::definitions::open(store, kinds).await?;
        Ok(Self {
            registry,
            definitions: Arc::new(Some(definitions).into()),
        })
    }

    #[cfg(not(feature = "server"))]
    async fn new(store: Arc<dyn Store>, kinds: Vec<Kind>) -> ApiResult<Self> {
        Ok(Self {
            registry: Registry::open(store, kinds).await?,
            definitions: Arc::default(),
        })
    }

    pub(crate) fn backend(&self) -> Arc<dyn Backend> {
        Arc::new(self.registry.clone())
    }

    /// Why it cannot be reached just now, and how often it was not allowed to compact its history.
    #[cfg(feature = "http")]
    pub(crate) fn health(&self) -> (Option<trimtab_core::ApiError>, Option<u64>) {
        (self.registry.trouble(), self.registry.refused_compactions())
    }

    /// Turns admission on. For a whole control plane it first creates the default objects.
    pub(crate) async fn start_control_plane(
        &self,
        bundle: &crate::Bundle,
        namespaces: &[String],
    ) -> CommandResult {
        #[cfg(feature = "server")]
        let transport = Some(Arc::new(trimtab_server::Https::default()) as _);
        #[cfg(not(feature = "server"))]
        let transport = None;
        trimtab_controlplane::start(
            &self.registry,
            trimtab_controlplane::Options {
                transport,
                ..bundle.control_plane(namespaces)?
            },
        )
        .await;
        Ok(())
    }

    /// `None` if no other process can write to it.
    pub(crate) fn fence(&self) -> Option<Fence> {
        self.registry
            .is_shared()
            .then(|| Fence(self.registry.fenced()))
    }

    /// From now on only a process with this program's storage version may write the kind.
    pub(crate) async fn adopt_record(&self, kind: &Kind) -> ApiResult<()> {
        self.registry.adopt_record(kind).await
    }

    pub(super) async fn close(self) {
        drop(self.definitions.lock().take());
        self.registry.close().await;
    }
}

/// The way by which a leader's controllers write. The store refuses their writes once another
/// leader's term has begun.
pub(crate) struct Fence(Registry);

impl Fence {
    pub(crate) fn backend(&self) -> Arc<dyn Backend> {
        Arc::new(self.0.clone())
    }

    pub(crate) async fn begin_term(&self, lease: &Document) -> ApiResult<()> {
        self.0.begin_term(lease).await
    }

    pub(crate) async fn until_term_is_void(&self) {
        self.0.until_term_is_void().await;
    }
}
