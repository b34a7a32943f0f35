//! What clients and caches note about the pass that calls them.

use std::sync::Arc;

use parking_lot::Mutex;
use trimtab_core::backend::Revision;
use trimtab_core::resource::Key;

use super::dropped::DroppedWrites;
use super::trace::Trace;

/// The revisions that a pass wrote, by which its own changes are told from those of others.
#[derive(Debug, Default)]
pub struct OwnWrites {
    pub status: Vec<Revision>,
    pub other: Vec<Revision>,
}

pub struct Pass {
    pub controller: Arc<str>,
    pub key: Key,
    pub writes: Mutex<OwnWrites>,
    pub(crate) trace: Mutex<Trace>,
    /// The pass is over only when these are, so that the next pass of its key sees them.
    pub(crate) dropped: DroppedWrites,
}

tokio::task_local! {
    static CURRENT: Arc<Pass>;
}

impl Pass {
    pub fn new(controller: Arc<str>, key: Key) -> Arc<Self> {
        Arc::new(Self {
            controller,
            key,
            writes: Mutex::default(),
            trace: Mutex::default(),
            dropped: DroppedWrites::default(),
        })
    }

    pub fn scope<F: Future>(self: &Arc<Self>, work: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), work)
    }

    pub(super) fn note_write(&self, revision: Revision, is_status: bool) {
        let mut writes = self.writes.lock();
        if is_status {
            &mut writes.status
        } else {
            &mut writes.other
        }
        .push(revision);
    }
}

pub fn with_current<T>(read: impl FnOnce(&Pass) -> T) -> Option<T> {
    CURRENT.try_with(|pass| read(pass)).ok()
}

pub(super) fn current() -> Option<Arc<Pass>> {
    CURRENT.try_with(Arc::clone).ok()
}
