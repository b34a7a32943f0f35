//! What must hold after every write. None of it uses the controllers' own arithmetic.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use trimtab::prelude::*;
use trimtab::testing::State;
use trimtab_api::{Deployment, Node, Pod, PodPhase, ReplicaSet, ReplicationController};

type CheckResult = Result<(), String>;

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> CheckResult {
    if holds { Ok(()) } else { Err(otherwise()) }
}

fn placed(state: &State) -> impl Iterator<Item = Arc<Pod>> {
    state
        .list::<Pod>()
        .into_iter()
        .filter(|pod| !pod.spec.node_name.is_empty() && !pod.status.phase.has_ended())
}

fn controlled<K: Resource>(state: &State, owners: &[&str]) -> Vec<Arc<K>> {
    let is_theirs = |child: &Arc<K>| {
        child
            .meta()
            .controller()
            .is_some_and(|owner| owners.contains(&owner.uid.as_str()))
    };
    state.list().into_iter().filter(is_theirs).collect()
}

/// The uid of a Deployment, and its pods.
fn pods_of(state: &State, name: &str) -> Option<(String, Vec<Arc<Pod>>)> {
    let deployment = state.get::<Deployment>(name)?;
    let sets = controlled::<ReplicaSet>(state, &[deployment.uid()]);
    Some((
        deployment.uid().to_owned(),
        controlled(state, &Vec::from_iter(sets.iter().map(|set| set.uid()))),
    ))
}

pub fn no_node_is_overfull(state: &State) -> CheckResult {
    let mut asked = BTreeMap::<String, i64>::new();
    for pod in placed(state) {
        let cpu = pod.spec.containers[0]
            .resources
            .requests
            .get("cpu")
            .map_or(0, |cpu| cpu.millis());
        *asked.entry(pod.spec.node_name.clone()).or_default() += cpu;
    }
    asked.into_iter().try_for_each(|(node, asked)| {
        let offered = state
            .get::<Node>(node.as_str())
            .unwrap()
            .status
            .allocatable
            .get("cpu")
            .unwrap()
            .millis();
        require(asked <= offered, || {
            format!("{node} has pods for {asked}m of its {offered}m")
        })
    })
}

pub fn no_port_is_used_twice(state: &State) -> CheckResult {
    let mut used = BTreeSet::new();
    placed(state).try_for_each(|pod| {
        let mut ports = pod.spec.containers[0]
            .ports
            .iter()
            .filter(|port| port.host_port != 0);
        let is_free = ports.all(|port| used.insert((pod.spec.node_name.clone(), port.host_port)));
        require(is_free, || format!("{} shares a port", pod.key()))
    })
}

pub fn one_per_node(app: &'static str) -> impl FnMut(&State) -> CheckResult + Clone {
    move |state| {
        let mut nodes = BTreeSet::new();
        let mut pods = placed(state).filter(|pod| pod.label("app") == Some(app));
        require(
            pods.all(|pod| nodes.insert(pod.spec.node_name.clone())),
            || format!("two of {app} share a node"),
        )
    }
}

pub fn phases_only_advance() -> impl FnMut(&State) -> CheckResult + Clone {
    let mut seen = BTreeMap::new();
    move |state| {
        state.list::<Pod>().iter().try_for_each(|pod| {
            let (now, before) = (
                pod.status.phase,
                seen.insert(pod.uid().to_owned(), pod.status.phase),
            );
            let went_back = before.is_some_and(|before| {
                before != now && (before.has_ended() || now == PodPhase::Pending)
            });
            require(!went_back, || {
                format!("{} went from {before:?} to {now}", pod.key())
            })
        })
    }
}

/// At most `ceiling` active pods, and at least `floor` ready ones once there have been that many.
pub fn stays_within(
    name: &'static str,
    floor: usize,
    ceiling: usize,
) -> impl FnMut(&State) -> CheckResult + Clone {
    let mut has_been_up = BTreeSet::new();
    move |state| {
        let Some((uid, mut pods)) = pods_of(state, name) else {
            return Ok(());
        };
        pods.retain(|pod| pod.is_active());
        let ready = pods.iter().filter(|pod| pod.is_ready()).count();
        require(pods.len() <= ceiling, || {
            format!("{name} has {} pods", pods.len())
        })?;
        require(ready >= floor || !has_been_up.contains(&uid), || {
            format!("{name} has {ready} ready pods")
        })?;
        has_been_up.extend((ready >= floor).then_some(uid));
        Ok(())
    }
}

/// Terminating pods count.
pub fn runs_one_version(name: &'static str) -> impl FnMut(&State) -> CheckResult + Clone {
    move |state| {
        let pods = pods_of(state, name)
            .map(|(_, pods)| pods)
            .unwrap_or_default();
        let images: BTreeSet<_> = pods
            .iter()
            .map(|pod| &pod.spec.containers[0].image)
            .collect();
        require(images.len() <= 1, || format!("{name} runs {images:?}"))
    }
}

pub fn replicates_at_most(most: usize) -> impl FnMut(&State) -> CheckResult + Clone {
    move |state| {
        state
            .list::<ReplicationController>()
            .iter()
            .try_for_each(|owner| {
                let pods = controlled::<Pod>(state, &[owner.uid()])
                    .iter()
                    .filter(|pod| pod.is_active())
                    .count();
                require(pods <= most, || format!("{} has {pods} pods", owner.key()))
            })
    }
}
