//! Deletes finished Jobs after their time to live.

use trimtab::prelude::*;
use trimtab::{DeleteOptions, Propagation};
use trimtab_api::Job;

use super::conditions::end_of;
use crate::workloads::seconds;

/// Deletes a Job `ttlSecondsAfterFinished` after its end.
#[derive(Controller)]
#[controller(resource = Job, name = "ttl-after-finished", only = expires, backoff(max = "60s"))]
pub(super) struct TtlAfterFinished {
    #[controller(verbs(delete))]
    jobs: Client<Job>,
}

fn expiry(job: &Job) -> Option<Time> {
    let ttl = job.spec.ttl_seconds_after_finished?;
    Some(end_of(job)?.last_transition_time? + seconds(ttl))
}

fn expires(job: &Job) -> bool {
    expiry(job).is_some()
}

impl Handle for TtlAfterFinished {
    async fn handle(&self, job: &Job) -> Result<Outcome> {
        let Some(left) = expiry(job).map(|expiry| expiry.since(Time::now())) else {
            return Ok(Outcome::done());
        };
        if !left.is_zero() {
            return Ok(Outcome::again_after(left));
        }
        let mut options = DeleteOptions::default();
        options.propagation = Some(Propagation::Foreground);
        // Its time to live may just have been lengthened.
        options.resource_version = Some(job.metadata.resource_version.clone());
        self.jobs.delete_with(job, options).await?;
        Ok(Outcome::done())
    }
}
