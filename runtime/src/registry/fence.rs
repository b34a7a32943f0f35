//! Fencing: a leader's proposals require that its epoch key is unchanged, and the next leader changes it.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::{Registry, layout};
use crate::backend::{ApiError, ApiReason, ApiResult, Document, Revision};
use crate::store::{Path, Proposal, Verdict};

/// The epoch of this process's last term. It stays when the term ends: only the store knows who leads.
#[derive(Default)]
pub(super) struct Fence(Mutex<Option<(Path, Revision)>>);

impl Fence {
    pub(super) fn epoch(&self) -> ApiResult<(Path, Revision)> {
        self.0.lock().clone().ok_or_else(not_leading)
    }
}

pub(super) fn not_leading() -> ApiError {
    ApiError::new(ApiReason::Unavailable, "the write was refused, because this replica does not lead")
}

impl Registry {
    /// The same objects, for controllers. Its writes are stored only during a term that it has begun.
    pub(crate) fn fenced(&self) -> Self {
        Self { shared: self.shared.clone(), fence: Some(Arc::default()) }
    }

    /// Shuts out every earlier leader, if the Lease is still as this process wrote it.
    ///
    /// When it returns, this process has seen all that they wrote.
    pub(crate) async fn begin_term(&self, lease: &Document) -> ApiResult<()> {
        let epoch = layout::epoch(lease.key());
        let proposal = Proposal {
            expected: vec![(layout::object(layout::folder(lease.kind()), lease.key()), lease.revision())],
            changes: vec![(epoch.clone(), Some(Bytes::new()))],
        };
        let Verdict::Committed(revision) = self.shared.store.commit(proposal).await? else {
            return Err(not_leading());
        };
        if let Some(fence) = &self.fence {
            *fence.0.lock() = Some((epoch, revision));
        }
        Ok(())
    }
}
