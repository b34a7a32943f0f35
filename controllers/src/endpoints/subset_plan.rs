//! What the Endpoints of a Service hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use trimtab::Key;
use trimtab_api::{EndpointAddress, EndpointSubset, Endpoints, Pod};

use super::backend::{Frontend, address, can_be_endpoint, node_name};
use crate::references::reference_to;
use crate::selected::Tally;

pub(super) const MOST_ADDRESSES: usize = 1000;
pub(super) const MANAGED_BY: (&str, &str) =
    ("endpoints.kubernetes.io/managed-by", "endpoint-controller");
const OVER_CAPACITY: &str = "endpoints.kubernetes.io/over-capacity";

/// A Service's pods, kept apart so that the first thousand are found without a look at the rest.
#[derive(Default)]
pub(super) struct Members {
    ready: BTreeMap<Key, Arc<Pod>>,
    unready: BTreeMap<Key, Arc<Pod>>,
    terminating: BTreeMap<Key, Arc<Pod>>,
}

impl Tally for Members {
    fn see(&mut self, key: &Key, pod: Option<&Arc<Pod>>) -> bool {
        let was_member = [&mut self.ready, &mut self.unready, &mut self.terminating]
            .into_iter()
            .any(|pods| pods.remove(key).is_some());
        let Some(pod) = pod.filter(|pod| can_be_endpoint(pod)) else {
            return was_member;
        };
        let pods = match (pod.is_active(), pod.is_ready()) {
            (false, _) => &mut self.terminating,
            (true, true) => &mut self.ready,
            (true, false) => &mut self.unready,
        };
        pods.insert(key.clone(), pod.clone());
        true
    }
}

impl Members {
    /// The pods to publish, the ready ones first. One more than fits shows that there are too many.
    pub(super) fn published(&self, frontend: &Frontend<'_>) -> Vec<Arc<Pod>> {
        let terminating = frontend.publishes_unready.then_some(&self.terminating);
        let all = [&self.ready, &self.unready].into_iter().chain(terminating);
        let pods = all.flat_map(BTreeMap::values);
        pods.take(MOST_ADDRESSES + 1).cloned().collect()
    }
}

/// Makes `endpoints` show these pods.
pub(super) fn write(endpoints: &mut Endpoints, frontend: &Frontend<'_>, pods: &[Arc<Pod>]) {
    endpoints.metadata.labels = frontend.labels(&[MANAGED_BY]);
    endpoints.subsets = subsets(frontend, pods);
    let annotations = &mut endpoints.metadata.annotations;
    if pods.len() > MOST_ADDRESSES {
        annotations.insert(OVER_CAPACITY.to_owned(), "truncated".to_owned());
    } else {
        annotations.remove(OVER_CAPACITY);
    }
}

/// One for each set of ports.
fn subsets(frontend: &Frontend<'_>, pods: &[Arc<Pod>]) -> Vec<EndpointSubset> {
    let mut subsets = BTreeMap::<_, EndpointSubset>::new();
    for pod in pods.iter().take(MOST_ADDRESSES) {
        let ip = (frontend.families.first()).and_then(|family| address(pod, *family));
        let ports = frontend.ports(pod);
        let Some(ip) = ip.filter(|_| !ports.is_empty() || frontend.service.spec.ports.is_empty())
        else {
            continue;
        };
        let numbers = Vec::from_iter(ports.iter().map(|port| (port.name.clone(), port.port)));
        let subset = subsets.entry(numbers).or_default();
        subset.ports = ports;
        let addresses = if frontend.publishes_unready || pod.is_ready() {
            &mut subset.addresses
        } else {
            &mut subset.not_ready_addresses
        };
        addresses.push(EndpointAddress {
            ip,
            hostname: frontend.hostname(pod).unwrap_or_default(),
            node_name: node_name(pod),
            target_ref: Some(reference_to(&**pod)),
            ..EndpointAddress::default()
        });
    }
    subsets.into_values().collect()
}
