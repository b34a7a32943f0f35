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
use super::mirror::{self, Mirrored};
use super::pod::{self, Checkpoint, Worker};
use super::sources::{Identity, Listing, Merged, Source};
use super::update::{Order, Wish};

/// How much longer than its pods may take a stopping agent waits for them.
const STOP_MARGIN: Duration = Duration::from_secs(10);

/// The sandbox of each pod that the API shows, by the uid that it has there.
pub(super) type Sandboxes = BTreeMap<String, String>;

struct Member {
    source: Source,
    orders: watch::Sender<Order>,
    task: task::Id,
}

pub(super) struct Roster {
    context: Arc<Context>,
    merged: Merged,
    /// The polled sources that have not been read once.
    unread: BTreeSet<Source>,
    /// By sandbox.
    members: BTreeMap<String, Member>,
    workers: JoinSet<()>,
    listing: watch::Receiver<Listing>,
    pub(super) mirrored: watch::Sender<Mirrored>,
    pub(super) sandboxes: watch::Sender<Sandboxes>,
}

impl Roster {
    /// Takes over the pods of an earlier agent.
    pub(super) async fn adopt(
        context: Arc<Context>,
        polled: BTreeSet<Source>,
        listing: watch::Receiver<Listing>,
    ) -> io::Result<Self> {
        let merged = Merged::new(polled.iter().copied().chain([Source::Api]));
        let (members, workers, mirrored, sandboxes) = Default::default();
        let mut roster = Self { context, merged, unread: polled, members, workers, listing, mirrored, sandboxes };
        let mut known = BTreeSet::from_iter(roster.context.executor.sandboxes()?);
        let checkpoints = files::names(&roster.context.checkpoints)?;
        known.extend(checkpoints.iter().filter_map(|name| name.strip_suffix(".json")).map(str::to_owned));
        for sandbox in known.iter().filter(|sandbox| files::is_plain_name(sandbox)) {
            match files::load::<Checkpoint>(&roster.context.checkpoint(sandbox))? {
                Some(known) if known.sandbox() == sandbox => {
                    let order = Order { pod: Arc::new(known.pod.clone()), wish: Wish::Hold, shown_as: None };
                    roster.enlist(known, order);
                }
                _ => {
                    tracing::warn!("removing the pod {sandbox}, whose checkpoint is missing or damaged");
                    roster.context.forget(sandbox).await;
                }
            }
        }
        Ok(roster)
    }

    /// Runs until `stop` says whether the pods are to stop too.
    pub(super) async fn run(
        mut self,
        mut readings: mpsc::Receiver<(Source, Option<Vec<Pod>>)>,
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
                    self.members.retain(|_, member| member.task != task);
                }
                () = &mut grace, if in_grace => {
                    in_grace = false;
                    self.end_grace(source_grace);
                }
                Some((source, pods)) = readings.recv() => self.take_reading(source, pods),
                Ok(()) = self.listing.changed() => {
                    let orders = self.listing.borrow_and_update().orders();
                    orders.into_iter().for_each(|orders| self.merged.set(Source::Api, orders));
                }
            }
        };
        if stops_pods {
            self.suspend_all().await;
        }
        self.workers.shutdown().await;
    }

    fn take_reading(&mut self, source: Source, pods: Option<Vec<Pod>>) {
        self.unread.remove(&source);
        let order = |pod| Order { pod: Arc::new(pod), wish: Wish::Run, shown_as: None };
        pods.into_iter().for_each(|pods| self.merged.set(source, pods.into_iter().map(order)));
    }

    fn end_grace(&mut self, grace: Duration) {
        for source in self.merged.unseen().map(Source::as_str) {
            tracing::warn!(
                "the {source} source has not reported within {grace:?}: its pods stay, and the other sources' \
                 leftovers are stopped"
            );
        }
        self.merged.end_grace();
    }

    /// Removals come first: a successor starts only once the pod of its identity is gone.
    fn dispatch(&mut self) {
        let identity = |member: &Member| (member.source, member.orders.borrow().pod.key());
        let taken: BTreeSet<Identity> = self.members.values().map(identity).collect();
        let is_new = |(source, order): &(Source, &Order)| {
            !taken.contains(&(*source, order.pod.key())) && files::is_plain_name(source.sandbox(&order.pod))
        };
        let new: Vec<_> = self.merged.wanted().filter(is_new).map(|(source, order)| (source, order.clone())).collect();
        for (source, order) in new {
            self.enlist(Checkpoint::new(source, &order.pod, Time::now()), order);
        }
        let (mut mirrored, mut sandboxes) = (BTreeMap::new(), Sandboxes::new());
        for (sandbox, member) in &self.members {
            let old = member.orders.borrow().clone();
            // A removal is never taken back: if the pod is wanted again, it starts anew.
            let mut order =
                if old.wish == Wish::Remove { old.clone() } else { self.merged.order_for(member.source, &old.pod) };
            if member.source != Source::Api {
                let key = mirror::key(member.source, &order.pod);
                order.shown_as = self.listing.borrow().mirror(&key, sandbox);
                mirrored.insert(key, order.pod.clone());
            }
            sandboxes.extend(order.shown_as.as_ref().map(|shown| (shown.uid().to_owned(), sandbox.clone())));
            if order != old {
                member.orders.send_replace(order);
            }
        }
        self.sandboxes.send_replace(sandboxes);
        let mirrored = Mirrored { pods: mirrored, is_complete: self.unread.is_empty() };
        if *self.mirrored.borrow() != mirrored {
            self.mirrored.send_replace(mirrored);
        }
    }

    fn enlist(&mut self, known: Checkpoint, order: Order) {
        let (sandbox, source, context) = (known.sandbox().to_owned(), known.source, self.context.clone());
        let ((orders, received), (status, statuses)) = (watch::channel(order), watch::channel(None));
        let report = pod::report(context.cluster.client(), received.clone(), statuses);
        let task = self.workers.spawn(async move {
            tokio::join!(Worker::run(context, known, received, status), report);
        });
        self.members.insert(sandbox, Member { source, orders, task: task.id() });
    }

    async fn suspend_all(&mut self) {
        if !self.members.is_empty() {
            tracing::info!(pods = self.members.len(), "stopping the node's pods");
        }
        for member in self.members.values().filter(|member| member.orders.borrow().wish != Wish::Remove) {
            member.orders.send_modify(|order| order.wish = Wish::Suspend);
        }
        let longest = self.members.values().map(|member| pod::time_to_stop(&member.orders.borrow().pod)).max();
        let limit = longest.unwrap_or_default().saturating_add(STOP_MARGIN);
        let stopped = async { while self.workers.join_next().await.is_some() {} };
        if tokio::time::timeout(limit, stopped).await.is_err() {
            tracing::warn!(pods = self.workers.len(), "left to the next agent what did not stop within {limit:?}");
        }
    }
}
