use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use trimtab::prelude::*;
use trimtab::testing::{Failure, Simulation, State};
use trimtab_api::{CronJob, Job, Pod};

use super::plan::{Note, SCHEDULED, plan};
use super::schedule::{Due, latest};
use crate::job::end_of;
use crate::workloads::fixtures::*;

const MINUTE: Duration = Duration::from_secs(60);

fn backup(scheduler: &str, spec: Value) -> Value {
    let template = merged(
        template("backup"),
        json!({"spec": {"restartPolicy": "Never", "schedulerName": scheduler}}),
    );
    let base = json!({"schedule": "* * * * *", "jobTemplate": {"spec": {"template": template}}});
    json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "backup"}, "spec": merged(base, spec)})
}

fn planned(spec: Value) -> CronJob {
    unchecked(backup(BY_HAND, spec))
}

fn time(text: &str) -> Time {
    text.parse().unwrap()
}

/// The Job of the run in the first minute.
fn first_run(cron_job: &CronJob) -> Job {
    let mut job = plan(cron_job, &[], at(60)).start.unwrap();
    job.metadata.uid = "first".into();
    job
}

#[test]
fn only_the_latest_missed_run_is_due_however_many_there_are() {
    let now = time("2030-07-03T12:34:56Z");
    for (schedule, zone, after, due, missed_many) in [
        ("* * * * *", "Etc/UTC", at(0), "2030-07-03T12:34:00Z", true),
        (
            "0 9 * * MON",
            "Europe/Paris",
            at(0),
            "2030-07-01T07:00:00Z",
            true,
        ),
        (
            "0 9 * * *",
            "Asia/Tokyo",
            time("2030-06-30T00:00:00Z"),
            "2030-07-03T00:00:00Z",
            false,
        ),
    ] {
        let spec = planned(json!({"schedule": schedule, "timeZone": zone})).spec;
        assert_eq!(
            latest(&spec, after, now),
            Some(Due {
                time: time(due),
                missed_many
            })
        );
        assert_eq!(latest(&spec, time(due), now), None);
    }
}

#[test]
fn a_run_is_left_out_after_its_starting_deadline() {
    let cron_job = planned(json!({"startingDeadlineSeconds": 10}));
    assert_eq!(
        plan(&cron_job, &[], at(125)).start.unwrap().name(),
        "backup-2"
    );
    let late = plan(&cron_job, &[], at(135));
    assert_eq!((late.start, late.next_run), (None, Some(at(180))));
}

#[test]
fn a_job_that_the_status_missed_still_counts_for_the_concurrency_policy() {
    for (policy, starts, replaces) in [
        ("Allow", true, 0),
        ("Forbid", false, 0),
        ("Replace", true, 1),
    ] {
        let cron_job = planned(json!({"concurrencyPolicy": policy}));
        let plan = plan(&cron_job, &[Arc::new(first_run(&cron_job))], at(120));
        assert_eq!(
            (plan.start.is_some(), plan.replace.len()),
            (starts, replaces)
        );
        assert_eq!(
            (plan.status.active.len(), plan.status.last_schedule_time),
            (1, Some(at(60)))
        );
    }
}

#[test]
fn a_job_that_was_made_by_hand_holds_up_no_run() {
    let cron_job = planned(json!({"concurrencyPolicy": "Forbid"}));
    let mut job = first_run(&cron_job);
    job.metadata.annotations.clear();
    let plan = plan(&cron_job, &[Arc::new(job)], at(120));
    assert!(plan.start.is_some() && plan.status.active.is_empty());
}

#[test]
fn a_schedule_without_a_next_time_is_reported() {
    for (spec, expected) in [
        (json!({"schedule": "never"}), "InvalidSchedule"),
        (json!({"schedule": "0 0 31 2 *"}), "InvalidSchedule"),
        (json!({"timeZone": "Nowhere"}), "UnknownTimeZone"),
    ] {
        let plan = plan(&planned(spec), &[], at(120));
        assert!(matches!(plan.notes[..], [Note::Warning(reason, _)] if reason == expected));
        assert!(plan.start.is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn jobs_run_on_time_and_the_history_is_limited() -> Result<()> {
    let cluster = cluster(1).await;
    cluster
        .apply(backup(
            "default-scheduler",
            json!({"successfulJobsHistoryLimit": 2}),
        ))
        .await?;
    cluster.settle().await?;
    assert!(all::<Job>(&cluster).await.is_empty());
    cluster.advance(4 * MINUTE + MINUTE / 2).await;
    let jobs = all::<Job>(&cluster).await;
    assert_eq!(names(&jobs), ["backup-31557603", "backup-31557604"]);
    assert_eq!(jobs[1].annotation(SCHEDULED), Some("2030-01-01T00:04:00Z"));
    assert_eq!(all::<Pod>(&cluster).await.len(), 2);
    let status = &cluster.get::<CronJob>("backup").await?.status;
    assert_eq!(
        [status.last_schedule_time, status.last_successful_time],
        [Some(time("2030-01-01T00:04:00Z")); 2]
    );
    assert!(status.active.is_empty());

    edit(&cluster, "backup", |it: &mut CronJob| {
        it.spec.suspend = true
    })
    .await;
    cluster.advance(10 * MINUTE).await;
    edit(&cluster, "backup", |it: &mut CronJob| {
        it.spec.suspend = false
    })
    .await;
    cluster.settle().await?;
    assert_eq!(
        names(&all::<Job>(&cluster).await),
        ["backup-31557604", "backup-31557614"]
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_forbidden_run_starts_when_the_one_before_ends() -> Result<()> {
    let cluster = cluster(0).await;
    cluster
        .apply(backup(BY_HAND, json!({"concurrencyPolicy": "Forbid"})))
        .await?;
    cluster.advance(3 * MINUTE + MINUTE / 2).await;
    finish(&cluster, &all::<Pod>(&cluster).await[0], 0).await;
    assert_eq!(
        names(&all::<Job>(&cluster).await),
        ["backup-31557601", "backup-31557603"]
    );
    assert_eq!(
        messages(&cluster, "SawCompletedJob").await,
        ["Saw completed job: backup-31557601, condition: Complete"]
    );
    Ok(())
}

/// No two Jobs are active together, and no run is made twice.
fn runs_one_at_a_time() -> impl FnMut(&State) -> Result<(), String> + Clone {
    let mut runs = BTreeMap::new();
    move |state| {
        let jobs = state.list::<Job>();
        let active = jobs
            .iter()
            .filter(|job| end_of(job).is_none() && !job.metadata.is_deleting());
        ensure(
            active.count() <= 1,
            format!("{:?} are active", names(&jobs)),
        )?;
        jobs.iter().try_for_each(|job| {
            let first: &String = runs
                .entry(job.name().to_owned())
                .or_insert_with(|| job.uid().to_owned());
            ensure(first == job.uid(), format!("{} runs again", job.name()))
        })
    }
}

#[test]
fn no_run_overlaps_or_repeats_under_faults() -> Result<(), Failure> {
    for (scheduler, policy) in [(BY_HAND, "Replace"), ("default-scheduler", "Forbid")] {
        Simulation::new(app(1))
            .apply(backup(
                scheduler,
                json!({"concurrencyPolicy": policy, "successfulJobsHistoryLimit": 0}),
            ))
            .advance(2 * MINUTE + MINUTE / 2)
            .invariant("one at a time", runs_one_at_a_time())
            .seeds(8)
            .run()?;
    }
    Ok(())
}
