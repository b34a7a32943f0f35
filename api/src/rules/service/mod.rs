//! The rules of services. The cluster has one range of IPv4 addresses.

mod allocation;
mod defaults;
mod status;
mod validation;

use serde_json::Value;
use trimtab::ApiError;
use trimtab::resource::{Hooks, Transaction, Violations};

use super::edit::{Json, keeps_spec};
use super::formats::service_name;
use super::ratchet::judge;

pub(crate) struct ServiceRules;

fn has_address(spec: &Value) -> bool {
    spec["type"] != "ExternalName"
}

fn has_node_ports(spec: &Value) -> bool {
    matches!(spec["type"].text(), "NodePort" | "LoadBalancer")
}

fn is_balanced(spec: &Value) -> bool {
    spec["type"] == "LoadBalancer"
}

fn has_health_port(spec: &Value) -> bool {
    is_balanced(spec) && spec["externalTrafficPolicy"] == "Local"
}

fn is_external(spec: &Value) -> bool {
    has_node_ports(spec) || (spec["type"] == "ClusterIP" && !spec["externalIPs"].list().is_empty())
}

/// A service that was stored without defaults may have its address in only one of the fields.
fn stored_address(spec: &Value) -> &Value {
    spec.get("clusterIP").unwrap_or(&spec["clusterIPs"][0])
}

fn is_headless(spec: &Value) -> bool {
    spec["clusterIP"] == "None"
}

impl Hooks for ServiceRules {
    fn name(&self) -> &str {
        "service"
    }

    fn counts_generations(&self) -> bool {
        false
    }

    fn prepare(&self, service: &mut Value, old: Option<&Value>) {
        if !keeps_spec(service, old) {
            service.within("spec", |spec| {
                defaults::fill(spec, old.map(|old| &old["spec"]))
            });
        }
        status::prepare(service, old);
    }

    fn validate(&self, service: &Value, old: Option<&Value>, violations: &mut Violations) {
        let defaults = |service: &mut Value| self.prepare(service, None);
        judge(service, old, violations, defaults, |service, old| {
            service.get("metadata").get("name").format(service_name);
            validation::check(service.get("spec"), old.map(|old| &old["spec"]));
            status::check(service);
        });
    }

    fn commit(
        &self,
        service: Option<&mut Value>,
        old: Option<&Value>,
        transaction: &mut dyn Transaction,
    ) -> Result<(), ApiError> {
        allocation::follow(service, old, transaction)
    }
}
