//! Rolls the pods of each Deployment from one template to the next, through a ReplicaSet for each.

mod history;
mod plan;
mod sizes;
mod status;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use trimtab::prelude::*;
use trimtab::{ApiReason, Bundle, DeleteOptions};
use trimtab_api::{Deployment, Pod, ReplicaSet};

pub(crate) use self::history::template_hash;
use self::history::{History, REVISION};
use self::plan::Plan;
use self::status::RolloutProgress;

pub(crate) fn bundle() -> Bundle {
    // A template that is replaced quickly may never get a set, and so no revision.
    let revision = format!("metadata.annotations.{REVISION}");
    Bundle::new()
        .controller::<Deployments>()
        .varying::<Deployment>(&[&revision])
        .varying::<ReplicaSet>(&[&revision])
        .varying_objects(|set: &ReplicaSet| {
            set.spec.replicas == 0 && set.annotation(REVISION).is_some()
        })
}

/// Rolls out Deployments.
#[derive(Controller)]
#[controller(resource = Deployment, name = "deployment", backoff(max = "60s"))]
struct Deployments {
    #[controller(verbs(create, update, delete), wakes = adopters)]
    sets: Owned<ReplicaSet>,
    pods: Cache<Pod>,
    #[controller(verbs(update), subresources(status))]
    deployments: Client<Deployment>,
    events: Recorder,
}

fn adopters(set: &ReplicaSet, deployments: &Cache<Deployment>) -> Vec<Key> {
    crate::orphans::adopters(&set.metadata, deployments, |owner: &Deployment| {
        owner.spec.selector.compile().ok()
    })
}

fn namespace_if_orphan(set: &ReplicaSet) -> Option<String> {
    set.metadata
        .controller()
        .is_none()
        .then(|| set.metadata.namespace.clone())
}

fn controller_unless_ended(pod: &Pod) -> Option<String> {
    pod.metadata
        .controller()
        .filter(|_| !pod.status.phase.has_ended())
        .map(|owner| owner.uid.clone())
}

impl Handle for Deployments {
    async fn handle(&self, deployment: &Deployment) -> Result<Outcome> {
        self.claim(deployment).await?;
        let history = self.history(deployment);
        let draining = plan::recreates(deployment) && self.is_draining(&history);
        let plan = plan::plan(deployment, &history, draining);
        if let Some(taken) = plan
            .create
            .as_ref()
            .and_then(|set| self.sets.get(set.key()))
        {
            return self.avoid_collision(deployment, &taken).await;
        }
        let carried_out = self.carry_out(deployment, plan).await;
        let outcome = self.report(deployment).await;
        carried_out.and(outcome)
    }

    async fn finalize(&self, deployment: &Deployment) -> Result<Outcome> {
        self.report(deployment).await.map(|_| Outcome::done())
    }
}

impl Deployments {
    fn history(&self, deployment: &Deployment) -> History {
        History::new(deployment, self.sets.of(deployment))
    }

    async fn claim(&self, deployment: &Deployment) -> Result<()> {
        let selector = deployment.spec.selector.compile().map_err(Error::fatal)?;
        // Either would have it adopt sets, or make and release them, without end.
        if selector.is_empty() || !selector.matches(&history::labels_of_new_set(deployment)) {
            return Err(Error::fatal(
                "spec.selector must match spec.template.metadata.labels, without pod-template-hash",
            ));
        }
        let matches = |set: &Arc<ReplicaSet>| selector.matches(&set.metadata.labels);
        let orphans = self
            .sets
            .peeking()
            .by(namespace_if_orphan, deployment.namespace());
        for set in orphans
            .into_iter()
            .filter(|set| matches(set) && !set.metadata.is_deleting())
        {
            self.sets.adopt(deployment, &set).await?;
        }
        for set in self
            .sets
            .of(deployment)
            .into_iter()
            .filter(|set| !matches(set))
        {
            self.sets.release(deployment, &set).await?;
        }
        Ok(())
    }

    /// Whether an old pod has yet to end. A set's status does not count the pods that are being deleted.
    fn is_draining(&self, history: &History) -> bool {
        history.old.iter().any(|set| {
            // Its status wakes the Deployment until it is empty; from then on, the pod that `get`
            // reads does.
            set.status.replicas > 0
                || self
                    .pods
                    .peeking()
                    .by(controller_unless_ended, set.uid())
                    .iter()
                    .rev()
                    .any(|seen| {
                        self.pods.get(seen.key()).is_some_and(|pod| {
                            controller_unless_ended(&pod).as_deref() == Some(set.uid())
                        })
                    })
        })
    }

    /// The name of the new set is taken by one that is not this Deployment's, or has another template.
    async fn avoid_collision(
        &self,
        deployment: &Deployment,
        taken: &ReplicaSet,
    ) -> Result<Outcome> {
        let is_left_over = taken.metadata.controller().is_some_and(|owner| {
            owner.kind == Deployment::kind().name()
                && owner.name == deployment.name()
                && owner.uid != deployment.uid()
        });
        if is_left_over {
            return Ok(Outcome::waiting(format!(
                "ReplicaSet {} of an earlier Deployment is still there",
                taken.name()
            )));
        }
        // Unless the set reached the cache only after the plan was made, and is the wanted one.
        if self.history(deployment).current.is_none() {
            let collisions = deployment
                .status
                .collision_count
                .unwrap_or(0)
                .wrapping_add(1);
            self.deployments
                .update_status(deployment, |status| {
                    status.collision_count = Some(collisions)
                })
                .await?;
        }
        Ok(Outcome::busy(
            "the name of its new ReplicaSet was taken",
            std::time::Duration::ZERO,
        ))
    }

    async fn carry_out(&self, deployment: &Deployment, plan: Plan) -> Result<()> {
        for (set, edit) in &plan.edits {
            self.sets.update(set, |set| edit.apply(set)).await?;
            self.note_scaling(deployment, set.name(), set.spec.replicas, edit.replicas);
        }
        if let Some(set) = &plan.create {
            self.sets
                .create(deployment, set)
                .await
                .inspect_err(|error| {
                    if !error.is(ApiReason::AlreadyExists) {
                        self.events
                            .warning(deployment, "ReplicaSetCreateError", error.to_string());
                    }
                })?;
            self.note_scaling(deployment, set.name(), 0, set.spec.replicas);
        }
        for set in &plan.delete {
            let mut unless_changed = DeleteOptions::default();
            unless_changed.resource_version = Some(set.metadata.resource_version.clone());
            self.sets.delete_with(set, unless_changed).await?;
        }
        Ok(())
    }

    fn note_scaling(&self, deployment: &Deployment, set: &str, from: i32, to: i32) {
        if from != to {
            let direction = if to > from { "up" } else { "down" };
            let message = format!("Scaled {direction} replica set {set} from {from} to {to}");
            self.events.normal(deployment, "ScalingReplicaSet", message);
        }
    }

    async fn report(&self, deployment: &Deployment) -> Result<Outcome> {
        let (history, mut annotated) = (self.history(deployment), None);
        if let Some(revision) = history
            .current
            .as_ref()
            .and_then(|set| set.annotation(REVISION))
            && deployment.annotation(REVISION) != Some(revision)
        {
            let annotate = |it: &mut Deployment| {
                drop(
                    it.metadata
                        .annotations
                        .insert(REVISION.into(), revision.into()),
                )
            };
            annotated = Some(self.deployments.update(deployment, annotate).await?);
        }
        // The annotation raises the generation, which this pass has then observed too.
        let deployment = annotated
            .as_deref()
            .filter(|newer| newer.spec == deployment.spec)
            .unwrap_or(deployment);
        let (status, progress) = status::report(deployment, &history, Time::now());
        if status != deployment.status {
            self.deployments
                .update_status(deployment, |stored| stored.clone_from(&status))
                .await?;
        }
        if plan::lacks_strategy(deployment, &history) {
            let strategy = deployment.spec.strategy.type_;
            let why = format!(
                "spec.strategy.type {strategy} is not implemented: use RollingUpdate or Recreate"
            );
            self.events
                .warning(deployment, "UnknownStrategy", why.as_str());
            return Ok(Outcome::waiting(why));
        }
        let (updated, available, wanted) = (
            status.updated_replicas,
            status.available_replicas,
            deployment.spec.replicas,
        );
        let state = format!("of {wanted} pods, {updated} are up to date and {available} available");
        Ok(match progress {
            RolloutProgress::Complete => Outcome::done(),
            RolloutProgress::Paused => Outcome::waiting(format!("it is paused; {state}")),
            RolloutProgress::UnderWay(None) => Outcome::waiting(state),
            RolloutProgress::UnderWay(Some(deadline)) => Outcome::waiting_for(state, deadline),
            RolloutProgress::TimedOut => Outcome::waiting(format!(
                "the rollout failed to progress within its deadline; {state}"
            )),
        })
    }
}
