//! Turns Pods and Nodes into the scheduler's own terms.

mod constraints;
mod requests;
mod resize;

use std::sync::Arc;

use trimtab::resource::SelectorError;
use trimtab_api::{Node, Pod};

use super::demand::{Demand, Footprint, Shape};
use super::load::Load;
use super::memo::Interner;
use super::nodes::{Taint, Traits};
use super::peers::Cohort;
use super::planner::Sighting;

/// Why a pod is not tried at all.
#[derive(Debug, thiserror::Error)]
pub(super) enum Obstacle {
    #[error("it waits for the removal of its scheduling gates: {0}")]
    Gated(String),
    #[error("this scheduler does not implement {0}: remove it, set spec.nodeName or name another scheduler")]
    Unsupported(String),
    #[error("a placement rule of the pod has an {0}")]
    Invalid(#[from] SelectorError),
}

pub(super) struct Reader {
    scheduler_name: String,
    loads: Interner<Load>,
    cohorts: Interner<Cohort>,
    shapes: Interner<Shape>,
    demands: Interner<Demand>,
}

impl Reader {
    pub(super) fn new(scheduler_name: &str) -> Self {
        Self {
            scheduler_name: scheduler_name.to_owned(),
            loads: Interner::default(),
            cohorts: Interner::default(),
            shapes: Interner::default(),
            demands: Interner::default(),
        }
    }

    /// `None` for a pod that takes no room and is not to be placed.
    pub(super) fn sight<'a>(&mut self, pod: &'a Pod) -> Option<Sighting<'a>> {
        if pod.spec.node_name.is_empty() {
            return Some(Sighting::Unbound { uid: &pod.metadata.uid, demand: self.demand(pod)?.ok()? });
        }
        let has_ended = pod.status.phase.has_ended();
        (!has_ended).then(|| Sighting::Bound { node: &pod.spec.node_name, footprint: self.footprint(pod) })
    }

    /// `None` unless the pod waits for this scheduler.
    pub(super) fn demand(&mut self, pod: &Pod) -> Option<Result<Arc<Demand>, Obstacle>> {
        (needs_node(pod) && pod.spec.scheduler_name == self.scheduler_name).then(|| {
            constraints::check_supported(&pod.spec)?;
            let Footprint { load, cohort } = self.footprint(pod);
            let rules = constraints::node_rules(&pod.spec)?;
            let peers = constraints::peer_rules(pod, &rules)?;
            let shape = self.shapes.share(Shape { load, rules });
            Ok(self.demands.share(Demand { cohort, priority: priority(pod), shape, peers }))
        })
    }

    fn footprint(&mut self, pod: &Pod) -> Footprint {
        let metadata = &pod.metadata;
        let cohort = Cohort {
            controller: metadata.owner_references.iter().find(|owner| owner.controller).map(|owner| owner.uid.clone()),
            namespace: metadata.namespace.clone(),
            labels: metadata.labels.clone(),
            terminating: metadata.deletion_timestamp.is_some(),
            repels: constraints::repelled_by(pod),
        };
        Footprint { load: self.loads.share(requests::load(pod)), cohort: self.cohorts.share(cohort) }
    }
}

pub(super) fn needs_node(pod: &Pod) -> bool {
    pod.spec.node_name.is_empty() && pod.is_active()
}

pub(super) fn priority(pod: &Pod) -> i32 {
    pod.spec.priority.unwrap_or(0)
}

pub(super) fn traits(node: &Node) -> Traits {
    let taints = node.spec.taints.iter();
    Traits {
        name: node.metadata.name.clone(),
        labels: node.metadata.labels.clone(),
        taints: taints
            .map(|each| Taint { key: each.key.clone(), value: each.value.clone(), effect: each.effect })
            .collect(),
        ready: node.is_ready(),
        cordoned: node.spec.unschedulable,
        capacity: requests::capacity(&node.status),
    }
}
