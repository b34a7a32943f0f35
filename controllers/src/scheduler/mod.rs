//! The scheduler: it binds each pod that has no node to one of the best nodes that fit.
//!
//! The planner follows every change of the caches and holds all state. A pass asks it for a
//! decision under a short lock and then sends one write, so many binds are in flight at once.

mod cluster;
mod domain_counts;
mod filter_failure;
mod index;
mod inter_pod;
mod load;
mod memo;
mod node_rules;
mod nodes;
mod placed_pods;
mod planner;
mod pod_info;
mod queue;
mod ranking;
mod read;
#[cfg(test)]
mod tests;
mod token_bucket;
mod topology;
mod volumes;
#[cfg(test)]
mod work;

use std::sync::Arc;

use parking_lot::Mutex;
use trimtab::prelude::*;
use trimtab::{ApiError, ApiReason, Bundle, Change};
use trimtab_api::{Binding, Namespace, Node, Pod, Service};

use self::planner::{ASSUMED_POD_TTL, Decision, Planner};
use self::read::{PreFilterError, Reader, needs_node, priority};
use self::token_bucket::TokenBucket;
use self::volumes::{Storage, VolumeScheduler};

const POD_SCHEDULED: &str = "PodScheduled";

/// The settings of the scheduler. Give them to the app after [`builtins`](crate::builtins) or
/// [`control_plane`](crate::control_plane) to change them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scheduling {
    name: String,
    bind_rate: Option<(f64, u32)>,
}

impl Default for Scheduling {
    fn default() -> Self {
        Self::named("default-scheduler")
    }
}

impl Scheduling {
    /// A scheduler for the pods that have this `spec.schedulerName`.
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            bind_rate: None,
        }
    }

    /// Limits binds to this many a second, after a first burst. By default there is no limit.
    pub fn bind_rate(self, per_second: f64, burst: u32) -> Self {
        Self {
            bind_rate: Some((per_second, burst)),
            ..self
        }
    }
}

pub(crate) fn bundle() -> Bundle {
    settings().controller::<Scheduler>()
}

/// The same scheduler, which also reads and writes claims and volumes.
pub(crate) fn bundle_with_volumes() -> Bundle {
    settings().controller::<VolumeScheduler>()
}

fn settings() -> Bundle {
    Bundle::new()
        .given(Scheduling::default())
        .varying::<Pod>(&["spec.nodeName"])
}

/// Binds pods to nodes.
#[derive(Controller)]
#[controller(resource = Pod, name = "scheduler", only = needs_node, priority = priority, workers = 512)]
#[controller(
    backoff(min = "1s", max = "60s"),
    rate(per_second = 1000, burst = 1000)
)]
struct Scheduler {
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    services: Cache<Service>,
    namespaces: Cache<Namespace>,
    #[controller(verbs(get), subresources(binding, status))]
    client: Client<Pod>,
    trigger: Trigger<Pod>,
    events: Recorder,
    #[controller(given)]
    settings: Scheduling,
    #[controller(default)]
    planner: Arc<Mutex<Planner>>,
    /// Without it, no pod that has a claim is placed.
    #[controller(default)]
    storage: Option<Storage>,
}

/// Runs `change` under the lock, and then wakes the pods for which it made room.
fn with_planner<T>(
    planner: &Mutex<Planner>,
    trigger: &Trigger<Pod>,
    change: impl FnOnce(&mut Planner) -> T,
) -> T {
    let mut planner = planner.lock();
    let (answer, woken) = (change(&mut planner), planner.take_woken());
    drop(planner);
    woken.into_iter().for_each(|key| trigger.wake(key));
    answer
}

impl Handle for Scheduler {
    async fn start(&self) -> Result<()> {
        let bind_limit = self
            .settings
            .bind_rate
            .map(|(per_second, burst)| TokenBucket::new(per_second, burst));
        *self.planner.lock() = Planner::new(bind_limit);
        self.follow(&self.nodes, |planner, key, node| {
            planner.see_node(key.name(), node.map(read::properties))
        });
        self.follow(&self.services, |planner, key, service| {
            planner.see_service(key, service.map(|service| &service.spec.selector));
        });
        self.follow(&self.namespaces, |planner, key, namespace| {
            planner.see_namespace(
                key.name(),
                namespace.map(|namespace| &namespace.metadata.labels),
            );
        });
        let reader = Mutex::new(self.reader());
        self.follow(&self.pods, move |planner, key, pod| {
            planner.see_pod(key, pod.and_then(|pod| reader.lock().observe(pod)));
        });
        Ok(())
    }

    /// All but a bind is boxed, which keeps the future of each pass small.
    async fn handle(&self, pod: &Pod) -> Result<Outcome> {
        if pod.spec.scheduler_name != self.settings.name {
            return Ok(Outcome::done());
        }
        match self.with_planner(|planner| {
            planner.decide(&pod.key(), pod.uid(), Time::now(), &mut trimtab::random)
        }) {
            Decision::Bind(node) => self.bind(pod, &node).await,
            Decision::PrepareVolumes(node) => Box::pin(self.bind_with_volumes(pod, &node)).await,
            Decision::Throttled(delay) => Ok(Outcome::busy("the bind rate is limited", delay)),
            Decision::Assumed(delay) => Ok(Outcome::again_after(delay)),
            Decision::NoFit { why, retry } => {
                Box::pin(self.report(pod, "Unschedulable", &why)).await?;
                Ok(Outcome::waiting_for(&*why, retry))
            }
            Decision::Nothing => {
                let Some(Err(error)) = self.reader().pod_info(pod) else {
                    return Ok(Outcome::done());
                };
                let reason = if matches!(error, PreFilterError::Gated(_)) {
                    "SchedulingGated"
                } else {
                    "Unschedulable"
                };
                Box::pin(self.report(pod, reason, &error.to_string())).await?;
                Ok(Outcome::waiting(error.to_string()))
            }
        }
    }
}

impl Scheduler {
    fn reader(&self) -> Reader {
        Reader::new(&self.settings.name, self.storage.clone())
    }

    fn with_planner<T>(&self, change: impl FnOnce(&mut Planner) -> T) -> T {
        with_planner(&self.planner, &self.trigger, change)
    }

    fn follow<K: Object>(
        &self,
        cache: &Cache<K>,
        see: impl Fn(&mut Planner, &Key, Option<&K>) + Send + Sync + 'static,
    ) {
        let (planner, trigger) = (self.planner.clone(), self.trigger.clone());
        cache.observe(move |change| {
            let (Change::Added(object)
            | Change::Updated { new: object, .. }
            | Change::Deleted { last: object, .. }) = change;
            with_planner(&planner, &trigger, |planner| {
                see(planner, &object.key(), change.after().map(Arc::as_ref))
            });
        });
    }

    async fn bind(&self, pod: &Pod, node: &str) -> Result<Outcome> {
        if let Err(error) = self
            .client
            .post(pod.key(), "binding", &Binding::new(pod, node))
            .await
        {
            return Box::pin(self.after_failed_bind(pod, node, error)).await;
        }
        self.events.normal(
            pod,
            "Scheduled",
            format!("Successfully assigned {} to {node}", pod.key()),
        );
        Ok(self.assume(pod, node))
    }

    fn assume(&self, pod: &Pod, node: &str) -> Outcome {
        let unseen =
            self.with_planner(|planner| planner.assume(&pod.key(), pod.uid(), node, Time::now()));
        if unseen {
            Outcome::again_after(ASSUMED_POD_TTL)
        } else {
            Outcome::done()
        }
    }

    /// Only the server can say whether the room is still needed: the cache may lag behind an earlier bind.
    async fn after_failed_bind(&self, pod: &Pod, node: &str, error: ApiError) -> Result<Outcome> {
        let current = self.client.get(pod.key()).await?;
        let Some(current) = current
            .filter(|current| current.uid() == pod.uid() && !current.status.phase.has_ended())
        else {
            self.with_planner(|planner| planner.abandon(&pod.key(), pod.uid()));
            return Ok(Outcome::done());
        };
        if !current.spec.node_name.is_empty() {
            return Ok(self.assume(pod, &current.spec.node_name));
        }
        // A bind that got no answer may yet land.
        if !error.is(ApiReason::OutcomeUnknown) {
            self.with_planner(|planner| planner.release(&pod.key(), pod.uid()));
        }
        self.events.warning(
            pod,
            "FailedScheduling",
            format!("The bind to {node} failed: {error}"),
        );
        Err(Error::from(error).context(format!("cannot bind to {node}")))
    }

    /// Says why a pod has no node, unless it says that already.
    async fn report(&self, pod: &Pod, reason: &str, message: &str) -> Result<()> {
        if pod
            .status
            .condition(POD_SCHEDULED)
            .is_some_and(|said| said.reason == reason && said.message == message)
        {
            return Ok(());
        }
        self.events.warning(pod, "FailedScheduling", message);
        let report = self.client.update_status(pod, |status| {
            // The edit is made again after a conflict, which may have been another's bind.
            if status
                .condition(POD_SCHEDULED)
                .is_none_or(|said| said.status != trimtab_api::ConditionStatus::True)
            {
                status.set_condition(POD_SCHEDULED, false, reason, message);
            }
        });
        report.await?;
        Ok(())
    }
}
