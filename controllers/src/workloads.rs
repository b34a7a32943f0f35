//! The controllers of StatefulSets, DaemonSets, Jobs and CronJobs, and what they share.

pub(crate) mod availability;
#[cfg(test)]
pub(crate) mod fixtures;
pub(crate) mod memory;
pub(crate) mod owners;
pub(crate) mod pod_writes;
pub(crate) mod replacements;
pub(crate) mod revisions;
pub(crate) mod templates;
pub(crate) mod termination;

use std::time::Duration;

use trimtab::Bundle;

/// The most pods that one pass creates or deletes, so that a huge owner takes turns with others.
pub(crate) const BURST: usize = 128;

pub(crate) fn bundle() -> Bundle {
    Bundle::new()
        .with(crate::stateful_set::bundle())
        .with(crate::daemon_set::bundle())
        .with(crate::job::bundle())
        .with(crate::cron_job::bundle())
        .varying_objects(revisions::is_history)
}

/// A count, as a status holds it.
pub(crate) fn number(count: usize) -> i32 {
    i32::try_from(count).unwrap_or(i32::MAX)
}

/// A count from a spec. An object that was never validated may hold a negative one.
pub(crate) fn amount(number: i32) -> usize {
    usize::try_from(number).unwrap_or(0)
}

/// Seconds from a spec, of which a negative number is none.
pub(crate) fn seconds(seconds: impl Into<i64>) -> Duration {
    Duration::from_secs(u64::try_from(seconds.into()).unwrap_or(0))
}
