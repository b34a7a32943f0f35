use super::listed;
use crate::Node;

pub(crate) fn status(node: &Node) -> String {
    let ready = match node.status.condition("Ready") {
        Some(_) if node.is_ready() => "Ready",
        Some(_) => "NotReady",
        None => "Unknown",
    };
    listed([ready, if node.spec.unschedulable { "SchedulingDisabled" } else { "" }])
}

pub(crate) fn roles(node: &Node) -> String {
    listed(node.metadata.labels.iter().filter_map(|(key, value)| {
        key.strip_prefix("node-role.kubernetes.io/").or((key == "kubernetes.io/role").then_some(value))
    }))
}

pub(crate) fn address(node: &Node, type_: &str) -> String {
    listed(node.status.addresses.iter().find(|address| address.type_ == type_).map(|address| &address.address))
}
