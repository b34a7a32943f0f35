//! The conditions of a Job.

use trimtab::Time;
use trimtab_api::{ConditionStatus, Job, JobCondition, JobStatus};

pub(super) const SUSPENDED: &str = "Suspended";
pub(super) const SUCCESS_CRITERIA_MET: &str = "SuccessCriteriaMet";
pub(super) const FAILURE_TARGET: &str = "FailureTarget";
pub(crate) const COMPLETE: &str = "Complete";
pub(super) const FAILED: &str = "Failed";

pub(super) fn holding<'a>(status: &'a JobStatus, type_: &str) -> Option<&'a JobCondition> {
    status
        .condition(type_)
        .filter(|condition| condition.status == ConditionStatus::True)
}

/// `Complete` or `Failed`, once it has finished.
pub(crate) fn end_of(job: &Job) -> Option<&JobCondition> {
    holding(&job.status, COMPLETE).or_else(|| holding(&job.status, FAILED))
}

/// Changes nothing if the condition has this status already.
pub(super) fn set(
    status: &mut JobStatus,
    type_: &str,
    holds: bool,
    reason: &str,
    message: &str,
    now: Time,
) {
    let new = JobCondition {
        type_: type_.to_owned(),
        status: if holds {
            ConditionStatus::True
        } else {
            ConditionStatus::False
        },
        last_probe_time: Some(now.whole_seconds()),
        last_transition_time: Some(now.whole_seconds()),
        reason: reason.to_owned(),
        message: message.to_owned(),
        ..JobCondition::default()
    };
    match status.conditions.iter_mut().find(|old| old.type_ == type_) {
        Some(old) if old.status == new.status => {}
        Some(old) => *old = new,
        None => status.conditions.push(new),
    }
}
