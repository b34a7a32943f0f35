//! When a ready pod counts as available.

use std::time::Duration;

use trimtab::{Outcome, Time};
use trimtab_api::{ConditionStatus, Pod};

/// An owner's `minReadySeconds`, at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Availability {
    min_ready: Duration,
    pub(crate) now: Time,
}

impl Availability {
    pub(crate) fn new(min_ready_seconds: i32, now: Time) -> Self {
        Self {
            min_ready: super::seconds(min_ready_seconds),
            now,
        }
    }

    /// `None` if it is not ready.
    fn wait(self, pod: &Pod) -> Option<Duration> {
        let ready = pod
            .status
            .condition("Ready")
            .filter(|ready| ready.status == ConditionStatus::True)?;
        // Without a minimum, a node whose clock runs ahead must not hold a pod back.
        if self.min_ready.is_zero() {
            return Some(Duration::ZERO);
        }
        let since = ready
            .last_transition_time
            .or(pod.metadata.creation_timestamp);
        Some((since.unwrap_or_default() + self.min_ready).since(self.now))
    }

    pub(crate) fn holds(self, pod: &Pod) -> bool {
        self.wait(pod) == Some(Duration::ZERO)
    }

    /// How long until one more of these pods is available.
    pub(crate) fn next<'a>(self, pods: impl Iterator<Item = &'a Pod>) -> Option<Duration> {
        pods.filter_map(|pod| self.wait(pod))
            .filter(|wait| !wait.is_zero())
            .min()
    }
}

/// What a StatefulSet or a DaemonSet still lacks.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    /// `None` if all is as desired.
    pub(crate) lack: Option<String>,
    pub(crate) next_available: Option<Duration>,
    pub(crate) next_replacement: Option<Duration>,
}

impl Progress {
    pub(crate) fn replace_after(&mut self, wait: Duration) {
        self.next_replacement = Some(self.next_replacement.map_or(wait, |other| other.min(wait)));
    }

    /// A pod may fail for ever, so the wait to replace it must not count as busy.
    pub(crate) fn outcome(self) -> Outcome {
        let lack = self.lack.as_deref();
        match (self.next_available, self.next_replacement) {
            (Some(wait), other) => Outcome::busy(
                "minReadySeconds is running",
                other.map_or(wait, |other| other.min(wait)),
            ),
            (None, Some(wait)) => Outcome::waiting_for(lack.unwrap_or("a pod has ended"), wait),
            (None, None) => lack.map_or(Outcome::done(), Outcome::waiting),
        }
    }
}
