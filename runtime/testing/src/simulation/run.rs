//! One run: a script under a plan of faults.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::FutureExt;
use serde_json::Value;
use trimtab_core::Key;
use trimtab_core::env::Virtual;

use super::expected::Expected;
use super::faults::Planned;
use super::history::Troubles;
use super::processes::Processes;
use super::snapshot::Snapshot;
use super::user::User;
use super::world::{Log, World};
use super::{Simulation, Step};

/// Why a run ends early.
#[derive(Clone)]
pub(super) enum Halt {
    Failed(String),
    /// It has come to where it can say nothing about the operator.
    Abandoned,
}

impl From<String> for Halt {
    fn from(problem: String) -> Self {
        Self::Failed(problem)
    }
}

impl From<trimtab_core::Error> for Halt {
    fn from(error: trimtab_core::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

pub(super) type RunResult<T = ()> = Result<T, Halt>;

#[derive(Clone)]
pub(super) struct Script<'a> {
    pub(super) simulation: &'a Simulation,
    pub(super) steps: Vec<&'a Step>,
    /// An edit that asks for more objects than this would take too long.
    pub(super) most_objects: usize,
}

/// How things stand after a script's last step.
#[derive(Clone, Default)]
pub(super) struct Ending {
    pub(super) snapshot: Snapshot,
    /// The same without what may depend on the past. Only a thorough run without faults has it.
    pub(super) timeless: Snapshot,
    pub(super) troubles: Troubles,
    /// Those that the script's objects had from the start, such as pods that find no node.
    pub(super) usual_troubles: Troubles,
    pub(super) destroyed: BTreeMap<String, usize>,
    pub(super) rewritten: BTreeSet<(Key, String)>,
    /// The values that controllers keep in Secrets.
    pub(super) secrets: BTreeMap<(Key, String), Value>,
    pub(super) user_writes: Vec<crate::manifests::Request>,
    pub(super) objects: usize,
    /// The claims and volumes that stay once the script's objects are deleted.
    pub(super) retained: Snapshot,
}

pub(super) struct RunReport {
    pub(super) outcome: RunResult<Ending>,
    pub(super) log: Log,
}

impl RunReport {
    pub(super) fn problem(&self) -> Option<&str> {
        match &self.outcome {
            Err(Halt::Failed(problem)) => Some(problem),
            _ => None,
        }
    }
}

impl Script<'_> {
    pub(super) fn run(
        &self,
        seed: u64,
        plan: &[Planned],
        expected: Option<&Expected>,
    ) -> RunReport {
        let failed = |problem: Halt| RunReport {
            outcome: Err(problem),
            log: Log::default(),
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build();
        let runtime = match runtime {
            Ok(runtime) => runtime,
            Err(error) => return failed(format!("cannot start a runtime: {error}").into()),
        };
        runtime.block_on(async {
            let _environment = Virtual::install(seed);
            let world = match self.world(plan).await {
                Ok(world) => world,
                Err(error) => return failed(error.into()),
            };
            let outcome = self.play(&world, expected).await;
            let log = std::mem::take(&mut *world.log.lock());
            RunReport {
                outcome: log.broken.clone().map_or(outcome, Err),
                log,
            }
        })
    }

    async fn world(&self, plan: &[Planned]) -> trimtab_core::Result<Arc<World>> {
        let simulation = self.simulation;
        let invariants = simulation.invariants.iter().map(|make| make()).collect();
        let mut world = World::new(
            simulation.pattern.clone()?.afresh()?,
            plan.to_vec(),
            invariants,
        );
        (world.is_thorough, world.most_objects) = (simulation.is_thorough, self.most_objects);
        *world.state.fakes.lock() = simulation.fakes.iter().map(|fake| (fake.new)()).collect();
        let world = Arc::new(world);
        let mut options = simulation.app.bundle.control_plane(&[])?;
        // One that may be passed over was meant to be missed at times.
        for webhook in options
            .local
            .iter_mut()
            .filter(|it| it.entry["failurePolicy"] != "Ignore")
        {
            let (respond, world) = (webhook.respond.clone(), Arc::downgrade(&world));
            webhook.respond = Arc::new(move |request, backend| {
                let until = world
                    .upgrade()
                    .map(|world| world.disruptions.lock().webhooks_down_until);
                match until > Some(tokio::time::Instant::now()) {
                    true => {
                        std::future::ready(Err("the simulation took it down".to_owned())).boxed()
                    }
                    false => respond(request, backend),
                }
            });
        }
        trimtab_controlplane::start(&world.registry, options).await;
        Ok(world)
    }

    async fn play(&self, world: &Arc<World>, expected: Option<&Expected>) -> RunResult<Ending> {
        #[cfg(feature = "kube-5")]
        let guests = super::kube::guests(self.simulation, world).await?;
        #[cfg(not(feature = "kube-5"))]
        let guests = None;
        let processes = Processes::new(self.simulation, world, guests)?;
        let mut user = User::new(self.simulation, world, &processes);
        tokio::select! {
            biased;
            Err(problem) = processes.supervise() => Err(problem),
            outcome = user.play(&self.steps, expected) => outcome,
        }
    }
}
