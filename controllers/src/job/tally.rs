//! Where a Job stands: its status, and the pods that the status does not count yet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use trimtab::{Meta, Object};
use trimtab_api::{CompletionMode, Job, Pod, PodPhase};

use super::backoff::end_time;
use super::failure_policy::{Consequence, consequence, has_failed};
use super::indexes::Indexes;
use super::pods::{INDEX, IndexFailures, is_tracked};
use crate::workloads::amount;

pub(super) struct Tally<'a> {
    pub(super) job: &'a Job,
    pub(super) pods: &'a [Arc<Pod>],
    /// The number of indexes, for an indexed Job.
    pub(super) indexes: Option<usize>,
    pub(super) active: Vec<&'a Arc<Pod>>,
    pub(super) terminating: Vec<&'a Arc<Pod>>,
    /// The uids in `uncountedTerminatedPods`.
    pub(super) uncounted: BTreeSet<&'a str>,
    /// Pods whose end the status does not show.
    pub(super) newly_succeeded: Vec<&'a Pod>,
    pub(super) newly_failed: Vec<&'a Pod>,
    pub(super) succeeded: usize,
    pub(super) failed: usize,
    pub(super) completed_indexes: Indexes,
    pub(super) failed_indexes: Indexes,
    /// With `backoffLimitPerIndex`: the last failed pod of each index that awaits a new one. It
    /// stays tracked, as only it knows how often the index has failed.
    pub(super) held: BTreeMap<usize, &'a Pod>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(job: &'a Job, pods: &'a [Arc<Pod>]) -> Self {
        let is_indexed = job.spec.completion_mode == Some(CompletionMode::Indexed);
        let indexes = is_indexed.then(|| amount(job.spec.completions.unwrap_or(1)));
        let (status, limit) = (&job.status, indexes.unwrap_or(0));
        let uncounted = status.uncounted_terminated_pods.as_ref();
        let (succeeded, failed) =
            uncounted.map_or((&[][..], &[][..]), |it| (&it.succeeded[..], &it.failed[..]));
        let is_terminating =
            |pod: &&Arc<Pod>| pod.metadata.is_deleting() && !pod.status.phase.has_ended();
        let mut tally = Self {
            job,
            pods,
            indexes,
            active: pods.iter().filter(|pod| pod.is_active()).collect(),
            terminating: pods.iter().filter(is_terminating).collect(),
            uncounted: succeeded.iter().chain(failed).map(String::as_str).collect(),
            newly_succeeded: Vec::new(),
            newly_failed: Vec::new(),
            succeeded: amount(status.succeeded) + succeeded.len(),
            failed: amount(status.failed) + failed.len(),
            completed_indexes: Indexes::parse(&status.completed_indexes, limit),
            failed_indexes: Indexes::parse(
                status.failed_indexes.as_deref().unwrap_or_default(),
                limit,
            ),
            held: BTreeMap::new(),
        };
        tally.add_new_ends();
        if is_indexed {
            tally.add_indexes();
        }
        tally
    }

    /// `None` if it has none that the Job has.
    pub(super) fn index_of(&self, pod: &Pod) -> Option<usize> {
        let indexes = self.indexes?;
        pod.annotation(INDEX)?
            .parse()
            .ok()
            .filter(|index| *index < indexes)
    }

    /// Whether the end of this pod has yet to enter the status.
    pub(super) fn is_new(&self, pod: &Pod) -> bool {
        is_tracked(pod)
            && !self.uncounted.contains(pod.uid())
            && (self.indexes.is_none() || self.index_of(pod).is_some())
    }

    pub(super) fn has_limit_per_index(&self) -> bool {
        self.indexes.is_some() && self.job.spec.backoff_limit_per_index.is_some()
    }

    fn add_new_ends(&mut self) {
        for pod in self.pods {
            if !self.is_new(pod) {
                continue;
            }
            if pod.status.phase == PodPhase::Succeeded {
                self.succeeded += 1;
                self.newly_succeeded.push(pod);
            } else if has_failed(self.job, pod) {
                self.failed += usize::from(consequence(self.job, pod) != Consequence::Ignore);
                self.newly_failed.push(pod);
            }
        }
    }

    fn add_indexes(&mut self) {
        for pod in &self.newly_succeeded {
            if let Some(index) = self
                .index_of(pod)
                .filter(|index| !self.failed_indexes.contains(*index))
            {
                self.completed_indexes.insert(index);
            }
        }
        self.succeeded = self.completed_indexes.count();
        let Some(limit) = self.job.spec.backoff_limit_per_index.map(amount) else {
            return;
        };
        for &pod in &self.newly_failed {
            let Some(index) = self
                .index_of(pod)
                .filter(|index| !self.completed_indexes.contains(*index))
            else {
                continue;
            };
            let is_last = match consequence(self.job, pod) {
                Consequence::FailIndex => true,
                Consequence::Ignore => false,
                _ => IndexFailures::before(pod).counted >= limit,
            };
            if is_last {
                self.failed_indexes.insert(index);
            }
            let rank = |pod: &Pod| (IndexFailures::before(pod).total(), end_time(pod));
            let held = self.held.entry(index).or_insert(pod);
            if rank(pod) > rank(held) {
                *held = pod;
            }
        }
        let running: BTreeSet<_> = self
            .active
            .iter()
            .filter_map(|pod| self.index_of(pod))
            .collect();
        self.held
            .retain(|index, _| !running.contains(index) && !self.failed_indexes.contains(*index));
    }

    /// How often an index that awaits a new pod has failed.
    pub(super) fn failures_of(&self, index: usize) -> IndexFailures {
        let Some(pod) = self.held.get(&index) else {
            return IndexFailures::default();
        };
        let mut failures = IndexFailures::before(pod);
        match consequence(self.job, pod) {
            Consequence::Ignore => failures.ignored += 1,
            _ => failures.counted += 1,
        }
        failures
    }
}
