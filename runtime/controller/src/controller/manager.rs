//! Hosts the controllers of a process, and tells when they have settled.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use trimtab_core::backend::Revision;
use trimtab_core::env::Task;
use trimtab_core::{Result, env};

use super::events::EventSink;
use super::report::{ControllerReport, Wanted};
use super::retry_controller::RetryController;
use super::workers::until_listed;
use super::{ControllerSpec, Givens, Handle, Host, Metrics, Pending, Runnable};
use crate::cache::Caches;
use crate::client::Cluster;

/// The shortest and the longest time between two looks at whether all has settled.
const SETTLE_POLL: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(50)];
/// How long all must stay quiet where the backend cannot tell whether a change is on its way.
const BLIND_QUIET: Duration = Duration::from_millis(500);
/// How long a stop waits for running passes, and then for their events.
const STOP_GRACE: [Duration; 2] = [Duration::from_secs(20), Duration::from_secs(5)];

/// A controller type that can be built.
#[derive(Clone, Copy)]
pub struct Registration {
    /// `None` for housekeeping, which has no one kind and never runs on Kubernetes.
    pub spec: Option<fn() -> ControllerSpec>,
    pub build: fn(&Host) -> Result<Arc<dyn Runnable>>,
}

impl Registration {
    pub fn of<C: Handle>() -> Self {
        Self {
            spec: Some(C::spec),
            build: RetryController::<C>::build,
        }
    }
}

/// Dropping it ends everything at once, as a crash would.
pub struct Manager {
    host: Host,
    registrations: Vec<Registration>,
    running: Mutex<Vec<Started>>,
}

struct Started {
    controller: Arc<dyn Runnable>,
    stop: Arc<Notify>,
    task: Option<Task>,
}

impl Manager {
    /// Fills the caches and keeps them warm, and starts no controller. A missing `given` fails
    /// here.
    pub fn new(cluster: Cluster, registrations: Vec<Registration>, givens: Givens) -> Result<Self> {
        let (events, caches) = (
            EventSink::new(cluster.clone()),
            Arc::new(Caches::new(cluster)),
        );
        let host = Host {
            caches,
            metrics: Metrics::default(),
            givens,
            events,
            specs: registrations.iter().filter_map(|each| each.spec).collect(),
        };
        for registration in &registrations {
            (registration.build)(&host)?;
        }
        Ok(Self {
            host,
            registrations,
            running: Mutex::default(),
        })
    }

    /// Starts the controllers, each with fresh state.
    pub fn start(&self) -> Result<()> {
        let built: Result<Vec<_>> = self
            .registrations
            .iter()
            .map(|each| (each.build)(&self.host))
            .collect();
        self.host
            .caches
            .all()
            .iter()
            .for_each(|cache| cache.replay());
        let started = built?
            .into_iter()
            .chain([self.host.events.clone() as Arc<dyn Runnable>])
            .map(|controller| {
                let stop = Arc::new(Notify::new());
                Started {
                    task: Some(env::spawn(controller.clone().run(stop.clone()))),
                    controller,
                    stop,
                }
            });
        *self.running.lock() = started.collect();
        Ok(())
    }

    /// Starts the controllers once the caches show all that an earlier leader wrote.
    pub fn take_over(&self) -> Result<()> {
        self.host
            .caches
            .all()
            .iter()
            .for_each(|cache| cache.request_relist());
        self.start()
    }

    /// Ends the controllers in the middle of their passes. The caches stay warm.
    pub fn abort(&self) {
        drop(std::mem::take(&mut *self.running.lock()));
    }

    /// Lets the running passes end and stores their events. The caches stay warm.
    pub async fn stop(&self) {
        let mut controllers = std::mem::take(&mut *self.running.lock());
        let events = controllers.split_off(controllers.len().saturating_sub(1));
        for (mut group, grace) in [controllers, events].into_iter().zip(STOP_GRACE) {
            group.iter().for_each(|started| started.stop.notify_one());
            let ended = futures::future::join_all(
                group
                    .iter_mut()
                    .filter_map(|each| each.task.take())
                    .map(Task::join),
            );
            if tokio::time::timeout(grace, ended).await.is_err() {
                tracing::warn!("dropped the work that was still running after {grace:?}");
            }
        }
    }

    pub async fn until_cached(&self) {
        until_listed(&self.host.caches.all()).await;
    }

    pub fn is_cached(&self) -> bool {
        self.host.caches.all().iter().all(|cache| cache.is_listed())
    }

    /// Why caches are not current.
    pub fn troubles(&self) -> Vec<String> {
        self.host
            .caches
            .all()
            .iter()
            .filter_map(|cache| cache.trouble())
            .collect()
    }

    /// In the OpenMetrics text format.
    pub fn metrics(&self) -> String {
        self.running
            .lock()
            .iter()
            .for_each(|started| started.controller.measure());
        self.host.metrics.encode()
    }

    pub fn first_panic(&self) -> Option<String> {
        self.host.metrics.first_panic()
    }

    /// How many keys are running, queued, busy or backing off.
    pub fn unsettled(&self) -> usize {
        self.running
            .lock()
            .iter()
            .map(|started| started.controller.activity().0)
            .sum()
    }

    /// How often the running controllers' keys have been woken.
    pub fn wakes(&self) -> u64 {
        self.running
            .lock()
            .iter()
            .map(|started| started.controller.activity().1)
            .sum()
    }

    /// It is `None` while the controllers do not run, as on a replica that does not lead.
    pub fn report(&self, wanted: Option<&Wanted>) -> Option<Vec<ControllerReport>> {
        let running: Vec<_> = self
            .running
            .lock()
            .iter()
            .map(|started| started.controller.clone())
            .collect();
        (!running.is_empty()).then(|| {
            running
                .iter()
                .filter_map(|controller| controller.report(wanted))
                .collect()
        })
    }

    /// Every key that is not as desired.
    pub fn pending(&self) -> Vec<Pending> {
        self.running
            .lock()
            .iter()
            .flat_map(|started| started.controller.pending())
            .collect()
    }

    /// Waits until the caches are current and no key is unsettled, and gives the keys that wait or
    /// were given up.
    pub async fn settle(&self) -> Vec<Pending> {
        let (mut last, started) = (None, tokio::time::Instant::now());
        loop {
            let quiet = self.quiet_moment();
            if quiet.is_some() && quiet == last {
                return self.pending();
            }
            let pause = match &quiet {
                Some((changes, _)) if changes.contains(&None) => BLIND_QUIET,
                Some(_) => SETTLE_POLL[0],
                None => (started.elapsed() / 8).clamp(SETTLE_POLL[0], SETTLE_POLL[1]),
            };
            last = quiet;
            tokio::time::sleep(pause).await;
        }
    }

    /// If nothing is going on, what would differ had anything happened since.
    fn quiet_moment(&self) -> Option<(Vec<Option<Revision>>, u64)> {
        let (caches, backend) = (self.host.caches.all(), self.host.caches.cluster().backend());
        let changes: Vec<_> = caches
            .iter()
            .map(|cache| backend.last_change(cache.kind()))
            .collect();
        let mut wanted = caches.iter().zip(&changes);
        wanted
            .all(|(cache, last)| cache.is_listed() && cache.delivered() >= last.unwrap_or(0))
            .then_some(())?;
        let activities: Vec<_> = self
            .running
            .lock()
            .iter()
            .map(|started| started.controller.activity())
            .collect();
        let wakes = activities.iter().map(|(_, wakes)| wakes).sum();
        activities
            .iter()
            .all(|(unsettled, _)| *unsettled == 0)
            .then_some((changes, wakes))
    }
}
