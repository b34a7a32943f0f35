//! Which slices change when some pods of a Service do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use trimtab::{Object, ObjectMeta};
use trimtab_api::{
    AddressType, Endpoint, EndpointConditions, EndpointSlice, EndpointSlicePort, Pod,
};

use super::backend::{Frontend, address, node_name};
use crate::references::reference_to;

pub(super) const MOST_ENDPOINTS: usize = 100;
pub(super) const MANAGED_BY: (&str, &str) = (
    "endpointslice.kubernetes.io/managed-by",
    "endpointslice-controller.k8s.io",
);
const SERVICE_NAME: &str = "kubernetes.io/service-name";

/// The pods that a pass looks at, and the slices that hold them.
pub(super) enum Scope {
    All,
    Changed {
        pods: BTreeSet<String>,
        slices: BTreeSet<String>,
    },
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) create: Vec<EndpointSlice>,
    pub(super) update: Vec<EndpointSlice>,
    pub(super) delete: Vec<Arc<EndpointSlice>>,
}

/// The endpoints that may share a slice, by the name of their pod.
struct Group {
    family: AddressType,
    ports: Vec<EndpointSlicePort>,
    endpoints: BTreeMap<String, Endpoint>,
}

impl Group {
    fn suits(&self, slice: &EndpointSlice) -> bool {
        self.family == slice.address_type && self.ports == slice.ports
    }

    fn fill(&mut self, slice: &mut EndpointSlice) {
        let room = MOST_ENDPOINTS.saturating_sub(slice.endpoints.len());
        let next = std::iter::from_fn(|| self.endpoints.pop_first()).take(room);
        slice.endpoints.extend(next.map(|(_, endpoint)| endpoint));
    }
}

/// A slice is copied only when it may change.
struct Draft {
    stored: Option<Arc<EndpointSlice>>,
    slice: Arc<EndpointSlice>,
}

pub(super) fn pod_name(endpoint: &Endpoint) -> &str {
    endpoint.target_ref.as_ref().map_or("", |pod| &pod.name)
}

/// `pods` are those in the scope that are to have an endpoint, each with the zone of its node.
pub(super) fn plan(
    frontend: &Frontend<'_>,
    slices: &[Arc<EndpointSlice>],
    scope: &Scope,
    pods: &[(Arc<Pod>, Option<String>)],
) -> Plan {
    let service = frontend.service;
    let labels = frontend.labels(&[MANAGED_BY, (SERVICE_NAME, service.name())]);
    let new_draft = |address_type| {
        let mut metadata = ObjectMeta::default().in_namespace(service.namespace());
        metadata.generate_name = format!("{}-", service.name());
        metadata.labels = labels.clone();
        let slice = Arc::new(EndpointSlice {
            metadata,
            address_type,
            ..EndpointSlice::default()
        });
        Draft {
            stored: None,
            slice,
        }
    };

    let mut groups = groups(frontend, pods);
    let mut drafts = Vec::new();
    for stored in slices {
        let mut slice = stored.clone();
        let concerned = match scope {
            Scope::All => true,
            Scope::Changed { slices, .. } => slices.contains(stored.name()),
        };
        if concerned {
            let slice = Arc::make_mut(&mut slice);
            slice.metadata.labels.clone_from(&labels);
            refresh(slice, scope, &mut groups);
        }
        let stored = Some(stored.clone());
        drafts.push(Draft { stored, slice });
    }

    for group in &mut groups {
        place(group, &mut drafts, new_draft);
    }

    let mut plan = Plan::default();
    let (mut kept, empty): (Vec<_>, Vec<_>) =
        (drafts.into_iter()).partition(|draft| !draft.slice.endpoints.is_empty());
    // An empty slice tells a reader that the Service has been looked at.
    let mut lacking = BTreeSet::from_iter(frontend.families.iter().copied());
    lacking.retain(|family| kept.iter().all(|it| it.slice.address_type != *family));
    for mut draft in empty {
        if lacking.remove(&draft.slice.address_type) {
            Arc::make_mut(&mut draft.slice).ports.clear();
            kept.push(draft);
        } else {
            plan.delete.extend(draft.stored);
        }
    }
    for Draft { stored, slice } in kept.into_iter().chain(lacking.into_iter().map(new_draft)) {
        match stored {
            None => plan.create.push(Arc::unwrap_or_clone(slice)),
            Some(stored) if Arc::ptr_eq(&stored, &slice) || stored == slice => {}
            Some(_) => plan.update.push(Arc::unwrap_or_clone(slice)),
        }
    }
    plan
}

/// Brings the slice's endpoints up to date, and takes those that stay out of their group.
fn refresh(slice: &mut EndpointSlice, scope: &Scope, groups: &mut [Group]) {
    let mut group = groups.iter_mut().find(|group| group.suits(slice));
    slice.endpoints.retain_mut(|endpoint| {
        let name = pod_name(endpoint);
        if matches!(scope, Scope::Changed { pods, .. } if !pods.contains(name)) {
            return true;
        }
        let wanted = group.as_mut().and_then(|it| it.endpoints.remove(name));
        wanted.map(|wanted| *endpoint = wanted).is_some()
    });
}

/// Fills the slices that have room, then those that are empty, then new ones.
fn place(group: &mut Group, drafts: &mut Vec<Draft>, new_draft: impl Fn(AddressType) -> Draft) {
    while !group.endpoints.is_empty() {
        let has_room = |draft: &Draft| {
            group.suits(&draft.slice) && draft.slice.endpoints.len() < MOST_ENDPOINTS
        };
        let is_spare = |Draft { slice, .. }: &Draft| {
            slice.endpoints.is_empty() && slice.address_type == group.family
        };
        let found = (drafts.iter().position(has_room)).or_else(|| drafts.iter().position(is_spare));
        let at = found.unwrap_or_else(|| {
            drafts.push(new_draft(group.family));
            drafts.len() - 1
        });
        let slice = Arc::make_mut(&mut drafts[at].slice);
        slice.ports.clone_from(&group.ports);
        group.fill(slice);
    }
}

fn groups(frontend: &Frontend<'_>, pods: &[(Arc<Pod>, Option<String>)]) -> Vec<Group> {
    let mut groups = BTreeMap::new();
    for (pod, zone) in pods {
        let ports = frontend.ports(pod);
        for family in &frontend.families {
            let Some(address) = address(pod, *family) else {
                continue;
            };
            let numbers = Vec::from_iter(ports.iter().map(|port| (port.name.clone(), port.port)));
            let group = groups.entry((*family, numbers)).or_insert_with(|| {
                let ports = ports.iter().map(|port| EndpointSlicePort {
                    name: port.name.clone(),
                    port: Some(port.port),
                    protocol: port.protocol,
                    app_protocol: port.app_protocol.clone(),
                    ..EndpointSlicePort::default()
                });
                Group {
                    family: *family,
                    ports: ports.collect(),
                    endpoints: BTreeMap::new(),
                }
            });
            let endpoint = endpoint(frontend, pod, address, zone.clone());
            group.endpoints.insert(pod.name().to_owned(), endpoint);
        }
    }
    groups.into_values().collect()
}

fn endpoint(frontend: &Frontend<'_>, pod: &Pod, address: String, zone: Option<String>) -> Endpoint {
    let (serving, terminating) = (pod.is_ready(), pod.metadata.deletion_timestamp.is_some());
    Endpoint {
        addresses: vec![address],
        conditions: EndpointConditions {
            ready: Some(frontend.publishes_unready || (serving && !terminating)),
            serving: Some(serving),
            terminating: Some(terminating),
            ..EndpointConditions::default()
        },
        hostname: frontend.hostname(pod),
        node_name: node_name(pod),
        zone,
        target_ref: Some(reference_to(pod)),
        ..Endpoint::default()
    }
}
