use trimtab::DeleteOptions;
use trimtab::prelude::*;
use trimtab_api::{Pod, PodPhase, ReplicationController};

use super::record::{self, DeploymentAnnotations, Phase};
use super::{failure, pods};
use crate::openshift::{failure_of, is_mirror, unless_gone};

/// Moves a deployment's phase as its deployer pod's moves, and rolls back when that fails.
#[derive(Controller)]
#[controller(resource = Pod, name = "deployer-pod", labels = "openshift.io/deployer-pod-for.name")]
#[controller(resync = "2m", retry(limit = 1), rate(per_second = 1, burst = 10))]
pub(super) struct DeployerPods {
    #[controller(labels = "openshift.io/deployment-config.name")]
    deployments: Cache<ReplicationController>,
    #[controller(verbs(get, update))]
    writer: Client<ReplicationController>,
    #[controller(labels = "openshift.io/deployer-pod-for.name")]
    helpers: Cache<Pod>,
    #[controller(verbs(delete))]
    pods: Client<Pod>,
    #[controller(component = "deployer")]
    events: Recorder,
}

impl Handle for DeployerPods {
    async fn handle(&self, pod: &Pod) -> Result<Outcome> {
        let served = pod
            .label(record::DEPLOYER_FOR)
            .filter(|name| pod.name().strip_suffix("-deploy") == Some(name));
        let Some(key) = served
            .filter(|_| !is_mirror(pod))
            .map(|name| pod.key().sibling(name))
        else {
            return Ok(Outcome::done());
        };
        let deployment = match self.deployments.get(&key) {
            None => self.writer.get(&key).await?,
            cached => cached,
        };
        match deployment {
            None => {
                for helper in self.helpers.by(pods::served, &key.to_string()) {
                    self.pods
                        .delete_with(&helper, DeleteOptions::at_once())
                        .await?;
                }
                Ok(Outcome::done())
            }
            Some(deployment)
                if deployment.is_in_flight() && !pods::is_leftover(pod, &deployment) =>
            {
                self.follow(pod, &deployment).await
            }
            Some(_) => Ok(Outcome::done()),
        }
    }

    async fn finalize(&self, pod: &Pod) -> Result<Outcome> {
        // One that is told to stop may well exit with 0, which does not mean that it is through.
        if pod.status.phase == PodPhase::Failed {
            self.handle(pod).await
        } else {
            Ok(Outcome::done())
        }
    }
}

impl DeployerPods {
    async fn follow(&self, pod: &Pod, deployment: &ReplicationController) -> Result<Outcome> {
        if let Some(why) = failure_of(pod) {
            let reason = format!("its deployer pod failed: {why}");
            return failure::fail(
                deployment,
                &reason,
                (&self.deployments, &self.writer),
                &self.events,
            )
            .await;
        }
        let phase = match pod.status.phase {
            PodPhase::Running => Phase::Running,
            PodPhase::Succeeded => Phase::Complete,
            _ => return Ok(Outcome::done()),
        };
        let mark = |deployment: &mut ReplicationController| {
            deployment.note(record::DEPLOYER_NAME, pod.name());
            deployment.advance(phase);
        };
        unless_gone(self.writer.update(deployment, mark).await)?;
        Ok(Outcome::done())
    }
}
