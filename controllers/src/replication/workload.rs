//! One view of ReplicationController and ReplicaSet.

use std::time::Duration;

use trimtab::resource::{Selector, SelectorError};
use trimtab::{Cache, Error, HasStatus, Key, Object, ObjectMeta, Result};
use trimtab_api::{Pod, PodTemplateSpec, ReplicaSet, ReplicaStatus, ReplicationController};

use super::plan::DesiredReplicas;

pub(super) trait Workload:
    HasStatus<Status = ReplicaStatus> + Object<Meta = ObjectMeta>
{
    fn selector(&self) -> Result<Selector, SelectorError>;

    /// The replicas, `minReadySeconds` and the template.
    fn spec(&self) -> (i32, i32, &PodTemplateSpec);

    fn status(&self) -> &ReplicaStatus;

    fn desired(&self) -> Result<DesiredReplicas<'_>> {
        let (replicas, min_ready, template) = self.spec();
        let selector = self.selector().map_err(Error::fatal)?;
        // Either would have it make pods, or adopt them, without end.
        if selector.is_empty() || !selector.matches(&template.metadata.labels) {
            return Err(Error::fatal(
                "spec.selector must not be empty, and must match spec.template.metadata.labels",
            ));
        }
        let min_ready = Duration::from_secs(min_ready.try_into().unwrap_or(0));
        Ok(DesiredReplicas {
            metadata: self.meta(),
            replicas: replicas.try_into().unwrap_or(0),
            min_ready,
            selector,
            template,
        })
    }
}

impl Workload for ReplicationController {
    fn selector(&self) -> Result<Selector, SelectorError> {
        Selector::from_labels(&self.spec.selector)
    }

    fn spec(&self) -> (i32, i32, &PodTemplateSpec) {
        (
            self.spec.replicas,
            self.spec.min_ready_seconds,
            &self.spec.template,
        )
    }

    fn status(&self) -> &ReplicaStatus {
        &self.status
    }
}

impl Workload for ReplicaSet {
    fn selector(&self) -> Result<Selector, SelectorError> {
        self.spec.selector.compile()
    }

    fn spec(&self) -> (i32, i32, &PodTemplateSpec) {
        (
            self.spec.replicas,
            self.spec.min_ready_seconds,
            &self.spec.template,
        )
    }

    fn status(&self) -> &ReplicaStatus {
        &self.status
    }
}

/// The owners that may want a pod that has no controller.
pub(super) fn adopters<W: Workload>(pod: &Pod, owners: &Cache<W>) -> Vec<Key> {
    crate::orphans::adopters(&pod.metadata, owners, |owner: &W| owner.selector().ok())
}
