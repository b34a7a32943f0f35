//! The pods that are on the node: gives each a worker, and tells it what the sources want.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{self, JoinSet};
use trimtab::{Object, Time};
use trimtab_api::Pod;

use super::context::Context;
use super::files;
use super::mirror::{self, StaticPods};
use super::pod::{self, Checkpoint, Worker};
use super::sources::{ApiCache, PodConfig, Source, SourceKey};
use super::update::{DesiredState, PodUpdate};

/// How much longer than its pods may take a stopping agent waits for them.
const STOP_MARGIN: Duration = Duration::from_secs(10);

/// The sandbox of each pod that the API shows, by the uid that it has there.
pub(super) type Sandboxes = BTreeMap<String, String>;

struct WorkerHandle {
    source: Source,
    updates: watch::Sender<PodUpdate>,
    task: task::Id,
}

pub(super) struct PodWorkers {
    context: Arc<Context>,
    config: PodConfig,
    /// The polled sources that have not been read once.
    unread: BTreeSet<Source>,
    /// By sandbox.
    handles: BTreeMap<String, WorkerHandle>,
    workers: JoinSet<()>,
    api_cache: watch::Receiver<ApiCache>,
    pub(super) static_pods: watch::Sender<StaticPods>,
    pub(super) sandboxes: watch::Sender<Sandboxes>,
}

impl PodWorkers {
    /// Takes over the pods of an earlier agent.
    pub(super) async fn adopt(
        context: Arc<Context>,
        polled: BTreeSet<Source>,
        api_cache: watch::Receiver<ApiCache>,
    ) -> io::Result<Self> {
        let config = PodConfig::new(polled.iter().copied().chain([Source::Api]));
        let (handles, workers, static_pods, sandboxes) = Default::default();
        let mut pod_workers = Self {
            context,
            config,
            unread: polled,
            handles,
            workers,
            api_cache,
            static_pods,
            sandboxes,
        };
        let mut known = BTreeSet::from_iter(pod_workers.context.runtime.sandboxes()?);
        let checkpoints = files::names(&pod_workers.context.checkpoints)?;
        known.extend(
            checkpoints
                .iter()
                .filter_map(|name| name.strip_suffix(".json"))
                .map(str::to_owned),
        );
        for sandbox in known.iter().filter(|sandbox| files::is_plain_name(sandbox)) {
            match files::load::<Checkpoint>(&pod_workers.context.checkpoint(sandbox))? {
                Some(known) if known.sandbox() == sandbox => {
                    let update = PodUpdate {
                        pod: Arc::new(known.pod.clone()),
                        desired: DesiredState::Hold,
                        api_pod: None,
                    };
                    pod_workers.spawn_worker(known, update);
                }
                _ => {
                    tracing::warn!(
                        "removing the pod {sandbox}, whose checkpoint is missing or damaged"
                    );
                    pod_workers.context.forget(sandbox).await;
                }
            }
        }
        Ok(pod_workers)
    }

    /// Runs until `stop` says whether the pods are to stop too.
    pub(super) async fn run(
        mut self,
        mut results: mpsc::Receiver<(Source, Option<Vec<Pod>>)>,
        source_grace: Duration,
        mut stop: oneshot::Receiver<bool>,
    ) {
        let (mut grace, mut in_grace) = (std::pin::pin!(tokio::time::sleep(source_grace)), true);
        let stops_pods = loop {
            self.dispatch();
            tokio::select! {
                biased;
                stops_pods = &mut stop => break stops_pods == Ok(true),
                Some(ended) = self.workers.join_next_with_id() => {
                    let task = ended.map_or_else(|panic| panic.id(), |(task, ())| task);
                    self.handles.retain(|_, handle| handle.task != task);
                }
                () = &mut grace, if in_grace => {
                    in_grace = false;
                    self.end_grace(source_grace);
                }
                Some((source, pods)) = results.recv() => self.take_result(source, pods),
                Ok(()) = self.api_cache.changed() => {
                    let updates = self.api_cache.borrow_and_update().updates();
                    updates.into_iter().for_each(|updates| self.config.set(Source::Api, updates));
                }
            }
        };
        if stops_pods {
            self.suspend_all().await;
        }
        self.workers.shutdown().await;
    }

    fn take_result(&mut self, source: Source, pods: Option<Vec<Pod>>) {
        self.unread.remove(&source);
        let update = |pod| PodUpdate {
            pod: Arc::new(pod),
            desired: DesiredState::Run,
            api_pod: None,
        };
        pods.into_iter()
            .for_each(|pods| self.config.set(source, pods.into_iter().map(update)));
    }

    fn end_grace(&mut self, grace: Duration) {
        for source in self.config.unseen().map(Source::as_str) {
            tracing::warn!(
                "the {source} source has not reported within {grace:?}: its pods stay, and the other sources' \
                 leftovers are stopped"
            );
        }
        self.config.end_grace();
    }

    /// Removals come first: a successor starts only once the pod of its source and key is gone.
    fn dispatch(&mut self) {
        let source_key = |handle: &WorkerHandle| (handle.source, handle.updates.borrow().pod.key());
        let taken: BTreeSet<SourceKey> = self.handles.values().map(source_key).collect();
        let is_new = |(source, update): &(Source, &PodUpdate)| {
            !taken.contains(&(*source, update.pod.key()))
                && files::is_plain_name(source.sandbox(&update.pod))
        };
        let new: Vec<_> = self
            .config
            .wanted()
            .filter(is_new)
            .map(|(source, update)| (source, update.clone()))
            .collect();
        for (source, update) in new {
            self.spawn_worker(Checkpoint::new(source, &update.pod, Time::now()), update);
        }
        let (mut static_pods, mut sandboxes) = (BTreeMap::new(), Sandboxes::new());
        for (sandbox, handle) in &self.handles {
            let old = handle.updates.borrow().clone();
            // A removal is never taken back: if the pod is wanted again, it starts anew.
            let mut update = if old.desired == DesiredState::Remove {
                old.clone()
            } else {
                self.config.update_for(handle.source, &old.pod)
            };
            if handle.source != Source::Api {
                let key = mirror::key(handle.source, &update.pod);
                update.api_pod = self.api_cache.borrow().mirror(&key, sandbox);
                static_pods.insert(key, update.pod.clone());
            }
            sandboxes.extend(
                update
                    .api_pod
                    .as_ref()
                    .map(|shown| (shown.uid().to_owned(), sandbox.clone())),
            );
            if update != old {
                handle.updates.send_replace(update);
            }
        }
        self.sandboxes.send_replace(sandboxes);
        let static_pods = StaticPods {
            pods: static_pods,
            is_complete: self.unread.is_empty(),
        };
        if *self.static_pods.borrow() != static_pods {
            self.static_pods.send_replace(static_pods);
        }
    }

    fn spawn_worker(&mut self, known: Checkpoint, update: PodUpdate) {
        let (sandbox, source, context) = (
            known.sandbox().to_owned(),
            known.source,
            self.context.clone(),
        );
        let ((updates, received), (status, statuses)) =
            (watch::channel(update), watch::channel(None));
        let report = pod::report(context.cluster.client(), received.clone(), statuses);
        let task = self.workers.spawn(async move {
            tokio::join!(Worker::run(context, known, received, status), report);
        });
        self.handles.insert(
            sandbox,
            WorkerHandle {
                source,
                updates,
                task: task.id(),
            },
        );
    }

    async fn suspend_all(&mut self) {
        if !self.handles.is_empty() {
            tracing::info!(pods = self.handles.len(), "stopping the node's pods");
        }
        for handle in self
            .handles
            .values()
            .filter(|handle| handle.updates.borrow().desired != DesiredState::Remove)
        {
            handle
                .updates
                .send_modify(|update| update.desired = DesiredState::Suspend);
        }
        let longest = self
            .handles
            .values()
            .map(|handle| pod::time_to_stop(&handle.updates.borrow().pod))
            .max();
        let limit = longest.unwrap_or_default().saturating_add(STOP_MARGIN);
        let stopped = async { while self.workers.join_next().await.is_some() {} };
        if tokio::time::timeout(limit, stopped).await.is_err() {
            tracing::warn!(
                pods = self.workers.len(),
                "left to the next agent what did not stop within {limit:?}"
            );
        }
    }
}
