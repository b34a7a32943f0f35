//! In-process tasks that stand in for the programs of some images.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{AbortHandle, BoxFuture, abortable};
use parking_lot::Mutex;
use trimtab::prelude::*;
use trimtab_api::{Pod, ReplicationController};

use super::plan::TaskState;

const RESTART_DELAY: Duration = Duration::from_secs(1);

/// What a task is given.
#[cfg_attr(
    not(feature = "openshift"),
    allow(dead_code, reason = "only the deployer is a task")
)]
pub(crate) struct TaskContext {
    /// The pod that it runs for.
    pub(crate) pod: Pod,
    pub(crate) pods: Client<Pod>,
    pub(crate) replication_controllers: Client<ReplicationController>,
}

/// The program of an image. An error fails the pod, as an exit code would.
///
/// It is dropped when its pod ends or goes, and started again from the top after a restart of the
/// process.
pub(crate) type PodTask = fn(TaskContext) -> BoxFuture<'static, Result<()>>;

/// The tasks that simulated nodes know, by image. Give it to the app after the simulated nodes' own
/// bundle.
#[derive(Clone, Default)]
pub(crate) struct PodTasks(pub(crate) BTreeMap<String, PodTask>);

impl PodTasks {
    pub(super) fn of(&self, pod: &Pod) -> Option<PodTask> {
        self.0.get(&pod.spec.containers.first()?.image).copied()
    }
}

/// The runs of tasks, by the uid of their pod.
#[derive(Clone, Default)]
pub(super) struct Runs(Arc<Mutex<BTreeMap<String, (TaskState, AbortHandle)>>>);

impl Runs {
    pub(super) fn state(&self, pod: &Pod) -> TaskState {
        self.0
            .lock()
            .get(pod.uid())
            .map_or(TaskState::NotStarted, |(state, _)| state.clone())
    }

    pub(super) fn start(&self, task: PodTask, context: TaskContext, trigger: &Trigger<Pod>) {
        let (key, uid) = (context.pod.key(), context.pod.uid().to_owned());
        let is_restart = self.state(&context.pod) != TaskState::NotStarted;
        let (runs, waker, own_uid) = (self.clone(), trigger.clone(), uid.clone());
        let (run, handle) = abortable(async move {
            if is_restart {
                tokio::time::sleep(RESTART_DELAY).await;
            }
            let result = AssertUnwindSafe(task(context)).catch_unwind().await;
            let result = result.unwrap_or_else(|_| Err(Error::new("the task panicked")));
            if let Some((state, _)) = runs.0.lock().get_mut(&own_uid) {
                *state = TaskState::Ended(result.map_err(|error| error.to_string()));
            }
            waker.wake(key);
        });
        self.0.lock().insert(uid, (TaskState::Running, handle));
        trigger.spawn(run.map(drop));
    }

    pub(super) fn stop(&self, pod: &Pod) {
        if let Some((_, handle)) = self.0.lock().remove(pod.uid()) {
            handle.abort();
        }
    }
}
