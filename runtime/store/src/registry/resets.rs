//! What ends when the mirror is read anew from a shared store, which may have been restored from a
//! snapshot.

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Batch};

use super::Registry;

impl Registry {
    pub(super) fn count_resets(&self) -> u64 {
        self.shared
            .store
            .resets()
            .map_or(0, |resets| *resets.borrow())
    }

    /// Ends once the mirror has been reset more often than this.
    pub(super) fn until_reset(&self, seen: u64) -> impl Future<Output = ()> + Send + use<> {
        let resets = self.shared.store.resets();
        async move {
            if let Some(mut resets) = resets
                && resets.wait_for(|resets| *resets != seen).await.is_ok()
            {
                return;
            }
            std::future::pending().await
        }
    }

    /// Fails a watch at the next reset. If it merely ended, its reader would resume from a revision
    /// that is lost.
    pub(super) fn expiring_at_reset(
        &self,
        batches: BoxStream<'static, ApiResult<Batch>>,
    ) -> BoxStream<'static, ApiResult<Batch>> {
        if self.shared.store.resets().is_none() {
            return batches;
        }
        let (registry, seen) = (self.clone(), self.count_resets());
        let expired = || {
            ApiError::new(
                ApiReason::Expired,
                "the store was restored or compacted; list again",
            )
        };
        let expiry =
            stream::once(async move { (registry.count_resets() != seen).then(|| Err(expired())) });
        batches
            .take_until(self.until_reset(seen))
            .chain(expiry.filter_map(std::future::ready))
            .boxed()
    }
}
