//! How long a Job waits before it replaces a pod that failed.

use std::time::Duration;

use trimtab::{Object, Time};
use trimtab_api::{ConditionStatus, ContainerStatus, Pod};

use crate::workloads::seconds;

const FIRST_DELAY: Duration = Duration::from_secs(10);
const LONGEST_DELAY: Duration = Duration::from_secs(600);
/// So many failures in a row give the longest delay.
const MOST_FAILURES: usize = 7;

/// What is left of a delay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Wait {
    pub(super) left: Duration,
    /// The delay has stopped growing, so the Job may go on failing for ever.
    pub(super) is_longest: bool,
}

/// `None` once it is over.
pub(super) fn wait(failures: usize, last: Time, now: Time) -> Option<Wait> {
    let doublings = failures.min(MOST_FAILURES).checked_sub(1)?;
    let delay = (FIRST_DELAY * (1 << doublings)).min(LONGEST_DELAY);
    let left = (last + delay).since(now);
    (!left.is_zero()).then_some(Wait {
        left,
        is_longest: delay == LONGEST_DELAY,
    })
}

/// When a pod ended, as well as it tells.
pub(super) fn end_time(pod: &Pod) -> Time {
    let ended = |container: &ContainerStatus| container.state.terminated.as_ref()?.finished_at;
    let containers: Option<Vec<_>> = pod.status.container_statuses.iter().map(ended).collect();
    let sidecars = pod.status.init_container_statuses.iter().filter_map(ended);
    let unready = pod
        .status
        .condition("Ready")
        .filter(|ready| ready.status == ConditionStatus::False);
    let grace = seconds(pod.metadata.deletion_grace_period_seconds.unwrap_or(0));
    containers
        .and_then(|times| times.into_iter().chain(sidecars).max())
        .or_else(|| unready?.last_transition_time)
        .or_else(|| Some(pod.metadata.deletion_timestamp? - grace))
        .or(pod.metadata.creation_timestamp)
        .unwrap_or_default()
}

/// The latest failures of a Job since its last success, by time and the uid of the pod. It is kept
/// in memory, since the pods may be gone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Failures(Vec<(Time, String)>);

impl Failures {
    /// To be told of a pod twice changes nothing.
    pub(super) fn record<'a>(
        &mut self,
        failed: impl Iterator<Item = &'a Pod>,
        succeeded: impl Iterator<Item = &'a Pod>,
        now: Time,
    ) {
        let success = succeeded.map(end_time).max();
        for pod in failed {
            if self.0.iter().all(|(_, uid)| uid != pod.uid()) {
                self.0.push((end_time(pod).min(now), pod.uid().to_owned()));
                self.0.sort();
                self.0.drain(..self.0.len().saturating_sub(MOST_FAILURES));
            }
        }
        self.0
            .retain(|(time, _)| success.is_none_or(|success| *time > success));
    }

    pub(super) fn wait(&self, now: Time) -> Option<Wait> {
        wait(self.0.len(), self.0.last()?.0, now)
    }
}
