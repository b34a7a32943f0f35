//! The least rights with which an operator runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use trimtab_controller::ControllerSpec;
use trimtab_controller::admission::Hook;

use super::{Install, resource_of, webhook};

const API_GROUP: &str = "rbac.authorization.k8s.io";
const READ_AND_CHANGE: [&str; 3] = ["get", "patch", "update"];

/// Verbs by group, resource and the names that they are limited to.
#[derive(Clone, Default)]
struct Rules(BTreeMap<(String, String, Vec<String>), BTreeSet<&'static str>>);

impl Rules {
    fn allow(&mut self, group: &str, resource: &str, names: &[&str], verbs: &[&'static str]) {
        let names = names.iter().map(ToString::to_string).collect();
        self.0
            .entry((group.to_owned(), resource.to_owned(), names))
            .or_default()
            .extend(verbs);
    }

    /// A create cannot be limited to a name.
    fn keep_one(&mut self, group: &str, resource: &str, name: &str) {
        self.allow(group, resource, &[], &["create"]);
        self.allow(group, resource, &[name], &READ_AND_CHANGE);
    }

    fn to_json(&self) -> Value {
        let rule = |((group, resource, names), verbs): (&(String, String, Vec<String>), _)| {
            match names.is_empty() {
                true => json!({"apiGroups": [group], "resources": [resource], "verbs": verbs}),
                false => {
                    json!({"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": verbs})
                }
            }
        };
        self.0.iter().map(rule).collect()
    }
}

/// A ClusterRole, and a Role in its own namespace and in each that it watches. Each has its binding, and
/// one that would be empty is left out.
pub(super) fn roles(install: &Install<'_>) -> Vec<Value> {
    let (mut global, mut watched) = (Rules::default(), Rules::default());
    let (controllers, is_limited) = (&install.catalog.controllers, !install.watched.is_empty());
    let of_admissions = install.catalog.admissions.iter().flat_map(Hook::access);
    for access in controllers
        .iter()
        .flat_map(ControllerSpec::access)
        .chain(of_admissions)
    {
        let is_local = is_limited && access.kind.is_namespaced() && !access.is_cluster_wide;
        if !access.verbs.is_empty() {
            let rules = if is_local { &mut watched } else { &mut global };
            rules.allow(
                access.kind.group(),
                &resource_of(&access),
                &[],
                &access.verbs,
            );
        }
    }
    for rule in controllers.iter().flat_map(|spec| &spec.rules) {
        let rules = if is_limited && !rule.is_cluster_wide {
            &mut watched
        } else {
            &mut global
        };
        rule.resources
            .iter()
            .for_each(|resource| rules.allow(rule.group, resource, rule.names, rule.verbs));
    }
    let mut local = if install.watched.contains(&install.namespace) {
        watched.clone()
    } else {
        Rules::default()
    };
    local.keep_one("coordination.k8s.io", "leases", install.name());
    if install.webhook.is_some() {
        allow_certificates(install, &mut global, &mut local);
    }
    let global_name = install.unique_name(':');
    let roles = [
        ("ClusterRole", install.global(&global_name), global),
        ("Role", install.local(install.name()), local),
    ];
    let elsewhere = install
        .watched
        .iter()
        .filter(|namespace| **namespace != install.namespace)
        .map(|namespace| {
            let mut metadata = install.local(&global_name);
            metadata["namespace"] = namespace.as_str().into();
            ("Role", metadata, watched.clone())
        });
    let roles = roles
        .into_iter()
        .chain(elsewhere)
        .filter(|(_, _, rules)| !rules.0.is_empty());
    roles
        .flat_map(|(kind, metadata, rules)| role_and_binding(install, kind, &metadata, &rules))
        .collect()
}

/// The operator keeps its webhook's certificates in a Secret, and tells Kubernetes to trust them.
fn allow_certificates(install: &Install<'_>, global: &mut Rules, local: &mut Rules) {
    local.keep_one("", "secrets", &webhook::name(install));
    let definitions: Vec<&str> = install.custom_kinds().map(|kind| kind.id()).collect();
    // No names would mean every name.
    if !definitions.is_empty() {
        global.allow(
            "apiextensions.k8s.io",
            "customresourcedefinitions",
            &definitions,
            &READ_AND_CHANGE,
        );
    }
    // The operator looks for configurations with its namespace in their name first.
    let names = [
        format!("{}.{}", install.name(), install.namespace),
        webhook::configuration_name(install),
    ];
    let names = Vec::from_iter(BTreeSet::from_iter(names.iter().map(String::as_str)));
    for resource in [
        "mutatingwebhookconfigurations",
        "validatingwebhookconfigurations",
    ] {
        global.allow(
            "admissionregistration.k8s.io",
            resource,
            &names,
            &READ_AND_CHANGE,
        );
    }
}

fn role_and_binding(
    install: &Install<'_>,
    kind: &str,
    metadata: &Value,
    rules: &Rules,
) -> [Value; 2] {
    let api_version = format!("{API_GROUP}/v1");
    let role = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules.to_json()});
    let binding = json!({
        "apiVersion": api_version,
        "kind": format!("{kind}Binding"),
        "metadata": metadata,
        "roleRef": {"apiGroup": API_GROUP, "kind": kind, "name": metadata["name"]},
        "subjects": [{"kind": "ServiceAccount", "name": install.name(), "namespace": install.namespace}],
    });
    [role, binding]
}
