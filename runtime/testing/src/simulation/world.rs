//! What one run's processes, fakes and user share: the store, the plan of faults and the timeline.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use trimtab_core::backend::{ApiResult, Document, Effect, Written};
use trimtab_store::registry::Registry;

use super::disruptions::Disruptions;
use super::faults::{Counts, Fault, Planned, Site};
use super::journal::{Journal, Origin};
use super::run::Halt;
use super::state::{Invariant, State};

pub(super) struct World {
    pub(super) registry: Registry,
    pub(super) state: State,
    pub(super) is_thorough: bool,
    /// A run with more objects than this is abandoned.
    pub(super) most_objects: usize,
    plan: Vec<Planned>,
    started: Instant,
    /// The number of the process that may write. Any other is dead, or stands by.
    pub(super) leader: AtomicUsize,
    /// Told of a death and of a broken invariant.
    pub(super) alarm: Notify,
    invariants: Mutex<Vec<Invariant>>,
    pub(super) log: Mutex<Log>,
    pub(super) disruptions: Mutex<Disruptions>,
}

#[derive(Default)]
pub(super) struct Log {
    pub(super) counts: Counts,
    pub(super) timeline: Vec<Line>,
    /// The faults that struck, each with its moment in words.
    pub(super) struck: Vec<(Planned, String)>,
    /// The writes and calls at which a fault could have.
    pub(super) moments: BTreeSet<String>,
    pub(super) death: Option<Planned>,
    pub(super) broken: Option<Halt>,
    /// Each generated name, with its prefix.
    pub(super) generated: BTreeMap<String, String>,
    pub(super) writes: usize,
    pub(super) journal: Journal,
}

impl Log {
    /// Of all that controllers created, as they would be in any run.
    pub(super) fn created_names(&self) -> BTreeSet<String> {
        let normalizer = super::snapshot::Normalizer::new(&self.generated);
        self.journal
            .created
            .iter()
            .map(|name| normalizer.text(name))
            .collect()
    }
}

#[derive(Default)]
pub(super) struct Line {
    pub(super) at: Duration,
    /// Empty for a fault.
    pub(super) who: String,
    pub(super) text: String,
    pub(super) has_failed: bool,
    pub(super) is_operators: bool,
    /// Of the object that was written.
    pub(super) digest: u64,
    /// The object before and after, if it changed.
    pub(super) change: [Option<Document>; 2],
}

impl Line {
    pub(super) fn is_fault(&self) -> bool {
        self.who.is_empty()
    }
}

/// Who writes: a name for the timeline, and what stands behind it.
pub(super) type Writer<'a> = (&'a str, Origin);
pub(super) const USER: Writer<'static> = ("user", Origin::User);

impl World {
    pub(super) fn new(registry: Registry, plan: Vec<Planned>, invariants: Vec<Invariant>) -> Self {
        let (leader, alarm, log) = Default::default();
        Self {
            state: State::new(registry.clone()),
            registry,
            is_thorough: false,
            most_objects: usize::MAX,
            plan,
            started: Instant::now(),
            leader,
            alarm,
            invariants: invariants.into(),
            log,
            disruptions: Disruptions::new().into(),
        }
    }

    pub(super) fn plans(&self, fault: Fault) -> bool {
        self.plan.iter().any(|planned| planned.fault == fault)
    }

    /// Passes one moment, and gives the fault that strikes at it.
    pub(super) fn pass(&self, site: Site, what: impl Display) -> Option<Planned> {
        if site.needs_thorough() && !self.is_thorough {
            return None;
        }
        let mut log = self.log.lock();
        if matches!(site, Site::Write | Site::Call) {
            log.moments.insert(what.to_string());
        }
        let count = log.counts.entry(site).or_default();
        let at = std::mem::replace(count, *count + 1);
        let planned = *self
            .plan
            .iter()
            .find(|planned| planned.site == site && planned.at == at)?;
        log.struck.push((planned, what.to_string()));
        log.timeline
            .push(self.line("", format!("{planned} {what}")));
        Some(planned)
    }

    fn line(&self, who: &str, text: String) -> Line {
        Line {
            at: self.started.elapsed(),
            who: who.to_owned(),
            text,
            ..Line::default()
        }
    }

    pub(super) fn note(&self, who: &str, text: String) {
        let timeline = &mut self.log.lock().timeline;
        if who != USER.0
            || timeline
                .last()
                .is_none_or(|last| last.who != who || last.text != text)
        {
            timeline.push(self.line(who, text));
        }
    }

    /// Notes a write that reached the store, and checks the invariants.
    pub(super) fn wrote(
        &self,
        writer: Writer<'_>,
        what: impl Display,
        result: &ApiResult<Written>,
    ) {
        self.record(writer, what, result);
        if result
            .as_ref()
            .is_ok_and(|written| written.effect != Effect::Unchanged)
        {
            self.check_invariants();
        }
    }

    pub(super) fn record(
        &self,
        (who, origin): Writer<'_>,
        what: impl Display,
        result: &ApiResult<Written>,
    ) {
        let (mut line, mut log) = (self.line(who, what.to_string()), self.log.lock());
        log.writes += 1;
        line.is_operators = origin == Origin::Operator;
        log.journal.note_verdict(origin, &line.text, result);
        match result {
            Ok(Written {
                document, effect, ..
            }) => {
                let mut hasher = DefaultHasher::new();
                document.as_ref().map(Document::json).hash(&mut hasher);
                line.digest = hasher.finish();
                line.text += match effect {
                    Effect::Unchanged => " (no change)",
                    Effect::Removed => " (gone)",
                    Effect::Created | Effect::Changed => "",
                };
                if let Some(document) = document.as_ref().filter(|_| *effect != Effect::Unchanged) {
                    let mut disruptions = self.disruptions.lock();
                    disruptions.last_change = Instant::now();
                    let is_outdated = disruptions.last_change < disruptions.outdated_until;
                    line.change = log
                        .journal
                        .note_change(origin, document, *effect, is_outdated);
                }
            }
            Err(error) => {
                line.text += &format!(" (failed: {error})");
                line.has_failed = true;
            }
        }
        log.timeline.push(line);
        let is_too_large = log.journal.count() > self.most_objects;
        drop(log);
        if is_too_large {
            self.halt(Halt::Abandoned);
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
        broken.into_iter().for_each(|why| self.halt(why.into()));
    }

    fn halt(&self, why: Halt) {
        self.log.lock().broken.get_or_insert(why);
        // Nothing more is written, so the timeline ends at the write that broke it.
        self.leader.store(usize::MAX, Ordering::SeqCst);
        self.alarm.notify_one();
    }

    /// Returns at once for the leader, and never for another process.
    pub(super) async fn only_for(&self, process: usize) {
        if self.leader.load(Ordering::SeqCst) != process {
            std::future::pending::<()>().await;
        }
    }

    pub(super) fn kill_leader(&self, cause: Planned) {
        self.leader.store(usize::MAX, Ordering::SeqCst);
        self.log.lock().death = Some(cause);
        self.alarm.notify_one();
    }

    /// Kills the leader if the fault is one of these, and then never returns.
    pub(super) async fn die_of(&self, fault: Option<Planned>, deadly: &[Fault]) {
        if let Some(planned) = fault.filter(|planned| deadly.contains(&planned.fault)) {
            self.kill_leader(planned);
            std::future::pending::<()>().await;
        }
    }

    /// Makes an operator's write, under the faults that do not depend on how it is sent.
    pub(super) async fn write_under(
        self: &Arc<Self>,
        fault: Option<Planned>,
        write: impl Future<Output = ApiResult<Written>> + Send + 'static,
    ) -> ApiResult<Written> {
        use trimtab_core::ApiReason::{OutcomeUnknown, Unavailable};
        let Some(planned) = fault else {
            return write.await;
        };
        self.disrupt(planned);
        self.die_of(fault, &[Fault::CrashBefore]).await;
        match planned.fault {
            Fault::Refusal => return Err(injected(Unavailable)),
            Fault::LateWrite => {
                self.delay(planned.length, write);
                self.kill_leader(planned);
                return std::future::pending().await;
            }
            _ => {}
        }
        let result = write.await;
        self.die_of(
            fault,
            &[Fault::CrashAfter, Fault::LeaderChange, Fault::StaleRestart],
        )
        .await;
        match planned.fault {
            Fault::LostReply => Err(injected(OutcomeUnknown)),
            _ => result,
        }
    }
}

pub(super) fn injected(reason: trimtab_core::ApiReason) -> trimtab_core::ApiError {
    trimtab_core::ApiError::new(reason, format!("the simulation answered {}", reason.name()))
}

/// A few milliseconds, by the seed, so that concurrent work interleaves differently in each run.
pub(super) async fn latency() {
    tokio::time::sleep(Duration::from_millis(1 + trimtab_core::random() % 4)).await;
}
