//! What a pod holds while it is resized in place: its spec changes at once, and its node follows
//! later.

use std::collections::BTreeMap;

use serde_json::Value;
use trimtab::resource::{Quantity, Rest};
use trimtab_api::{Container, Pod, ResourceList};

/// What the node reports as set aside for a pod, or as in force.
pub(super) struct AllocatedResources<'a> {
    containers: BTreeMap<&'a str, Vec<ResourceList>>,
    pod: Vec<ResourceList>,
    /// The node will never grant what the spec asks for.
    is_infeasible: bool,
}

impl<'a> AllocatedResources<'a> {
    pub(super) fn of(pod: &'a Pod) -> Self {
        let status = &pod.status;
        let containers = status
            .container_statuses
            .iter()
            .chain(&status.init_container_statuses);
        let reporting = containers.filter(|each| !each.rest.is_empty());
        Self {
            containers: reporting
                .map(|each| (each.name.as_str(), reported(&each.rest)))
                .collect(),
            pod: if pod.spec.resources.is_some() {
                reported(&status.rest)
            } else {
                Vec::new()
            },
            // Before 1.33, Kubernetes said so in a field.
            is_infeasible: status
                .condition("PodResizePending")
                .is_some_and(|pending| pending.reason == "Infeasible")
                || status
                    .rest
                    .get("resize")
                    .is_some_and(|state| state == "Infeasible"),
        }
    }

    pub(super) fn by_container(&self, container: &Container, resource: &str) -> Option<Quantity> {
        let reported = self
            .containers
            .get(container.name.as_str())
            .map_or(&[][..], Vec::as_slice);
        self.largest(
            container.resources.requests.get(resource),
            reported,
            resource,
        )
    }

    /// `None` unless the pod as a whole asks for the resource.
    pub(super) fn by_pod(&self, requests: &ResourceList, resource: &str) -> Option<Quantity> {
        self.largest(Some(requests.get(resource)?), &self.pod, resource)
    }

    fn largest(
        &self,
        asked: Option<Quantity>,
        reported: &[ResourceList],
        resource: &str,
    ) -> Option<Quantity> {
        let allocated = reported.iter().filter_map(|list| list.get(resource)).max();
        if self.is_infeasible {
            allocated.or(asked)
        } else {
            allocated.max(asked)
        }
    }
}

fn reported(status: &Rest) -> Vec<ResourceList> {
    let mut fields = status.fields();
    let in_force = fields
        .get_mut("resources")
        .and_then(|resources| resources.get_mut("requests"))
        .map(Value::take);
    let lists = in_force
        .into_iter()
        .chain(fields.remove("allocatedResources"));
    lists
        .filter_map(|list| serde_json::from_value(list).ok())
        .collect()
}
