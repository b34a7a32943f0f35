//! Takes the tracking finalizer from pods that no Job will count.

use std::time::Duration;

use trimtab::Change;
use trimtab::prelude::*;
use trimtab_api::{Job, Pod};

use super::conditions::end_of;
use super::is_ours;
use super::pods::{is_tracked, job_until_counted, unless_gone, untrack};
use crate::workloads::owners::Owner;

/// Lets the pods go whose Job has finished, is gone or has released them.
#[derive(Controller)]
#[controller(resource = Pod, name = "job", only = is_tracked, backoff(max = "60s"))]
pub(super) struct Strays {
    pods: Cache<Pod>,
    jobs: Cache<Job>,
    #[controller(verbs(update))]
    pod_client: Client<Pod>,
    #[controller(verbs(get))]
    job_client: Client<Job>,
    trigger: Trigger<Pod>,
}

fn counts_no_more(job: &Job) -> bool {
    is_ours(job) && end_of(job).is_some()
}

impl Handle for Strays {
    /// With `Cache::get`, each change of a Job's counts would wake all of its pods.
    async fn start(&self) -> Result<()> {
        let (pods, trigger) = (self.pods.clone(), self.trigger.clone());
        self.jobs.observe(move |change| {
            let job = match change {
                Change::Deleted { last, .. } => last,
                Change::Added(new) | Change::Updated { new, .. } if counts_no_more(new) => new,
                _ => return,
            };
            for pod in pods.by(job_until_counted, job.uid()) {
                trigger.wake(pod.key());
            }
        });
        Ok(())
    }

    async fn handle(&self, pod: &Pod) -> Result<Outcome> {
        if let Some(owner) = pod.metadata.controller() {
            if owner.kind != Job::KIND || owner.api_version != "batch/v1" {
                return Ok(Outcome::done());
            }
            let key = pod.key().sibling(&owner.name);
            match self.jobs.peek(&key).filter(|job| job.uid() == owner.uid) {
                Some(job) if counts_no_more(&job) => {}
                Some(_) => return Ok(Outcome::done()),
                None => {
                    if self
                        .job_client
                        .get(key)
                        .await?
                        .is_some_and(|job| job.uid() == owner.uid)
                    {
                        return Ok(Outcome::busy(
                            "its Job has yet to reach the cache",
                            Duration::from_secs(1),
                        ));
                    }
                }
            }
        }
        unless_gone(self.pod_client.update_exact(pod, untrack).await)?;
        Ok(Outcome::done())
    }

    async fn finalize(&self, pod: &Pod) -> Result<Outcome> {
        self.handle(pod).await
    }
}
