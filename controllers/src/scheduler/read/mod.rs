//! Turns Pods and Nodes into the scheduler's own terms.

mod constraints;
mod requests;
mod resize;

use std::sync::Arc;

use trimtab::resource::SelectorError;
use trimtab_api::{Node, Pod};

pub(super) use self::constraints::node_term;
use super::inter_pod::PodMeta;
use super::load::Load;
use super::memo::Interner;
use super::nodes::{NodeProperties, Taint};
use super::planner::ObservedPod;
use super::pod_info::{AssignedPod, EquivalenceClass, PodInfo};
use super::volumes::Storage;
use crate::volumes::users::has_claims;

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
    #[error("the claim {0:?} {1}")]
    Claim(String, &'static str),
}

pub(super) struct Reader {
    scheduler_name: String,
    storage: Option<Storage>,
    loads: Interner<Load>,
    metas: Interner<PodMeta>,
    classes: Interner<EquivalenceClass>,
    pod_infos: Interner<PodInfo>,
}

impl Reader {
    pub(super) fn new(scheduler_name: &str, storage: Option<Storage>) -> Self {
        Self {
            scheduler_name: scheduler_name.to_owned(),
            storage,
            loads: Interner::default(),
            metas: Interner::default(),
            classes: Interner::default(),
            pod_infos: Interner::default(),
        }
    }

    /// `None` for a pod that takes no room and is not to be placed.
    pub(super) fn observe<'a>(&mut self, pod: &'a Pod) -> Option<ObservedPod<'a>> {
        if pod.spec.node_name.is_empty() {
            let uid = &pod.metadata.uid;
            return match self.pod_info(pod)? {
                Ok(pod_info) => Some(ObservedPod::Unbound { uid, pod_info }),
                Err(PreFilterError::Claim(..)) => Some(ObservedPod::Held { uid }),
                Err(_) => None,
            };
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
            constraints::check_supported(&pod.spec, self.storage.is_some())?;
            let AssignedPod { load, meta } = self.assigned_pod(pod);
            let mut rules = constraints::node_rules(&pod.spec)?;
            let has_claims = has_claims(pod);
            if let Some(storage) = self.storage.as_ref().filter(|_| has_claims) {
                rules.volumes = storage.node_terms(pod)?;
            }
            let inter_pod_rules = constraints::inter_pod_rules(pod, &rules)?;
            let class = self.classes.share(EquivalenceClass { load, rules });
            Ok(self.pod_infos.share(PodInfo {
                meta,
                priority: priority(pod),
                class,
                inter_pod_rules,
                has_claims,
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
