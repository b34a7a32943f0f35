//! One run: the script under a plan of faults, then the checks that need no code.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use trimtab_controller::{Cluster, PendingState};
use trimtab_core::backend::{Action, Backend, DeleteOptions, Document, Effect, Write};
use trimtab_core::env::Virtual;
use trimtab_core::kinds::{Event, Lease};
use trimtab_core::resource::{Key, Kind, Resource};

use super::faults::{Planned, Site};
use super::processes::Processes;
use super::snapshot::{Normalizer, Snapshot};
use super::world::{Log, World};
use super::{Simulation, Step};
use crate::manifests;
use crate::manifests::Request;

const UNLIKE: &str = "it ends unlike the run without faults (if a value may rightly differ, such as a password, \
    name it in Simulation::ignore, or keep it out of the fake)";
/// Time for resyncs and timers to mend what a give-up left.
const RECOVERY: Duration = Duration::from_secs(11 * 60);
/// A settled operator is watched for this long, and may do this much.
const REST: Duration = Duration::from_secs(5);
const MOST_IDLE_WRITES: usize = 50;
const MOST_IDLE_WAKES: u64 = 500;

type RunResult<T = ()> = Result<T, String>;

pub(super) struct RunReport {
    /// The state after the script, or what went wrong.
    pub(super) outcome: RunResult<Snapshot>,
    pub(super) log: Log,
}

pub(super) fn run(
    simulation: &Simulation,
    seed: u64,
    plan: &[Planned],
    expected: Option<&Snapshot>,
) -> RunReport {
    let failed = |problem: String| RunReport {
        outcome: Err(problem),
        log: Log::default(),
    };
    let runtime = match tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
    {
        Ok(runtime) => runtime,
        Err(error) => return failed(format!("cannot start a runtime: {error}")),
    };
    runtime.block_on(async {
        let _environment = Virtual::install(seed);
        let registry = match simulation
            .pattern
            .clone()
            .and_then(|pattern| pattern.afresh())
        {
            Ok(registry) => registry,
            Err(error) => return failed(error.to_string()),
        };
        if let Err(error) = crate::control_plane::start(&simulation.app, &registry).await {
            return failed(error.to_string());
        }
        let world = World::new(
            registry,
            plan.to_vec(),
            simulation.invariants.iter().map(|make| make()).collect(),
        );
        *world.state.fakes.lock() = simulation.fakes.iter().map(|fake| (fake.new)()).collect();
        let processes = Processes::new(simulation, &world);
        let mut user = User {
            simulation,
            world: &world,
            processes: &processes,
            made: Vec::new(),
        };
        let outcome = tokio::select! {
            biased;
            Err(problem) = processes.supervise() => Err(problem),
            outcome = user.play(expected) => outcome,
        };
        let log = std::mem::take(&mut *world.log.lock());
        RunReport {
            outcome: log.broken.clone().map_or(outcome, Err),
            log,
        }
    })
}

struct User<'a> {
    simulation: &'a Simulation,
    world: &'a Arc<World>,
    processes: &'a Processes<'a>,
    /// What the script created.
    made: Vec<(Kind, Key)>,
}

impl User<'_> {
    async fn play(&mut self, expected: Option<&Snapshot>) -> RunResult<Snapshot> {
        self.settle().await?;
        let empty = self.snapshot(|_| false);
        let there_before: Vec<_> = self
            .objects()
            .iter()
            .map(|object| object.uid().to_owned())
            .collect();
        for step in &self.simulation.script {
            self.take(step).await?;
        }
        self.settle().await?;
        self.check_nothing_is_stuck()?;
        let snapshot = match expected {
            Some(expected) => self.reach(expected, |_| true, UNLIKE).await?,
            None => self.snapshot(|_| true),
        };
        self.check_it_rests().await?;

        // Whatever is there once the user's own objects are gone has leaked.
        for (kind, key) in std::mem::take(&mut self.made).into_iter().rev() {
            if self.world.state.document(&kind, &key).is_some() {
                self.delete(&kind, &key).await?;
                self.pause(format_args!("deleting {} {key}", kind.name()))
                    .await?;
            }
        }
        self.settle().await?;
        self.check_nothing_is_stuck()?;
        let is_new = |object: &Document| !there_before.iter().any(|uid| uid == object.uid());
        self.reach(
            &empty,
            is_new,
            "it leaks: this is left after the script's objects are deleted",
        )
        .await
        .map_err(|leak| {
            format!("{leak}\n  If an object is meant to stay, name it with `ignore_objects`.")
        })?;
        Ok(snapshot)
    }

    async fn take(&mut self, step: &Step) -> RunResult {
        match step {
            Step::Settle => return self.settle().await,
            Step::Advance(time) => {
                self.settle().await?;
                sleep(*time).await;
                return Ok(());
            }
            Step::Apply(manifests) => {
                for request in manifests.as_ref().map_err(Clone::clone)? {
                    self.apply(request).await?;
                }
            }
            Step::Delete(kind, key) => self.delete(kind, key).await?,
            Step::Act(name, act) => {
                let cluster = Cluster::new(Arc::new(self.world.registry.clone()), None);
                cluster.serve(&self.simulation.app.bundle.servings);
                act(cluster)
                    .await
                    .map_err(|error| format!("the script's step {name:?} failed: {error}"))?;
                self.world.note(format!("user: {name}"), 0);
                self.world.check_invariants();
            }
        }
        self.pause("the user's step").await
    }

    async fn pause(&self, after: impl std::fmt::Display) -> RunResult {
        match self.world.pass(Site::Step, after) {
            Some(hurry) => sleep(hurry.length).await,
            None => self.settle().await?,
        }
        Ok(())
    }

    async fn apply(&mut self, request: &Request) -> RunResult {
        let (kind, key) = (&request.write.kind, &request.write.key);
        if self.send(request).await? != Effect::Created {
            return Ok(());
        }
        self.made.push((kind.clone(), key.clone()));
        if self.simulation.handled.contains(kind)
            && let Some(recreation) = self
                .world
                .pass(Site::Creation, format_args!("{} {key}", kind.name()))
        {
            sleep(recreation.length).await;
            self.delete(kind, key).await?;
            self.send(request).await?;
        }
        Ok(())
    }

    async fn send(&self, request: &Request) -> RunResult<Effect> {
        let Write { kind, key, .. } = &request.write;
        // As a user would, wait for a deleted object of this name to go, and no longer.
        let is_going = || {
            self.world
                .state
                .document(kind, key)
                .is_some_and(|object| object.is_deleting())
        };
        let gone = async {
            let mut pause = Duration::from_millis(1);
            while is_going() {
                sleep(pause).await;
                pause += pause / 4;
            }
        };
        tokio::select! {
            biased;
            () = gone => {}
            settled = self.settle() => settled.and_then(|()| self.check_nothing_is_stuck())?,
        }
        let result = manifests::send(&self.world.registry, request.clone()).await;
        self.world
            .wrote("user", format_args!("apply {} {key}", kind.name()), &result);
        result
            .map(|written| written.effect)
            .map_err(|error| format!("the script's apply failed: {error}"))
    }

    async fn delete(&self, kind: &Kind, key: &Key) -> RunResult {
        if self.world.state.document(kind, key).is_none() {
            // A controller may be about to make it.
            self.settle().await?;
        }
        let write = Write::new(kind, key.clone(), Action::Delete(DeleteOptions::default()));
        let result = self.world.registry.write(write).await;
        self.world.wrote(
            "user",
            format_args!("delete {} {key}", kind.name()),
            &result,
        );
        result
            .map(drop)
            .map_err(|error| format!("the script's delete failed: {error}"))
    }

    async fn settle(&self) -> RunResult {
        for _ in 0..3 {
            if !self
                .processes
                .settle()
                .await?
                .iter()
                .any(|pending| pending.state == PendingState::GaveUp)
            {
                return Ok(());
            }
            sleep(RECOVERY).await;
        }
        self.processes.settle().await.map(drop)
    }

    /// The state, which must be the expected one, if need be after resyncs and timers have run.
    async fn reach(
        &self,
        expected: &Snapshot,
        counts: impl Fn(&Document) -> bool,
        problem: &str,
    ) -> RunResult<Snapshot> {
        let mut snapshot = self.snapshot(&counts);
        if !snapshot.differences(expected).is_empty() {
            sleep(RECOVERY).await;
            self.settle().await?;
            snapshot = self.snapshot(&counts);
        }
        match snapshot.differences(expected).as_slice() {
            [] => Ok(snapshot),
            differences => Err(format!("{problem}\n  {}", differences.join("\n  "))),
        }
    }

    fn check_nothing_is_stuck(&self) -> RunResult {
        let Some(stuck) = self.objects().into_iter().find(Document::is_deleting) else {
            return Ok(());
        };
        let why = match &stuck.value().unwrap_or_default()["metadata"]["finalizers"] {
            finalizers if finalizers.is_null() => {
                "it has no finalizer, but nothing ends its deletion".to_owned()
            }
            finalizers => format!("its finalizers: {finalizers}"),
        };
        Err(format!(
            "it leaks: {} {} is deleted but stays; {why}",
            stuck.kind().name(),
            stuck.key()
        ))
    }

    async fn check_it_rests(&self) -> RunResult {
        let (writes, wakes) = self.processes.work();
        sleep(REST).await;
        let (writes_now, wakes_now) = self.processes.work();
        let (writes, wakes) = (writes_now - writes, wakes_now.saturating_sub(wakes));
        if writes > MOST_IDLE_WRITES || wakes > MOST_IDLE_WAKES {
            return Err(format!(
                "it loops hot: {writes} writes and {wakes} passes in {REST:?} with nothing to do"
            ));
        }
        Ok(())
    }

    /// All that is compared.
    fn objects(&self) -> Vec<Document> {
        let passed_over = [Event::kind(), Lease::kind()];
        let kinds = self
            .simulation
            .kinds
            .iter()
            .filter(|kind| !kind.spec().read_only && !passed_over.contains(kind));
        let mut objects: Vec<_> = kinds
            .flat_map(|kind| self.world.state.documents(kind))
            .collect();
        objects.retain(|object| !self.simulation.app.bundle.varying.hides(object));
        objects
    }

    fn snapshot(&self, counts: impl Fn(&Document) -> bool) -> Snapshot {
        let (mut snapshot, generated) =
            (Snapshot::default(), self.world.log.lock().generated.clone());
        for object in self.objects().iter().filter(|object| counts(object)) {
            let ignored = self.simulation.app.bundle.varying.paths(object.kind());
            snapshot.add_object(
                object,
                &Normalizer {
                    generated: &generated,
                    ignored,
                },
            );
        }
        for (fake, state) in self
            .simulation
            .fakes
            .iter()
            .zip(self.world.state.fakes.lock().iter())
        {
            snapshot.add(
                format!("the fake {}", fake.name),
                &(fake.json)(state),
                &Normalizer {
                    generated: &generated,
                    ignored: Vec::new(),
                },
            );
        }
        snapshot
    }
}
