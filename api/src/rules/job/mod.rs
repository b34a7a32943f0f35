//! The rules of Jobs and CronJobs.

mod cron_job;
mod indexes;
mod policies;
mod selector;
mod spec;
mod status;
mod update;

use serde_json::Value;

pub(crate) use self::cron_job::CRON_JOB;
use super::edit::Json;
use super::field::Field;
use super::formats::{dns_label, label_value};
use super::plain::Rules;
use super::pod::default_template;
use super::workload::inherit_labels;

pub(crate) const JOB: Rules = Rules {
    defaults: |job| job.within("spec", defaults),
    prepare,
    check: |job| {
        selector::check(job.get("spec"));
        spec::check(job.get("spec"));
        host_names(job);
    },
    check_create: |job| selector::check_generated(job, None),
    check_update: update::check,
    check_status: status::check,
    ..Rules::with_generations("job")
};

fn is_indexed(spec: &Value) -> bool {
    spec["completionMode"] == "Indexed"
}

fn defaults(spec: &mut Value) {
    if spec["parallelism"].is_null() {
        spec.fill("completions", 1);
    }
    spec.fill("parallelism", 1);
    let is_per_index = !spec["backoffLimitPerIndex"].is_null();
    spec.fill("backoffLimit", if is_per_index { i32::MAX } else { 6 });
    spec.fill("completionMode", "NonIndexed");
    spec.fill("suspend", false);
    spec.fill("manualSelector", false);
    let has_policy = spec["podFailurePolicy"].is_object();
    spec.fill(
        "podReplacementPolicy",
        if has_policy {
            "Failed"
        } else {
            "TerminatingOrFailed"
        },
    );
    template_defaults(spec);
}

fn prepare(job: &mut Value, old: Option<&Value>) {
    let has_labels = job["spec"]["template"]["metadata"]["labels"].is_object();
    if old.is_none() {
        selector::generate(job);
    }
    // A name that is no label is refused in the template, and Kubernetes says so only there.
    if has_labels || label_value(job["metadata"]["name"].text()).is_ok() {
        inherit_labels(job);
    }
}

/// The defaults that the template in a CronJob gets too.
fn template_defaults(spec: &mut Value) {
    spec.within("template", default_template);
    spec.edit("podFailurePolicy", |policy| {
        let rules = policy.list_mut("rules").iter_mut();
        for pattern in rules.flat_map(|rule| rule.list_mut("onPodConditions")) {
            pattern.fill_text("status", "True");
        }
    });
}

/// The pods of an indexed job have its name and their index as their host name.
fn host_names(job: Field) {
    let (spec, metadata) = (job.get("spec"), job.get("metadata"));
    let count = spec.get("completions").number();
    if is_indexed(spec.value) && count > 0 {
        let longest = format!("{}-{}", metadata.get("name").text(), count - 1);
        if dns_label(&longest).is_err() {
            metadata.get("name").invalid(format_args!(
                "will not able to create pod with invalid DNS label: {longest}"
            ));
        }
    }
}
