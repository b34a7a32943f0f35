//! The kind that starts jobs on a schedule.

use trimtab::{ObjectMeta, Resource, Time};

use super::declare::{is_unset, parts, words};
use super::{Job, JobSpec, ObjectReference, PodTemplateSpec};
use crate::columns::{job, workload as cell};
use crate::rules;

/// Makes a Job at each time of a schedule.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "batch", version = "v1", builtin)]
#[resource(short = "cj", category = "all")]
#[resource(hooks = rules::CRON_JOB)]
#[resource(column(name = "Schedule", with = |it| &it.spec.schedule))]
#[resource(column(name = "Timezone", with = |it| it.spec.time_zone.as_deref().unwrap_or("<none>")))]
#[resource(column(name = "Suspend", with = |it| if it.spec.suspend { "True" } else { "False" }))]
#[resource(column(name = "Active", with = |it| it.status.active.len(), type = "integer"))]
#[resource(column(name = "Last Schedule", with = job::last_schedule))]
#[resource(column(name = "Containers", with = |it| cell::containers(&it.spec.job_template.spec.template), wide))]
#[resource(column(name = "Images", with = |it| cell::images(&it.spec.job_template.spec.template), wide))]
#[resource(column(name = "Selector", with = |_| "<none>", wide))]
pub struct CronJob {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// What runs, and when.
    #[serde(default)]
    pub spec: CronJobSpec,
    /// What runs now, and what ran last.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub status: CronJobStatus,
}

parts! {
    /// What a CronJob runs, and when.
    pub struct CronJobSpec as "batch.CronJobSpec" {
        /// Minute, hour, day of the month, month and day of the week; or a word such as `@daily`.
        schedule: String,
        /// The zone of the schedule, such as `Europe/Paris`; UTC by default.
        time_zone: Option<String>,
        /// What its jobs are made from.
        job_template: JobTemplateSpec,
        /// A run that is later than this is left out.
        starting_deadline_seconds: Option<i64>,
        /// What happens if the last job still runs.
        concurrency_policy: ConcurrencyPolicy = ConcurrencyPolicy::Allow,
        /// While it is true, no job is made.
        suspend: bool = false,
        /// How many jobs that succeeded are kept.
        successful_jobs_history_limit: i32 = 3,
        /// How many jobs that failed are kept.
        failed_jobs_history_limit: i32 = 1,
    }

    /// What jobs are made from.
    pub struct JobTemplateSpec as "batch.JobTemplateSpec" {
        /// Their labels and annotations.
        metadata: ObjectMeta,
        /// Their spec.
        spec: JobSpec,
    }

    /// What a CronJob runs now, and what it ran last.
    pub struct CronJobStatus as "batch.CronJobStatus" {
        /// Its jobs that have not ended.
        active: Vec<ObjectReference>,
        /// The scheduled time of its last job.
        last_schedule_time: Option<Time>,
        /// When one of its jobs last succeeded.
        last_successful_time: Option<Time>,
    }
}

words! {
    /// What a CronJob does if its last job still runs.
    pub enum ConcurrencyPolicy {
        /// It starts the next beside it.
        #[default]
        Allow = "Allow",
        /// It starts none.
        Forbid = "Forbid",
        /// It deletes that one, and starts the next.
        Replace = "Replace",
    }
}

impl CronJob {
    /// One whose jobs are as [`Job::new`] makes them.
    pub fn new(
        name: impl Into<String>,
        schedule: impl Into<String>,
        template: PodTemplateSpec,
    ) -> Self {
        let job_template = JobTemplateSpec {
            spec: Job::new("", template).spec,
            ..Default::default()
        };
        let spec = CronJobSpec {
            schedule: schedule.into(),
            job_template,
            ..Default::default()
        };
        Self {
            metadata: ObjectMeta::named(name),
            spec,
            ..Self::default()
        }
    }
}

impl CronJobSpec {
    /// The first scheduled time that is later than `after`.
    ///
    /// It is `None` if the schedule or the zone cannot be read, or if there is no such time within
    /// five years. A time that the clocks skip is left out, and one that they repeat comes twice.
    ///
    /// ```
    /// let spec = trimtab_api::CronJobSpec {
    ///     schedule: "30 9 * * MON".into(),
    ///     time_zone: Some("Europe/Paris".into()),
    ///     ..Default::default()
    /// };
    /// let next = spec.next_run("2030-01-01T00:00:00Z".parse().unwrap());
    /// assert_eq!(next.unwrap().to_string(), "2030-01-07T08:30:00Z");
    /// ```
    pub fn next_run(&self, after: Time) -> Option<Time> {
        crate::cron::next_run(&self.schedule, self.time_zone.as_deref(), after)
    }
}
