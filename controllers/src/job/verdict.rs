//! Whether a Job has succeeded or failed. It finishes later, once its pods have ended.

use trimtab::Time;
use trimtab_api::{JobCondition, RestartPolicy, SuccessPolicyRule};

use super::conditions::{FAILURE_TARGET, SUCCESS_CRITERIA_MET, holding};
use super::failure_policy::{Consequence, consequence};
use super::indexes::Indexes;
use super::tally::Tally;
use crate::workloads::amount;

const DEFAULT_BACKOFF_LIMIT: usize = 6;

#[derive(Debug)]
pub(super) struct Verdict {
    pub(super) is_success: bool,
    pub(super) reason: String,
    pub(super) message: String,
}

impl Verdict {
    fn new(is_success: bool, reason: &str, message: &str) -> Self {
        Self {
            is_success,
            reason: reason.to_owned(),
            message: message.to_owned(),
        }
    }
}

/// An earlier verdict stands, and a failure comes before a success.
pub(super) fn verdict(tally: &Tally<'_>, deadline: Option<Time>, now: Time) -> Option<Verdict> {
    let earlier = |type_, is_success| {
        let JobCondition {
            reason, message, ..
        } = holding(&tally.job.status, type_)?;
        Some(Verdict::new(is_success, reason, message))
    };
    earlier(SUCCESS_CRITERIA_MET, true)
        .or_else(|| earlier(FAILURE_TARGET, false))
        .or_else(|| failure(tally, deadline.is_some_and(|deadline| deadline <= now)))
        .or_else(|| success(tally))
}

fn failure(tally: &Tally<'_>, is_late: bool) -> Option<Verdict> {
    for pod in &tally.newly_failed {
        if let Consequence::FailJob(message) = consequence(tally.job, pod) {
            return Some(Verdict::new(false, "PodFailurePolicy", &message));
        }
    }
    let failed_indexes = tally.failed_indexes.count();
    let (reason, message) = if exceeds_backoff_limit(tally) {
        (
            "BackoffLimitExceeded",
            "Job has reached the specified backoff limit",
        )
    } else if is_late {
        (
            "DeadlineExceeded",
            "Job was active longer than specified deadline",
        )
    } else if tally
        .job
        .spec
        .max_failed_indexes
        .is_some_and(|most| failed_indexes > amount(most))
    {
        (
            "MaxFailedIndexesExceeded",
            "Job has exceeded the specified maximal number of failed indexes",
        )
    } else if failed_indexes > 0 && Some(failed_indexes + tally.succeeded) >= tally.indexes {
        ("FailedIndexes", "Job has failed indexes")
    } else {
        return None;
    };
    Some(Verdict::new(false, reason, message))
}

/// Under `OnFailure` the node tries again in place, so restarts count too.
fn exceeds_backoff_limit(tally: &Tally<'_>) -> bool {
    let spec = &tally.job.spec;
    let limit = match spec.backoff_limit {
        Some(limit) => amount(limit),
        None if tally.has_limit_per_index() => return false,
        None => DEFAULT_BACKOFF_LIMIT,
    };
    let restarts = || -> usize {
        let statuses = tally
            .active
            .iter()
            .chain(&tally.terminating)
            .map(|pod| &pod.status);
        let containers = statuses.flat_map(|it| {
            it.init_container_statuses
                .iter()
                .chain(&it.container_statuses)
        });
        containers
            .map(|container| amount(container.restart_count))
            .sum()
    };
    tally.failed > limit
        || (spec.template.spec.restart_policy == RestartPolicy::OnFailure
            && restarts() >= limit.max(1))
}

fn success(tally: &Tally<'_>) -> Option<Verdict> {
    let spec = &tally.job.spec;
    let mut rules = spec.success_policy.iter().flat_map(|policy| &policy.rules);
    if let Some(place) = rules.position(|rule| is_met(rule, tally)) {
        return Some(Verdict::new(
            true,
            "SuccessPolicy",
            &format!("Matched rules at index {place}"),
        ));
    }
    // Without `completions` the pods share their work, and one success says that none is left.
    let is_complete =
        tally.active.is_empty() && tally.succeeded >= spec.completions.map_or(1, amount);
    is_complete.then(|| {
        Verdict::new(
            true,
            "CompletionsReached",
            "Reached expected number of succeeded pods",
        )
    })
}

fn is_met(rule: &SuccessPolicyRule, tally: &Tally<'_>) -> bool {
    let (completed, needed) = (
        tally.completed_indexes.count(),
        rule.succeeded_count.map(amount),
    );
    let (have, needed) = match &rule.succeeded_indexes {
        None => (completed, needed),
        Some(text) => {
            let listed = Indexes::parse(text, tally.indexes.unwrap_or(0));
            let count = listed.count();
            let common = count + completed - listed.union(&tally.completed_indexes).count();
            (common, needed.or(Some(count)))
        }
    };
    needed.is_some_and(|needed| have >= needed.max(1))
}
