//! Turns Pods and Nodes into the scheduler's own terms.

mod constraints;
mod requests;
mod resize;

use std::sync::Arc;

use trimtab::resource::SelectorError;
use trimtab_api::{Node, Pod};

use super::inter_pod::PodMeta;
use super::load::Load;
use super::memo::Interner;
use super::nodes::{NodeProperties, Taint};
use super::planner::ObservedPod;
use super::pod_info::{AssignedPod, EquivalenceClass, PodInfo};

/// Why a pod is not tried at all.
#[derive(Debug, thiserror::Error)]
pub(super) enum PreFilterError {
    #[error("it waits for the removal of its scheduling gates: {0}")]
    Gated(String),
    #[error(
        "this scheduler does not implement {0}: remove it, set spec.nodeName or name another scheduler"
    )]
    Unsupported(String),
    #[error("a placement rule of the pod has an {0}")]
    Invalid(#[from] SelectorError),
}

pub(super) struct Reader {
    scheduler_name: String,
    loads: Interner<Load>,
    metas: Interner<PodMeta>,
    classes: Interner<EquivalenceClass>,
    pod_infos: Interner<PodInfo>,
}

impl Reader {
    pub(super) fn new(scheduler_name: &str) -> Self {
        Self {
            scheduler_name: scheduler_name.to_owned(),
            loads: Interner::default(),
            metas: Interner::default(),
            classes: Interner::default(),
            pod_infos: Interner::default(),
        }
    }

    /// `None` for a pod that takes no room and is not to be placed.
    pub(super) fn observe<'a>(&mut self, pod: &'a Pod) -> Option<ObservedPod<'a>> {
        if pod.spec.node_name.is_empty() {
            return Some(ObservedPod::Unbound {
                uid: &pod.metadata.uid,
                pod_info: self.pod_info(pod)?.ok()?,
            });
        }
        let has_ended = pod.status.phase.has_ended();
        (!has_ended).then(|| ObservedPod::Bound {
            node: &pod.spec.node_name,
            assigned_pod: self.assigned_pod(pod),
        })
    }

    /// `None` unless the pod waits for this scheduler.
    pub(super) fn pod_info(&mut self, pod: &Pod) -> Option<Result<Arc<PodInfo>, PreFilterError>> {
        (needs_node(pod) && pod.spec.scheduler_name == self.scheduler_name).then(|| {
            constraints::check_supported(&pod.spec)?;
            let AssignedPod { load, meta } = self.assigned_pod(pod);
            let rules = constraints::node_rules(&pod.spec)?;
            let inter_pod_rules = constraints::inter_pod_rules(pod, &rules)?;
            let class = self.classes.share(EquivalenceClass { load, rules });
            Ok(self.pod_infos.share(PodInfo {
                meta,
                priority: priority(pod),
                class,
                inter_pod_rules,
            }))
        })
    }

    fn assigned_pod(&mut self, pod: &Pod) -> AssignedPod {
        let metadata = &pod.metadata;
        let meta = PodMeta {
            controller: metadata
                .owner_references
                .iter()
                .find(|owner| owner.controller)
                .map(|owner| owner.uid.clone()),
            namespace: metadata.namespace.clone(),
            labels: metadata.labels.clone(),
            terminating: metadata.deletion_timestamp.is_some(),
            anti_affinity: constraints::required_anti_affinity(pod),
        };
        AssignedPod {
            load: self.loads.share(requests::load(pod)),
            meta: self.metas.share(meta),
        }
    }
}

pub(super) fn needs_node(pod: &Pod) -> bool {
    pod.spec.node_name.is_empty() && pod.is_active()
}

pub(super) fn priority(pod: &Pod) -> i32 {
    pod.spec.priority.unwrap_or(0)
}

pub(super) fn properties(node: &Node) -> NodeProperties {
    let taints = node.spec.taints.iter();
    NodeProperties {
        name: node.metadata.name.clone(),
        labels: node.metadata.labels.clone(),
        taints: taints
            .map(|each| Taint {
                key: each.key.clone(),
                value: each.value.clone(),
                effect: each.effect,
            })
            .collect(),
        ready: node.is_ready(),
        cordoned: node.spec.unschedulable,
        capacity: requests::capacity(&node.status),
    }
}
