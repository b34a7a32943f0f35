//! The rules of CronJobs.

use serde_json::Value;
use trimtab::resource::ViolationKind;

use crate::cron;
use crate::rules::edit::Json;
use crate::rules::field::{Field, NOT_NEGATIVE};
use crate::rules::plain::Rules;

pub(crate) const CRON_JOB: Rules = Rules {
    defaults: |cron_job| cron_job.within("spec", defaults),
    check: |cron_job| check(cron_job.get("spec")),
    check_create: |cron_job| name(cron_job.get("metadata").get("name")),
    ..Rules::with_generations("cronjob")
};

fn defaults(spec: &mut Value) {
    spec.fill("concurrencyPolicy", "Allow");
    spec.fill("suspend", false);
    spec.fill("successfulJobsHistoryLimit", 3);
    spec.fill("failedJobsHistoryLimit", 1);
    spec.within("jobTemplate", |job| {
        job.within("spec", super::template_defaults)
    });
}

/// A job's name is 11 characters longer, and must fit in a label.
fn name(name: Field) {
    name.must(
        name.text().len() <= 52,
        "must be no more than 52 characters",
    );
}

fn check(spec: Field) {
    schedule(spec.get("schedule"));
    let zone = spec.get("timeZone");
    zone.must(cron::zone(zone.text()).is_some(), "unknown time zone");
    spec.get("concurrencyPolicy")
        .one_of(&["Allow", "Forbid", "Replace"]);
    for name in [
        "startingDeadlineSeconds",
        "successfulJobsHistoryLimit",
        "failedJobsHistoryLimit",
    ] {
        spec.get(name).in_range(NOT_NEGATIVE);
    }
    job(spec.get("jobTemplate").get("spec"));
}

fn schedule(schedule: Field) {
    if schedule.needed().is_empty() {
        return;
    }
    if let Err(why) = cron::parse(cron::split_zone(schedule.text()).1) {
        schedule.invalid(why);
    }
    // It leaves out the value, so that a stored schedule with a zone can still be changed.
    if schedule.text().contains("TZ") {
        schedule.report(
            ViolationKind::Invalid,
            "cannot use TZ or CRON_TZ in schedule, use timeZone field instead",
        );
    }
}

fn job(spec: Field) {
    super::spec::check(spec);
    spec.get("selector")
        .must(false, "`selector` will be auto-generated");
    if spec.value["manualSelector"] == true {
        spec.get("manualSelector").one_of(&["nil", "false"]);
    }
}
