//! What flags may change about a `run`.

use std::path::{Path, PathBuf};

use futures::future::BoxFuture;
use trimtab_controller::Cluster;
use trimtab_core::Result;

use super::Bundle;

type StartTask = Box<dyn FnOnce(Cluster) -> BoxFuture<'static, Result<()>> + Send>;
type StopTask = Box<dyn FnOnce() -> BoxFuture<'static, ()> + Send>;

/// A `run` that is about to begin.
pub struct Launch {
    on_kubernetes: bool,
    data_dir: PathBuf,
    controllers: Vec<String>,
    pub(in crate::app) added: Bundle,
    pub(in crate::app) enabled: Vec<String>,
    pub(in crate::app) on_start: Vec<StartTask>,
    pub(in crate::app) on_stop: Vec<StopTask>,
}

impl std::fmt::Debug for Launch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Launch")
            .field("on_kubernetes", &self.on_kubernetes)
            .field("data_dir", &self.data_dir)
            .field("controllers", &self.controllers)
            .finish_non_exhaustive()
    }
}

impl Launch {
    pub(in crate::app) fn new(
        on_kubernetes: bool,
        data_dir: PathBuf,
        controllers: Vec<String>,
    ) -> Self {
        let (enabled, on_start, on_stop) = Default::default();
        Self {
            on_kubernetes,
            data_dir,
            controllers,
            added: Bundle::new(),
            enabled,
            on_start,
            on_stop,
        }
    }

    /// Whether the objects live on a Kubernetes cluster, and not in a store.
    pub fn on_kubernetes(&self) -> bool {
        self.on_kubernetes
    }

    /// The value of `--data-dir`. The directory may not exist yet.
    pub fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    /// The names in `--controllers`; none if it was not given.
    pub fn controllers(&self) -> &[String] {
        &self.controllers
    }

    /// Gives a value to each `#[controller(given)]` field of its type, in place of any earlier one.
    pub fn given<T: Clone + Send + Sync + 'static>(&mut self, value: T) {
        self.with(Bundle::new().given(value));
    }

    /// Adds a bundle, whose controllers run whatever `--controllers` says.
    pub fn with(&mut self, bundle: Bundle) {
        self.added = std::mem::take(&mut self.added).with(bundle);
    }

    /// Runs the controllers of this name, whatever `--controllers` says.
    pub fn enable(&mut self, controller: impl Into<String>) {
        self.enabled.push(controller.into());
    }

    /// Runs a task once the input is checked, before it is written and before the controllers
    /// start.
    pub fn on_start<R: Future<Output = Result<()>> + Send + 'static>(
        &mut self,
        task: impl FnOnce(Cluster) -> R + Send + 'static,
    ) {
        self.on_start
            .push(Box::new(|cluster| Box::pin(task(cluster))));
    }

    /// Runs a task after the controllers have stopped, while the backend is still open.
    pub fn on_stop<R: Future<Output = ()> + Send + 'static>(
        &mut self,
        task: impl FnOnce() -> R + Send + 'static,
    ) {
        self.on_stop.push(Box::new(|| Box::pin(task())));
    }
}
