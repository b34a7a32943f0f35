//! Runs the controllers while this process is the one that may.

use std::sync::Arc;

use tokio::sync::watch;

use super::Process;
use crate::app::failure::Failure;
use crate::controller::Manager;

pub(super) struct Leader {
    manager: Arc<Manager>,
    is_leading: watch::Sender<bool>,
}

impl Leader {
    pub(super) fn new(process: &Process<'_>) -> Self {
        Self { manager: process.manager.clone(), is_leading: watch::Sender::new(false) }
    }

    /// Whether the controllers run. Nothing can be called settled while they do not.
    pub(super) fn is_leading(&self) -> watch::Receiver<bool> {
        self.is_leading.subscribe()
    }

    /// Ends only if it cannot go on. When it is dropped, the controllers run on until [`Leader::resign`].
    pub(super) async fn lead(&mut self) -> Failure {
        if let Err(error) = self.manager.start() {
            return error.into();
        }
        self.is_leading.send_replace(true);
        tracing::info!("started the controllers");
        std::future::pending().await
    }

    /// Lets the running passes end.
    pub(super) async fn resign(self) {
        self.manager.stop().await;
    }
}
