//! Who may do what.

use trimtab::resource::LabelSelector;
use trimtab::{ObjectMeta, Resource};

use super::declare::{is_unset, parts, tight_list};
use crate::columns::access;
use crate::rules;

/// Rights within one namespace.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "rbac.authorization.k8s.io", version = "v1", builtin)]
#[resource(hooks = rules::ROLE)]
#[resource(column(name = "Created At", with = |it| it.metadata.creation_timestamp))]
#[resource(column(name = "Age", with = |it| it.metadata.creation_timestamp, type = "date", wide))]
pub struct Role {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// What it allows.
    #[serde(
        default,
        skip_serializing_if = "is_unset",
        deserialize_with = "tight_list"
    )]
    pub rules: Vec<PolicyRule>,
}

/// Rights that can be given in a namespace, or in the whole cluster.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "rbac.authorization.k8s.io", version = "v1", builtin)]
#[resource(cluster)]
#[resource(hooks = rules::CLUSTER_ROLE)]
#[resource(column(name = "Created At", with = |it| it.metadata.creation_timestamp))]
#[resource(column(name = "Age", with = |it| it.metadata.creation_timestamp, type = "date", wide))]
pub struct ClusterRole {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// What it allows.
    #[serde(
        default,
        skip_serializing_if = "is_unset",
        deserialize_with = "tight_list"
    )]
    pub rules: Vec<PolicyRule>,
    /// With one, a controller writes `rules`.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub aggregation_rule: Option<AggregationRule>,
}

/// Gives the rights of a role within one namespace.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "rbac.authorization.k8s.io", version = "v1", builtin)]
#[resource(hooks = rules::ROLE_BINDING)]
#[resource(column(name = "Role", with = |it| format!("{}/{}", it.role_ref.kind, it.role_ref.name)))]
#[resource(column(name = "Users", with = |it| access::subjects(&it.subjects, "User"), wide))]
#[resource(column(name = "Groups", with = |it| access::subjects(&it.subjects, "Group"), wide))]
#[resource(column(name = "ServiceAccounts", with = |it| access::subjects(&it.subjects, "ServiceAccount"), wide))]
pub struct RoleBinding {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// A Role of its namespace, or a ClusterRole. It cannot be changed.
    #[serde(default)]
    pub role_ref: RoleRef,
    /// Who gets the rights.
    #[serde(
        default,
        skip_serializing_if = "is_unset",
        deserialize_with = "tight_list"
    )]
    pub subjects: Vec<Subject>,
}

/// Gives the rights of a ClusterRole everywhere.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "rbac.authorization.k8s.io", version = "v1", builtin)]
#[resource(cluster)]
#[resource(hooks = rules::CLUSTER_ROLE_BINDING)]
#[resource(column(name = "Role", with = |it| format!("{}/{}", it.role_ref.kind, it.role_ref.name)))]
#[resource(column(name = "Users", with = |it| access::subjects(&it.subjects, "User"), wide))]
#[resource(column(name = "Groups", with = |it| access::subjects(&it.subjects, "Group"), wide))]
#[resource(column(name = "ServiceAccounts", with = |it| access::subjects(&it.subjects, "ServiceAccount"), wide))]
pub struct ClusterRoleBinding {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The ClusterRole. It cannot be changed.
    #[serde(default)]
    pub role_ref: RoleRef,
    /// Who gets the rights.
    #[serde(
        default,
        skip_serializing_if = "is_unset",
        deserialize_with = "tight_list"
    )]
    pub subjects: Vec<Subject>,
}

parts! {
    /// Allows verbs on resources, or on other URLs. `*` stands for all.
    pub struct PolicyRule as "rbac.PolicyRule" {
        /// Such as `get` and `create`.
        verbs: Vec<String>,
        /// The groups of the resources. The core group is `""`.
        api_groups: Vec<String>,
        /// Plurals, such as `pods` and `pods/log`.
        resources: Vec<String>,
        /// The only objects that are meant; by default, all.
        resource_names: Vec<String>,
        /// Paths, such as `/healthz`, which may end in `*`.
        #[serde(rename = "nonResourceURLs")]
        non_resource_urls: Vec<String>,
    }

    /// Makes a ClusterRole the sum of others.
    pub struct AggregationRule as "rbac.AggregationRule" {
        /// Those that match any of these.
        cluster_role_selectors: Vec<LabelSelector>,
    }

    /// Names a Role or a ClusterRole.
    pub struct RoleRef as "rbac.RoleRef" {
        /// The server fills in `rbac.authorization.k8s.io`.
        api_group: String,
        /// `Role` or `ClusterRole`.
        kind: String,
        /// Its name.
        name: String,
    }

    /// Someone who gets rights.
    pub struct Subject as "rbac.Subject" {
        /// The server fills it in from the kind.
        api_group: String,
        /// `User`, `Group` or `ServiceAccount`.
        kind: String,
        /// Its name.
        name: String,
        /// That of a service account; by default, the RoleBinding's.
        namespace: String,
    }
}

impl PolicyRule {
    /// Allows these verbs on these resources of one group.
    pub fn new(group: &str, resources: &[&str], verbs: &[&str]) -> Self {
        let owned = |texts: &[&str]| texts.iter().map(|&text| text.to_owned()).collect();
        Self {
            verbs: owned(verbs),
            api_groups: owned(&[group]),
            resources: owned(resources),
            ..Self::default()
        }
    }
}

impl RoleRef {
    /// Names a `Role` or a `ClusterRole`.
    pub fn new(kind: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            api_group: Role::kind().group().to_owned(),
            kind: kind.into(),
            name: name.into(),
            ..Self::default()
        }
    }
}

impl Subject {
    /// Names a service account.
    pub fn service_account(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            kind: "ServiceAccount".to_owned(),
            name: name.into(),
            namespace: namespace.into(),
            ..Self::default()
        }
    }
}
