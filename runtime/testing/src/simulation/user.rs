//! The user of a run, who takes the script's steps.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, sleep_until};
use trimtab_controller::{Cluster, PendingState};
use trimtab_core::backend::{
    Action, ApiResult, Backend, DeleteOptions, Effect, Patch, Write, Written,
};
use trimtab_core::resource::{Key, Kind};

use super::faults::{Fault, Site};
use super::faulty::{Client, Faulty};
use super::history::Troubles;
use super::processes::{Processes, Wait};
use super::run::{Halt, RunResult};
use super::world::{USER, World};
use super::{Simulation, Step};
use crate::manifests::{self, Request};

/// Time for resyncs and timers to mend what a give-up left.
pub(super) const RECOVERY: Duration = Duration::from_secs(11 * 60);

pub(super) struct User<'a> {
    pub(super) simulation: &'a Simulation,
    pub(super) world: &'a Arc<World>,
    pub(super) processes: &'a Processes<'a>,
    /// What the script created.
    pub(super) made: Vec<(Kind, Key)>,
    pub(super) usual_troubles: Troubles,
    /// Whether the spec may be one that nobody expects to work.
    pub(super) has_edited: bool,
}

impl World {
    pub(super) async fn before_user_write(&self, write: &Write) {
        if matches!(write.action, Action::Delete(_)) {
            self.until_late_writes_land().await;
        }
        let until = self.disruptions.lock().webhooks_down_until;
        if until > tokio::time::Instant::now() {
            sleep_until(until).await;
        }
    }

    pub(super) fn note_user_write(&self, request: Request, result: &ApiResult<Written>) {
        if result.is_ok() {
            self.log.lock().journal.user_writes.push(request);
        }
    }
}

impl<'a> User<'a> {
    pub(super) fn new(
        simulation: &'a Simulation,
        world: &'a Arc<World>,
        processes: &'a Processes<'a>,
    ) -> Self {
        Self {
            simulation,
            world,
            processes,
            made: Vec::new(),
            usual_troubles: Troubles::default(),
            has_edited: false,
        }
    }

    pub(super) async fn take(&mut self, step: &Step) -> RunResult {
        let made = self.made.len();
        match step {
            Step::Settle => return self.settle_as_scripted().await,
            Step::Advance(time) => {
                self.settle_as_scripted().await?;
                sleep(*time).await;
                return Ok(());
            }
            Step::Apply(manifests) => {
                for request in manifests.as_ref().map_err(Clone::clone)? {
                    self.apply(request).await?;
                }
            }
            Step::Delete(kind, key) => self.delete(kind, key).await?,
            Step::Edit {
                kind,
                key,
                patch,
                is_generated,
            } => {
                self.has_edited = true;
                let write = Write::new(
                    kind,
                    key.clone(),
                    Action::Patch(Patch::Merge(patch.clone())),
                );
                match self.write(&write.into(), "update").await {
                    Err(_) if *is_generated => return Err(Halt::Abandoned),
                    written => {
                        written.map_err(|error| format!("the script's edit failed: {error}"))?
                    }
                };
            }
            Step::Act(name, act) => {
                let backend = Faulty {
                    world: self.world.clone(),
                    client: Client::User,
                    account: self.simulation.account.clone(),
                };
                let cluster = Cluster::new(Arc::new(backend), None);
                cluster.serve(&self.simulation.app.bundle.servings);
                act(cluster)
                    .await
                    .map_err(|error| format!("the script's step {name:?} failed: {error}"))?;
                self.world.note(USER.0, name.clone());
                self.world.check_invariants();
            }
            Step::Begin(last) => return self.begin_with(last).await,
        }
        self.pause("the user's step").await?;
        if self.world.is_thorough && self.made.len() > made {
            self.usual_troubles = self.troubles();
        }
        Ok(())
    }

    pub(super) async fn pause(&self, after: impl std::fmt::Display) -> RunResult {
        if let Some(hurry) = self.world.pass(Site::Step, &after) {
            sleep(hurry.length).await;
            return Ok(());
        }
        self.settle(Wait::UntilStalled).await?;
        if let Some(planned) = self
            .world
            .pass(Site::Rest, format_args!("the rest that follows {after}"))
        {
            match planned.fault {
                Fault::CrashAfter | Fault::StaleRestart => self.world.kill_leader(planned),
                _ => self.world.disrupt(planned),
            }
            self.settle(Wait::UntilStalled).await?;
        }
        Ok(())
    }

    async fn apply(&mut self, request: &Request) -> RunResult {
        let (kind, key) = (&request.write.kind, &request.write.key);
        if self.send(request, false).await? != Effect::Created {
            return Ok(());
        }
        self.made.push((kind.clone(), key.clone()));
        if self.simulation.handles(kind)
            && let Some(recreation) = self
                .world
                .pass(Site::Creation, format_args!("{} {key}", kind.name()))
        {
            sleep(recreation.length).await;
            self.delete(kind, key).await?;
            self.send(request, true).await?;
        }
        Ok(())
    }

    /// `is_recreation` says that the deletion which it may have to wait for is not the script's.
    async fn send(&self, request: &Request, is_recreation: bool) -> RunResult<Effect> {
        let Write { kind, key, .. } = &request.write;
        // As a user would, wait for a deleted object of this name to go, and no longer.
        let going = || {
            self.world
                .state
                .document(kind, key)
                .filter(|object| object.is_deleting())
        };
        let gone = async {
            let mut pause = Duration::from_millis(1);
            while going().is_some() {
                sleep(pause).await;
                pause += pause / 4;
            }
        };
        let wait = if is_recreation {
            Wait::UntilStalled
        } else {
            Wait::UntilSettled
        };
        tokio::select! {
            biased;
            () = gone => {}
            settled = self.settle(wait) => {
                settled?;
                if is_recreation && going().is_some_and(|object| self.is_held_on_purpose(&object)) {
                    return Err(Halt::Abandoned);
                }
                self.check_nothing_is_stuck(|object| going().is_some() || !self.is_held_on_purpose(object))?;
            }
        }
        let written = self.write(request, "apply").await;
        Ok(written
            .map_err(|error| format!("the script's apply failed: {error}"))?
            .effect)
    }

    pub(super) async fn write(&self, request: &Request, verb: &str) -> ApiResult<Written> {
        let Write { kind, key, .. } = &request.write;
        self.world.before_user_write(&request.write).await;
        let result = manifests::send(&self.world.registry, request.clone()).await;
        self.world
            .wrote(USER, format_args!("{verb} {} {key}", kind.name()), &result);
        self.world.note_user_write(request.clone(), &result);
        result
    }

    pub(super) async fn delete(&self, kind: &Kind, key: &Key) -> RunResult {
        if self.world.state.document(kind, key).is_none() {
            // A controller may be about to make it.
            self.settle(Wait::UntilStalled).await?;
        }
        let write = Write::new(kind, key.clone(), Action::Delete(DeleteOptions::default()));
        self.world.before_user_write(&write).await;
        let result = self.world.registry.write(write.clone()).await;
        self.world
            .wrote(USER, format_args!("delete {} {key}", kind.name()), &result);
        self.world.note_user_write(write.into(), &result);
        Ok(result
            .map(drop)
            .map_err(|error| format!("the script's delete failed: {error}"))?)
    }

    /// A thorough script may pass through a bad spec, at which keys retry for ever.
    async fn settle_as_scripted(&self) -> RunResult {
        let wait = if self.world.is_thorough {
            Wait::UntilStalled
        } else {
            Wait::UntilSettled
        };
        self.settle(wait).await.map(drop)
    }

    pub(super) async fn settle(&self, wait: Wait) -> RunResult<bool> {
        for _ in 0..3 {
            let has_settled = self.processes.settle(wait).await?;
            if self.has_edited && self.replace_stuck_pods().await {
                continue;
            }
            if !self
                .processes
                .pending()
                .iter()
                .any(|pending| pending.state == PendingState::GaveUp)
            {
                return Ok(has_settled);
            }
            sleep(RECOVERY).await;
        }
        self.processes.settle(wait).await
    }

    /// A StatefulSet waits for ever for a pod of a bad revision to turn ready, and Kubernetes'
    /// manual has the user delete that pod.
    async fn replace_stuck_pods(&self) -> bool {
        let (registry, mut has_replaced) = (&self.world.registry, false);
        for pod in registry.peek_all("pods", None) {
            let owner = pod
                .owners()
                .iter()
                .find(|owner| owner.kind == "StatefulSet");
            let set = owner.and_then(|owner| {
                registry.peek_at("statefulsets.apps", &pod.key().sibling(&owner.name))
            });
            let is_outdated = set.map(|set| set.shared_value()).is_some_and(|set| {
                set["spec"]["updateStrategy"]["type"] == "RollingUpdate"
                    && set["status"]["updateRevision"].as_str()
                        != pod.label("controller-revision-hash")
            });
            if is_outdated && super::history::is_unwell(&pod) {
                self.world.remove(&pod, DeleteOptions::default()).await;
                has_replaced = true;
            }
        }
        has_replaced
    }
}
