//! The claims of bound pods on their nodes' ports.
//!
//! A claim ends in its pod's uid. So a pod that was created on a node despite a clash holds the
//! port too, and still does once the first holder has gone.

use std::net::{IpAddr, Ipv4Addr};

use serde_json::Value;
use trimtab::resource::Transaction;
use trimtab::{ApiError, ApiReason};

use super::{has_ended, node_of};
use crate::rules::edit::Json;

struct HostPort<'a> {
    protocol: &'a str,
    port: i64,
    address: IpAddr,
}

impl HostPort<'_> {
    fn folder(&self, node: &str) -> String {
        format!("ports/{node}/{}/{}/", self.protocol, self.port)
    }

    fn claim(&self, node: &str, pod: &Value) -> String {
        format!(
            "{}{}/{}",
            self.folder(node),
            self.address,
            pod["metadata"]["uid"].text()
        )
    }

    fn is_taken(&self, node: &str, transaction: &dyn Transaction) -> bool {
        let overlaps =
            |other: IpAddr| other == self.address || [other, self.address].contains(&EVERY_ADDRESS);
        let claims = transaction.claims(&self.folder(node));
        claims
            .iter()
            .filter_map(|claim| claim.rsplit('/').nth(1)?.parse().ok())
            .any(overlaps)
    }
}

const EVERY_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::UNSPECIFIED);

fn host_ports(pod: &Value) -> impl Iterator<Item = HostPort<'_>> {
    let sidecars = pod["spec"]["initContainers"]
        .list()
        .iter()
        .filter(|each| each["restartPolicy"] == "Always");
    let ports = sidecars
        .chain(pod["spec"]["containers"].list())
        .flat_map(|container| container["ports"].list());
    ports.filter_map(|port| {
        Some(HostPort {
            port: port["hostPort"].as_i64().filter(|number| *number > 0)?,
            protocol: port["protocol"].text(),
            address: port["hostIP"].text().parse().unwrap_or(EVERY_ADDRESS),
        })
    })
}

pub(super) fn count(pod: &Value) -> usize {
    host_ports(pod).count()
}

/// A pod and its node, while it occupies that.
fn occupant(pod: Option<&Value>) -> Option<(&Value, &str)> {
    pod.filter(|pod| !has_ended(pod))
        .and_then(|pod| Some((pod, node_of(pod)?)))
}

/// A pod's ports and node never change, so there is work only when it starts or stops occupying the
/// node.
pub(super) fn follow(
    pod: Option<&Value>,
    old: Option<&Value>,
    transaction: &mut dyn Transaction,
) -> Result<(), ApiError> {
    match (occupant(old), occupant(pod)) {
        (None, Some((pod, node))) => return claim(pod, node, transaction),
        (Some((old, node)), None) => {
            host_ports(old).for_each(|port| transaction.release(&port.claim(node, old)))
        }
        _ => {}
    }
    Ok(())
}

fn claim(pod: &Value, node: &str, transaction: &mut dyn Transaction) -> Result<(), ApiError> {
    for port in host_ports(pod) {
        transaction.guard(&format!("ports/{node}"));
        if transaction.subresource() == Some("binding") && port.is_taken(node, transaction) {
            let (name, HostPort { port, protocol, .. }) = (pod["metadata"]["name"].text(), port);
            let message = format!(
                "pod {name} cannot be bound: host port {port}/{protocol} is in use on node {node:?}"
            );
            return Err(ApiError::new(ApiReason::Conflict, message));
        }
        transaction.claim(&port.claim(node, pod));
    }
    Ok(())
}
