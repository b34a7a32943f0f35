//! Carries out one step of replication, and reports.

use std::sync::Arc;

use futures::future::join_all;
use parking_lot::Mutex;
use trimtab::prelude::*;
use trimtab::{ApiError, ApiReason, DeleteOptions, Kind};
use trimtab_api::{ConditionStatus, Pod, ReplicaCondition, ReplicaStatus};

use super::REPLICA_FAILURE;
use super::plan::{DesiredReplicas, ReplicaCounts, Step};
use super::pod_index::PodIndex;
use super::workload::Workload;

/// The most pods that one event names.
const NAMED: usize = 3;

#[derive(Default)]
pub(super) struct SharedPodIndex(Arc<Mutex<PodIndex>>);

impl SharedPodIndex {
    pub(super) fn follow(&self, pods: &Cache<Pod>, kind: Kind) {
        let index = self.0.clone();
        pods.observe(move |change| {
            index.lock().update(
                &kind,
                change.before().map(Arc::as_ref),
                change.after().map(Arc::as_ref),
            );
        });
    }
}

/// One pass over one owner.
pub(super) struct ReplicaSync<'a, W> {
    pub(super) owner: &'a W,
    pub(super) desired: DesiredReplicas<'a>,
    pub(super) pods: &'a Owned<Pod>,
    pub(super) status: &'a StatusWriter<W>,
    pub(super) events: &'a Recorder,
    pub(super) index: &'a SharedPodIndex,
}

struct ReplicaFailure {
    reason: &'static str,
    error: ApiError,
}

impl<W: Workload> ReplicaSync<'_, W> {
    /// Each write of a pod causes another pass, which takes the next step.
    pub(super) async fn run(&self) -> Result<Outcome> {
        let step = self.desired.next_step(&self.index.0.lock());
        let failure = match step {
            Step::Nothing => None,
            Step::Claim { adopt, release } => return self.claim(&adopt, &release).await,
            Step::Create(count) => self.create(count).await,
            Step::Delete(keys) => self.delete(&keys).await,
        };
        let count = self
            .desired
            .replica_counts(&self.index.0.lock(), Time::now());
        let mut status = self.owner.status().clone();
        report(
            &mut status,
            self.desired.metadata.generation,
            &count,
            failure.as_ref(),
        );
        // Most pod events change no count, and this comparison is far cheaper than the writer's.
        if status != *self.owner.status() {
            self.status
                .update(self.owner, |stored| stored.clone_from(&status))
                .await?;
        }
        if let Some(ReplicaFailure { reason, error }) = failure {
            if error.is(ApiReason::Forbidden)
                && error.to_string().contains("because it is being terminated")
            {
                return Ok(Outcome::waiting("its namespace is being deleted"));
            }
            self.events.warning(self.owner, reason, error.to_string());
            return Err(error.into());
        }
        Ok(count.next_available.map_or(Outcome::done(), |delay| {
            Outcome::busy("minReadySeconds is running", delay)
        }))
    }

    fn cached(&self, keys: &[Key]) -> Vec<Arc<Pod>> {
        keys.iter().filter_map(|key| self.pods.peek(key)).collect()
    }

    fn controls(&self, pod: &Pod) -> bool {
        pod.metadata
            .controller()
            .is_some_and(|controller| controller.uid == self.owner.uid())
    }

    async fn claim(&self, adopt: &[Key], release: &[Key]) -> Result<Outcome> {
        // The cache may have moved on since the plan. From here on, a change of the pod is a
        // conflict.
        let matches = |pod: &Pod| self.desired.selector.matches(&pod.metadata.labels);
        let (mut adopt, mut release) = (self.cached(adopt), self.cached(release));
        adopt.retain(|pod| pod.metadata.controller().is_none() && matches(pod));
        release.retain(|pod| self.controls(pod) && !matches(pod));
        let adopted = join_all(adopt.iter().map(|pod| self.pods.adopt(self.owner, pod))).await;
        let released = join_all(release.iter().map(|pod| self.pods.release(self.owner, pod))).await;
        adopted
            .into_iter()
            .chain(released)
            .try_for_each(|result| result.map(drop))?;
        Ok(Outcome::again_after(std::time::Duration::from_secs(1)))
    }

    /// One pod goes first, so that a template that is refused costs one request.
    async fn create(&self, count: usize) -> Option<ReplicaFailure> {
        let pod = self.desired.new_pod();
        let mut results = vec![self.pods.create(self.owner, &pod).await];
        if results.iter().all(Result::is_ok) {
            results.extend(join_all((1..count).map(|_| self.pods.create(self.owner, &pod))).await);
        }
        self.record_results(results, "SuccessfulCreate", "Created")
            .map(|error| ReplicaFailure {
                reason: "FailedCreate",
                error,
            })
    }

    async fn delete(&self, keys: &[Key]) -> Option<ReplicaFailure> {
        let pods = self
            .cached(keys)
            .into_iter()
            .filter(|pod| self.controls(pod));
        let delete = |pod: Arc<Pod>| async move {
            // A pod that goes because it is not ready may just have become so. Its change causes
            // another pass.
            let mut options = DeleteOptions::default();
            options.resource_version =
                (!pod.is_ready()).then(|| pod.metadata.resource_version.clone());
            self.pods.delete_with(&pod, options).await.map(|()| pod)
        };
        let mut results = join_all(pods.map(delete)).await;
        results.retain(|result| {
            !result
                .as_ref()
                .is_err_and(|error| error.is(ApiReason::Conflict))
        });
        self.record_results(results, "SuccessfulDelete", "Deleted")
            .map(|error| ReplicaFailure {
                reason: "FailedDelete",
                error,
            })
    }

    /// Records one event for all that succeeded, and gives the first error.
    fn record_results(
        &self,
        results: Vec<Result<Arc<Pod>, ApiError>>,
        reason: &str,
        verb: &str,
    ) -> Option<ApiError> {
        let names: Vec<_> = results.iter().flatten().map(|pod| pod.name()).collect();
        let (named, more) = names.split_at(names.len().min(NAMED));
        match (named, more.len()) {
            ([], _) => {}
            ([name], _) => self
                .events
                .normal(self.owner, reason, format!("{verb} pod: {name}")),
            (_, 0) => self.events.normal(
                self.owner,
                reason,
                format!("{verb} pods: {}", named.join(", ")),
            ),
            (_, more) => self.events.normal(
                self.owner,
                reason,
                format!("{verb} pods: {} and {more} more", named.join(", ")),
            ),
        }
        results.into_iter().find_map(Result::err)
    }
}

fn report(
    status: &mut ReplicaStatus,
    generation: i64,
    count: &ReplicaCounts,
    failure: Option<&ReplicaFailure>,
) {
    let number = |count: usize| i32::try_from(count).unwrap_or(i32::MAX);
    status.observed_generation = generation;
    status.replicas = number(count.replicas);
    status.fully_labeled_replicas = number(count.fully_labeled);
    status.ready_replicas = number(count.ready);
    status.available_replicas = number(count.available);
    let is_refusal = |failure: &&ReplicaFailure| {
        matches!(
            failure.error.reason(),
            ApiReason::Forbidden | ApiReason::Invalid | ApiReason::BadRequest | ApiReason::TooLarge
        )
    };
    match failure.filter(is_refusal) {
        None => status
            .conditions
            .retain(|condition| condition.type_ != REPLICA_FAILURE),
        // The first message stays: each later one names another pod, and would cost a write.
        Some(_)
            if status
                .conditions
                .iter()
                .any(|condition| condition.type_ == REPLICA_FAILURE) => {}
        Some(ReplicaFailure { reason, error }) => status.conditions.push(ReplicaCondition {
            type_: REPLICA_FAILURE.to_owned(),
            status: ConditionStatus::True,
            last_transition_time: Some(Time::now().whole_seconds()),
            reason: (*reason).to_owned(),
            message: error.to_string(),
            ..ReplicaCondition::default()
        }),
    }
}
