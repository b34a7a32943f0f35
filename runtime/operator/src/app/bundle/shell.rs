//! What a subcommand may ask of its program.

use std::path::Path;

use trimtab_controller::Cluster;
use trimtab_core::Result;

use super::Bundle;
use crate::app::backend::kubernetes;
use crate::app::signals::Stop;

/// The process around a subcommand.
pub struct Shell {
    app_name: String,
    stop: parking_lot::Mutex<Option<Stop>>,
}

impl std::fmt::Debug for Shell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Shell")
            .field("app_name", &self.app_name)
            .finish_non_exhaustive()
    }
}

impl Shell {
    pub(in crate::app) fn new(app_name: String) -> Self {
        Self {
            app_name,
            stop: None.into(),
        }
    }

    /// Connects to the API server of a kubeconfig, or with `None` to that of the pod that this runs
    /// in.
    pub async fn connect(&self, kubeconfig: Option<&Path>) -> Result<Cluster> {
        Ok(Cluster::new(
            kubernetes::connect(kubeconfig, &self.app_name).await?,
            None,
        ))
    }

    /// Runs the controllers of a bundle, with no election, until SIGTERM or Ctrl-C, and lets their
    /// passes end.
    pub async fn host(&self, cluster: Cluster, bundle: Bundle) -> Result<()> {
        let (stop, manager) = (self.stop()?, bundle.manager(cluster)?);
        manager.start()?;
        stop.asked().await;
        manager.stop().await;
        Ok(())
    }

    /// Waits for SIGTERM or Ctrl-C. Until this or [`Shell::host`] is first awaited, they end the
    /// process.
    pub async fn stopped(&self) {
        match self.stop() {
            Ok(stop) => stop.asked().await,
            // Without a handler the signal still ends the process.
            Err(_) => std::future::pending().await,
        }
    }

    fn stop(&self) -> Result<Stop> {
        let mut slot = self.stop.lock();
        let stop = slot.clone().map_or_else(Stop::on_signals, Ok)?;
        Ok(slot.insert(stop).clone())
    }
}
