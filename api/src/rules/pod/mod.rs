//! The rules of pods and of their templates.

mod binding;
mod bound;
mod container;
mod defaults;
mod environment;
mod host_ports;
mod placement;
mod resources;
mod room;
mod security;
mod service_links;
mod spec;
mod status;
mod update;
mod volume;

use serde_json::Value;
use trimtab::ApiError;
use trimtab::resource::{Hooks, Room, Transaction, Violations};

pub(super) use self::defaults::PRIORITIES;
pub(crate) use self::defaults::template as default_template;
pub(super) use self::placement::node_selector as check_node_selector;
pub(super) use self::resources::{
    is_exclusive as is_exclusive_resource, resource_name as container_resource_name,
    round as round_resources,
};
pub(crate) use self::service_links::BoundPodRules;
pub(super) use self::spec::any_template as check_any_template;
pub(crate) use self::spec::template as check_template;
pub(super) use self::volume::{
    check_source as check_volume_source, fill_source as default_volume_source,
};
use super::edit::{Json, keeps_spec};
use super::ratchet::judge;

pub(crate) struct PodRules;

/// The init containers and then the containers of a spec.
pub(super) fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    spec["initContainers"]
        .list()
        .iter()
        .chain(spec["containers"].list())
}

fn node_of(pod: &Value) -> Option<&str> {
    pod["spec"]["nodeName"]
        .as_str()
        .filter(|node| !node.is_empty())
}

fn has_ended(pod: &Value) -> bool {
    matches!(pod["status"]["phase"].text(), "Succeeded" | "Failed")
}

/// Marks a pod that only shows what a node runs from a file or a URL.
const MIRROR: &str = "kubernetes.io/config.mirror";

impl Hooks for PodRules {
    fn name(&self) -> &str {
        "pod"
    }

    fn prepare(&self, pod: &mut Value, old: Option<&Value>) {
        if !keeps_spec(pod, old) {
            pod.within("spec", defaults::pod_spec);
        }
        match old {
            Some(old) => pod.within("status", |status| status::complete(status, &old["status"])),
            None => {
                placement::merge_label_keys(pod);
                pod.set("status", status::first(&pod["spec"]));
            }
        }
    }

    fn validate(&self, pod: &Value, old: Option<&Value>, violations: &mut Violations) {
        let defaults = |pod: &mut Value| pod.within("spec", defaults::pod_spec);
        judge(pod, old, violations, defaults, |pod, old| {
            if !keeps_spec(pod.value, old) {
                spec::pod(pod.get("spec"));
                old.inspect(|old| update::check(pod.get("spec"), &old["spec"]));
                let is_mirror =
                    old.is_some_and(|old| old["metadata"]["annotations"][MIRROR].is_string());
                pod.get("spec").forbidden_if(
                    is_mirror,
                    "a mirror pod is read-only: edit its node's file or URL",
                );
            }
            old.inspect(|old| status::check(pod.get("status"), &old["status"]));
        });
    }

    fn grace_period(&self, pod: &Value, requested: Option<i64>) -> i64 {
        // Nothing runs that could use the time.
        if node_of(pod).is_none() || has_ended(pod) {
            return 0;
        }
        requested
            .or(pod["spec"]["terminationGracePeriodSeconds"].as_i64())
            .unwrap_or(0)
    }

    fn subresources(&self) -> &[&'static str] {
        &["binding", "eviction"]
    }

    fn subresource(&self, name: &str, request: &Value, pod: &mut Value) -> Result<(), ApiError> {
        match name {
            "binding" => binding::bind(request, pod),
            // An eviction ends in a delete, which is a write of its own.
            _ => Ok(()),
        }
    }

    fn commit(
        &self,
        pod: Option<&mut Value>,
        old: Option<&Value>,
        transaction: &mut dyn Transaction,
    ) -> Result<(), ApiError> {
        host_ports::follow(pod.as_deref(), old, transaction)?;
        bound::follow(pod.as_deref(), old, transaction);
        Ok(())
    }

    fn room(&self, pod: &Value) -> Room {
        room::needed(pod)
    }
}
