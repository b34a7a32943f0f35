//! Role-based access control, read from the mirror, so that a change counts at once.

mod escalation;
pub(crate) mod policy;
mod reviews;
mod rule;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use trimtab_admission::UserInfo;
use trimtab_core::backend::Document;
use trimtab_core::{ApiError, ApiReason, Key};
use trimtab_store::registry::Registry;

pub use self::reviews::{access_review, rules_review};
pub use self::rule::Access;
use crate::derived::Derived;
use crate::json::Json;

const GROUP: &str = "rbac.authorization.k8s.io";
const ROLES: &str = "roles.rbac.authorization.k8s.io";
const CLUSTER_ROLES: &str = "clusterroles.rbac.authorization.k8s.io";
const ROLE_BINDINGS: &str = "rolebindings.rbac.authorization.k8s.io";
const CLUSTER_ROLE_BINDINGS: &str = "clusterrolebindings.rbac.authorization.k8s.io";

/// In a user's `extra`: the one namespace in which it may act, whatever is bound to it.
pub const CONFINED: &str = "trimtab.dev/namespace";

/// A user, with the roles that it holds although no binding is stored.
#[derive(Clone)]
pub struct Identity {
    pub user: Arc<UserInfo>,
    /// Roles and ClusterRoles.
    pub roles: Arc<[Value]>,
    /// Whether stored bindings count for it too.
    pub takes_bindings: bool,
}

impl From<UserInfo> for Identity {
    fn from(user: UserInfo) -> Self {
        Self {
            user: Arc::new(user),
            roles: Arc::default(),
            takes_bindings: true,
        }
    }
}

impl Identity {
    pub fn confined_to(&self) -> Option<&str> {
        Some(self.user.extra.get(CONFINED)?.first()?)
    }
}

/// The names of ClusterRoles, by whether the subject is a group and by its name.
type Bound = BTreeMap<(bool, String), Vec<String>>;

pub struct Rbac {
    cluster_bindings: Derived<Bound>,
    /// The authorization mode `AlwaysAllow`.
    allows_all: bool,
}

impl Default for Rbac {
    fn default() -> Self {
        Self::new(false)
    }
}

fn by_subject(bindings: Vec<Document>) -> Bound {
    let mut bound = Bound::new();
    for binding in bindings.iter().map(Document::shared_value) {
        for subject in subjects(&binding) {
            bound
                .entry(subject)
                .or_default()
                .push(binding["roleRef"]["name"].text().to_owned());
        }
    }
    bound
}

fn subjects(binding: &Value) -> impl Iterator<Item = (bool, String)> {
    binding["subjects"].list().iter().filter_map(|subject| {
        let name = subject["name"].text();
        match subject["kind"].text() {
            "ServiceAccount" => {
                let namespace = subject["namespace"]
                    .as_str()
                    .or(binding["metadata"]["namespace"].as_str())?;
                Some((false, format!("system:serviceaccount:{namespace}:{name}")))
            }
            kind @ ("User" | "Group") => Some((kind == "Group", name.to_owned())),
            _ => None,
        }
    })
}

/// The stored role that a binding in this namespace refers to.
fn role(registry: &Registry, reference: &Value, namespace: &str) -> Option<Arc<Value>> {
    let name = reference["name"].text();
    let found = match reference["kind"].text() {
        "Role" => registry.peek_at(ROLES, &Key::new(namespace, name)),
        "ClusterRole" => registry.peek_at(CLUSTER_ROLES, &Key::cluster(name)),
        _ => None,
    };
    Some(found?.shared_value())
}

impl Rbac {
    pub fn new(allows_all: bool) -> Self {
        Self {
            cluster_bindings: Derived::new(CLUSTER_ROLE_BINDINGS, by_subject),
            allows_all,
        }
    }

    /// The roles that count for a user in a namespace, or with `""` across the cluster.
    fn roles(&self, registry: &Registry, identity: &Identity, namespace: &str) -> Vec<Arc<Value>> {
        let user = &identity.user;
        if identity.confined_to().is_some_and(|only| only != namespace) {
            return Vec::new();
        }
        let own = identity
            .roles
            .iter()
            .filter(|role| ["", namespace].contains(&role["metadata"]["namespace"].text()));
        let masters = user
            .is_in(UserInfo::MASTERS)
            .then(|| policy::cluster_role("cluster-admin"))
            .flatten();
        let mut roles: Vec<_> = own.cloned().chain(masters).map(Arc::new).collect();
        if !identity.takes_bindings {
            return roles;
        }
        let names: Vec<_> = user
            .groups
            .iter()
            .map(|group| (true, group.clone()))
            .chain([(false, user.username.clone())])
            .collect();
        if let Some(bound) = self.cluster_bindings.get(registry) {
            let stored = names
                .iter()
                .filter_map(|name| bound.get(name))
                .flatten()
                .filter_map(|role| registry.peek_at(CLUSTER_ROLES, &Key::cluster(role)));
            roles.extend(stored.map(|role| role.shared_value()));
        }
        for binding in registry
            .peek_all(ROLE_BINDINGS, Some(namespace))
            .iter()
            .map(Document::shared_value)
        {
            if subjects(&binding).any(|subject| names.contains(&subject)) {
                roles.extend(role(registry, &binding["roleRef"], namespace));
            }
        }
        roles
    }

    pub fn allows(&self, registry: &Registry, identity: &Identity, access: &Access) -> bool {
        let changes_own_namespace =
            (access.group, access.resource) == ("", "namespaces") && access.verb != "get";
        match identity.confined_to() {
            Some(_) if changes_own_namespace => return false,
            None if self.allows_all || identity.user.is_in(UserInfo::MASTERS) => return true,
            _ => {}
        }
        self.roles(registry, identity, access.namespace)
            .iter()
            .any(|role| {
                role["rules"]
                    .list()
                    .iter()
                    .any(|rule| access.is_allowed_by(rule))
            })
    }

    /// The refusal has kube-apiserver's words.
    pub fn authorize(
        &self,
        registry: &Registry,
        identity: &Identity,
        access: &Access,
    ) -> Result<(), ApiError> {
        if self.allows(registry, identity, access) {
            return Ok(());
        }
        let (
            Access {
                verb,
                group,
                name,
                namespace,
                path,
                ..
            },
            user,
        ) = (*access, &identity.user.username);
        let forbidden = |message| ApiError::new(ApiReason::Forbidden, message);
        if !path.is_empty() {
            return Err(forbidden(format!(
                "forbidden: User {user:?} cannot {verb} path {path:?}"
            )));
        }
        let what = [access.resource, group].join(if group.is_empty() { "" } else { "." });
        let which = if name.is_empty() {
            String::new()
        } else {
            format!(" {name:?}")
        };
        let place = if namespace.is_empty() {
            "at the cluster scope".to_owned()
        } else {
            format!("in the namespace {namespace:?}")
        };
        let resource = access.full_resource();
        let message = format!(
            "{what}{which} is forbidden: User {user:?} cannot {verb} resource {resource:?} in API group {group:?} {place}"
        );
        let details = [("name", name), ("group", group), ("kind", access.resource)];
        let details: Value = details
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .collect();
        Err(forbidden(message).with_status_patch(serde_json::json!({ "details": details })))
    }
}
