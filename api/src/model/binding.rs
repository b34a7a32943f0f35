//! The request to put a pod on a node, and its result.

use trimtab::convert::Convert;
use trimtab::{ObjectMeta, Resource};

use super::{ObjectReference, Pod, PodSpec};

/// Asks that a pod be put on a node. It is sent to the pod's `binding` subresource and is not stored.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "", version = "v1", builtin, read_only)]
#[resource(also(crate::v1beta1::Binding))]
pub struct Binding {
    /// The pod's name and namespace. A uid must be the pod's, and annotations are added to the pod.
    pub metadata: ObjectMeta,
    /// The node.
    pub target: ObjectReference,
}

impl Binding {
    /// Binds this very pod, and no later one of its name.
    pub fn new(pod: &Pod, node: impl Into<String>) -> Self {
        let mut metadata =
            ObjectMeta::named(&pod.metadata.name).in_namespace(&pod.metadata.namespace);
        metadata.uid.clone_from(&pod.metadata.uid);
        Self {
            metadata,
            target: ObjectReference::new("Node", node),
        }
    }
}

/// What a node must run for one pod. It is written together with its pod, and cannot be written alone.
#[derive(Resource, Convert, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "", version = "v1", read_only, selectable(spec.node_name))]
#[resource(column(name = "Node", path = spec.node_name))]
#[resource(hooks = crate::rules::BoundPodRules)]
#[resource(also(crate::v1beta1::BoundPod))]
#[convert(hub = Pod, one_way, lacks(status))]
pub struct BoundPod {
    /// The pod's name, namespace, uid and creation time.
    #[convert(with = identity)]
    pub metadata: ObjectMeta,
    /// The pod's spec, with the variables of the services that existed when it was bound.
    pub spec: PodSpec,
}

/// Keeps of a pod's metadata what never changes.
mod identity {
    use trimtab::{ObjectMeta, Result};

    pub(super) fn down(pod: &ObjectMeta) -> Result<ObjectMeta> {
        let mut metadata = ObjectMeta::named(&pod.name).in_namespace(&pod.namespace);
        (metadata.uid, metadata.creation_timestamp) = (pod.uid.clone(), pod.creation_timestamp);
        Ok(metadata)
    }
}
