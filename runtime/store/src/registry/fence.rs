//! Fencing: a leader's transactions require that its epoch key is unchanged, and the next leader
//! changes it.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::watch;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Document, Revision};

use super::{Registry, layout};
use crate::{Path, Txn, TxnResult};

/// The epoch of this process's last term. It stays when the term ends: only the store knows who
/// leads.
pub(super) struct Fence {
    epoch: Mutex<Option<Epoch>>,
    resets: Option<watch::Receiver<u64>>,
}

struct Epoch {
    path: Path,
    revision: Revision,
    /// A restored store may hold the same epoch, but not the state from which the term's
    /// controllers work.
    resets: u64,
}

impl Fence {
    pub(super) fn epoch(&self) -> ApiResult<(Path, Revision)> {
        let (epoch, resets) = (
            self.epoch.lock(),
            self.resets.as_ref().map_or(0, |resets| *resets.borrow()),
        );
        let valid = epoch.as_ref().filter(|epoch| epoch.resets == resets);
        valid
            .map(|epoch| (epoch.path.clone(), epoch.revision))
            .ok_or_else(not_leading)
    }
}

pub(super) fn not_leading() -> ApiError {
    ApiError::new(
        ApiReason::Unavailable,
        "the write was refused, because this replica does not lead",
    )
}

impl Registry {
    /// The same objects, for controllers. Its writes are stored only during a term that it has
    /// begun.
    pub fn fenced(&self) -> Self {
        let fence = Fence {
            epoch: Mutex::default(),
            resets: self.shared.store.resets(),
        };
        Self {
            shared: self.shared.clone(),
            fence: Some(Arc::new(fence)),
        }
    }

    /// Shuts out every earlier leader, if the Lease is still as this process wrote it.
    ///
    /// When it returns, this process has seen all that they wrote.
    pub async fn begin_term(&self, lease: &Document) -> ApiResult<()> {
        let (path, resets) = (layout::epoch(lease.key()), self.count_resets());
        let txn = Txn {
            expected: vec![(
                layout::object(layout::folder(lease.kind()), lease.key()),
                lease.revision(),
            )],
            changes: vec![(path.clone(), Some(Bytes::new()))],
        };
        let TxnResult::Committed(revision) = self.shared.store.commit(txn).await? else {
            return Err(not_leading());
        };
        if let Some(fence) = &self.fence {
            *fence.epoch.lock() = Some(Epoch {
                path,
                revision,
                resets,
            });
        }
        Ok(())
    }

    /// Ends once the term's writes are refused because the store may have been restored.
    pub async fn until_term_is_void(&self) {
        let began = self
            .fence
            .as_ref()
            .and_then(|fence| fence.epoch.lock().as_ref().map(|epoch| epoch.resets));
        self.until_reset(began.unwrap_or_else(|| self.count_resets()))
            .await;
    }
}
