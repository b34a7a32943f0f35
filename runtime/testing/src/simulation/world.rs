//! What one run's processes, fakes and user share: the store, the plan of faults and the timeline.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use trimtab_core::backend::{ApiResult, Effect, Written};
use trimtab_store::registry::Registry;

use super::faults::{Counts, Fault, Planned, Site};
use super::state::{Invariant, State};

pub(super) struct World {
    pub(super) registry: Registry,
    pub(super) state: State,
    plan: Vec<Planned>,
    started: Instant,
    /// The number of the process that may write. Any other is dead, or stands by.
    pub(super) leader: AtomicUsize,
    /// Told of a death and of a broken invariant.
    pub(super) alarm: Notify,
    invariants: Mutex<Vec<Invariant>>,
    pub(super) log: Mutex<Log>,
}

#[derive(Default)]
pub(super) struct Log {
    pub(super) counts: Counts,
    pub(super) timeline: Vec<Line>,
    /// The faults that struck, in words.
    pub(super) struck: Vec<(Planned, String)>,
    pub(super) death: Option<Planned>,
    pub(super) broken: Option<String>,
    /// Each generated name, with its prefix.
    pub(super) generated: BTreeMap<String, String>,
    pub(super) writes: usize,
}

pub(super) struct Line {
    pub(super) at: Duration,
    pub(super) text: String,
    pub(super) is_fault: bool,
    /// Of the object that was written.
    pub(super) digest: u64,
}

impl World {
    pub(super) fn new(
        registry: Registry,
        plan: Vec<Planned>,
        invariants: Vec<Invariant>,
    ) -> Arc<Self> {
        let (state, started, invariants) = (
            State::new(registry.clone()),
            Instant::now(),
            Mutex::new(invariants),
        );
        let (leader, alarm, log) = Default::default();
        Arc::new(Self {
            registry,
            state,
            plan,
            started,
            leader,
            alarm,
            invariants,
            log,
        })
    }

    pub(super) fn plans(&self, fault: Fault) -> bool {
        self.plan.iter().any(|planned| planned.fault == fault)
    }

    /// Passes one moment, and gives the fault that strikes at it.
    pub(super) fn pass(&self, site: Site, what: impl Display) -> Option<Planned> {
        let mut log = self.log.lock();
        let count = log.counts.entry(site).or_default();
        let at = std::mem::replace(count, *count + 1);
        let planned = *self
            .plan
            .iter()
            .find(|planned| planned.site == site && planned.at == at)?;
        let text = format!("{planned} {what}");
        log.struck.push((planned, text.clone()));
        log.timeline.push(Line {
            at: self.started.elapsed(),
            text,
            is_fault: true,
            digest: 0,
        });
        Some(planned)
    }

    pub(super) fn note(&self, text: String, digest: u64) {
        self.log.lock().timeline.push(Line {
            at: self.started.elapsed(),
            text,
            is_fault: false,
            digest,
        });
    }

    /// Notes a write that reached the store, and checks the invariants.
    pub(super) fn wrote(&self, who: &str, what: impl Display, result: &ApiResult<Written>) {
        let mut hasher = DefaultHasher::new();
        let remark = match result {
            Ok(written) => {
                written
                    .document
                    .as_ref()
                    .map(|document| document.json())
                    .hash(&mut hasher);
                match written.effect {
                    Effect::Unchanged => " (no change)".to_owned(),
                    Effect::Removed => " (gone)".to_owned(),
                    Effect::Created | Effect::Changed => String::new(),
                }
            }
            Err(error) => format!(" (failed: {error})"),
        };
        self.note(format!("{who}: {what}{remark}"), hasher.finish());
        self.log.lock().writes += 1;
        if result
            .as_ref()
            .is_ok_and(|written| written.effect != Effect::Unchanged)
        {
            self.check_invariants();
        }
    }

    pub(super) fn check_invariants(&self) {
        if self.log.lock().broken.is_some() {
            return;
        }
        let broken = self
            .invariants
            .lock()
            .iter_mut()
            .find_map(|invariant| invariant.check(&self.state).err());
        if broken.is_some() {
            self.log.lock().broken = broken;
            // Nothing more is written, so the timeline ends at the write that broke it.
            self.leader.store(usize::MAX, Ordering::SeqCst);
            self.alarm.notify_one();
        }
    }

    /// Returns at once for the leader, and never for another process.
    pub(super) async fn only_for(&self, process: usize) {
        if self.leader.load(Ordering::SeqCst) != process {
            std::future::pending::<()>().await;
        }
    }

    /// Kills the leader if the fault is one of these, and then never returns.
    pub(super) async fn die_of(&self, fault: Option<Planned>, deadly: &[Fault]) {
        if let Some(planned) = fault.filter(|planned| deadly.contains(&planned.fault)) {
            self.leader.store(usize::MAX, Ordering::SeqCst);
            self.log.lock().death = Some(planned);
            self.alarm.notify_one();
            std::future::pending::<()>().await;
        }
    }
}

/// A few milliseconds, by the seed, so that concurrent work interleaves differently in each run.
pub(super) async fn latency() {
    tokio::time::sleep(Duration::from_millis(1 + trimtab_core::random() % 4)).await;
}
