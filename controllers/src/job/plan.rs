//! What a Job does next.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use trimtab::{Meta, Object, Time};
use trimtab_api::{Job, JobStatus, Pod, PodPhase};

use super::backoff::{self, Failures, Wait};
use super::failure_policy::{awaits_end, has_failed};
use super::pods::{self, is_tracked};
use super::status::{self, is_suspended};
use super::tally::Tally;
use super::verdict::verdict;
use crate::workloads::{BURST, amount, seconds};

/// The writes, in the order in which they must be made.
#[derive(Debug, Default)]
pub(super) struct Plan {
    pub(super) status: JobStatus,
    /// They lose the tracking finalizer.
    pub(super) release: Vec<Arc<Pod>>,
    /// They lose it and are then deleted, so that the deletion is no failure.
    pub(super) discard: Vec<Arc<Pod>>,
    /// They get it: adopted pods, and those whose discarding was cut short.
    pub(super) track: Vec<Arc<Pod>>,
    pub(super) create: Vec<Pod>,
    /// What keeps it from creating more.
    pub(super) backoff: Option<Wait>,
    /// How long until `activeDeadlineSeconds` are over.
    pub(super) deadline: Option<Duration>,
}

/// `pods` leaves out those that have ended and been counted. New failures enter `failures`.
pub(super) fn plan(job: &Job, pods: &[Arc<Pod>], failures: &mut Failures, now: Time) -> Plan {
    let tally = Tally::new(job, pods);
    failures.record(
        tally.newly_failed.iter().copied(),
        tally.newly_succeeded.iter().copied(),
        now,
    );
    let allowed = job
        .spec
        .active_deadline_seconds
        .filter(|_| !is_suspended(job));
    let deadline = status::start_time(job, now)
        .zip(allowed)
        .map(|(start, allowed)| start + seconds(allowed));
    let verdict = verdict(&tally, deadline, now);

    let mut plan = Plan::default();
    let tracked = pods.iter().filter(|pod| is_tracked(pod));
    if job.metadata.is_deleting() {
        plan.release.extend(tracked.take(BURST).cloned());
    } else if verdict.is_some() {
        plan.release
            .extend(tracked.filter(|pod| !pod.is_active()).take(BURST).cloned());
        plan.discard
            .extend(tally.active.iter().copied().take(BURST).cloned());
    } else {
        plan.release.extend(
            tracked
                .filter(|pod| is_done_with(&tally, pod))
                .take(BURST)
                .cloned(),
        );
        plan.deadline = deadline.map(|deadline| deadline.since(now));
        run(&tally, failures, now, &mut plan);
    }
    let stopped = plan.discard.iter().filter(|_| verdict.is_some());
    let leaving = plan.release.iter().chain(stopped).map(|pod| &**pod);
    plan.status = status::report(&tally, verdict.as_ref(), leaving, now);
    plan
}

fn is_done_with(tally: &Tally<'_>, pod: &Pod) -> bool {
    let held = tally.index_of(pod).and_then(|index| tally.held.get(&index));
    (pod.status.phase == PodPhase::Succeeded || has_failed(tally.job, pod))
        && held.is_none_or(|held| held.uid() != pod.uid())
}

/// Brings the active pods to their number.
fn run(tally: &Tally<'_>, failures: &Failures, now: Time, plan: &mut Plan) {
    let wanted = wanted(tally);
    plan.discard = surplus(tally, wanted);
    if !plan.discard.is_empty() {
        return;
    }
    let untracked = tally
        .pods
        .iter()
        .filter(|pod| !is_tracked(pod) && !pod.metadata.is_deleting());
    plan.track.extend(untracked.cloned());
    let mut placed = tally.active.clone();
    if awaits_end(tally.job) {
        placed.extend(&tally.terminating);
    }
    let missing = wanted.saturating_sub(placed.len());
    // An adopted pod may have succeeded, which shows only once it is tracked.
    if missing == 0 || !plan.track.is_empty() {
        return;
    }
    plan.backoff = failures.wait(now).filter(|_| !tally.has_limit_per_index());
    match tally.indexes {
        _ if plan.backoff.is_some() => {}
        None => plan.create = vec![pods::new_pod(tally.job); missing.min(BURST)],
        Some(indexes) => {
            let mut taken = tally.completed_indexes.clone().union(&tally.failed_indexes);
            for index in placed.iter().filter_map(|pod| tally.index_of(pod)) {
                taken.insert(index);
            }
            let pending = taken.absent().take_while(|index| *index < indexes);
            start_indexes(tally, pending.take(missing), now, plan);
        }
    }
}

fn start_indexes(
    tally: &Tally<'_>,
    pending: impl Iterator<Item = usize>,
    now: Time,
    plan: &mut Plan,
) {
    for index in pending {
        let failures = tally.failures_of(index);
        let wait = tally
            .held
            .get(&index)
            .and_then(|pod| backoff::wait(failures.total(), backoff::end_time(pod), now));
        match wait {
            Some(wait) => plan.backoff = Some(plan.backoff.map_or(wait, |other| other.min(wait))),
            None if plan.create.len() == BURST => return,
            None => plan
                .create
                .push(pods::new_indexed_pod(tally.job, index, failures)),
        }
    }
}

fn wanted(tally: &Tally<'_>) -> usize {
    let parallelism = amount(tally.job.spec.parallelism.unwrap_or(1));
    match tally.job.spec.completions {
        _ if is_suspended(tally.job) => 0,
        Some(completions) => amount(completions)
            .saturating_sub(tally.succeeded)
            .min(parallelism),
        None if tally.succeeded > 0 => tally.active.len(),
        None => parallelism,
    }
}

/// The pods that have no index to themselves, and then those that have come least far.
fn surplus(tally: &Tally<'_>, wanted: usize) -> Vec<Arc<Pod>> {
    let mut kept = tally.active.clone();
    kept.sort_by_key(|pod| {
        let progress = (
            !pod.spec.node_name.is_empty(),
            pod.status.phase == PodPhase::Running,
            pod.is_ready(),
        );
        Reverse((
            is_tracked(pod),
            progress,
            Reverse(pod.metadata.creation_timestamp),
        ))
    });
    let (mut seen, mut surplus) = (BTreeSet::new(), Vec::new());
    if tally.indexes.is_some() {
        let is_open = |index| {
            !tally.completed_indexes.contains(index) && !tally.failed_indexes.contains(index)
        };
        (kept, surplus) = kept.into_iter().partition(|pod| {
            tally
                .index_of(pod)
                .is_some_and(|index| is_open(index) && seen.insert(index))
        });
    }
    surplus.extend(kept.into_iter().skip(wanted).rev());
    surplus.into_iter().take(BURST).cloned().collect()
}
