//! The first API of Kubernetes, which has no `metadata` and says `desiredState` for a spec.
//!
//! Its kinds are versions of the hubs, so files and requests may use them as they are. The
//! functions here are for the documents that have no kind in v1.

mod container;
mod manifest;
mod metadata;
mod minion;
mod namespace;
mod pod;
mod replication;
mod service;
mod standalone;
#[cfg(test)]
mod tests;
mod values;
mod volume;

use trimtab::Resource;
use trimtab::convert::Convert;
use trimtab::resource::Serving;

pub(crate) use self::minion::Minion;
pub(crate) use self::namespace::Namespace;
pub(crate) use self::pod::{Binding, BoundPod, Pod};
pub(crate) use self::replication::ReplicationController;
pub(crate) use self::service::Service;
pub use self::standalone::{
    read_bound_pods, read_manifest, read_manifest_list, read_pod, write_bound_pods, write_manifest,
    write_manifest_list,
};
use crate::model as hub;

/// What the server must know to serve v1beta1: the names of its selectable fields, and the lists' earlier form.
pub fn servings() -> Vec<Serving> {
    let same = |text: &str| Some(text.to_owned());
    vec![
        Serving::of(hub::Pod::kind())
            .flat_field("DesiredState.Host", "spec.nodeName", same)
            .flat_field("DesiredState.Status", "status.phase", phase),
        Serving::of(hub::Node::kind())
            .flat_field("unschedulable", "spec.unschedulable", same)
            .flat_items("minions"),
        Serving::of(hub::ReplicationController::kind()).flat_field(
            "currentState.replicas",
            "status.replicas",
            same,
        ),
    ]
}

fn phase(text: &str) -> Option<String> {
    let old: pod::Phase = serde_json::from_value(text.into()).ok()?;
    Some(old.up(None).ok()?.to_string())
}
