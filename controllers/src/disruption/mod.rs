//! Reports how many of each PodDisruptionBudget's pods may be evicted.

mod plan;
#[cfg(test)]
mod tests;

use trimtab::prelude::*;
use trimtab_api::{
    Deployment, Pod, PodDisruptionBudget, PodDisruptionBudgetStatus, ReplicaSet,
    ReplicationController, StatefulSet,
};

use self::plan::{ControllerRef, Expectation, Members, Scale};
use crate::selected::Selected;

pub(crate) fn bundle() -> Bundle {
    Bundle::new().controller::<Disruption>()
}

/// Keeps the status of each PodDisruptionBudget.
#[derive(Controller)]
#[controller(resource = PodDisruptionBudget, name = "disruption", backoff(max = "60s"))]
struct Disruption {
    budgets: Cache<PodDisruptionBudget>,
    pods: Cache<Pod>,
    replica_sets: Cache<ReplicaSet>,
    deployments: Cache<Deployment>,
    stateful_sets: Cache<StatefulSet>,
    replication_controllers: Cache<ReplicationController>,
    status: StatusWriter<PodDisruptionBudget>,
    trigger: Trigger<PodDisruptionBudget>,
    events: Recorder,
    #[controller(default)]
    selected: Selected<Members>,
}

impl Handle for Disruption {
    async fn start(&self) -> Result<()> {
        self.selected
            .follow(&self.budgets, &self.pods, &self.trigger);
        Ok(())
    }

    async fn handle(&self, budget: &PodDisruptionBudget) -> Result<Outcome> {
        let mut status = budget.status.clone();
        let mut found = self.report(budget, &mut status);
        if status != budget.status {
            // After a conflict it is worked out again, since an eviction may have come between.
            let report = |status: &mut _| found = self.report(budget, status);
            status = self.status.update(budget, report).await?.status.clone();
            self.record(budget, &found);
        }
        Ok(match (found, plan::next_expiry(&status, Time::now())) {
            (Err(why), _) => Outcome::waiting(why),
            (Ok(_), Some(delay)) => Outcome::again_after(delay),
            (Ok(_), None) => Outcome::done(),
        })
    }

    /// A budget limits evictions until it is gone.
    async fn finalize(&self, budget: &PodDisruptionBudget) -> Result<Outcome> {
        self.handle(budget).await
    }
}

impl Disruption {
    fn report(
        &self,
        budget: &PodDisruptionBudget,
        status: &mut PodDisruptionBudgetStatus,
    ) -> Result<Expectation, String> {
        let mut count = |members: &mut Members| {
            let expectation = members.expectation(&budget.spec, |it| self.scale(budget, it))?;
            members.report(budget, &expectation, status, Time::now());
            Ok(expectation)
        };
        let key = budget.key();
        let found = match budget.spec.selector.as_ref().map(|it| it.compile()) {
            // No selector selects nothing, where an empty one selects all.
            None => {
                self.selected.forget(&key);
                count(&mut Members::default())
            }
            Some(Ok(selector)) => (self.selected)
                .with((&key, &selector), &self.budgets, &self.pods, count)
                .unwrap_or_else(|| Ok(Expectation::default())),
            Some(Err(error)) => Err(error.to_string()),
        };
        found.inspect_err(|why| plan::fail_safe(status, why))
    }

    /// A Deployment counts once, however many of its ReplicaSets have pods.
    fn scale(&self, budget: &PodDisruptionBudget, controller: &ControllerRef) -> Option<Scale> {
        let (key, uid) = (budget.key().sibling(&controller.name), &controller.uid);
        let scale = |metadata: &ObjectMeta, replicas| {
            let uid = Some(uid.clone()).filter(|uid| *uid == metadata.uid)?;
            Some(Scale { uid, replicas })
        };
        match (controller.group.as_str(), controller.kind.as_str()) {
            ("", "ReplicationController") => (self.replication_controllers.get(key))
                .and_then(|it| scale(&it.metadata, it.spec.replicas)),
            ("apps", "StatefulSet") => {
                (self.stateful_sets.get(key)).and_then(|it| scale(&it.metadata, it.spec.replicas))
            }
            ("apps", "Deployment") => {
                (self.deployments.get(key)).and_then(|it| scale(&it.metadata, it.spec.replicas))
            }
            ("apps", "ReplicaSet") => {
                let set = self.replica_sets.get(key)?;
                let own = scale(&set.metadata, set.spec.replicas)?;
                let owner = ControllerRef::of(&set.metadata).filter(|it| it.kind == "Deployment");
                owner.and_then(|it| self.scale(budget, &it)).or(Some(own))
            }
            _ => None,
        }
    }

    fn record(&self, budget: &PodDisruptionBudget, found: &Result<Expectation, String>) {
        match found {
            Err(why) => {
                let message = format!("Failed to calculate the number of expected pods: {why}");
                self.events
                    .warning(budget, "CalculateExpectedPodCountFailed", message);
            }
            Ok(found) if found.has_unmanaged => {
                let message = "Some selected pods have no controller, so they are not expected. \
                               To count them, set spec.minAvailable to a number";
                self.events.warning(budget, "UnmanagedPods", message);
            }
            Ok(found) if found.selected == 0 => {
                self.events
                    .normal(budget, "NoPods", "No matching pods found");
            }
            Ok(_) => {}
        }
    }
}
