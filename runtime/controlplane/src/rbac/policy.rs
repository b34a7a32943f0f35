//! The default roles and their bindings.

use serde_json::{Value, json};

use super::GROUP;

/// Verbs, an API group and resources, the first and last with spaces between. The group `/` makes
/// the resources paths.
type Rule = (&'static str, &'static str, &'static str);

const READ: &str = "get list watch";
const WRITE: &str = "create delete deletecollection patch update";
const BOTH: &str = "create delete deletecollection get list patch update watch";

const VIEW: &[Rule] = &[
    (
        READ,
        "",
        "bindings configmaps endpoints events limitranges namespaces namespaces/status persistentvolumeclaims \
        persistentvolumeclaims/status pods pods/log pods/status replicationcontrollers replicationcontrollers/scale \
        replicationcontrollers/status resourcequotas resourcequotas/status serviceaccounts services services/status",
    ),
    (
        READ,
        "apps",
        "controllerrevisions daemonsets daemonsets/status deployments deployments/scale deployments/status \
        replicasets replicasets/scale replicasets/status statefulsets statefulsets/scale statefulsets/status",
    ),
    (
        READ,
        "autoscaling",
        "horizontalpodautoscalers horizontalpodautoscalers/status",
    ),
    (READ, "batch", "cronjobs cronjobs/status jobs jobs/status"),
    (READ, "discovery.k8s.io", "endpointslices"),
    (
        READ,
        "extensions",
        "daemonsets daemonsets/status deployments deployments/scale deployments/status ingresses \
        ingresses/status networkpolicies replicasets replicasets/scale replicasets/status replicationcontrollers/scale",
    ),
    (
        READ,
        "networking.k8s.io",
        "ingresses ingresses/status networkpolicies",
    ),
    (
        READ,
        "policy",
        "poddisruptionbudgets poddisruptionbudgets/status",
    ),
    (
        READ,
        "resource.k8s.io",
        "resourceclaims resourceclaims/status resourceclaimtemplates",
    ),
];

const EDIT: &[Rule] = &[
    (
        BOTH,
        "",
        "pods/attach pods/exec pods/portforward pods/proxy secrets services/proxy",
    ),
    (
        WRITE,
        "",
        "configmaps events persistentvolumeclaims pods replicationcontrollers replicationcontrollers/scale \
        serviceaccounts services",
    ),
    ("create", "", "pods/eviction serviceaccounts/token"),
    ("impersonate", "", "serviceaccounts"),
    (
        WRITE,
        "apps",
        "daemonsets deployments deployments/rollback deployments/scale replicasets replicasets/scale \
        statefulsets statefulsets/scale",
    ),
    (WRITE, "autoscaling", "horizontalpodautoscalers"),
    (WRITE, "batch", "cronjobs jobs"),
    (BOTH, "coordination.k8s.io", "leases"),
    (
        WRITE,
        "extensions",
        "daemonsets deployments deployments/rollback deployments/scale ingresses networkpolicies \
        replicasets replicasets/scale replicationcontrollers/scale",
    ),
    (WRITE, "networking.k8s.io", "ingresses networkpolicies"),
    (WRITE, "policy", "poddisruptionbudgets"),
    (
        WRITE,
        "resource.k8s.io",
        "resourceclaims resourceclaimtemplates",
    ),
];

const ADMIN: &[Rule] = &[
    (
        "create",
        "authorization.k8s.io",
        "localsubjectaccessreviews",
    ),
    (BOTH, GROUP, "rolebindings roles"),
];

struct Role {
    name: &'static str,
    /// The role that gathers its rules, or `""`.
    part_of: &'static str,
    /// The groups that it is bound to.
    groups: &'static [&'static str],
    rules: &'static [&'static [Rule]],
}

const fn role(
    name: &'static str,
    part_of: &'static str,
    groups: &'static [&'static str],
    rules: &'static [&'static [Rule]],
) -> Role {
    Role {
        name,
        part_of,
        groups,
        rules,
    }
}

const ANYBODY: &[&str] = &["system:authenticated"];

/// Those that gather others start with the rules that they will gather, in that order.
const ROLES: [Role; 13] = [
    role(
        "cluster-admin",
        "",
        &["system:masters"],
        &[&[("*", "*", "*"), ("*", "/", "*")]],
    ),
    role("admin", "", &[], &[EDIT, VIEW, ADMIN]),
    role("edit", "admin", &[], &[EDIT, VIEW]),
    role("view", "edit", &[], &[VIEW]),
    role("system:aggregate-to-admin", "admin", &[], &[ADMIN]),
    role("system:aggregate-to-edit", "edit", &[], &[EDIT]),
    role("system:aggregate-to-view", "view", &[], &[VIEW]),
    role(
        "system:auth-delegator",
        "",
        &[],
        &[&[
            ("create", "authentication.k8s.io", "tokenreviews"),
            ("create", "authorization.k8s.io", "subjectaccessreviews"),
        ]],
    ),
    role(
        "system:basic-user",
        "",
        ANYBODY,
        &[&[
            (
                "create",
                "authorization.k8s.io",
                "selfsubjectaccessreviews selfsubjectrulesreviews",
            ),
            ("create", "authentication.k8s.io", "selfsubjectreviews"),
        ]],
    ),
    role(
        "system:discovery",
        "",
        ANYBODY,
        &[&[(
            "get",
            "/",
            "/api /api/* /apis /apis/* /healthz /livez /openapi /openapi/* /readyz /version /version/",
        )]],
    ),
    role(
        "system:monitoring",
        "",
        &["system:monitoring"],
        &[&[
            (
                "get",
                "/",
                "/healthz /healthz/* /livez /livez/* /metrics /metrics/slis /readyz /readyz/*",
            ),
            ("get", "", "nodes/metrics"),
        ]],
    ),
    role(
        "system:public-info-viewer",
        "",
        &["system:authenticated", "system:unauthenticated"],
        &[&[("get", "/", "/healthz /livez /readyz /version /version/")]],
    ),
    role(
        "system:volume-scheduler",
        "",
        &[],
        &[&[
            (
                "get list patch update watch",
                "",
                "persistentvolumeclaims persistentvolumes",
            ),
            (READ, "storage.k8s.io", "storageclasses"),
        ]],
    ),
];

fn object(kind: &str, name: &str) -> Value {
    let metadata =
        json!({ "name": name, "labels": { "kubernetes.io/bootstrapping": "rbac-defaults" } });
    json!({ "apiVersion": format!("{GROUP}/v1"), "kind": kind, "metadata": metadata })
}

impl Role {
    fn to_json(&self) -> Value {
        let words = |text: &str| text.split_whitespace().collect::<Value>();
        let rule = |(verbs, group, resources): &Rule| match *group {
            "/" => json!({ "verbs": words(verbs), "nonResourceURLs": words(resources) }),
            _ => {
                json!({ "verbs": words(verbs), "apiGroups": [group], "resources": words(resources) })
            }
        };
        let mut role = object("ClusterRole", self.name);
        role["rules"] = self.rules.iter().copied().flatten().map(rule).collect();
        if !self.part_of.is_empty() {
            role["metadata"]["labels"][format!("{GROUP}/aggregate-to-{}", self.part_of)] =
                "true".into();
        }
        if ROLES.iter().any(|other| other.part_of == self.name) {
            let labels = json!({ format!("{GROUP}/aggregate-to-{}", self.name): "true" });
            role["aggregationRule"] =
                json!({ "clusterRoleSelectors": [{ "matchLabels": labels }] });
        }
        role
    }

    fn binding(&self) -> Option<Value> {
        let mut binding = object("ClusterRoleBinding", self.name);
        binding["roleRef"] = json!({ "apiGroup": GROUP, "kind": "ClusterRole", "name": self.name });
        binding["subjects"] = self
            .groups
            .iter()
            .map(|name| json!({ "apiGroup": GROUP, "kind": "Group", "name": name }))
            .collect();
        (!self.groups.is_empty()).then_some(binding)
    }
}

pub(super) fn cluster_role(name: &str) -> Option<Value> {
    ROLES
        .iter()
        .find(|role| role.name == name)
        .map(Role::to_json)
}

/// Each with the id of its kind.
pub(crate) fn objects() -> impl Iterator<Item = (&'static str, Value)> {
    let mut reader = object("Role", "extension-apiserver-authentication-reader");
    reader["metadata"]["namespace"] = "kube-system".into();
    reader["rules"] = json!([{
        "verbs": ["get", "list", "watch"], "apiGroups": [""], "resources": ["configmaps"],
        "resourceNames": ["extension-apiserver-authentication"],
    }]);
    let roles = ROLES
        .iter()
        .map(|role| (super::CLUSTER_ROLES, role.to_json()));
    let bindings = ROLES
        .iter()
        .filter_map(|role| Some((super::CLUSTER_ROLE_BINDINGS, role.binding()?)));
    roles.chain(bindings).chain([(super::ROLES, reader)])
}
