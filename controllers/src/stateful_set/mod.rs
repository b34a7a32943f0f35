//! Keeps the numbered pods of each StatefulSet, and their claims.

mod claims;
mod identity;
mod plan;
mod status;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use trimtab::prelude::*;
use trimtab::{ApiError, Bundle};
use trimtab_api::{
    ControllerRevision, LabelSelector, PersistentVolumeClaim, Pod, PodPhase, PodTemplateSpec,
    StatefulSet, StatefulSetStatus,
};

use self::identity::{Version, ordinal_of};
use self::plan::{Observed, Plan};
use crate::workloads::availability::Availability;
use crate::workloads::memory::Memory;
use crate::workloads::owners::{self, Owner, adopters};
use crate::workloads::pod_writes::{PodWrites, Verb, after_failure, is_namespace_terminating};
use crate::workloads::replacements::Replacements;
use crate::workloads::revisions::{self, REVISION_LABEL, Recorded, Versioned};

pub(crate) fn bundle() -> Bundle {
    Bundle::new().controller::<StatefulSets>()
}

impl Owner for StatefulSet {
    const KIND: &'static str = "StatefulSet";

    fn label_selector(&self) -> Option<&LabelSelector> {
        Some(&self.spec.selector)
    }

    fn template(&self) -> &PodTemplateSpec {
        &self.spec.template
    }
}

impl Versioned for StatefulSet {
    const HASH_LABEL: &'static str = "controller.kubernetes.io/hash";
    // The name is a label of its pods.
    const MAX_REVISION_NAME: usize = 63;

    fn collisions(&self) -> i32 {
        self.status.collision_count.unwrap_or(0)
    }
}

/// Keeps the pods and claims of each StatefulSet.
#[derive(Controller)]
#[controller(resource = StatefulSet, name = "statefulset", backoff(max = "60s"), workers = 8)]
struct StatefulSets {
    sets: Cache<StatefulSet>,
    #[controller(verbs(get))]
    set_client: Client<StatefulSet>,

    #[controller(verbs(create, update, delete), wakes = adopters)]
    pods: Owned<Pod>,
    #[controller(verbs(create, update, delete), wakes = adopters)]
    revisions: Owned<ControllerRevision>,
    claims: Cache<PersistentVolumeClaim>,
    #[controller(verbs(create, update))]
    claim_client: Client<PersistentVolumeClaim>,
    status: StatusWriter<StatefulSet>,
    #[controller(component = "statefulset-controller")]
    events: Recorder,
    #[controller(default)]
    replacements: Memory<Replacements>,
}

impl Handle for StatefulSets {
    async fn start(&self) -> Result<()> {
        self.replacements.follow(&self.sets);
        Ok(())
    }

    /// The status tells what was seen. Each write of a pod causes another pass, which tells more.
    async fn handle(&self, set: &StatefulSet) -> Result<Outcome> {
        let history = match revisions::record(set, &self.revisions).await? {
            Recorded::History(history) => history,
            Recorded::Blocked(outcome) => return Ok(outcome),
            Recorded::Collision => {
                let collisions = Some(set.collisions().wrapping_add(1));
                self.status
                    .update(set, |status| status.collision_count = collisions)
                    .await?;
                return Ok(Outcome::busy(
                    "the name of its new revision was taken",
                    Duration::ZERO,
                ));
            }
        };
        let pods = self.claim_pods(set).await?;
        let update = Version {
            name: history.latest.name(),
            template: &set.spec.template,
        };
        let earlier = history
            .old
            .iter()
            .find(|it| it.name() == set.status.current_revision);
        let earlier = earlier.and_then(|it| Some((it.name(), revisions::template_of(it)?)));
        let current = earlier
            .as_ref()
            .map_or(update, |(name, template)| Version { name, template });

        let availability = Availability::new(set.spec.min_ready_seconds, Time::now());
        let status = status::report(set, &pods, current.name, update.name, availability);
        self.report(set, &status).await?;

        let replacements = self
            .replacements
            .get(set)
            .recent(set.metadata.generation, availability.now);
        let plan = Observed {
            set,
            pods: pods
                .iter()
                .filter_map(|pod| Some((ordinal_of(set, pod)?, pod)))
                .collect(),
            current: if status.current_revision == update.name {
                update
            } else {
                current
            },
            update,
            current_replicas: status.current_replicas,
            availability,
            replacements: &replacements,
            claim: &|name| self.claims.get(set.key().sibling(name)),
            is_taken: &|name| self.pods.get(set.key().sibling(name)).is_some(),
        }
        .plan();
        if let Err(error) = self.carry_out(set, &plan, replacements).await {
            return after_failure(error);
        }

        let in_use = pods
            .iter()
            .filter_map(|pod| pod.label(REVISION_LABEL))
            .chain([status.current_revision.as_str()])
            .collect();
        history
            .truncate(
                &self.revisions,
                set.spec.revision_history_limit,
                &in_use,
                |it| it.name(),
            )
            .await?;
        Ok(plan.progress.outcome())
    }

    async fn finalize(&self, set: &StatefulSet) -> Result<Outcome> {
        let StatefulSetStatus {
            current_revision,
            update_revision,
            ..
        } = &set.status;
        let availability = Availability::new(set.spec.min_ready_seconds, Time::now());
        let pods = owners::children(set, &self.pods);
        self.report(
            set,
            &status::report(set, &pods, current_revision, update_revision, availability),
        )
        .await?;
        Ok(Outcome::done())
    }
}

fn wording(set: &StatefulSet, verb: Verb, pod: &str, error: Option<&ApiError>) -> String {
    let verb = match verb {
        Verb::Create => "create",
        Verb::Delete => "delete",
    };
    let end = error.map_or("successful".to_owned(), |error| {
        format!("failed error: {error}")
    });
    format!("{verb} Pod {pod} in StatefulSet {} {end}", set.name())
}

impl StatefulSets {
    async fn claim_pods(&self, set: &StatefulSet) -> Result<Vec<Arc<Pod>>> {
        let held = owners::children(set, &self.pods);
        owners::claim(set, &self.pods, held, |pod| ordinal_of(set, pod).is_some()).await
    }

    async fn report(&self, set: &StatefulSet, status: &StatefulSetStatus) -> Result<()> {
        if *status != set.status {
            let edit = |stored: &mut StatefulSetStatus| {
                // Conditions are others' to write.
                let conditions = std::mem::take(&mut stored.conditions);
                *stored = StatefulSetStatus {
                    conditions,
                    ..status.clone()
                };
            };
            self.status.update(set, edit).await?;
        }
        Ok(())
    }

    async fn carry_out(
        &self,
        set: &StatefulSet,
        plan: &Plan,
        mut replacements: Replacements,
    ) -> Result<(), ApiError> {
        for claim in &plan.conflicts {
            let message = format!(
                "PersistentVolumeClaim {claim} has a conflicting OwnerReference that acts as a managing controller, the retention policy is ignored for this claim"
            );
            self.events.warning(set, "ConflictingController", message);
        }
        for (pod, ordinal) in &plan.relabel {
            self.pods
                .update(pod, |pod| identity::label(&mut pod.metadata, *ordinal))
                .await?;
        }
        if !plan.reown.is_empty() {
            self.check_is_live(set).await?;
        }
        for (claim, owners) in &plan.reown {
            self.claim_client
                .update_exact(claim, |claim| {
                    claim.metadata.owner_references.clone_from(owners)
                })
                .await?;
        }
        let writes = PodWrites {
            owner: set,
            pods: &self.pods,
            events: &self.events,
            wording,
        };
        writes.delete(&plan.replace).await?;
        for pod in &plan.replace {
            self.note_replacement(set, pod);
            replacements.record(pod.name(), set.metadata.generation, Time::now());
        }
        self.replacements.set(set, replacements);
        writes.delete(&plan.delete).await?;
        let claims = join_all(
            plan.create_claims
                .iter()
                .map(|(claim, pod)| self.create_claim(set, claim, pod)),
        )
        .await;
        claims.into_iter().collect::<Result<(), ApiError>>()?;
        writes.create(&plan.create).await
    }

    /// The cache may show a claim that the collector has orphaned, and not yet the set's deletion.
    /// Owning that claim again would have it deleted with the set.
    async fn check_is_live(&self, set: &StatefulSet) -> Result<(), ApiError> {
        match self.set_client.get(set.key()).await? {
            Some(live) if live.uid() == set.uid() && !live.metadata.is_deleting() => Ok(()),
            _ => Err(ApiError::conflict(
                &StatefulSet::kind(),
                &set.key(),
                "it is being deleted, so it takes no claims",
            )),
        }
    }

    fn note_replacement(&self, set: &StatefulSet, pod: &Pod) {
        let message = |state: &str| {
            format!(
                "StatefulSet {} is recreating {state} Pod {}",
                set.key(),
                pod.name()
            )
        };
        match pod.status.phase {
            PodPhase::Failed => self
                .events
                .warning(set, "RecreatingFailedPod", message("failed")),
            _ => self
                .events
                .normal(set, "RecreatingTerminatedPod", message("terminated")),
        }
    }

    async fn create_claim(
        &self,
        set: &StatefulSet,
        claim: &PersistentVolumeClaim,
        pod: &str,
    ) -> Result<(), ApiError> {
        let result = self.claim_client.create(claim).await;
        let (claim, name) = (claim.name(), set.name());
        match &result {
            Ok(_) => self.events.normal(
                set,
                "SuccessfulCreate",
                format!("create Claim {claim} Pod {pod} in StatefulSet {name} success"),
            ),
            Err(error) if is_namespace_terminating(error) => {}
            Err(error) => self.events.warning(
                set,
                "FailedCreate",
                format!(
                    "create Claim {claim} for Pod {pod} in StatefulSet {name} failed error: {error}"
                ),
            ),
        }
        result.map(drop)
    }
}
