//! One informer for each type and filter, shared by all controllers of a process.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;
use trimtab_core::backend::{Cacheable, Filter};
use trimtab_core::env::Task;
use trimtab_core::resource::Kind;

use super::Informers;
use super::informer::{Informer, Synced};
use crate::client::Cluster;

pub(crate) struct Caches {
    cluster: Cluster,
    running: Mutex<Vec<SharedInformer>>,
}

/// What a cache does beyond its filter.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reach {
    /// It holds every namespace, whichever the operator watches.
    pub(crate) is_cluster_wide: bool,
    pub(crate) is_optional: bool,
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

    pub(crate) fn informers<T: Cacheable>(
        &self,
        kind: &Kind,
        filter: &Filter,
        reach: Reach,
    ) -> Arc<Informers<T>> {
        let namespaces = if reach.is_cluster_wide {
            vec![None]
        } else {
            self.cluster.namespaces_of(kind)
        };
        let part = |namespace| {
            self.informer(
                kind,
                Filter {
                    namespace,
                    ..filter.clone()
                },
                reach.is_optional,
            )
        };
        Informers::new(kind.clone(), namespaces.into_iter().map(part).collect())
    }

    fn informer<T: Cacheable>(
        &self,
        kind: &Kind,
        filter: Filter,
        is_optional: bool,
    ) -> Arc<Informer<T>> {
        let mut running = self.running.lock();
        let mut of_type = running
            .iter()
            .filter_map(|each| each.typed.clone().downcast::<Informer<T>>().ok());
        if let Some(informer) = of_type.find(|informer| {
            informer.kind == *kind
                && informer.filter == filter
                && informer.is_optional == is_optional
        }) {
            return informer;
        }
        let (informer, reflector) =
            Informer::start_as(&self.cluster, kind.clone(), filter, is_optional);
        running.push(SharedInformer {
            typed: informer.clone(),
            synced: informer.clone(),
            _reflector: reflector,
        });
        informer
    }

    /// An informer that is shared with nobody, and runs until it is forgotten.
    pub(crate) fn unshared<T: Cacheable>(&self, kind: &Kind) -> Arc<Informer<T>> {
        // One informer covers one namespace or all.
        let namespace = <[_; 1]>::try_from(self.cluster.namespaces_of(kind))
            .ok()
            .and_then(|[only]| only);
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
