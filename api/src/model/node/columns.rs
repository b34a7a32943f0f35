//! The computed cells of `kubectl get nodes`.

use super::Node;
use crate::columns::listed;

pub(super) fn status(node: &Node) -> String {
    let ready = match node.status.condition("Ready") {
        Some(_) if node.is_ready() => "Ready",
        Some(_) => "NotReady",
        None => "Unknown",
    };
    listed([
        ready,
        if node.spec.unschedulable {
            "SchedulingDisabled"
        } else {
            ""
        },
    ])
}

pub(super) fn roles(node: &Node) -> String {
    listed(node.metadata.labels.iter().filter_map(|(key, value)| {
        key.strip_prefix("node-role.kubernetes.io/")
            .or((key == "kubernetes.io/role").then_some(value))
    }))
}

pub(super) fn address(node: &Node, type_: &str) -> String {
    listed(
        node.status
            .addresses
            .iter()
            .find(|address| address.type_ == type_)
            .map(|address| &address.address),
    )
}
