//! Nodes that start no process: they only report their pods as running.

mod address;
mod behavior;
mod nodes;
mod plan;
mod report;
mod tasks;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use trimtab::prelude::*;
use trimtab::{Bundle, Change, DeleteOptions};
use trimtab_api::{Node, Pod, ReplicationController};

pub use self::behavior::PodBehavior;
use self::behavior::{ANNOTATION, Chooser};
#[cfg(feature = "binary")]
pub(crate) use self::nodes::provide;
pub(crate) use self::nodes::{bundle as nodes_bundle, is_simulated};
use self::plan::{Step, TaskState};
use self::tasks::Runs;
pub(crate) use self::tasks::{PodTasks, TaskContext};

/// How long a pod whose task is running goes without a pass. The end of the task wakes it sooner.
const TASK_CHECK: Duration = Duration::from_secs(60);

pub(crate) fn bundle() -> Bundle {
    Bundle::new()
        .given(PodTasks::default())
        .given(Chooser::default())
        .given(Lifelike(false))
        .controller::<SimulatedNodes>()
}

/// Whether pods get addresses, and follow their annotation.
#[derive(Clone, Copy)]
struct Lifelike(bool);

pub(crate) fn lifelike_bundle() -> Bundle {
    // An address follows a name that may be generated, and restarts follow the clock.
    Bundle::new().given(Lifelike(true)).varying::<Pod>(&[
        "status.podIP",
        "status.podIPs",
        "status.containerStatuses.restartCount",
    ])
}

pub(crate) fn chooser_bundle(
    choose: impl Fn(&Pod) -> Option<PodBehavior> + Send + Sync + 'static,
) -> Bundle {
    Bundle::new().given(Chooser(Some(Arc::new(choose))))
}

/// Reports the pods of simulated nodes as running.
#[derive(Controller)]
#[controller(resource = Pod, name = "simulated-nodes", only = is_on_simulated_node, workers = 512)]
#[controller(backoff(max = "60s"), rate(per_second = 1000, burst = 1000))]
struct SimulatedNodes {
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    #[controller(verbs(get, list, watch, create, update, delete), subresources(status))]
    pod_client: Client<Pod>,
    #[controller(verbs(get))]
    node_client: Client<Node>,
    #[controller(verbs(get, list, watch, update))]
    replication_controllers: Client<ReplicationController>,
    trigger: Trigger<Pod>,
    #[controller(given)]
    tasks: PodTasks,
    #[controller(given)]
    chooser: Chooser,
    #[controller(given)]
    lifelike: Lifelike,
    #[controller(default)]
    runs: Runs,
}

fn is_on_simulated_node(pod: &Pod) -> bool {
    nodes::number(&pod.spec.node_name).is_some()
}

fn node_name(pod: &Pod) -> Option<String> {
    is_on_simulated_node(pod).then(|| pod.spec.node_name.clone())
}

impl Handle for SimulatedNodes {
    async fn start(&self) -> Result<()> {
        let (pods, trigger, runs) = (self.pods.clone(), self.trigger.clone(), self.runs.clone());
        self.nodes.observe(move |change| {
            if let Change::Deleted { last: node, .. } = change
                && nodes::is_simulated(node)
            {
                pods.by(node_name, node.name())
                    .iter()
                    .for_each(|pod| trigger.wake(pod.key()));
            }
        });
        self.pods.observe(move |change| {
            if let Some(pod) = change
                .before()
                .filter(|_| change.after().is_none_or(|pod| !pod.is_active()))
            {
                runs.stop(pod);
            }
        });
        Ok(())
    }

    async fn handle(&self, pod: &Pod) -> Result<Outcome> {
        let node = Key::cluster(&pod.spec.node_name);
        // The pod may have reached its cache before its node did.
        let node = match self.nodes.peek(&node) {
            None => self.node_client.get(node).await?,
            cached => cached,
        };
        match node {
            Some(node) if nodes::is_simulated(&node) => self.run(pod).await,
            Some(_) => Ok(Outcome::done()),
            None => self.remove(pod).await,
        }
    }

    async fn finalize(&self, pod: &Pod) -> Result<Outcome> {
        self.handle(pod).await
    }
}

impl SimulatedNodes {
    async fn run(&self, pod: &Pod) -> Result<Outcome> {
        let mut reported = match self.chooser.choice_for(pod) {
            Some(chosen) => Some(Box::pin(self.keep_choice(pod, chosen)).await?),
            None => None,
        };
        loop {
            let (pod, now) = (reported.as_deref().unwrap_or(pod), Time::now());
            let follows_annotation = self.lifelike.0 || self.chooser.0.is_some();
            let asked = follows_annotation.then(|| PodBehavior::of(pod)).flatten();
            let behavior = match asked.filter(|_| pod.is_active()).transpose() {
                Ok(behavior) => behavior,
                Err(why) => return Ok(Outcome::waiting(why)),
            };
            let task = self.tasks.of(pod).filter(|_| behavior.is_none());
            let state = task.map(|_| self.runs.state(pod));
            let lacks_address = self.lifelike.0 && pod.status.pod_ip.is_empty();
            match plan::next_step(pod, behavior, state.clone(), now) {
                Step::Nothing => return Ok(Outcome::done()),
                Step::Remove => return self.remove(pod).await,
                Step::Report(report) => {
                    let write = self.pod_client.update_status(pod, |status| {
                        report.write(pod, status, now);
                        if lacks_address {
                            address::write(pod, status);
                        }
                    });
                    reported = Some(write.await?);
                }
                // It began to run under `builtins`.
                Step::Wait { .. } if lacks_address => {
                    let write = |status: &mut _| address::write(pod, status);
                    reported = Some(Box::pin(self.pod_client.update_status(pod, write)).await?);
                }
                Step::StartTask => task
                    .into_iter()
                    .for_each(|task| self.runs.start(task, self.context(pod), &self.trigger)),
                Step::Wait { deadline } if state == Some(TaskState::Running) => {
                    return Ok(Outcome::busy(
                        "its task is running",
                        deadline.unwrap_or(TASK_CHECK),
                    ));
                }
                Step::Wait { deadline } => {
                    return Ok(deadline.map_or(Outcome::done(), Outcome::again_after));
                }
            }
        }
    }

    async fn keep_choice(&self, pod: &Pod, chosen: PodBehavior) -> Result<Arc<Pod>> {
        let annotate = |pod: &mut Pod| {
            let entry = pod.metadata.annotations.entry(ANNOTATION.to_owned());
            entry.or_insert_with(|| chosen.to_string());
        };
        Ok(self.pod_client.update(pod, annotate).await?)
    }

    fn context(&self, pod: &Pod) -> TaskContext {
        let (pods, replication_controllers) = (
            self.pod_client.clone(),
            self.replication_controllers.clone(),
        );
        TaskContext {
            pod: pod.clone(),
            pods,
            replication_controllers,
        }
    }

    async fn remove(&self, pod: &Pod) -> Result<Outcome> {
        if pod.metadata.deletion_grace_period_seconds != Some(0) {
            crate::workloads::termination::linger(pod).await;
            self.pod_client
                .delete_with(pod, DeleteOptions::at_once())
                .await?;
        }
        Ok(Outcome::done())
    }
}
