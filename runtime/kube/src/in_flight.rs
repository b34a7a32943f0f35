//! Bounds the writes that the server has to work on at once.
//!
//! A server queues or refuses all of a client's requests once too many are in progress, the renewal
//! of its Lease too. The bound is for each kind and verb, so that pod creates behind a slow webhook
//! hold up nothing else.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::Method;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use trimtab_core::backend::Write;

const MOST_WRITES: usize = 100;

#[derive(Default)]
pub(super) struct InFlight(Mutex<BTreeMap<String, Arc<Semaphore>>>);

impl InFlight {
    /// Waits until a write may be sent. Those that wait go in the order in which they came.
    pub(super) async fn admit(
        &self,
        write: &Write,
        method: &Method,
    ) -> Option<OwnedSemaphorePermit> {
        let verb = format!(
            "{method} {}/{}",
            write.kind,
            write.subresource.as_deref().unwrap_or_default()
        );
        let permits = self
            .0
            .lock()
            .entry(verb)
            .or_insert_with(|| Arc::new(Semaphore::new(MOST_WRITES)))
            .clone();
        permits.acquire_owned().await.ok()
    }
}
