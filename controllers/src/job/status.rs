//! What a Job reports.
//!
//! A pod is counted in three steps, so that no crash loses it or counts it twice: its uid enters
//! `uncountedTerminatedPods`, it loses the tracking finalizer, and its uid becomes a count.

use std::collections::BTreeSet;

use trimtab::{Object, Time};
use trimtab_api::{Job, JobStatus, Pod, PodPhase};

use super::conditions::{self, COMPLETE, FAILED, FAILURE_TARGET, SUCCESS_CRITERIA_MET, SUSPENDED};
use super::failure_policy::{Consequence, consequence, has_failed};
use super::pods::is_tracked;
use super::tally::Tally;
use super::verdict::Verdict;
use crate::workloads::number;

pub(super) fn is_suspended(job: &Job) -> bool {
    job.spec.suspend == Some(true)
}

/// A Job that is resumed starts anew, so that its deadline does too.
pub(super) fn start_time(job: &Job, now: Time) -> Option<Time> {
    let is_resumed = conditions::holding(&job.status, SUSPENDED).is_some();
    match job.status.start_time {
        earlier if is_suspended(job) => earlier,
        Some(earlier) if !is_resumed => Some(earlier),
        _ => Some(now.whole_seconds()),
    }
}

/// `leaving` are the pods that are about to lose their finalizer, and may count.
pub(super) fn report<'a>(
    tally: &Tally<'_>,
    verdict: Option<&Verdict>,
    leaving: impl Iterator<Item = &'a Pod>,
    now: Time,
) -> JobStatus {
    let job = tally.job;
    let mut status = job.status.clone();
    status.start_time = start_time(job, now);
    status.active = number(tally.active.len());
    status.ready = Some(number(
        tally.active.iter().filter(|pod| pod.is_ready()).count(),
    ));
    status.terminating = Some(number(tally.terminating.len()));

    let tracked: BTreeSet<_> = tally
        .pods
        .iter()
        .filter(|pod| is_tracked(pod))
        .map(|pod| pod.uid())
        .collect();
    let uncounted = status.uncounted_terminated_pods.get_or_insert_default();
    for (uids, count) in [
        (&mut uncounted.succeeded, &mut status.succeeded),
        (&mut uncounted.failed, &mut status.failed),
    ] {
        let before = uids.len();
        uids.retain(|uid| tracked.contains(uid.as_str()));
        *count = count.saturating_add(number(before - uids.len()));
    }
    // The pods that a failed Job stops have failed too.
    let is_failing = verdict.is_some_and(|verdict| !verdict.is_success);
    for pod in leaving.filter(|pod| tally.is_new(pod)) {
        if pod.status.phase == PodPhase::Succeeded {
            // An index needs no uid to be counted only once.
            uncounted
                .succeeded
                .extend(tally.indexes.is_none().then(|| pod.uid().to_owned()));
        } else if (is_failing || has_failed(job, pod))
            && consequence(job, pod) != Consequence::Ignore
        {
            uncounted.failed.push(pod.uid().to_owned());
        }
    }
    if tally.indexes.is_some() {
        status.succeeded = number(tally.succeeded);
        status.completed_indexes = tally.completed_indexes.to_string();
        status.failed_indexes = tally
            .has_limit_per_index()
            .then(|| tally.failed_indexes.to_string());
    }

    if !is_suspended(job) && conditions::holding(&status, SUSPENDED).is_some() {
        conditions::set(
            &mut status,
            SUSPENDED,
            false,
            "JobResumed",
            "Job resumed",
            now,
        );
    }
    match verdict {
        Some(verdict) => {
            let is_over =
                tracked.is_empty() && tally.active.is_empty() && tally.terminating.is_empty();
            conclude(&mut status, verdict, is_over, now);
        }
        None if is_suspended(job) && tally.active.is_empty() => conditions::set(
            &mut status,
            SUSPENDED,
            true,
            "JobSuspended",
            "Job suspended",
            now,
        ),
        None => {}
    }
    status
}

fn conclude(status: &mut JobStatus, verdict: &Verdict, is_over: bool, now: Time) {
    let (target, end) = if verdict.is_success {
        (SUCCESS_CRITERIA_MET, COMPLETE)
    } else {
        (FAILURE_TARGET, FAILED)
    };
    conditions::set(status, target, true, &verdict.reason, &verdict.message, now);
    if is_over {
        conditions::set(status, end, true, &verdict.reason, &verdict.message, now);
        // A finished Job must have a start, and may not end before it.
        let start = *status.start_time.get_or_insert(now.whole_seconds());
        status.completion_time = verdict.is_success.then(|| now.whole_seconds().max(start));
    }
}
