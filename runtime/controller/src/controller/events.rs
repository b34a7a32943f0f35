//! Stores recorded events, away from the passes that record them.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use trimtab_core::backend::{Action, ApiReason, ApiResult, Patch, Write};
use trimtab_core::kinds::Event;
use trimtab_core::resource::{Key, Kind, Resource, Time};

use super::{Pending, Runnable};
use crate::client::Cluster;

/// Events beyond this many that wait to be stored are dropped.
const BACKLOG: usize = 20_000;
/// More than the passes that may record meanwhile, or the backlog would grow under steady load.
const IN_FLIGHT: usize = 2048;
/// A round while more than this many events come in, and the backlog has room: the work that they
/// tell of goes first.
const IN_A_BURST: usize = 64;
/// One task for a whole round would get one turn for each turn of every pass.
const PER_TASK: usize = 32;
/// A repeat of one of this many recent events raises its count.
const REMEMBERED: usize = 4096;
const TRIES: u32 = 12;
const PAUSE: Duration = Duration::from_secs(10);

/// All that makes two events repeats of each other.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Occurrence {
    pub(super) uid: String,
    pub(super) key: Key,
    pub(super) component: &'static str,
    pub(super) severity: &'static str,
    pub(super) reason: String,
    pub(super) message: String,
}

struct Recorded {
    what: Arc<Occurrence>,
    about: Kind,
    at: Time,
}

/// An event as it is to be stored.
#[derive(Clone)]
struct Series {
    key: Key,
    about: Kind,
    first: Time,
    last: Time,
    count: u32,
    stored: bool,
}

#[derive(Default)]
struct Backlog {
    waiting: VecDeque<Recorded>,
    in_flight: usize,
    /// Recorded since the last round began.
    fresh: usize,
    recorded: u64,
    dropped: u64,
}

#[derive(Default)]
struct Recent {
    /// Nothing iterates over it, so its order shows nowhere.
    all_series: HashMap<Arc<Occurrence>, Series>,
    order: VecDeque<Arc<Occurrence>>,
    last_stamp: i64,
}

pub(super) struct EventSink {
    cluster: Cluster,
    backlog: Mutex<Backlog>,
    arrived: Notify,
}

impl EventSink {
    pub(super) fn new(cluster: Cluster) -> Arc<Self> {
        Arc::new(Self {
            cluster,
            backlog: Mutex::default(),
            arrived: Notify::new(),
        })
    }

    pub(super) fn record(&self, about: Kind, what: Occurrence) {
        let mut backlog = self.backlog.lock();
        if backlog.waiting.len() == BACKLOG {
            backlog.dropped += 1;
            return;
        }
        backlog.recorded += 1;
        backlog.fresh += 1;
        backlog.waiting.push_back(Recorded {
            what: Arc::new(what),
            about,
            at: Time::now(),
        });
        self.arrived.notify_one();
    }

    /// Stores some of the backlog. It is false if there is none.
    async fn store_round(self: &Arc<Self>, recent: &mut Recent) -> bool {
        let round: Vec<Recorded> = {
            let mut backlog = self.backlog.lock();
            if backlog.dropped > 0 {
                tracing::warn!(
                    "dropped {} events that came faster than they could be stored",
                    backlog.dropped
                );
            }
            let yields = std::mem::take(&mut backlog.fresh) > IN_A_BURST
                && backlog.waiting.len() < BACKLOG / 2;
            let count = backlog
                .waiting
                .len()
                .min(if yields { IN_A_BURST } else { IN_FLIGHT });
            (backlog.in_flight, backlog.dropped) = (count, 0);
            backlog.waiting.drain(..count).collect()
        };
        let all_series: BTreeMap<_, _> = round
            .into_iter()
            .map(|each| (each.what.clone(), recent.count(each)))
            .collect();
        let (all_series, mut storing) = (Vec::from_iter(all_series), JoinSet::new());
        for part in all_series.chunks(PER_TASK) {
            let (sink, part) = (self.clone(), part.to_vec());
            storing.spawn(async move {
                join_all(part.iter().map(|(what, series)| sink.store(what, series))).await
            });
        }
        while storing.join_next().await.is_some() {}
        for (what, _) in &all_series {
            recent
                .all_series
                .entry(what.clone())
                .and_modify(|series| series.stored = true);
        }
        self.backlog.lock().in_flight = 0;
        !all_series.is_empty()
    }

    async fn store(&self, what: &Occurrence, series: &Series) {
        // The first wait is random, so that many processes do not return at one moment.
        let mut pause = PAUSE.mul_f64((trimtab_core::random() % 1000) as f64 / 1000.0);
        for _ in 0..TRIES {
            let Err(error) = self.write(what, series).await else {
                return;
            };
            if !matches!(
                error.reason(),
                ApiReason::Unavailable | ApiReason::OutcomeUnknown | ApiReason::TooManyRequests
            ) {
                return tracing::debug!("the event {} was refused: {error}", series.key);
            }
            tokio::time::sleep(std::mem::replace(&mut pause, PAUSE)).await;
        }
        tracing::warn!("dropped the event {} after {TRIES} tries", series.key);
    }

    async fn write(&self, what: &Occurrence, series: &Series) -> ApiResult<()> {
        let send = |action| {
            self.cluster
                .write(Write::new(&Event::kind(), series.key.clone(), action))
        };
        if series.stored {
            match send(Action::Patch(Patch::Merge(
                json!({ "count": series.count, "lastTimestamp": series.last }),
            )))
            .await
            {
                Err(error) if error.is(ApiReason::NotFound) => {}
                other => return other.map(drop),
            }
        }
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": { "name": series.key.name(), "namespace": series.key.namespace() },
            "involvedObject": {
                "apiVersion": series.about.api_version(),
                "kind": series.about.name(),
                "namespace": what.key.namespace(),
                "name": what.key.name(),
                "uid": what.uid,
            },
            "source": { "component": what.component },
            "reportingComponent": what.component,
            "type": what.severity,
            "reason": what.reason,
            "message": what.message,
            "firstTimestamp": series.first,
            "lastTimestamp": series.last,
            "count": series.count,
        });
        send(Action::Create(event)).await.map(drop)
    }
}

impl Recent {
    fn count(&mut self, Recorded { what, about, at }: Recorded) -> Series {
        if let Some(series) = self.all_series.get_mut(&what) {
            (series.count, series.last) = (series.count.saturating_add(1), at);
            return series.clone();
        }
        if self.order.len() == REMEMBERED {
            self.order
                .pop_front()
                .map(|oldest| self.all_series.remove(&oldest));
        }
        self.last_stamp = at
            .unix_micros()
            .saturating_mul(1000)
            .max(self.last_stamp.saturating_add(1));
        let stem = &what.key.name()[..what.key.name().floor_char_boundary(236)];
        let name = format!(
            "{}.{:x}",
            stem.trim_end_matches(['.', '-']),
            self.last_stamp
        );
        let namespace = Some(what.key.namespace())
            .filter(|namespace| !namespace.is_empty())
            .unwrap_or("default");
        let series = Series {
            key: Key::new(namespace, &name),
            about,
            first: at,
            last: at,
            count: 1,
            stored: false,
        };
        self.order.push_back(what.clone());
        self.all_series.insert(what, series.clone());
        series
    }
}

impl Runnable for EventSink {
    fn run(self: Arc<Self>, stop: Arc<Notify>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let (mut recent, mut stopping) = (Recent::default(), false);
            loop {
                while self.store_round(&mut recent).await {
                    tokio::task::yield_now().await;
                }
                if stopping {
                    return;
                }
                tokio::select! {
                    biased;
                    () = stop.notified() => stopping = true,
                    () = self.arrived.notified() => {}
                }
            }
        })
    }

    fn activity(&self) -> (usize, u64) {
        let backlog = self.backlog.lock();
        (backlog.waiting.len() + backlog.in_flight, backlog.recorded)
    }

    fn pending(&self) -> Vec<Pending> {
        Vec::new()
    }

    fn measure(&self) {}
}
