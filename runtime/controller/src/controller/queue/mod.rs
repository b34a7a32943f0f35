//! The work queue: which key runs next, and what becomes of it afterwards.
//!
//! It holds keys, never objects, so a pass always reads the newest state and a retry cannot replace
//! a change.

mod ready;

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use trimtab_core::backend::Revision;
use trimtab_core::resource::{Key, Kind};

use self::ready::Ready;
use super::bucket::TokenBucket;
use super::delay::{self, DelayQueue};
use super::metrics::ControllerMetrics;
use super::outcome::Progress;
use super::{Attempts, Outcome, Pacing, PendingState};
use crate::client::pass::OwnWrites;

/// More changes than this during one pass are not all its own.
const MOST_OWN_CHANGES: usize = 1 << 16;

/// A key keeps failing once it has been retried this often and for this long, by either measure.
const WARN_AFTER: [(u32, Duration); 2] =
    [(3, Duration::from_secs(1)), (1, Duration::from_secs(30))];
const WARN_EVERY: Duration = Duration::from_secs(60);

/// How a pass ended, for the queue.
pub(crate) enum PassResult {
    Ended(Outcome),
    Retry(String),
    GaveUp(String),
    /// There is nothing of this key to handle.
    Gone,
}

/// Why a key is woken.
#[derive(Clone, Default)]
pub(crate) struct Cause {
    pub(crate) source: Source,
    /// Of the write that caused it; 0 for anything else.
    pub(crate) revision: Revision,
    /// `None` keeps the key's priority.
    pub(crate) priority: Option<i32>,
}

#[derive(Clone, Default)]
pub(crate) enum Source {
    #[default]
    Trigger,
    Timer,
    Change(Kind, Key),
    /// An optional kind came or went.
    Served(Kind),
}

/// Where a key stands.
pub(crate) struct Standing {
    pub(crate) is_queued: bool,
    pub(crate) is_running: bool,
    pub(crate) left: Option<PendingState>,
    pub(crate) due_in: Option<Duration>,
    pub(crate) retries: u32,
}

pub(crate) struct Queue<K> {
    state: Mutex<Items<K>>,
    pub(super) changed: Notify,
    pub(super) metrics: ControllerMetrics,
    pacing: Pacing,
    resync: Option<Duration>,
}

struct Items<K> {
    entries: BTreeMap<K, Entry>,
    ready: Ready<K>,
    timers: DelayQueue<K>,
    bucket: TokenBucket,
    /// How many entries are not at rest.
    unsettled: usize,
    /// Grows with every wake, so that two looks can tell that nothing happened between them.
    wakes: u64,
}

#[derive(Default)]
struct Entry {
    phase: Phase,
    /// What queued it.
    source: Source,
    priority: i32,
    failures: Option<Box<Failures>>,
    /// What its last pass left it as, unless that was done.
    left: Option<(PendingState, String)>,
}

#[derive(Default)]
enum Phase {
    #[default]
    Resting,
    Queued,
    Running {
        since: Instant,
        woken_by: Vec<(Revision, Source)>,
        /// Its object was deleted meanwhile, so what this pass finds belongs to no later object.
        outlived: bool,
    },
}

struct Failures {
    first: Instant,
    retries: u32,
    /// Only waits that ran their course lengthen the next one, so that events cannot drive it to
    /// the cap.
    waits: u32,
    due: Instant,
    warned: Option<Instant>,
}

impl Entry {
    fn is_unsettled(&self) -> bool {
        !matches!(self.phase, Phase::Resting)
            || self
                .left
                .as_ref()
                .is_some_and(|(state, _)| !state.is_settled())
    }
}

impl<K: Ord + Clone> Queue<K> {
    pub(crate) fn new(
        pacing: Pacing,
        resync: Option<Duration>,
        metrics: ControllerMetrics,
    ) -> Self {
        let bucket = TokenBucket::full(pacing.per_second, pacing.burst);
        let (entries, timers) = (BTreeMap::new(), DelayQueue::default());
        let state = Mutex::new(Items {
            entries,
            ready: Ready::new(),
            timers,
            bucket,
            unsettled: 0,
            wakes: 0,
        });
        Self {
            state,
            changed: Notify::new(),
            metrics,
            pacing,
            resync,
        }
    }

    pub(crate) fn wake(&self, key: &K, cause: Cause) {
        if self.enqueue(&mut self.state.lock(), key, cause) {
            self.changed.notify_one();
        }
    }

    fn enqueue(&self, state: &mut Items<K>, key: &K, cause: Cause) -> bool {
        state.wakes += 1;
        let entry = state.entries.entry(key.clone()).or_default();
        entry.priority = cause.priority.unwrap_or(entry.priority);
        match &mut entry.phase {
            Phase::Queued => false,
            Phase::Running { woken_by, .. } => {
                if woken_by.len() == MOST_OWN_CHANGES {
                    woken_by.truncate(1);
                    woken_by.push((0, Source::Trigger));
                }
                woken_by.push((cause.revision, cause.source));
                false
            }
            Phase::Resting => {
                state.unsettled += usize::from(!entry.is_unsettled());
                (entry.phase, entry.source) = (Phase::Queued, cause.source);
                state
                    .ready
                    .push(key.clone(), entry.priority, Instant::now());
                state.timers.remove(key);
                self.metrics.adds.inc();
                self.metrics.depth.inc();
                true
            }
        }
    }

    /// Forgets all about a key whose object is gone, so that a later object of its name inherits
    /// nothing.
    pub(crate) fn forget(&self, key: &K) {
        let state = &mut *self.state.lock();
        let Some(entry) = state.entries.get_mut(key) else {
            return;
        };
        match &mut entry.phase {
            Phase::Running { outlived, .. } => *outlived = true,
            Phase::Queued => {}
            Phase::Resting => {
                state.unsettled -= usize::from(entry.is_unsettled());
                state.entries.remove(key);
                return state.timers.remove(key);
            }
        }
        (entry.failures, entry.left) = (None, None);
    }

    /// Queues the keys that have come due, and gives the next deadline.
    pub(super) fn release_due(&self, now: Instant) -> Option<Instant> {
        let state = &mut *self.state.lock();
        while let Some(key) = state.timers.pop_due(now) {
            self.enqueue(
                state,
                &key,
                Cause {
                    source: Source::Timer,
                    ..Cause::default()
                },
            );
        }
        state.timers.next_deadline()
    }

    /// Starts the next key's pass.
    pub(super) fn take(&self, now: Instant) -> Option<K> {
        let mut state = self.state.lock();
        let (queued, key) = state.ready.pop(now)?;
        state.entries.get_mut(&key)?.phase = Phase::Running {
            since: now,
            woken_by: Vec::new(),
            outlived: false,
        };
        self.metrics.depth.dec();
        self.metrics
            .queue_time
            .observe(now.saturating_duration_since(queued).as_secs_f64());
        Some(key)
    }

    /// What queued a key that is running.
    pub(crate) fn source(&self, key: &K) -> Source {
        self.state
            .lock()
            .entries
            .get_mut(key)
            .map(|entry| std::mem::take(&mut entry.source))
            .unwrap_or_default()
    }

    /// Whether a key that has just failed has kept doing so, and its user has not been told lately.
    pub(crate) fn take_warning(&self, key: &K) -> bool {
        let mut state = self.state.lock();
        let failures = state
            .entries
            .get_mut(key)
            .and_then(|entry| entry.failures.as_mut());
        let due = failures.filter(|it| {
            WARN_AFTER
                .iter()
                .any(|(retries, time)| it.retries >= *retries && it.first.elapsed() >= *time)
                && it.warned.is_none_or(|last| last.elapsed() >= WARN_EVERY)
        });
        due.map(|failures| failures.warned = Some(Instant::now()))
            .is_some()
    }

    /// Each key that is not done, or that is due again.
    pub(crate) fn standings(&self) -> BTreeMap<K, Standing> {
        let (state, now) = (self.state.lock(), Instant::now());
        let standing = |key: &K, entry: &Entry| Standing {
            is_queued: matches!(entry.phase, Phase::Queued),
            is_running: matches!(entry.phase, Phase::Running { .. }),
            left: entry.left.as_ref().map(|(state, _)| *state),
            due_in: state
                .timers
                .deadline(key)
                .map(|due| due.saturating_duration_since(now)),
            retries: entry
                .failures
                .as_ref()
                .map_or(0, |failures| failures.retries),
        };
        state
            .entries
            .iter()
            .map(|(key, entry)| (key.clone(), standing(key, entry)))
            .collect()
    }

    /// The record of a key that has just failed.
    pub(crate) fn attempts(&self, key: &K) -> Attempts {
        match self
            .state
            .lock()
            .entries
            .get(key)
            .and_then(|entry| entry.failures.as_ref())
        {
            Some(failures) => Attempts {
                retries: failures.retries,
                failing_for: failures.first.elapsed(),
            },
            None => Attempts {
                retries: 0,
                failing_for: Duration::ZERO,
            },
        }
    }

    pub(super) fn finish(&self, key: &K, result: PassResult, mut own: OwnWrites) {
        let (state, now) = (&mut *self.state.lock(), Instant::now());
        let Some(mut entry) = state.entries.remove(key) else {
            return;
        };
        let Phase::Running {
            woken_by, outlived, ..
        } = std::mem::take(&mut entry.phase)
        else {
            return;
        };
        // A status write never calls for another pass; after a failure no write does, since the
        // retry follows.
        if !matches!(result, PassResult::Ended(_)) {
            own.status.append(&mut own.other);
        }
        own.status.sort_unstable();
        let woken = woken_by
            .into_iter()
            .find(|(revision, _)| *revision == 0 || own.status.binary_search(revision).is_err());
        let due = self.schedule_next(
            &mut entry,
            if outlived { PassResult::Gone } else { result },
            &mut state.bucket,
            now,
        );
        state.unsettled -= usize::from(!entry.is_unsettled());
        if let Some(due) = due {
            state.timers.set(key.clone(), due);
        }
        if woken.is_some() || due.is_some() || entry.left.is_some() {
            state.entries.insert(key.clone(), entry);
        }
        if let Some((_, source)) = woken {
            self.enqueue(
                state,
                key,
                Cause {
                    source,
                    ..Cause::default()
                },
            );
        }
    }

    /// Notes a result in an entry, and says when its key is due again.
    fn schedule_next(
        &self,
        entry: &mut Entry,
        result: PassResult,
        bucket: &mut TokenBucket,
        now: Instant,
    ) -> Option<Instant> {
        let failures = entry.failures.take();
        let (left, delay) = match result {
            PassResult::Gone => (None, None),
            PassResult::GaveUp(error) => (Some((PendingState::GaveUp, error)), self.resync),
            PassResult::Ended(Outcome {
                progress,
                again_after,
            }) => {
                let left = match progress {
                    Progress::Done => None,
                    Progress::Waiting(reason) => Some((PendingState::Waiting, reason)),
                    Progress::Busy(reason) => Some((PendingState::Busy, reason)),
                };
                (left, again_after.into_iter().chain(self.resync).min())
            }
            PassResult::Retry(error) => {
                let mut failures = failures.unwrap_or(Box::new(Failures {
                    first: now,
                    retries: 0,
                    waits: 0,
                    due: now,
                    warned: None,
                }));
                failures.retries = failures.retries.saturating_add(1);
                // An event that came before the planned retry leaves that retry, and its token, as
                // they are.
                if failures.due <= now {
                    failures.due = delay::after(
                        now,
                        self.pacing.backoff(failures.waits).max(bucket.reserve(now)),
                    );
                    failures.waits = failures.waits.saturating_add(1);
                    self.metrics.retries.inc();
                }
                let delay = failures.due - now;
                entry.failures = Some(failures);
                (Some((PendingState::BackingOff, error)), Some(delay))
            }
        };
        entry.left = left;
        delay.map(|delay| delay::after(now, delay))
    }

    /// How many keys are running, queued, busy or backing off, and how many wakes there have been.
    pub(crate) fn activity(&self) -> (usize, u64) {
        let state = self.state.lock();
        (state.unsettled, state.wakes)
    }

    /// Every key that is not done, with the reason or error of its last pass.
    pub(crate) fn pending(&self) -> Vec<(K, PendingState, String)> {
        let state = self.state.lock();
        let describe = |(key, entry): (&K, &Entry)| {
            let reason = entry
                .left
                .as_ref()
                .map(|(_, reason)| reason.clone())
                .unwrap_or_default();
            match entry.phase {
                Phase::Resting => Some((key.clone(), entry.left.as_ref()?.0, reason)),
                Phase::Queued | Phase::Running { .. } => {
                    Some((key.clone(), PendingState::Running, reason))
                }
            }
        };
        state.entries.iter().filter_map(describe).collect()
    }

    /// Brings the gauges of running passes up to date.
    pub(crate) fn measure(&self) {
        let state = self.state.lock();
        let ages = state
            .entries
            .values()
            .filter_map(|entry| match entry.phase {
                Phase::Running { since, .. } => Some(since.elapsed().as_secs_f64()),
                _ => None,
            });
        let (sum, longest) = ages.fold((0.0, 0.0), |(sum, longest), age| {
            (sum + age, age.max(longest))
        });
        self.metrics.unfinished.set(sum);
        self.metrics.longest.set(longest);
    }
}

impl<K> Drop for Queue<K> {
    fn drop(&mut self) {
        self.metrics.depth.set(0);
        self.metrics.active.set(0);
    }
}
