//! Keeps the EndpointSlices of each Service. A pass looks only at the pods that have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use trimtab::prelude::*;
use trimtab_api::{EndpointSlice, Node, Pod, Service};

use super::backend::{Frontend, can_be_endpoint, selector};
use super::slice_plan::{self, MANAGED_BY, Plan, Scope, pod_name};
use crate::selected::{Selected, Tally};
use crate::terminating::unless_terminating;

const ZONE: &str = "topology.kubernetes.io/zone";

/// Keeps the EndpointSlices of each Service.
#[derive(Controller)]
#[controller(resource = Service, name = "endpointslice", backoff(max = "60s"))]
pub(super) struct SliceController {
    services: Cache<Service>,
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    #[controller(verbs(create, update, delete))]
    slices: Owned<EndpointSlice>,
    trigger: Trigger<Service>,
    #[controller(default)]
    selected: Selected<Members>,
}

/// The resource versions of a Service and of its slices, by uid.
type Versions = BTreeMap<String, String>;

#[derive(Default)]
struct Members {
    pods: BTreeMap<Key, Arc<Pod>>,
    changed: BTreeSet<Key>,
    /// What the last pass left, if it succeeded. While that stands, only `changed` is out of date.
    synced: Option<Versions>,
}

impl Tally for Members {
    fn see(&mut self, key: &Key, pod: Option<&Arc<Pod>>) -> bool {
        let matters = match pod.filter(|pod| can_be_endpoint(pod)) {
            Some(pod) => {
                self.pods.insert(key.clone(), pod.clone());
                true
            }
            None => self.pods.remove(key).is_some(),
        };
        if matters {
            self.changed.insert(key.clone());
        }
        matters
    }
}

impl Members {
    /// The keys that have changed, or `None` if all may have, and the pods to look at.
    fn take_changes(&mut self, versions: &Versions) -> (Option<BTreeSet<Key>>, Vec<Arc<Pod>>) {
        let changed = std::mem::take(&mut self.changed);
        if self.synced.take().as_ref() != Some(versions) {
            return (None, self.pods.values().cloned().collect());
        }
        let pods = changed.iter().filter_map(|key| self.pods.get(key).cloned());
        let pods = pods.collect();
        (Some(changed), pods)
    }
}

fn version(metadata: &ObjectMeta) -> (String, String) {
    (metadata.uid.clone(), metadata.resource_version.clone())
}

/// For finding the slices in which a Service has a pod.
fn entries(slice: &EndpointSlice) -> Vec<String> {
    let owner = slice.metadata.controller();
    let service = owner.as_ref().map_or("", |owner| &owner.uid);
    let pods = slice.endpoints.iter().map(pod_name);
    pods.map(|pod| format!("{service} {pod}")).collect()
}

impl Handle for SliceController {
    async fn start(&self) -> Result<()> {
        self.selected
            .follow(&self.services, &self.pods, &self.trigger);
        Ok(())
    }

    async fn handle(&self, service: &Service) -> Result<Outcome> {
        let key = service.key();
        let Some(selector) = selector(service) else {
            self.selected.forget(&key);
            return Ok(Outcome::done());
        };
        let mut slices = self.slices.of(service);
        slices.retain(|slice| {
            slice.label(MANAGED_BY.0) == Some(MANAGED_BY.1) && !slice.metadata.is_deleting()
        });
        let stored = slices.iter().map(|slice| &slice.metadata);
        let mut versions: Versions = stored.chain([&service.metadata]).map(version).collect();

        let (owner, services, pods) = ((&key, &selector), &self.services, &self.pods);
        let take = |members: &mut Members| (members.take_changes(&versions), members.pods.len());
        let Some(((changed, changed_pods), count)) =
            self.selected.with(owner, services, pods, take)
        else {
            return Ok(Outcome::done());
        };
        let scope = changed.map_or(Scope::All, |changed| self.scope(service, &changed));
        let zoned = Vec::from_iter(changed_pods.into_iter().map(|pod| self.with_zone(pod)));
        let plan = slice_plan::plan(&Frontend::of(service), &slices, &scope, &zoned);
        let writes = !(plan.create.is_empty() && plan.update.is_empty());

        self.carry_out(service, &slices, plan, &mut versions)
            .await?;
        let note = |members: &mut Members| members.synced = Some(versions);
        self.selected.with(owner, services, pods, note);
        if writes {
            super::pause_for(count).await;
        }
        Ok(Outcome::done())
    }
}

impl SliceController {
    fn scope(&self, service: &Service, changed: &BTreeSet<Key>) -> Scope {
        let holding = changed.iter().flat_map(|pod| {
            let entry = format!("{} {}", service.uid(), pod.name());
            self.slices.peeking().by(entries, &entry)
        });
        Scope::Changed {
            slices: holding.map(|slice| slice.name().to_owned()).collect(),
            pods: changed.iter().map(|pod| pod.name().to_owned()).collect(),
        }
    }

    fn with_zone(&self, pod: Arc<Pod>) -> (Arc<Pod>, Option<String>) {
        let node = self.nodes.peek(Key::cluster(&pod.spec.node_name));
        let zone = node.and_then(|node| node.label(ZONE).map(str::to_owned));
        (pod, zone)
    }

    /// Additions come first, so that an endpoint that moves to a new slice is never missing.
    async fn carry_out(
        &self,
        service: &Service,
        stored: &[Arc<EndpointSlice>],
        plan: Plan,
        versions: &mut Versions,
    ) -> Result<()> {
        let creates = plan
            .create
            .iter()
            .map(|new| self.slices.create(service, new));
        for created in join_all(creates).await {
            versions.extend(unless_terminating(created)?.map(|slice| version(&slice.metadata)));
        }
        let updates = plan.update.iter().filter_map(|new| {
            let old = stored.iter().find(|old| old.name() == new.name())?;
            Some(self.slices.update_exact(old, |slice| slice.clone_from(new)))
        });
        for updated in join_all(updates).await {
            versions.extend([version(&updated?.metadata)]);
        }
        for deleted in join_all(plan.delete.iter().map(|old| self.slices.delete(old))).await {
            deleted?;
        }
        for old in &plan.delete {
            versions.remove(old.uid());
        }
        Ok(())
    }
}
