//! Starts the Jobs of each CronJob on time.

mod plan;
mod schedule;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use trimtab::prelude::*;
use trimtab::{ApiError, Bundle, DeleteOptions, Propagation};
use trimtab_api::{CronJob, Job, Pod};

use self::plan::{Note, Plan, SCHEDULED};
use crate::workloads::owners::Owner;
use crate::workloads::pod_writes::{after_failure, is_namespace_terminating};

/// Faults take time, so runs of a simulation end with different runs of a schedule.
pub(crate) fn bundle() -> Bundle {
    Bundle::new()
        .controller::<CronJobs>()
        .varying::<CronJob>(&["status"])
        .varying_objects(|job: &Job| job.annotation(SCHEDULED).is_some())
        .varying_objects(is_of_scheduled_job)
}

/// A pod tells it only by the minute at the end of its Job's name.
fn is_of_scheduled_job(pod: &Pod) -> bool {
    pod.metadata.controller().is_some_and(|owner| {
        let minute = owner.name.rsplit('-').next().unwrap_or_default();
        owner.kind == Job::KIND
            && minute.len() == 8
            && minute.bytes().all(|byte| byte.is_ascii_digit())
    })
}

/// Starts Jobs on a schedule, and deletes old ones.
#[derive(Controller)]
#[controller(resource = CronJob, name = "cronjob", backoff(max = "60s"))]
struct CronJobs {
    #[controller(verbs(create, delete))]
    jobs: Owned<Job>,
    #[controller(verbs(get))]
    job_client: Client<Job>,
    status: StatusWriter<CronJob>,
    #[controller(component = "cronjob-controller")]
    events: Recorder,
}

impl Handle for CronJobs {
    async fn handle(&self, cron_job: &CronJob) -> Result<Outcome> {
        let plan = plan::plan(cron_job, &self.jobs_of(cron_job).await?, Time::now());
        if plan.status != cron_job.status {
            self.status
                .update(cron_job, |status| status.clone_from(&plan.status))
                .await?;
        }
        for note in &plan.notes {
            match note {
                Note::Normal(reason, message) => self.events.normal(cron_job, reason, message),
                Note::Warning(reason, message) => self.events.warning(cron_job, reason, message),
            }
        }
        if let Err(error) = self.carry_out(cron_job, &plan).await {
            return after_failure(error);
        }
        Ok(plan.next_run.map_or(Outcome::done(), |next| {
            Outcome::again_after(next.since(Time::now()))
        }))
    }

    async fn finalize(&self, cron_job: &CronJob) -> Result<Outcome> {
        self.handle(cron_job).await
    }
}

impl CronJobs {
    /// An active Job that the cache lacks may be one that the last leader has just made.
    async fn jobs_of(&self, cron_job: &CronJob) -> Result<Vec<Arc<Job>>> {
        let mut jobs = self.jobs.of(cron_job);
        for active in &cron_job.status.active {
            if !active.name.is_empty() && jobs.iter().all(|job| job.uid() != active.uid) {
                let job = self
                    .job_client
                    .get(cron_job.key().sibling(&active.name))
                    .await?;
                let is_own = |job: &Arc<Job>| {
                    job.uid() == active.uid
                        && job
                            .metadata
                            .controller()
                            .is_some_and(|owner| owner.uid == cron_job.uid())
                };
                jobs.extend(job.filter(is_own));
            }
        }
        Ok(jobs)
    }

    async fn carry_out(&self, cron_job: &CronJob, plan: &Plan) -> Result<(), ApiError> {
        for job in &plan.expire {
            self.delete(cron_job, job).await?;
        }
        // The run waits for as long as another Job has its name.
        let Some(job) = plan
            .start
            .as_ref()
            .filter(|job| self.jobs.get(job.key()).is_none())
        else {
            return Ok(());
        };
        for job in &plan.replace {
            self.delete(cron_job, job).await?;
        }
        let job = self.jobs.create(cron_job, job).await.inspect_err(|error| {
            if !is_namespace_terminating(error) {
                self.events.warning(
                    cron_job,
                    "FailedCreate",
                    format!("Error creating job: {error}"),
                );
            }
        })?;
        self.events.normal(
            cron_job,
            "SuccessfulCreate",
            format!("Created job {}", job.name()),
        );
        // By the next pass, a short time to live may have removed the Job.
        let mut status = plan.status.clone();
        status
            .active
            .retain(|active| plan.replace.iter().all(|job| job.uid() != active.uid));
        plan::activate(&mut status, &job);
        self.status
            .update(cron_job, |stored| stored.clone_from(&status))
            .await
            .map(drop)
    }

    async fn delete(&self, cron_job: &CronJob, job: &Job) -> Result<(), ApiError> {
        // Left to itself, a Job orphans its pods.
        let mut options = DeleteOptions::default();
        options.propagation = Some(Propagation::Background);
        let result = self.jobs.delete_with(job, options).await;
        match &result {
            Ok(()) => self.events.normal(
                cron_job,
                "SuccessfulDelete",
                format!("Deleted job {}", job.name()),
            ),
            Err(error) => {
                self.events
                    .warning(cron_job, "FailedDelete", format!("Deleted job: {error}"))
            }
        }
        result
    }
}
