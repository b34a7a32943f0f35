//! Locks by path, without one for every path.

use tokio::sync::{Mutex, MutexGuard};

use super::layout;

/// A fixed number of locks, which paths share by their hash. Those who wait are served in order.
pub(super) struct PathLocks(Box<[Mutex<()>]>);

impl Default for PathLocks {
    fn default() -> Self {
        Self((0..256).map(|_| Mutex::new(())).collect())
    }
}

impl PathLocks {
    pub(super) async fn lock(&self, path: &str) -> MutexGuard<'_, ()> {
        self.0[layout::stable_hash(path) as usize % self.0.len()]
            .lock()
            .await
    }
}
