//! Deterministic simulation: an operator, a script, virtual time, and faults chosen by a seed.

mod checks;
mod disruptions;
mod expected;
mod explore;
mod fake;
mod faults;
mod faulty;
mod history;
mod journal;
#[cfg(feature = "kube-5")]
mod kube;
mod pods;
mod processes;
mod report;
mod run;
mod search;
mod snapshot;
mod state;
mod thorough;
mod user;
mod world;

use std::any::{Any, type_name};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use trimtab_controller::{Cluster, Givens};
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::{Key, Kind, Resource};
use trimtab_core::{Error, Result};
use trimtab_operator::{App, Varying};
use trimtab_store::registry::Registry;

pub use self::fake::Fake;
pub use self::faults::Fault;
pub use self::report::{Coverage, Failure};
use self::run::Script;
use self::search::Baseline;
use self::state::Invariant;
pub use self::state::State;
use self::world::World;
use super::manifests::{self, Request};
use crate::control_plane::{self, Account};

/// Runs only this seed.
const SEED: &str = "TRIMTAB_SEED";
/// Runs this many seeds, whatever the test asks for.
const SEEDS: &str = "TRIMTAB_SEEDS";

type Shared = Arc<dyn Any + Send + Sync>;
type Act = Box<dyn Fn(Cluster) -> BoxFuture<'static, Result<()>> + Send + Sync>;
type Give = Box<dyn Fn(Shared, Option<(Weak<World>, usize)>, &mut Givens) + Send + Sync>;

enum Step {
    Apply(Result<Vec<Request>, String>),
    Delete(Kind, Key),
    Act(String, Act),
    Settle,
    Advance(Duration),
    Edit {
        kind: Kind,
        key: Key,
        patch: Value,
        is_generated: bool,
    },
    /// The whole script of the run that another's past is compared with.
    Begin(history::LastSpec),
}

struct FakeSystem {
    name: &'static str,
    new: fn() -> Shared,
    json: fn(&Shared) -> Value,
    give: Give,
}

/// Runs an [`App`] through a script many times, each time with other faults, and reports the first bug.
///
/// Without any code it checks that the operator settles, ends as it does without faults, does not loop hot, and
/// leaves nothing behind once the script's objects are deleted. Call it from a plain `#[test]`.
///
/// ```
/// # use trimtab::prelude::*;
/// # #[derive(Resource, Clone, Debug, Default)]
/// # #[resource(group = "example.com", version = "v1")]
/// # struct Note { metadata: ObjectMeta, text: String }
/// # #[derive(Controller)]
/// # #[controller(resource = Note)]
/// # struct Notes { leases: Owned<trimtab::kinds::Lease> }
/// # impl Handle for Notes {
/// #     async fn handle(&self, note: &Note) -> Result<Outcome> {
/// #         self.leases.apply(note, Desired::new().set("spec.holderIdentity", &note.text)).await?;
/// #         Ok(Outcome::done())
/// #     }
/// # }
/// trimtab::testing::Simulation::new(App::new("notes").controller::<Notes>())
///     .apply("{apiVersion: example.com/v1, kind: Note, metadata: {name: a}, text: one}")
///     .update("a", |note: &mut Note| note.text = "two".into())
///     .seeds(20)
///     .run()
///     .unwrap();
/// ```
#[must_use]
pub struct Simulation {
    app: App,
    kinds: Vec<Kind>,
    /// Each run's registry is made after this one.
    pattern: ApiResult<Registry>,
    account: Account,
    /// The kinds that some controller handles.
    handled: Vec<Kind>,
    script: Vec<Step>,
    invariants: Vec<Box<dyn Fn() -> Invariant + Send + Sync>>,
    fakes: Vec<FakeSystem>,
    excluded: Vec<Fault>,
    seeds: u64,
    is_thorough: bool,
    explored: Vec<explore::Explored>,
    /// What may rightly depend on earlier specs.
    history: Varying,
    /// What pods read again when it changes.
    reloaded: Varying,
    #[cfg(feature = "kube-5")]
    kube_controllers: Vec<kube::KubeController>,
}

impl std::fmt::Debug for Simulation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Simulation")
            .field("app", &self.app)
            .field("seeds", &self.seeds)
            .finish_non_exhaustive()
    }
}

impl Simulation {
    /// An empty script, and 200 seeds.
    pub fn new(mut app: App) -> Self {
        // The store allocates these, whichever controllers run.
        let allocated = [
            "spec.clusterIP",
            "spec.clusterIPs",
            "spec.ports.nodePort",
            "spec.healthCheckNodePort",
        ];
        app.bundle
            .varying
            .add_paths(trimtab_api::Service::kind(), &allocated);
        let (kinds, handled) = (
            control_plane::kinds(&app),
            app.bundle.specs().map(|spec| spec.kind).collect(),
        );
        let (script, invariants, fakes, excluded) = Default::default();
        let pattern = Registry::in_memory(kinds.clone());
        Self {
            account: Account::of(&app),
            app,
            kinds,
            pattern,
            handled,
            script,
            invariants,
            fakes,
            excluded,
            seeds: 200,
            is_thorough: false,
            explored: Vec::new(),
            history: Varying::default(),
            reloaded: Varying::default(),
            #[cfg(feature = "kube-5")]
            kube_controllers: Vec::new(),
        }
    }

    /// The user applies manifests, given as YAML or JSON.
    pub fn apply(self, manifests: impl ToString) -> Self {
        let requests = manifests::parse(&self.kinds, &manifests.to_string())
            .map_err(|error| error.to_string());
        self.then(Step::Apply(requests))
    }

    /// The user edits an object.
    pub fn update<K: Resource>(
        self,
        key: impl Into<Key>,
        edit: impl Fn(&mut K) + Clone + Send + Sync + 'static,
    ) -> Self {
        let key = K::kind().scoped(&key.into());
        self.act(
            &format!("update {} {key}", K::kind().name()),
            move |cluster| {
                let (client, key, edit) = (cluster.client::<K>(), key.clone(), edit.clone());
                async move {
                    let missing = || {
                        Error::new(
                            "there is no such object; if a controller makes it, settle first",
                        )
                    };
                    client
                        .update(&*client.get(key).await?.ok_or_else(missing)?, edit)
                        .await?;
                    Ok(())
                }
            },
        )
    }

    /// The user deletes an object.
    pub fn delete<K: Resource>(self, key: impl Into<Key>) -> Self {
        self.then(Step::Delete(K::kind(), K::kind().scoped(&key.into())))
    }

    /// The user does anything else, such as asserting. What this creates, the script must also delete.
    pub fn act<F>(self, name: &str, act: impl Fn(Cluster) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.then(Step::Act(
            name.to_owned(),
            Box::new(move |cluster| Box::pin(act(cluster))),
        ))
    }

    /// The user always waits here for the controllers. Between other steps, some runs do not.
    pub fn settle(self) -> Self {
        self.then(Step::Settle)
    }

    /// The user waits for the controllers, and then for this long.
    pub fn advance(self, time: Duration) -> Self {
        self.then(Step::Advance(time))
    }

    fn then(mut self, step: Step) -> Self {
        self.script.push(step);
        self
    }

    /// Something that must hold after every write and every call to a fake. It fails by an `Err` or a panic.
    /// Each run gets a fresh clone, so it may remember earlier states.
    pub fn invariant(
        mut self,
        name: &str,
        holds: impl FnMut(&State) -> Result<(), String> + Clone + Send + Sync + 'static,
    ) -> Self {
        let name = name.to_owned();
        self.invariants.push(Box::new(move || Invariant {
            name: name.clone(),
            holds: Box::new(holds.clone()),
        }));
        self
    }

    /// Replaces the `given` of type `T` with one that is built on a fake. The fake's state starts from its default in
    /// each run, and is compared and checked for leaks as objects are.
    pub fn fake<S, T>(mut self, build: impl Fn(Fake<S>) -> T + Send + Sync + 'static) -> Self
    where
        S: Default + Serialize + Send + 'static,
        T: Clone + Send + Sync + 'static,
    {
        self.fakes.push(FakeSystem {
            name: type_name::<T>()
                .rsplit("::")
                .next()
                .unwrap_or_default()
                .trim_end_matches('>'),
            new: || Arc::new(Mutex::new(S::default())),
            json: |state| {
                let json = state
                    .downcast_ref::<Mutex<S>>()
                    .map(|state| serde_json::to_value(&*state.lock()));
                json.map(|json| json.unwrap_or_else(|error| error.to_string().into()))
                    .unwrap_or_default()
            },
            give: Box::new(move |state, caller, givens| {
                if let Ok(state) = state.downcast() {
                    givens.insert(build(Fake { state, caller }));
                }
            }),
        });
        self
    }

    /// Does not compare these fields; see [`Bundle::varying`](trimtab_operator::Bundle::varying).
    pub fn ignore<K: Resource>(mut self, paths: &[&str]) -> Self {
        self.app.bundle.varying.add_paths(K::kind(), paths);
        self
    }

    /// Does not compare these objects, nor count them as leaks.
    pub fn ignore_objects<K: Resource>(mut self, which: fn(&K) -> bool) -> Self {
        self.app.bundle.varying.add_objects(which);
        self
    }

    /// Leaves out a kind of fault.
    pub fn without(mut self, fault: Fault) -> Self {
        self.excluded.push(fault);
        self
    }

    /// How many seeds to try. The variable `TRIMTAB_SEEDS` overrides it, and `TRIMTAB_SEED` replays one.
    pub fn seeds(self, seeds: u64) -> Self {
        Self { seeds, ..self }
    }

    /// Tries each seed, and gives the first failure with its faults shrunk to those that matter.
    pub fn run(&self) -> Result<(), Failure> {
        let coverage = self.coverage()?;
        if self.is_thorough {
            print!("{coverage}");
        }
        Ok(())
    }

    /// Like [`Simulation::run`], but gives what was reached. A thorough `run` prints that.
    pub fn coverage(&self) -> Result<Coverage, Failure> {
        let count = number_in(SEEDS)?.unwrap_or(self.seeds);
        let seeds = number_in(SEED)?.map_or(1..=count, |seed| seed..=seed);
        self.with_baseline(|baseline| {
            let mut coverage = Coverage::default();
            for seed in seeds.clone() {
                baseline.check(Some(seed), &baseline.plan(seed), &mut coverage)?;
            }
            for explored in &self.explored {
                explore::explore(
                    &baseline.script,
                    explored,
                    seeds.clone(),
                    count.try_into().unwrap_or(usize::MAX),
                    &mut coverage,
                )?;
            }
            Ok(coverage)
        })
    }

    /// Crashes before and after each write and each call to a fake in turn, one crash a run.
    pub fn crash_at_every_write(&self) -> Result<(), Failure> {
        self.with_baseline(|baseline| {
            faults::every_crash(&baseline.log.counts)
                .try_for_each(|plan| baseline.check(None, &plan, &mut Coverage::default()))
        })
    }

    /// The whole timeline of one seed, with a digest of each written object. Within one build it never differs.
    pub fn trace(&self, seed: u64) -> Result<String, Failure> {
        self.with_baseline(|baseline| {
            let ran = baseline.attempt(Some(seed), &baseline.plan(seed));
            Ok(ran
                .log
                .timeline
                .iter()
                .map(|line| format!("{:016x} {}\n", line.digest, report::show(line)))
                .collect())
        })
    }

    /// Whether there are controllers whose queues and kinds are hidden.
    fn has_guests(&self) -> bool {
        #[cfg(feature = "kube-5")]
        return !self.kube_controllers.is_empty();
        #[cfg(not(feature = "kube-5"))]
        false
    }

    fn handles(&self, kind: &Kind) -> bool {
        self.handled.contains(kind) || (self.has_guests() && kind.needs_definition())
    }

    /// On a thread of its own, since each run starts a runtime and the caller may be inside one.
    fn with_baseline<T: Send>(
        &self,
        work: impl FnOnce(&Baseline<'_>) -> Result<T, Failure> + Send,
    ) -> Result<T, Failure> {
        let script = Script {
            simulation: self,
            steps: self.script.iter().collect(),
            most_objects: usize::MAX,
        };
        let abandoned =
            || Failure::before_any_run("the run without faults did not reach its end".to_owned());
        let work = || work(&Baseline::run(script)?.ok_or_else(abandoned)?);
        let ended = std::thread::scope(|scope| scope.spawn(work).join());
        ended
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            .map_err(Failure::with_page)
    }
}

fn number_in(variable: &str) -> Result<Option<u64>, Failure> {
    let text = std::env::var(variable).ok().filter(|text| !text.is_empty());
    let parse = |text: String| {
        text.parse()
            .map_err(|_| format!("{variable} is {text:?}: set it to a whole number"))
    };
    text.map(parse).transpose().map_err(Failure::before_any_run)
}
