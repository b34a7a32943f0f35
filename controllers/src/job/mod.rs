//! Runs the pods of each Job to their end.

mod backoff;
mod conditions;
mod failure_policy;
mod indexes;
mod plan;
mod pods;
mod status;
mod strays;
mod tally;
#[cfg(test)]
mod tests;
mod ttl;
mod verdict;

use futures::future::join_all;
use trimtab::prelude::*;
use trimtab::{ApiError, Bundle};
use trimtab_api::{CompletionMode, Job, JobStatus, LabelSelector, Pod, PodTemplateSpec};

use self::backoff::Failures;
pub(crate) use self::conditions::{COMPLETE, end_of};
use self::conditions::{FAILED, SUSPENDED, holding};
use self::plan::Plan;
use self::pods::{job_until_counted, track, unless_gone, untrack};
use crate::workloads::memory::Memory;
use crate::workloads::owners::{self, Owner, adopters};
use crate::workloads::pod_writes::{PodWrites, after_failure, usual_wording};

/// The `managedBy` that names this controller.
const MANAGER: &str = "kubernetes.io/job-controller";

pub(crate) fn bundle() -> Bundle {
    Bundle::new()
        .controller::<Jobs>()
        .controller::<strays::Strays>()
        .controller::<ttl::TtlAfterFinished>()
}

impl Owner for Job {
    const KIND: &'static str = "Job";

    fn label_selector(&self) -> Option<&LabelSelector> {
        self.spec.selector.as_ref()
    }

    fn template(&self) -> &PodTemplateSpec {
        &self.spec.template
    }
}

fn is_ours(job: &Job) -> bool {
    job.spec
        .managed_by
        .as_deref()
        .is_none_or(|manager| manager == MANAGER)
}

fn is_ours_to_run(job: &Job) -> bool {
    is_ours(job) && end_of(job).is_none()
}

/// Runs Jobs.
#[derive(Controller)]
#[controller(resource = Job, name = "job", only = is_ours_to_run, backoff(max = "60s"), workers = 16)]
struct Jobs {
    jobs: Cache<Job>,
    #[controller(verbs(create, update, delete), wakes = adopters)]
    pods: Owned<Pod>,
    status: StatusWriter<Job>,
    #[controller(component = "job-controller")]
    events: Recorder,
    #[controller(default)]
    failures: Memory<Failures>,
}

impl Handle for Jobs {
    async fn start(&self) -> Result<()> {
        self.failures.follow(&self.jobs);
        Ok(())
    }

    /// The status tells what was seen. Each write of a pod causes another pass, which tells more.
    async fn handle(&self, job: &Job) -> Result<Outcome> {
        if let Some(CompletionMode::Other(_)) = job.spec.completion_mode {
            let why = "Skipped Job sync because completion mode is unknown";
            self.events.warning(job, "UnknownCompletionMode", why);
            return Ok(Outcome::waiting(why));
        }
        let mut pods = self.pods.peeking().by(job_until_counted, job.uid());
        pods.retain(|pod| pod.namespace() == job.namespace());
        // One that was stored without defaults has no selector, and keeps to the pods that it made.
        if job.spec.selector.is_some() && !job.metadata.is_deleting() {
            pods = owners::claim(job, &self.pods, pods, |_| true).await?;
        }
        let mut failures = self.failures.get(job);
        let plan = plan::plan(job, &pods, &mut failures, Time::now());
        self.failures.set(job, failures);
        if plan.status != job.status {
            self.status
                .update(job, |status| status.clone_from(&plan.status))
                .await?;
            self.note_changes(job, &plan.status);
        }
        match self.carry_out(job, &plan).await {
            Ok(()) => Ok(outcome(&plan)),
            Err(error) => after_failure(error),
        }
    }

    async fn finalize(&self, job: &Job) -> Result<Outcome> {
        self.handle(job).await
    }
}

fn outcome(plan: &Plan) -> Outcome {
    let Some(wait) = plan.backoff else {
        return plan.deadline.map_or(Outcome::done(), Outcome::again_after);
    };
    let why = "it backs off after a failed pod";
    let left = plan
        .deadline
        .map_or(wait.left, |deadline| deadline.min(wait.left));
    if wait.is_longest {
        Outcome::waiting_for(why, left)
    } else {
        Outcome::busy(why, left)
    }
}

impl Jobs {
    fn note_changes(&self, job: &Job, status: &JobStatus) {
        match (holding(&job.status, SUSPENDED), holding(status, SUSPENDED)) {
            (None, Some(_)) => self.events.normal(job, "Suspended", "Job suspended"),
            (Some(_), None) => self.events.normal(job, "Resumed", "Job resumed"),
            _ => {}
        }
        if let Some(failed) = holding(status, FAILED) {
            self.events
                .warning(job, &failed.reason, failed.message.as_str());
        } else if holding(status, COMPLETE).is_some() {
            if job
                .spec
                .completions
                .is_some_and(|completions| status.succeeded > completions)
            {
                let message = "Too many succeeded pods running after completion count reached";
                self.events.warning(job, "TooManySucceededPods", message);
            }
            self.events.normal(job, "Completed", "Job completed");
        }
    }

    async fn carry_out(&self, job: &Job, plan: &Plan) -> Result<(), ApiError> {
        let writes = PodWrites {
            owner: job,
            pods: &self.pods,
            events: &self.events,
            wording: usual_wording,
        };
        let released = join_all(
            plan.release
                .iter()
                .map(|pod| self.pods.update(pod, untrack)),
        )
        .await;
        let discarded = join_all(plan.discard.iter().map(|pod| self.discard(&writes, pod))).await;
        let tracked = join_all(plan.track.iter().map(|pod| self.pods.update(pod, track))).await;
        released
            .into_iter()
            .chain(tracked)
            .try_for_each(unless_gone)?;
        discarded.into_iter().try_for_each(unless_gone)?;
        writes.create(&plan.create).await
    }

    async fn discard(&self, writes: &PodWrites<'_, Job>, pod: &Pod) -> Result<(), ApiError> {
        // A pod that has just ended must still be counted.
        self.pods.update_exact(pod, untrack).await?;
        writes.delete_one(pod).await
    }
}
