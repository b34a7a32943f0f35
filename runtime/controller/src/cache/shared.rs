//! One informer for each type and filter, shared by all controllers of a process.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;
use trimtab_core::backend::{Cacheable, Filter};
use trimtab_core::env::Task;
use trimtab_core::resource::Kind;

use super::informer::{Informer, Synced};
use crate::client::Cluster;

pub(crate) struct Caches {
    cluster: Cluster,
    running: Mutex<Vec<SharedInformer>>,
}

struct SharedInformer {
    typed: Arc<dyn Any + Send + Sync>,
    synced: Arc<dyn Synced>,
    _reflector: Task,
}

impl Caches {
    pub(crate) fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            running: Mutex::default(),
        }
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub(crate) fn informer<T: Cacheable>(
        &self,
        kind: &Kind,
        mut filter: Filter,
    ) -> Arc<Informer<T>> {
        if kind.is_namespaced() && filter.namespace.is_none() {
            filter.namespace = self.cluster.namespace().map(str::to_owned);
        }
        let mut running = self.running.lock();
        let mut of_type = running
            .iter()
            .filter_map(|each| each.typed.clone().downcast::<Informer<T>>().ok());
        if let Some(informer) =
            of_type.find(|informer| informer.kind == *kind && informer.filter == filter)
        {
            return informer;
        }
        let (informer, reflector) = Informer::start(&self.cluster, kind.clone(), filter);
        running.push(SharedInformer {
            typed: informer.clone(),
            synced: informer.clone(),
            _reflector: reflector,
        });
        informer
    }

    /// An informer that is shared with nobody, and runs until it is forgotten.
    pub(crate) fn unshared<T: Cacheable>(&self, kind: &Kind) -> Arc<Informer<T>> {
        let namespace = self
            .cluster
            .namespace()
            .filter(|_| kind.is_namespaced())
            .map(str::to_owned);
        let (informer, reflector) = Informer::start(
            &self.cluster,
            kind.clone(),
            Filter {
                namespace,
                ..Filter::default()
            },
        );
        self.running.lock().push(SharedInformer {
            typed: Arc::new(()),
            synced: informer.clone(),
            _reflector: reflector,
        });
        informer
    }

    /// Stops an informer.
    pub(crate) fn forget<T>(&self, informer: &Arc<Informer<T>>) {
        self.running
            .lock()
            .retain(|each| !std::ptr::addr_eq(Arc::as_ptr(&each.synced), Arc::as_ptr(informer)));
    }

    pub(crate) fn all(&self) -> Vec<Arc<dyn Synced>> {
        self.running
            .lock()
            .iter()
            .map(|each| each.synced.clone())
            .collect()
    }
}
