//! Tells `--until-settled` how far the node's pods are.

use std::time::Duration;

use tokio::sync::watch;
use trimtab::prelude::*;
use trimtab_api::{Node, Pod, PodPhase};

use super::pod::{PodProgress, progress};
use super::running::until_true;

/// Progress depends on time only in a pod's first seconds.
const RECHECK: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct OwnNode {
    pub(super) name: String,
    pub(super) caught_up: watch::Receiver<bool>,
}

/// Is busy while a pod of this process's node is starting, stopping or running to completion.
#[derive(Controller)]
#[controller(resource = Pod, name = "node-agent", only = is_bound)]
pub(super) struct Settling {
    nodes: Cache<Node>,
    #[controller(given)]
    node: OwnNode,
}

fn is_bound(pod: &Pod) -> bool {
    !pod.spec.node_name.is_empty()
}

impl Handle for Settling {
    async fn start(&self) -> Result<()> {
        until_true(self.node.caught_up.clone()).await;
        Ok(())
    }

    async fn handle(&self, pod: &Pod) -> Result<Outcome> {
        let name = &pod.spec.node_name;
        if *name != self.node.name {
            // Only a pod that no node has taken on is woken by its node.
            let is_stranded = pod.status.phase == PodPhase::Pending
                && self.nodes.get(Key::cluster(name)).is_none();
            return Ok(if is_stranded {
                Outcome::waiting(format!("there is no node {name}"))
            } else {
                Outcome::done()
            });
        }
        Ok(match progress(pod, Time::now()) {
            PodProgress::Done => Outcome::done(),
            PodProgress::Busy(reason) => Outcome::busy(reason, RECHECK),
            PodProgress::Stuck(reason) => Outcome::waiting(reason),
        })
    }

    async fn finalize(&self, pod: &Pod) -> Result<Outcome> {
        self.handle(pod).await
    }
}
