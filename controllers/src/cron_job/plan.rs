//! What a CronJob does next, and what it reports.

use std::sync::Arc;

use serde_json::json;
use trimtab::{Meta, Object, ObjectMeta, Time};
use trimtab_api::{ConcurrencyPolicy, CronJob, CronJobStatus, Job, ObjectReference};

use super::schedule;
use crate::job::{COMPLETE, end_of};
use crate::workloads::templates::{part, stem};
use crate::workloads::{amount, seconds};

/// On a Job: the time of the run that it is.
pub(super) const SCHEDULED: &str = "batch.kubernetes.io/cronjob-scheduled-timestamp";
/// With the minute after it, the name of a Job is still a label.
const MAX_STEM: usize = 52;

/// An event, by its reason and message.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Note {
    Normal(&'static str, String),
    Warning(&'static str, String),
}

/// The writes, in the order in which they must be made.
#[derive(Debug, Default)]
pub(super) struct Plan {
    pub(super) status: CronJobStatus,
    /// Finished Jobs beyond the history limits.
    pub(super) expire: Vec<Arc<Job>>,
    /// Jobs that give way to the new one.
    pub(super) replace: Vec<Arc<Job>>,
    pub(super) start: Option<Job>,
    pub(super) next_run: Option<Time>,
    pub(super) notes: Vec<Note>,
}

fn scheduled_time(job: &Job) -> Option<Time> {
    job.annotation(SCHEDULED)?.parse().ok()
}

/// Enters a Job that has not finished.
pub(super) fn activate(status: &mut CronJobStatus, job: &Job) {
    status.last_schedule_time = status.last_schedule_time.max(scheduled_time(job));
    if status.active.iter().all(|active| active.uid != job.uid()) {
        let reference: ObjectReference = part(json!({
            "apiVersion": "batch/v1", "kind": "Job", "namespace": job.namespace(), "name": job.name(),
            "uid": job.uid(), "resourceVersion": job.metadata.resource_version,
        }));
        status.active.push(reference);
    }
}

/// `jobs` are those that it controls.
pub(super) fn plan(cron_job: &CronJob, jobs: &[Arc<Job>], now: Time) -> Plan {
    let mut plan = Plan {
        status: cron_job.status.clone(),
        ..Plan::default()
    };
    report(jobs, &mut plan);
    if cron_job.metadata.is_deleting() {
        return plan;
    }
    let spec = &cron_job.spec;
    for (is_success, limit) in [
        (true, spec.successful_jobs_history_limit),
        (false, spec.failed_jobs_history_limit),
    ] {
        let ended_so = |job: &&Arc<Job>| {
            !job.metadata.is_deleting()
                && end_of(job).is_some_and(|end| (end.type_ == COMPLETE) == is_success)
        };
        let mut history: Vec<_> = jobs.iter().filter(ended_so).collect();
        history.sort_by_key(|&job| {
            (
                job.status.start_time.is_none(),
                job.status.start_time,
                job.name(),
            )
        });
        history.truncate(history.len().saturating_sub(amount(limit)));
        plan.expire.extend(history.into_iter().cloned());
    }
    if !spec.suspend {
        run(cron_job, jobs, now, &mut plan);
    }
    plan
}

/// The Jobs themselves tell which runs were made, so a crash before the status loses none.
fn report(jobs: &[Arc<Job>], plan: &mut Plan) {
    let Plan { status, notes, .. } = plan;
    status.active.retain(|active| {
        match jobs
            .iter()
            .find(|job| job.uid() == active.uid)
            .map(|job| end_of(job))
        {
            Some(None) => true,
            Some(Some(end)) => {
                notes.push(Note::Normal(
                    "SawCompletedJob",
                    format!(
                        "Saw completed job: {}, condition: {}",
                        active.name, end.type_
                    ),
                ));
                false
            }
            None => {
                notes.push(Note::Normal(
                    "MissingJob",
                    format!("Active job went missing: {}", active.name),
                ));
                false
            }
        }
    });
    for job in jobs {
        match end_of(job) {
            Some(end) => {
                status.last_schedule_time = status.last_schedule_time.max(scheduled_time(job));
                let success = job.status.completion_time.filter(|_| end.type_ == COMPLETE);
                status.last_successful_time = status.last_successful_time.max(success);
            }
            None if job.metadata.is_deleting() => {}
            None if scheduled_time(job).is_some() => activate(status, job),
            None if status.active.iter().any(|active| active.uid == job.uid()) => {}
            // Such as one from `kubectl create job --from`.
            None => notes.push(Note::Warning(
                "UnexpectedJob",
                format!(
                    "Saw a job that the controller did not create or forgot: {}",
                    job.name()
                ),
            )),
        }
    }
}

/// Starts the latest run that is due. Those before it are never made up for.
fn run(cron_job: &CronJob, jobs: &[Arc<Job>], now: Time, plan: &mut Plan) {
    let spec = &cron_job.spec;
    let last = plan
        .status
        .last_schedule_time
        .or(cron_job.metadata.creation_timestamp)
        .unwrap_or(now);
    let too_late = spec
        .starting_deadline_seconds
        .map(|deadline| now - seconds(deadline));
    let due = schedule::latest(
        spec,
        too_late.map_or(last, |too_late| too_late.max(last)),
        now,
    );
    // `@every` counts from the last run, whenever the pass is.
    let from_last = spec.next_run(due.as_ref().map_or(last, |due| due.time));
    plan.next_run = from_last
        .filter(|next| *next > now)
        .or_else(|| spec.next_run(now));
    if plan.next_run.is_none() {
        plan.notes.push(if schedule::has_unknown_zone(spec) {
            Note::Warning(
                "UnknownTimeZone",
                format!(
                    "invalid timeZone: {:?}",
                    spec.time_zone.as_deref().unwrap_or_default()
                ),
            )
        } else {
            Note::Warning(
                "InvalidSchedule",
                format!("invalid schedule: {} : it has no next time", spec.schedule),
            )
        });
    }
    let Some(due) = due else {
        return;
    };
    if due.missed_many {
        let message = "too many missed start times. Set or decrease .spec.startingDeadlineSeconds or check clock skew";
        plan.notes
            .push(Note::Warning("TooManyMissedTimes", message.to_owned()));
    }
    let active = &plan.status.active;
    match spec.concurrency_policy {
        ConcurrencyPolicy::Forbid if !active.is_empty() => {
            let message = "Not starting job because prior execution is running and concurrency policy is Forbid";
            return plan
                .notes
                .push(Note::Normal("JobAlreadyActive", message.to_owned()));
        }
        ConcurrencyPolicy::Replace => {
            let is_active = |job: &&Arc<Job>| active.iter().any(|active| active.uid == job.uid());
            plan.replace = jobs.iter().filter(is_active).cloned().collect();
        }
        _ => {}
    }
    plan.start = Some(new_job(cron_job, due.time));
}

/// Its name follows from the time, so it is made only once.
fn new_job(cron_job: &CronJob, time: Time) -> Job {
    let template = &cron_job.spec.job_template;
    let name = format!(
        "{}-{}",
        stem(cron_job.name(), MAX_STEM),
        time.unix_micros() / 60_000_000
    );
    let mut metadata = ObjectMeta::named(name).in_namespace(cron_job.namespace());
    metadata.labels.clone_from(&template.metadata.labels);
    metadata
        .annotations
        .clone_from(&template.metadata.annotations);
    metadata
        .annotations
        .insert(SCHEDULED.to_owned(), time.to_string());
    Job {
        metadata,
        spec: template.spec.clone(),
        ..Job::default()
    }
}
