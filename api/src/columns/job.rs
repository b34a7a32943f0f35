//! The cells of jobs and cron jobs.

use serde_json::Value;
use trimtab::Time;
use trimtab::resource::kind::Column;
use trimtab::resource::table;

use crate::{ConditionStatus, CronJob, Job};

pub(crate) fn status(job: &Job) -> &'static str {
    let holds = |name: &&str| {
        job.status
            .condition(name)
            .is_some_and(|it| it.status == ConditionStatus::True)
    };
    let ended = ["Complete", "Failed"].into_iter().find(holds);
    ended
        .or(job.metadata.deletion_timestamp.map(|_| "Terminating"))
        .or(["Suspended", "FailureTarget", "SuccessCriteriaMet"]
            .into_iter()
            .find(holds))
        .unwrap_or("Running")
}

pub(crate) fn completions(job: &Job) -> String {
    let done = job.status.succeeded;
    match (job.spec.completions, job.spec.parallelism) {
        (Some(wanted), _) => format!("{done}/{wanted}"),
        (None, Some(parallelism @ 2..)) => format!("{done}/1 of {parallelism}"),
        (None, _) => format!("{done}/1"),
    }
}

pub(crate) fn duration(job: &Job) -> Value {
    match (job.status.start_time, job.status.completion_time) {
        (None, _) => "".into(),
        (Some(start), None) => age(start),
        (Some(start), Some(end)) => age(Time::now() - end.since(start)),
    }
}

pub(crate) fn last_schedule(cron_job: &CronJob) -> Value {
    cron_job
        .status
        .last_schedule_time
        .map_or("<none>".into(), age)
}

/// As a date column shows it. These cells are text, since they do not always hold a time.
fn age(time: Time) -> Value {
    let column = Column {
        name: String::new(),
        data_type: "date".to_owned(),
        wide: false,
        json_path: None,
        compute: Some(Value::clone),
        ..Column::default()
    };
    table::cell(&column, &time.to_micro_string().into())
}
