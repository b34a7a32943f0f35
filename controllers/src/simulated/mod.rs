//! Nodes that start no process: they only report their pods as running.

mod nodes;
mod plan;
mod tasks;
#[cfg(test)]
mod tests;

use std::time::Duration;

use trimtab::prelude::*;
use trimtab::{Bundle, Change, DeleteOptions};
use trimtab_api::{Node, Pod, ReplicationController};

pub(crate) use self::nodes::bundle as nodes_bundle;
#[cfg(feature = "binary")]
pub(crate) use self::nodes::provide;
use self::plan::{Step, TaskState};
use self::tasks::Runs;
pub(crate) use self::tasks::{PodTasks, TaskContext};

/// How long a pod whose task is running goes without a pass. The end of the task wakes it sooner.
const TASK_CHECK: Duration = Duration::from_secs(60);

pub(crate) fn bundle() -> Bundle {
    Bundle::new()
        .given(PodTasks::default())
        .controller::<SimulatedNodes>()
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
        let (task, mut reported) = (self.tasks.of(pod), None);
        loop {
            let (pod, now) = (reported.as_deref().unwrap_or(pod), Time::now());
            let state = task.map(|_| self.runs.state(pod));
            match plan::next_step(pod, state.clone(), now) {
                Step::Nothing => return Ok(Outcome::done()),
                Step::Remove => return self.remove(pod).await,
                Step::Report(report) => {
                    reported = Some(
                        self.pod_client
                            .update_status(pod, |status| report.write(pod, status, now))
                            .await?,
                    );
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
            self.pod_client
                .delete_with(pod, DeleteOptions::at_once())
                .await?;
        }
        Ok(Outcome::done())
    }
}
