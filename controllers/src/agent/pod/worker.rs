//! The task that carries out the plans for one pod. It needs no control plane.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use trimtab::{Object, Time};
use trimtab_api::{Container, Pod, PodStatus};

use super::monitor::{ContainerEvent, Monitor, StartStage};
use super::plan::{PodSnapshot, Step, has_new_image};
use super::probe::{self, Target};
use super::state::Checkpoint;
use super::{DesiredState, PodUpdate, containers};
use crate::agent::claims::Claims;
use crate::agent::context::{Context, Retry};
use crate::agent::environment::{EnvSources, Reference, Variables, references};
use crate::agent::runtime::{Run, RunId, StartError};
use crate::agent::{files, shortage};

const SAVE_AGAIN: Duration = Duration::from_secs(1);

pub(in crate::agent) struct Worker {
    context: Arc<Context>,
    checkpoint: Checkpoint,
    saved: Option<Checkpoint>,
    saving: Retry,
    update: PodUpdate,
    address: String,
    /// The ConfigMaps and Secrets as last read, for restarts while the API is down.
    objects: BTreeMap<Reference, Option<Variables>>,
    claims: Claims,
    monitors: JoinSet<()>,
    stops: BTreeMap<String, mpsc::UnboundedSender<Duration>>,
    events: mpsc::UnboundedSender<(RunId, ContainerEvent)>,
}

impl Worker {
    /// Returns once the pod is stopped for `Suspend`, or stopped and forgotten for `Remove`.
    pub(in crate::agent) async fn run(
        context: Arc<Context>,
        checkpoint: Checkpoint,
        mut updates: watch::Receiver<PodUpdate>,
        status: watch::Sender<Option<PodStatus>>,
    ) {
        let ((events, mut inbox), update) = (mpsc::unbounded_channel(), updates.borrow().clone());
        let (objects, monitors, stops, address, saving) = Default::default();
        let mut worker = Self {
            context,
            checkpoint,
            saved: None,
            saving,
            update,
            address,
            objects,
            claims: Claims::default(),
            monitors,
            stops,
            events,
        };
        worker.take_pod();
        worker.adopt().await;
        loop {
            worker.accept(updates.borrow_and_update().clone());
            while let Ok((id, event)) = inbox.try_recv() {
                worker.handle_event(&id, event);
            }
            let plan = worker.snapshot().plan();
            if !plan.steps.is_empty() {
                for step in plan.steps {
                    worker.take(step).await;
                }
                continue;
            }
            let is_saved = worker.try_to_save();
            worker.publish(&status);
            match worker.update.desired {
                DesiredState::Suspend if worker.checkpoint.state.is_idle() => return,
                DesiredState::Remove if worker.checkpoint.state.is_idle() => {
                    return worker.context.forget(worker.checkpoint.sandbox()).await;
                }
                _ => {}
            }
            let pause = plan
                .again_at
                .map_or(Duration::MAX, |due| due.since(Time::now()));
            let pause = if is_saved {
                pause
            } else {
                pause.min(SAVE_AGAIN)
            };
            tokio::select! {
                biased;
                changed = updates.changed() => if changed.is_err() { return },
                Some((id, event)) = inbox.recv() => worker.handle_event(&id, event),
                Some(_) = worker.monitors.join_next() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    fn snapshot(&self) -> PodSnapshot<'_> {
        let Checkpoint { source, pod, state } = &self.checkpoint;
        PodSnapshot {
            pod,
            state,
            source: *source,
            desired: self.update.desired,
            now: Time::now(),
        }
    }

    fn accept(&mut self, update: PodUpdate) {
        let old = std::mem::replace(&mut self.update, update);
        if old.pod != self.update.pod {
            self.take_pod();
        }
    }

    fn take_pod(&mut self) {
        if self.update.pod.spec != self.checkpoint.pod.spec {
            self.checkpoint
                .state
                .containers
                .values_mut()
                .for_each(|record| record.start_backoff = None);
        }
        self.checkpoint.pod = Pod::clone(&self.update.pod);
        // Plans read only the phase, and the rest would have each report rewrite the checkpoint.
        self.checkpoint.pod.status = PodStatus {
            phase: self.update.pod.status.phase,
            ..PodStatus::default()
        };
        self.checkpoint.pod.metadata.resource_version.clear();
    }

    async fn adopt(&mut self) {
        let pod = self.update.pod.clone();
        // The probes of running containers need the address. A lasting failure shows when one is to
        // start.
        let _ = shortage::retry_on_shortage(|| self.prepare()).await;
        for (container, _) in containers(&pod) {
            let runs = self
                .context
                .runtime
                .runs(self.checkpoint.sandbox(), &container.name)
                .await;
            let record = self.checkpoint.state.record_mut(&container.name);
            record.adopt(runs, Time::now());
            if let Some(run) = record.run.clone().filter(|run| run.exit.is_none()) {
                let stage = if record.started {
                    StartStage::Started
                } else {
                    StartStage::Adopted
                };
                self.follow(container, &run, stage);
            }
        }
    }

    /// The checkpoint comes first, so that no process is ever without a known source.
    fn prepare(&mut self) -> std::io::Result<()> {
        self.save()?;
        let own = self.context.runtime.sandbox(self.checkpoint.sandbox())?;
        self.address = if self.checkpoint.pod.spec.host_network {
            self.context.host_ip()
        } else {
            own.to_string()
        };
        Ok(())
    }

    fn save(&mut self) -> std::io::Result<()> {
        if self.saved.as_ref() != Some(&self.checkpoint) {
            files::save(
                &self.context.checkpoint(self.checkpoint.sandbox()),
                &self.checkpoint,
            )?;
            self.saved = Some(self.checkpoint.clone());
        }
        Ok(())
    }

    fn try_to_save(&mut self) -> bool {
        let saved = self.save();
        match &saved {
            Ok(()) => self.saving.succeeded(),
            Err(error) => self.saving.note(
                &format!("save the state of the pod {}", self.checkpoint.pod.key()),
                error,
            ),
        }
        saved.is_ok()
    }

    fn publish(&self, status: &watch::Sender<Option<PodStatus>>) {
        // A pod that is held before its first start has nothing to tell.
        if self.update.desired != DesiredState::Hold
            || self
                .checkpoint
                .state
                .containers
                .values()
                .any(|record| record.run.is_some())
        {
            let new = Some(
                self.snapshot()
                    .status(&self.address, &self.context.host_ip()),
            );
            status.send_if_modified(|old| std::mem::replace(old, new.clone()) != new);
        }
    }

    async fn take(&mut self, step: Step) {
        let pod = self.update.pod.clone();
        let named = |name: &str| {
            containers(&pod)
                .map(|(container, _)| container)
                .find(|each| each.name == name)
        };
        match step {
            Step::Start(name) => {
                if let Some(container) = named(&name) {
                    self.start(container).await;
                }
            }
            Step::Stop(name, grace) => named(&name)
                .into_iter()
                .for_each(|container| self.stop(container, grace)),
            Step::Expire => {
                self.checkpoint.state.past_deadline = true;
                self.warn(
                    "DeadlineExceeded",
                    "The pod ran for longer than its activeDeadlineSeconds".to_owned(),
                );
            }
        }
    }

    async fn start(&mut self, container: &Container) {
        match self.try_start(container).await {
            Ok(run) => {
                self.follow(container, &run, StartStage::New);
                let record = self.checkpoint.state.record_mut(&container.name);
                record.begin(run);
                // With nothing to wait for, the first report can say so, which spares a write.
                record.started = container.startup_probe.is_none() && container.lifecycle.is_none();
                record.ready = record.started && container.readiness_probe.is_none();
                self.note("Started", format!("Started container {}", container.name));
            }
            Err(error) => {
                if self
                    .checkpoint
                    .state
                    .record(&container.name)
                    .start_backoff
                    .as_ref()
                    .is_none_or(|old| old.error != error)
                {
                    self.warn(
                        "Failed",
                        format!(
                            "Container {} cannot start: {}",
                            container.name, error.message
                        ),
                    );
                }
                self.checkpoint
                    .state
                    .record_mut(&container.name)
                    .back_off(error, Time::now());
            }
        }
    }

    async fn try_start(&mut self, container: &Container) -> Result<Run, StartError> {
        self.prepare()
            .map_err(|error| StartError::cannot_run(error.to_string()))?;
        self.context
            .runtime
            .check(&self.checkpoint.pod, container)?;
        probe::check(container)?;
        for reference in references(container) {
            match self
                .context
                .read(self.checkpoint.pod.namespace(), &reference)
                .await
            {
                Ok(data) => drop(self.objects.insert(reference, data)),
                Err(_) if self.objects.contains_key(&reference) => {}
                Err(error) => {
                    return Err(StartError::config(format!(
                        "cannot read {reference}: {error}"
                    )));
                }
            }
        }
        let pod = &self.checkpoint.pod;
        let mounts = self.claims.mount(&self.context, pod, container).await?;
        let existing = self
            .objects
            .iter()
            .filter_map(|(reference, data)| Some((reference.clone(), data.clone()?)));
        let sources = EnvSources {
            pod: &self.checkpoint.pod,
            pod_ip: &self.address,
            host_ip: &self.context.host_ip(),
            capacity: &self.context.capacity,
            objects: &existing.collect(),
            mounts,
        };
        let id = self.run_id(
            container,
            self.checkpoint.state.record(&container.name).next_attempt(),
        );
        self.context
            .runtime
            .start(&id, sources.container_config(container)?)
            .await
    }

    fn run_id(&self, container: &Container, attempt: u32) -> RunId {
        RunId {
            pod: self.checkpoint.sandbox().to_owned(),
            container: container.name.clone(),
            attempt,
        }
    }

    fn follow(&mut self, container: &Container, run: &Run, stage: StartStage) {
        let (runtime, id) = (
            self.context.runtime.clone(),
            self.run_id(container, run.attempt),
        );
        let target = Target {
            runtime,
            id,
            container: container.clone(),
            address: self.address.clone(),
        };
        let (stop, stops) = mpsc::unbounded_channel();
        self.stops.insert(container.name.clone(), stop);
        self.monitors.spawn(
            Monitor {
                target,
                since: run.started,
                events: self.events.clone(),
            }
            .run(stage, stops),
        );
    }

    fn stop(&mut self, container: &Container, grace: Duration) {
        let (desired, is_over) = (
            self.update.desired,
            self.snapshot().terminal_phase().is_some(),
        );
        if desired != DesiredState::Run || is_over {
            self.checkpoint
                .state
                .stopping_since
                .get_or_insert_with(Time::now);
        }
        let record = self.checkpoint.state.record_mut(&container.name);
        record.suspended |= desired == DesiredState::Suspend && !is_over;
        record.replaced |=
            desired == DesiredState::Run && !is_over && has_new_image(container, record);
        if record.stopping.replace(grace).is_none() {
            self.note("Killing", format!("Stopping container {}", container.name));
        }
        // The monitor is gone only if the run has just ended.
        let _ = self
            .stops
            .get(&container.name)
            .map(|stops| stops.send(grace));
    }

    fn handle_event(&mut self, id: &RunId, event: ContainerEvent) {
        let record = self.checkpoint.state.record_mut(&id.container);
        if !record
            .run
            .as_ref()
            .is_some_and(|run| run.attempt == id.attempt && run.exit.is_none())
        {
            return;
        }
        match event {
            ContainerEvent::Started => record.started = true,
            ContainerEvent::Ready(ready) => record.ready = ready,
            ContainerEvent::Unhealthy(grace) => {
                (record.unhealthy, record.probe_grace) = (true, grace)
            }
            ContainerEvent::Ended(exit) => record.end(exit),
            ContainerEvent::Warning(reason, message) => {
                self.warn(reason, format!("Container {}: {message}", id.container))
            }
        }
    }

    fn note(&self, reason: &str, message: String) {
        tracing::info!(pod = %self.checkpoint.pod.key(), node = %self.checkpoint.pod.spec.node_name, "{message}");
        self.update
            .api_pod
            .iter()
            .for_each(|pod| self.context.events.normal(&**pod, reason, &message));
    }

    fn warn(&self, reason: &str, message: String) {
        if reason != "Unhealthy" {
            tracing::warn!(pod = %self.checkpoint.pod.key(), "{message}");
        }
        self.update
            .api_pod
            .iter()
            .for_each(|pod| self.context.events.warning(&**pod, reason, &message));
    }
}
