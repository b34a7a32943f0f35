//! Metrics of queues and passes, under the names that controller-runtime gives them.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

type Labels = Vec<(&'static str, &'static str)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;
type Seconds = Gauge<f64, AtomicU64>;

/// The metrics of all controllers of a process. It is cheap to clone.
#[derive(Clone)]
pub struct Metrics(Arc<Families>);

struct Families {
    registry: Registry,
    passes: Family<Labels, Counter>,
    errors: Family<Labels, Counter>,
    give_ups: Family<Labels, Counter>,
    panics: Family<Labels, Counter>,
    first_panic: Arc<OnceLock<String>>,
    timeouts: Family<Labels, Counter>,
    pass_time: Histograms,
    workers: Family<Labels, Gauge>,
    active: Family<Labels, Gauge>,
    depth: Family<Labels, Gauge>,
    adds: Family<Labels, Counter>,
    retries: Family<Labels, Counter>,
    queue_time: Histograms,
    work_time: Histograms,
    unfinished: Family<Labels, Seconds>,
    longest: Family<Labels, Seconds>,
}

/// The metrics of one controller.
pub struct ControllerMetrics {
    pub(super) succeeded: Counter,
    pub(super) requeued: Counter,
    pub(super) failed: Counter,
    pub(super) errors: Counter,
    pub(super) give_ups: Counter,
    pub(super) panics: Counter,
    /// Of any controller of the manager.
    pub(super) first_panic: Arc<OnceLock<String>>,
    pub(super) timeouts: Counter,
    pub(super) pass_time: Histogram,
    pub(super) workers: Gauge,
    pub(super) active: Gauge,
    pub(super) depth: Gauge,
    pub(super) adds: Counter,
    pub(super) retries: Counter,
    pub(super) queue_time: Histogram,
    pub(super) work_time: Histogram,
    pub(super) unfinished: Seconds,
    pub(super) longest: Seconds,
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn add_times(registry: &mut Registry, name: &str, help: &str) -> Histograms {
    let metric =
        Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_1, 4.0, 12)));
    registry.register(name, help, metric.clone());
    metric
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::default();
        let r = &mut registry;
        Self(Arc::new(Families {
            passes: add(r, "controller_runtime_reconcile", "Passes, by result"),
            errors: add(
                r,
                "controller_runtime_reconcile_errors",
                "Passes that failed",
            ),
            give_ups: add(
                r,
                "controller_runtime_terminal_reconcile_errors",
                "Failures that were not retried",
            ),
            first_panic: Arc::default(),
            panics: add(
                r,
                "controller_runtime_reconcile_panics",
                "Passes that panicked",
            ),
            timeouts: add(
                r,
                "controller_runtime_reconcile_timeouts",
                "Passes that ran out of time",
            ),
            pass_time: add_times(
                r,
                "controller_runtime_reconcile_time_seconds",
                "Length of a pass",
            ),
            workers: add(
                r,
                "controller_runtime_max_concurrent_reconciles",
                "Passes that may run at once",
            ),
            active: add(
                r,
                "controller_runtime_active_workers",
                "Passes that are running",
            ),
            depth: add(r, "workqueue_depth", "Keys that wait for a worker"),
            adds: add(r, "workqueue_adds", "Keys that were queued"),
            retries: add(r, "workqueue_retries", "Retries that were planned"),
            queue_time: add_times(
                r,
                "workqueue_queue_duration_seconds",
                "Wait of a key for a worker",
            ),
            work_time: add_times(
                r,
                "workqueue_work_duration_seconds",
                "Time that a key holds a worker",
            ),
            unfinished: add(
                r,
                "workqueue_unfinished_work_seconds",
                "Summed age of the running passes",
            ),
            longest: add(
                r,
                "workqueue_longest_running_processor_seconds",
                "Age of the oldest running pass",
            ),
            registry,
        }))
    }
}

impl Metrics {
    pub(super) fn first_panic(&self) -> Option<String> {
        self.0.first_panic.get().cloned()
    }

    /// In the OpenMetrics text format.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        _ = prometheus_client::encoding::text::encode(&mut text, &self.0.registry);
        text
    }

    pub fn of(&self, controller: &'static str) -> ControllerMetrics {
        let (all, own) = (&*self.0, vec![("controller", controller)]);
        let queue = vec![("controller", controller), ("name", controller)];
        let result = |result| {
            all.passes
                .get_or_create_owned(&vec![("controller", controller), ("result", result)])
        };
        ControllerMetrics {
            succeeded: result("success"),
            requeued: result("requeue_after"),
            failed: result("error"),
            errors: all.errors.get_or_create_owned(&own),
            give_ups: all.give_ups.get_or_create_owned(&own),
            panics: all.panics.get_or_create_owned(&own),
            first_panic: all.first_panic.clone(),
            timeouts: all.timeouts.get_or_create_owned(&own),
            pass_time: all.pass_time.get_or_create_owned(&own),
            workers: all.workers.get_or_create_owned(&own),
            active: all.active.get_or_create_owned(&own),
            depth: all.depth.get_or_create_owned(&queue),
            adds: all.adds.get_or_create_owned(&queue),
            retries: all.retries.get_or_create_owned(&queue),
            queue_time: all.queue_time.get_or_create_owned(&queue),
            work_time: all.work_time.get_or_create_owned(&queue),
            unfinished: all.unfinished.get_or_create_owned(&queue),
            longest: all.longest.get_or_create_owned(&queue),
        }
    }
}
