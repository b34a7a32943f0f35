//! The task that carries out the plans for one pod. It needs no control plane.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use trimtab::{Object, Time};
use trimtab_api::{Container, Pod, PodStatus};

use super::monitor::{Monitor, News, Stage};
use super::plan::{Step, View, has_new_image};
use super::probe::{self, Target};
use super::state::Checkpoint;
use super::{Order, Wish, containers};
use crate::agent::context::{Context, Retry};
use crate::agent::environment::{Reference, Surroundings, Variables, references};
use crate::agent::executor::{Obstacle, Run, RunId};
use crate::agent::{files, shortage};

const SAVE_AGAIN: Duration = Duration::from_secs(1);

pub(in crate::agent) struct Worker {
    context: Arc<Context>,
    known: Checkpoint,
    saved: Option<Checkpoint>,
    saving: Retry,
    order: Order,
    address: String,
    /// The ConfigMaps and Secrets as last read, for restarts while the API is down.
    objects: BTreeMap<Reference, Option<Variables>>,
    monitors: JoinSet<()>,
    stops: BTreeMap<String, mpsc::UnboundedSender<Duration>>,
    news: mpsc::UnboundedSender<(RunId, News)>,
}

impl Worker {
    /// Returns once the pod is stopped for `Suspend`, or stopped and forgotten for `Remove`.
    pub(in crate::agent) async fn run(
        context: Arc<Context>,
        known: Checkpoint,
        mut orders: watch::Receiver<Order>,
        status: watch::Sender<Option<PodStatus>>,
    ) {
        let ((news, mut inbox), order) = (mpsc::unbounded_channel(), orders.borrow().clone());
        let (objects, monitors, stops, address, saving) = Default::default();
        let mut worker = Self { context, known, saved: None, saving, order, address, objects, monitors, stops, news };
        worker.take_pod();
        worker.adopt().await;
        loop {
            worker.accept(orders.borrow_and_update().clone());
            while let Ok((id, news)) = inbox.try_recv() {
                worker.learn(&id, news);
            }
            let plan = worker.view().plan();
            if !plan.steps.is_empty() {
                for step in plan.steps {
                    worker.take(step).await;
                }
                continue;
            }
            let is_saved = worker.try_to_save();
            worker.publish(&status);
            match worker.order.wish {
                Wish::Suspend if worker.known.state.is_idle() => return,
                Wish::Remove if worker.known.state.is_idle() => {
                    return worker.context.forget(worker.known.sandbox()).await;
                }
                _ => {}
            }
            let pause = plan.again_at.map_or(Duration::MAX, |due| due.since(Time::now()));
            let pause = if is_saved { pause } else { pause.min(SAVE_AGAIN) };
            tokio::select! {
                biased;
                changed = orders.changed() => if changed.is_err() { return },
                Some((id, news)) = inbox.recv() => worker.learn(&id, news),
                Some(_) = worker.monitors.join_next() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    fn view(&self) -> View<'_> {
        let Checkpoint { source, pod, state } = &self.known;
        View { pod, state, source: *source, wish: self.order.wish, now: Time::now() }
    }

    fn accept(&mut self, order: Order) {
        let old = std::mem::replace(&mut self.order, order);
        if old.pod != self.order.pod {
            self.take_pod();
        }
    }

    fn take_pod(&mut self) {
        if self.order.pod.spec != self.known.pod.spec {
            self.known.state.containers.values_mut().for_each(|track| track.blocked = None);
        }
        self.known.pod = Pod::clone(&self.order.pod);
        // Plans read only the phase, and the rest would have each report rewrite the checkpoint.
        self.known.pod.status = PodStatus { phase: self.order.pod.status.phase, ..PodStatus::default() };
        self.known.pod.metadata.resource_version.clear();
    }

    async fn adopt(&mut self) {
        let pod = self.order.pod.clone();
        // The probes of running containers need the address. A lasting failure shows when one is to start.
        let _ = shortage::outlast(|| self.prepare()).await;
        for (container, _) in containers(&pod) {
            let runs = self.context.executor.runs(self.known.sandbox(), &container.name).await;
            let track = self.known.state.track_mut(&container.name);
            track.adopt(runs, Time::now());
            if let Some(run) = track.run.clone().filter(|run| run.exit.is_none()) {
                let stage = if track.started { Stage::Started } else { Stage::Adopted };
                self.follow(container, &run, stage);
            }
        }
    }

    /// The checkpoint comes first, so that no process is ever without a known source.
    fn prepare(&mut self) -> std::io::Result<()> {
        self.save()?;
        let own = self.context.executor.sandbox(self.known.sandbox())?;
        self.address = if self.known.pod.spec.host_network { self.context.host_ip() } else { own.to_string() };
        Ok(())
    }

    fn save(&mut self) -> std::io::Result<()> {
        if self.saved.as_ref() != Some(&self.known) {
            files::save(&self.context.checkpoint(self.known.sandbox()), &self.known)?;
            self.saved = Some(self.known.clone());
        }
        Ok(())
    }

    fn try_to_save(&mut self) -> bool {
        let saved = self.save();
        match &saved {
            Ok(()) => self.saving.succeeded(),
            Err(error) => self.saving.note(&format!("save the state of the pod {}", self.known.pod.key()), error),
        }
        saved.is_ok()
    }

    fn publish(&self, status: &watch::Sender<Option<PodStatus>>) {
        // A pod that is held before its first start has nothing to tell.
        if self.order.wish != Wish::Hold || self.known.state.containers.values().any(|track| track.run.is_some()) {
            let new = Some(self.view().status(&self.address, &self.context.host_ip()));
            status.send_if_modified(|old| std::mem::replace(old, new.clone()) != new);
        }
    }

    async fn take(&mut self, step: Step) {
        let pod = self.order.pod.clone();
        let named = |name: &str| containers(&pod).map(|(container, _)| container).find(|each| each.name == name);
        match step {
            Step::Start(name) => {
                if let Some(container) = named(&name) {
                    self.start(container).await;
                }
            }
            Step::Stop(name, grace) => named(&name).into_iter().for_each(|container| self.stop(container, grace)),
            Step::Expire => {
                self.known.state.past_deadline = true;
                self.warn("DeadlineExceeded", "The pod ran for longer than its activeDeadlineSeconds".to_owned());
            }
        }
    }

    async fn start(&mut self, container: &Container) {
        match self.launch(container).await {
            Ok(run) => {
                self.follow(container, &run, Stage::New);
                let track = self.known.state.track_mut(&container.name);
                track.begin(run);
                // With nothing to wait for, the first report can say so, which spares a write.
                track.started = container.startup_probe.is_none() && container.lifecycle.is_none();
                track.ready = track.started && container.readiness_probe.is_none();
                self.note("Started", format!("Started container {}", container.name));
            }
            Err(obstacle) => {
                if self.known.state.track(&container.name).blocked.as_ref().is_none_or(|old| old.obstacle != obstacle) {
                    self.warn("Failed", format!("Container {} cannot start: {}", container.name, obstacle.message));
                }
                self.known.state.track_mut(&container.name).block(obstacle, Time::now());
            }
        }
    }

    async fn launch(&mut self, container: &Container) -> Result<Run, Obstacle> {
        self.prepare().map_err(|error| Obstacle::cannot_run(error.to_string()))?;
        self.context.executor.check(&self.known.pod, container)?;
        probe::check(container)?;
        for reference in references(container) {
            match self.context.read(self.known.pod.namespace(), &reference).await {
                Ok(data) => drop(self.objects.insert(reference, data)),
                Err(_) if self.objects.contains_key(&reference) => {}
                Err(error) => return Err(Obstacle::config(format!("cannot read {reference}: {error}"))),
            }
        }
        let existing = self.objects.iter().filter_map(|(reference, data)| Some((reference.clone(), data.clone()?)));
        let surroundings = Surroundings {
            pod: &self.known.pod,
            pod_ip: &self.address,
            host_ip: &self.context.host_ip(),
            capacity: &self.context.capacity,
            objects: &existing.collect(),
        };
        let id = self.run_id(container, self.known.state.track(&container.name).next_attempt());
        self.context.executor.start(&id, surroundings.launch(container)?).await
    }

    fn run_id(&self, container: &Container, attempt: u32) -> RunId {
        RunId { pod: self.known.sandbox().to_owned(), container: container.name.clone(), attempt }
    }

    fn follow(&mut self, container: &Container, run: &Run, stage: Stage) {
        let (executor, id) = (self.context.executor.clone(), self.run_id(container, run.attempt));
        let target = Target { executor, id, container: container.clone(), address: self.address.clone() };
        let (stop, stops) = mpsc::unbounded_channel();
        self.stops.insert(container.name.clone(), stop);
        self.monitors.spawn(Monitor { target, since: run.started, news: self.news.clone() }.run(stage, stops));
    }

    fn stop(&mut self, container: &Container, grace: Duration) {
        let (wish, is_over) = (self.order.wish, self.view().verdict().is_some());
        if wish != Wish::Run || is_over {
            self.known.state.stopping_since.get_or_insert_with(Time::now);
        }
        let track = self.known.state.track_mut(&container.name);
        track.suspended |= wish == Wish::Suspend && !is_over;
        track.replaced |= wish == Wish::Run && !is_over && has_new_image(container, track);
        if track.stopping.replace(grace).is_none() {
            self.note("Killing", format!("Stopping container {}", container.name));
        }
        // The monitor is gone only if the run has just ended.
        let _ = self.stops.get(&container.name).map(|stops| stops.send(grace));
    }

    fn learn(&mut self, id: &RunId, news: News) {
        let track = self.known.state.track_mut(&id.container);
        if !track.run.as_ref().is_some_and(|run| run.attempt == id.attempt && run.exit.is_none()) {
            return;
        }
        match news {
            News::Started => track.started = true,
            News::Ready(ready) => track.ready = ready,
            News::Unhealthy(grace) => (track.unhealthy, track.probe_grace) = (true, grace),
            News::Ended(exit) => track.end(exit),
            News::Warning(reason, message) => self.warn(reason, format!("Container {}: {message}", id.container)),
        }
    }

    fn note(&self, reason: &str, message: String) {
        tracing::info!(pod = %self.known.pod.key(), node = %self.known.pod.spec.node_name, "{message}");
        self.order.shown_as.iter().for_each(|pod| self.context.events.normal(&**pod, reason, &message));
    }

    fn warn(&self, reason: &str, message: String) {
        if reason != "Unhealthy" {
            tracing::warn!(pod = %self.known.pod.key(), "{message}");
        }
        self.order.shown_as.iter().for_each(|pod| self.context.events.warning(&**pod, reason, &message));
    }
}
