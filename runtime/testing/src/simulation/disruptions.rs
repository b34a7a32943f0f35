//! The faults that go on for a while, beside the operator. Each of them ends.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use trimtab_core::backend::{Action, Backend, DeleteOptions, Document, Patch, Revision, Write};
use trimtab_core::env::{self, Task};

use super::faults::{Fault, Planned};
use super::journal::Origin;
use super::pods::items;
use super::world::World;
use crate::record;

/// The annotation by which a simulated node is told what a pod does.
const BEHAVIOR: &str = "trimtab.dev/simulate";
/// In a thorough simulation, a pod with this in an image's name never turns ready.
pub(super) const NO_SUCH: &str = "no-such";

/// The time that Kubernetes takes to act on a write.
const AFTERMATH: Duration = Duration::from_millis(100);

pub(super) struct Disruptions {
    running: Vec<Task>,
    late_writes: Vec<Task>,
    pub(super) webhooks_down_until: Instant,
    pub(super) last_change: Instant,
    /// Until then a controller whose queue is hidden may still act.
    pub(super) awaited_until: Instant,
    /// Until then a write may follow from an old state.
    pub(super) outdated_until: Instant,
    pub(super) lag: watch::Sender<Option<Lag>>,
}

/// What the API server of one process shows.
#[derive(Clone, Copy)]
pub(super) struct Lag {
    pub(super) process: usize,
    pub(super) revision: Revision,
}

impl Disruptions {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self {
            running: Vec::new(),
            late_writes: Vec::new(),
            webhooks_down_until: now,
            last_change: now,
            awaited_until: now,
            outdated_until: now,
            lag: watch::Sender::new(None),
        }
    }

    pub(super) fn have_ended(&self) -> bool {
        self.running
            .iter()
            .chain(&self.late_writes)
            .all(Task::is_finished)
            && self.webhooks_down_until <= Instant::now()
            && self.lag.borrow().is_none()
    }
}

fn choose<T>(mut all: Vec<T>) -> Option<T> {
    let at = env::random().checked_rem(all.len() as u64)?;
    Some(all.swap_remove(at as usize))
}

/// Has a new pod stay unready if its image does not exist.
pub(super) fn pull_images(pod: &mut Value) {
    let is_missing = |container: &Value| {
        container["image"]
            .as_str()
            .is_some_and(|image| image.contains(NO_SUCH))
    };
    if items(&pod["spec"]["containers"]).iter().any(is_missing) {
        trimtab_fields::merge_patch(pod, &behavior(Some("unready")));
    }
}

fn behavior(word: Option<&str>) -> Value {
    json!({ "metadata": { "annotations": { BEHAVIOR: word } } })
}

impl World {
    /// Starts the fault, if it is of this sort.
    pub(super) fn disrupt(self: &Arc<Self>, Planned { fault, length, .. }: Planned) {
        match fault {
            Fault::WebhookDown => {
                self.disruptions.lock().webhooks_down_until = Instant::now() + length
            }
            _ if Fault::OF_PODS.contains(&fault) => {
                let task = env::spawn(self.clone().strike_pod(fault, length));
                self.disruptions.lock().running.push(task);
            }
            _ => {}
        }
    }

    pub(super) fn delay(self: &Arc<Self>, length: Duration, write: impl Future + Send + 'static) {
        let world = self.clone();
        self.disruptions
            .lock()
            .late_writes
            .push(env::spawn(async move {
                sleep(length).await;
                world.expect_outdated_writes(Instant::now());
                write.await;
            }));
    }

    fn expect_outdated_writes(&self, until: Instant) {
        let mut disruptions = self.disruptions.lock();
        disruptions.outdated_until = disruptions.outdated_until.max(until + AFTERMATH);
    }

    /// No operator could clean up after a write that lands later than its finalizer ran.
    pub(super) async fn until_late_writes_land(&self) {
        while !self
            .disruptions
            .lock()
            .late_writes
            .iter()
            .all(Task::is_finished)
        {
            sleep(Duration::from_millis(50)).await;
        }
    }

    /// Puts a process on an API server that shows an earlier state, most often one that the user had
    /// just changed or was about to.
    pub(super) fn lag_behind(&self, process: usize, length: Duration) {
        let log = self.log.lock();
        let (journal, now) = (&log.journal, self.registry.revision());
        let around = journal
            .user_revisions
            .iter()
            .flat_map(|revision| [revision - 1, *revision]);
        let revision = match env::random() % 4 {
            0 => choose((journal.oldest_view..=now).collect()),
            _ => choose(
                around
                    .filter(|revision| *revision >= journal.oldest_view)
                    .collect(),
            ),
        };
        drop(log);
        self.disruptions
            .lock()
            .lag
            .send_replace(revision.map(|revision| Lag { process, revision }));
        self.expect_outdated_writes(Instant::now() + length);
        if let Some(revision) = revision {
            self.note(
                "API server",
                format!("shows the state of {} revisions ago", now - revision),
            );
        }
    }

    pub(super) fn lag_of(&self, process: usize) -> Option<Lag> {
        let lag = *self.disruptions.lock().lag.borrow();
        lag.filter(|lag| lag.process == process)
    }

    pub(super) fn end_lag(&self) {
        self.disruptions.lock().lag.send_replace(None);
    }

    pub(super) async fn until_lag_ends(&self) {
        let mut lag = self.disruptions.lock().lag.subscribe();
        let _ = lag.wait_for(Option::is_none).await;
    }

    /// Those that serve and that somebody would replace.
    fn replaceable_pods(&self) -> Vec<Document> {
        let mut pods = self.registry.peek_all("pods", None);
        pods.retain(|pod| {
            let value = pod.shared_value();
            value["status"]["phase"] == "Running"
                && value["spec"]["restartPolicy"] == "Always"
                && value["metadata"]["annotations"][BEHAVIOR].is_null()
                && !pod.is_deleting()
                && pod.owners().iter().any(|owner| owner.controller)
                && self.node_of(pod).is_some()
        });
        pods
    }

    fn node_of(&self, pod: &Document) -> Option<Document> {
        let node = self.registry.peek_at(
            "nodes",
            &trimtab_core::Key::cluster(pod.field("spec.nodeName")),
        );
        node.filter(|node| node.label("trimtab.dev/simulated").is_some())
    }

    async fn strike_pod(self: Arc<Self>, fault: Fault, length: Duration) {
        let Some(pod) = choose(self.replaceable_pods()) else {
            return;
        };
        match (fault, self.node_of(&pod)) {
            (Fault::PodFailure, _) => {
                let conditions = ["Ready", "ContainersReady"]
                    .map(|name| json!({ "type": name, "status": "False" }));
                let status = json!({ "status": { "phase": "Failed", "reason": "Evicted", "conditions": conditions } });
                self.patch(&pod, Some("status"), status).await;
                sleep(length).await;
                // As the collector of ended pods would.
                self.remove(&pod, DeleteOptions::at_once()).await;
            }
            (Fault::UnreadyPod, _) => {
                self.patch(&pod, None, behavior(Some("unready"))).await;
                sleep(length).await;
                self.patch(&pod, None, behavior(None)).await;
            }
            (Fault::LostNode, Some(node)) => self.lose(&node, length).await,
            _ => self.remove(&pod, DeleteOptions::default()).await,
        }
    }

    async fn lose(&self, node: &Document, length: Duration) {
        let ready =
            |status| json!({ "status": { "conditions": [{ "type": "Ready", "status": status }] } });
        let mut pods = self.replaceable_pods();
        pods.retain(|pod| pod.field("spec.nodeName") == node.key().name());
        self.patch(node, Some("status"), ready("Unknown")).await;
        for pod in &pods {
            self.patch(pod, None, behavior(Some("unready"))).await;
        }
        sleep(length).await;
        for pod in &pods {
            self.remove(pod, DeleteOptions::at_once()).await;
        }
        self.patch(node, Some("status"), ready("True")).await;
    }

    async fn patch(&self, object: &Document, subresource: Option<&str>, patch: Value) {
        self.write_to(object, subresource, Action::Patch(Patch::Strategic(patch)))
            .await;
    }

    pub(super) async fn remove(&self, object: &Document, options: DeleteOptions) {
        self.write_to(object, None, Action::Delete(options)).await;
    }

    /// It is left alone if another object has taken its name.
    async fn write_to(&self, object: &Document, subresource: Option<&str>, action: Action) {
        let until = self.disruptions.lock().webhooks_down_until;
        tokio::time::sleep_until(until).await;
        if self
            .registry
            .peek(object.kind(), object.key())
            .is_some_and(|now| now.uid() == object.uid())
        {
            let write = Write {
                subresource: subresource.map(str::to_owned),
                ..Write::new(object.kind(), object.key().clone(), action)
            };
            let what = record::Written::of(&write);
            self.wrote(
                ("cluster", Origin::Kubernetes),
                what,
                &self.registry.write(write).await,
            );
        }
    }
}
