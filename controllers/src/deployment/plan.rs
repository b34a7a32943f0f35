//! The writes that take a Deployment's ReplicaSets one step further.

use std::collections::BTreeMap;
use std::sync::Arc;

use trimtab::Object;
use trimtab::resource::IntOrString;
use trimtab_api::{Deployment, DeploymentStrategyType, ReplicaSet};

use super::history::{self, History, REVISION};
use super::sizes::{self, Mode, ReplicaSetSize};
use crate::rollout::{Bounds, IntOrPercent};

/// The Deployment's size when a ReplicaSet was last sized.
const DESIRED_REPLICAS: &str = "deployment.kubernetes.io/desired-replicas";
const MAX_REPLICAS: &str = "deployment.kubernetes.io/max-replicas";

/// To be carried out in the order of the fields.
#[derive(Debug, Default)]
pub(super) struct Plan {
    /// Those that shrink come first.
    pub(super) edits: Vec<(Arc<ReplicaSet>, Edit)>,
    pub(super) create: Option<ReplicaSet>,
    pub(super) delete: Vec<Arc<ReplicaSet>>,
}

#[derive(Debug)]
pub(super) struct Edit {
    pub(super) replicas: i32,
    min_ready_seconds: i32,
    annotations: BTreeMap<String, String>,
}

impl Edit {
    pub(super) fn apply(&self, set: &mut ReplicaSet) {
        (set.spec.replicas, set.spec.min_ready_seconds) = (self.replicas, self.min_ready_seconds);
        set.metadata.annotations.extend(self.annotations.clone());
    }

    fn changes(&self, set: &ReplicaSet) -> bool {
        (set.spec.replicas, set.spec.min_ready_seconds) != (self.replicas, self.min_ready_seconds)
            || self
                .annotations
                .iter()
                .any(|(key, value)| set.annotation(key) != Some(value))
    }
}

pub(super) fn count(number: i32) -> u32 {
    number.try_into().unwrap_or(0)
}

pub(super) fn recreates(deployment: &Deployment) -> bool {
    deployment.spec.strategy.type_ == DeploymentStrategyType::Recreate
}

/// Whether old pods would have to give way by a strategy that this release does not know. They
/// stay, as in a pause.
pub(super) fn lacks_strategy(deployment: &Deployment, history: &History) -> bool {
    matches!(
        deployment.spec.strategy.type_,
        DeploymentStrategyType::Other(_)
    ) && history.old.iter().any(|set| set.spec.replicas > 0)
}

pub(super) fn bounds(deployment: &Deployment) -> Bounds {
    let target = count(deployment.spec.replicas);
    if recreates(deployment) {
        return Bounds::exact(target);
    }
    let int_or_percent = |value: &IntOrString| match value {
        IntOrString::Int(pods) => IntOrPercent::Pods(count(*pods)),
        text => IntOrPercent::Percent(text.percent().unwrap_or(0)),
    };
    let limits = deployment
        .spec
        .strategy
        .rolling_update
        .clone()
        .unwrap_or_default();
    Bounds::rolling(
        target,
        int_or_percent(&limits.max_surge),
        int_or_percent(&limits.max_unavailable),
    )
}

pub(super) fn measure(set: &ReplicaSet, target: u32) -> ReplicaSetSize {
    let sized_for = set
        .annotation(DESIRED_REPLICAS)
        .and_then(|text| text.parse::<u32>().ok());
    ReplicaSetSize {
        size: count(set.spec.replicas),
        pods: count(set.status.replicas),
        available: count(set.status.available_replicas),
        stale: set.status.observed_generation < set.metadata.generation,
        outgrown: sized_for.is_some_and(|earlier| earlier < target),
    }
}

/// `draining` says whether a pod of an old set has yet to end, though it may no longer count as
/// active.
pub(super) fn plan(deployment: &Deployment, history: &History, draining: bool) -> Plan {
    let (spec, bounds) = (&deployment.spec, bounds(deployment));
    let paused = spec.paused || lacks_strategy(deployment, history);
    let mode = match (paused, recreates(deployment)) {
        // A pause must not let the new pods of a Recreate start beside the old ones.
        (true, true) if draining && history.old.iter().all(|set| set.spec.replicas == 0) => {
            Mode::Recreate { draining }
        }
        (true, _) => Mode::Paused,
        (false, true) => Mode::Recreate { draining },
        (false, false) => Mode::Rolling,
    };
    let fresh = (history.current.is_none() && !paused).then(|| history::new_set(deployment));
    let sets: Vec<_> = history
        .all()
        .map(Arc::as_ref)
        .chain(&fresh)
        .map(|set| measure(set, bounds.target))
        .collect();
    let sizes = sizes::next(mode, bounds, &sets);
    let size = |place: usize| sizes.as_ref().and_then(|sizes| sizes.get(place).copied());

    let mut plan = Plan::default();
    for (place, set) in history.all().enumerate() {
        let revision = (place == history.old.len()).then(|| history.current_revision());
        let edit = edit(deployment, set, size(place), revision);
        if edit.changes(set) {
            plan.edits.push((set.clone(), edit));
        }
    }
    plan.edits
        .sort_by_key(|(set, edit)| edit.replicas > set.spec.replicas);
    plan.create = fresh.map(|mut set| {
        edit(
            deployment,
            &set,
            size(history.old.len()),
            Some(history.current_revision()),
        )
        .apply(&mut set);
        set
    });
    if plan.edits.is_empty() && plan.create.is_none() && !draining {
        plan.delete = beyond_history_limit(deployment, history);
    }
    plan
}

/// Only the current set has a `revision`.
fn edit(
    deployment: &Deployment,
    set: &ReplicaSet,
    size: Option<u32>,
    revision: Option<u64>,
) -> Edit {
    let replicas = size.map_or(set.spec.replicas, |size| {
        size.try_into().unwrap_or(i32::MAX)
    });
    let mut edit = Edit {
        replicas,
        min_ready_seconds: set.spec.min_ready_seconds,
        annotations: BTreeMap::new(),
    };
    if let Some(revision) = revision {
        let is_inherited = |key: &str| {
            !key.starts_with("deployment.kubernetes.io/")
                && key != "kubectl.kubernetes.io/last-applied-configuration"
        };
        edit.annotations.extend(
            deployment
                .metadata
                .annotations
                .clone()
                .into_iter()
                .filter(|(key, _)| is_inherited(key)),
        );
        edit.annotations
            .insert(REVISION.to_owned(), revision.to_string());
        edit.min_ready_seconds = deployment.spec.min_ready_seconds;
    }
    if size.is_some() && (replicas > 0 || revision.is_some()) {
        let Bounds {
            target, ceiling, ..
        } = bounds(deployment);
        edit.annotations
            .insert(DESIRED_REPLICAS.to_owned(), target.to_string());
        edit.annotations
            .insert(MAX_REPLICAS.to_owned(), ceiling.to_string());
    }
    edit
}

fn beyond_history_limit(deployment: &Deployment, history: &History) -> Vec<Arc<ReplicaSet>> {
    // While paused before a new template, the newest old set is the one in service.
    let kept =
        count(deployment.spec.revision_history_limit).max(u32::from(history.current.is_none()));
    let old: Vec<_> = history
        .old
        .iter()
        .filter(|set| set.metadata.deletion_timestamp.is_none())
        .collect();
    let surplus = old.iter().take(old.len().saturating_sub(kept as usize));
    surplus
        .filter(|set| measure(set, 0).is_empty())
        .map(|set| Arc::clone(set))
        .collect()
}
