//! A budget's status, from running counts of its pods.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use trimtab::resource::Condition;
use trimtab::{Key, Meta, Object, ObjectMeta, Time};
use trimtab_api::{
    IntOrString, Pod, PodDisruptionBudget, PodDisruptionBudgetSpec, PodDisruptionBudgetStatus,
};

use crate::counts::Counts;
use crate::selected::Tally;

const DISRUPTION_ALLOWED: &str = "DisruptionAllowed";
/// How long a pod whose eviction was granted counts as gone without being deleted.
const DELETION_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ControllerRef {
    pub(super) group: String,
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) uid: String,
}

impl ControllerRef {
    pub(super) fn of(metadata: &ObjectMeta) -> Option<Self> {
        let owner = metadata.controller()?;
        let group = owner.api_version.split_once('/').unwrap_or_default().0;
        Some(Self {
            group: group.to_owned(),
            kind: owner.kind.clone(),
            name: owner.name.clone(),
            uid: owner.uid.clone(),
        })
    }
}

/// How many pods the workload with this uid wants.
pub(super) struct Scale {
    pub(super) uid: String,
    pub(super) replicas: i32,
}

#[derive(Default)]
pub(super) struct Expectation {
    expected: i32,
    desired_healthy: i32,
    pub(super) selected: usize,
    /// Whether pods without a controller are missing from `expected`.
    pub(super) has_unmanaged: bool,
}

#[derive(PartialEq, Eq)]
struct Member {
    is_deleting: bool,
    is_healthy: bool,
    controller: Option<ControllerRef>,
}

#[derive(Default)]
pub(super) struct Members {
    pods: BTreeMap<Key, Member>,
    healthy: i32,
    controllers: Counts<Option<ControllerRef>>,
}

impl Tally for Members {
    fn see(&mut self, key: &Key, pod: Option<&Arc<Pod>>) -> bool {
        let new = pod.map(|pod| Member {
            is_deleting: pod.metadata.is_deleting(),
            is_healthy: pod.is_ready() && !pod.metadata.is_deleting(),
            controller: ControllerRef::of(&pod.metadata),
        });
        if self.pods.get(key) == new.as_ref() {
            return false;
        }
        if let Some(old) = self.pods.remove(key) {
            self.count(&old, -1);
        }
        if let Some(new) = new {
            self.count(&new, 1);
            self.pods.insert(key.clone(), new);
        }
        true
    }
}

impl Members {
    fn count(&mut self, member: &Member, by: i32) {
        self.healthy += by * i32::from(member.is_healthy);
        self.controllers.change(&member.controller, by);
    }

    pub(super) fn expectation(
        &self,
        spec: &PodDisruptionBudgetSpec,
        scale_of: impl Fn(&ControllerRef) -> Option<Scale>,
    ) -> Result<Expectation, String> {
        let share = |amount: &IntOrString, total| {
            let share = amount.of_rounded_up(total);
            share.ok_or_else(|| format!("{amount} is neither a number nor a percentage"))
        };
        let mut has_unmanaged = self.controllers.get(&None) > 0;
        let (expected, desired_healthy) = match (&spec.max_unavailable, &spec.min_available) {
            (Some(most), _) => {
                let total = self.scale(scale_of)?;
                (total, total.saturating_sub(share(most, total)?).max(0))
            }
            (None, Some(IntOrString::Int(least))) => {
                has_unmanaged = false;
                (i32::try_from(self.pods.len()).unwrap_or(i32::MAX), *least)
            }
            (None, Some(least)) => {
                let total = self.scale(scale_of)?;
                (total, share(least, total)?)
            }
            (None, None) => {
                has_unmanaged = false;
                (0, 0)
            }
        };
        Ok(Expectation {
            expected,
            desired_healthy,
            selected: self.pods.len(),
            has_unmanaged,
        })
    }

    fn scale(&self, scale_of: impl Fn(&ControllerRef) -> Option<Scale>) -> Result<i32, String> {
        let mut by_uid = BTreeMap::new();
        for controller in self.controllers.iter().filter_map(|(it, _)| it.as_ref()) {
            let ControllerRef { kind, name, .. } = controller;
            let scale = scale_of(controller)
                .ok_or_else(|| format!("found no scale for the pods of {kind} {name:?}"))?;
            by_uid.insert(scale.uid, scale.replicas);
        }
        Ok(by_uid.into_values().fold(0, i32::saturating_add))
    }

    pub(super) fn report(
        &self,
        budget: &PodDisruptionBudget,
        expectation: &Expectation,
        status: &mut PodDisruptionBudgetStatus,
        now: Time,
    ) {
        let mut healthy = self.healthy;
        status.disrupted_pods.retain(|name, evicted| {
            let pod = self.pods.get(&Key::new(budget.namespace(), name));
            let awaited = pod.filter(|pod| !pod.is_deleting && now < *evicted + DELETION_TIMEOUT);
            healthy -= i32::from(awaited.is_some_and(|pod| pod.is_healthy));
            awaited.is_some()
        });
        status.observed_generation = budget.metadata.generation;
        status.current_healthy = healthy;
        status.desired_healthy = expectation.desired_healthy;
        status.expected_pods = expectation.expected;
        // With no pod expected, the first ones to come must not be open to eviction.
        status.disruptions_allowed = match expectation.expected {
            ..=0 => 0,
            _ => healthy.saturating_sub(expectation.desired_healthy).max(0),
        };
        let condition = match status.disruptions_allowed {
            0 => Condition::new(DISRUPTION_ALLOWED, false, "InsufficientPods"),
            _ => Condition::new(DISRUPTION_ALLOWED, true, "SufficientPods"),
        };
        status.conditions.set(condition.observing(budget));
    }
}

/// A budget that cannot be worked out allows nothing.
pub(super) fn fail_safe(status: &mut PodDisruptionBudgetStatus, why: &str) {
    status.disruptions_allowed = 0;
    let mut condition = Condition::new(DISRUPTION_ALLOWED, false, "SyncFailed").with_message(why);
    condition.observed_generation = Some(status.observed_generation).filter(|seen| *seen > 0);
    status.conditions.set(condition);
}

pub(super) fn next_expiry(status: &PodDisruptionBudgetStatus, now: Time) -> Option<Duration> {
    let first = status.disrupted_pods.values().min()?;
    Some((*first + DELETION_TIMEOUT).since(now))
}
