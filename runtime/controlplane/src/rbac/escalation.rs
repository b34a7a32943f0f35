//! Keeps anybody from writing or binding a role with rights that they do not hold.

use std::sync::Arc;

use serde_json::Value;
use trimtab_core::backend::ApiResult;
use trimtab_core::{ApiError, ApiReason, Kind};
use trimtab_store::registry::Registry;

use super::{Access, GROUP, Identity, Rbac, policy, role};
use crate::json::Json;

/// A role's lists multiply, so the work on one is bounded. A real one needs a few thousand.
const MOST_COMPARISONS: usize = 5_000_000;
const MOST_NAMED: usize = 20;

impl Rbac {
    /// Judges a write of any kind by the object that it would store.
    pub fn check_escalation(
        &self,
        registry: &Registry,
        identity: &Identity,
        kind: &Kind,
        object: &Value,
        old: Option<&Value>,
    ) -> ApiResult<()> {
        // A ClusterRole's labels decide which roles gather its rules.
        let granting = [
            "/rules",
            "/aggregationRule",
            "/roleRef",
            "/subjects",
            "/metadata/labels",
        ];
        if kind.group() != GROUP
            || old.is_some_and(|old| {
                granting
                    .iter()
                    .all(|at| old.pointer(at) == object.pointer(at))
            })
        {
            return Ok(());
        }
        let [namespace, name] = ["namespace", "name"].map(|field| object["metadata"][field].text());
        let may = |verb: &str, resource: &str, name: &str| {
            self.allows(
                registry,
                identity,
                &Access {
                    verb,
                    group: GROUP,
                    resource,
                    namespace,
                    name,
                    ..Access::default()
                },
            )
        };
        let granted = if kind.name().ends_with("Binding") {
            let reference = &object["roleRef"];
            let (plural, role_name) = (
                format!("{}s", reference["kind"].text().to_lowercase()),
                reference["name"].text(),
            );
            if may("bind", &plural, role_name) {
                return Ok(());
            }
            // A cluster has the default roles, also where this store lacks them.
            let default = || {
                policy::cluster_role(role_name)
                    .filter(|_| plural == "clusterroles")
                    .map(Arc::new)
            };
            let missing = || {
                ApiError::new(
                    ApiReason::NotFound,
                    format!("{plural}.{GROUP} {role_name:?} not found"),
                )
            };
            role(registry, reference, namespace)
                .or_else(default)
                .ok_or_else(missing)?
        } else if may("escalate", kind.plural(), name) {
            return Ok(());
        } else if [Some(object), old]
            .into_iter()
            .flatten()
            .any(|role| !role["aggregationRule"].is_null())
        {
            // It could gather any rule.
            Arc::new(policy::cluster_role("cluster-admin").unwrap_or_default())
        } else {
            Arc::new(object.clone())
        };
        let held = self.roles(registry, identity, namespace);
        let held: Vec<_> = held.iter().flat_map(|role| role["rules"].list()).collect();
        let why = match not_held(&granted["rules"], &held) {
            Some(missing) if missing.is_empty() => return Ok(()),
            Some(missing) => format!(
                "is attempting to grant RBAC permissions not currently held:\n{}",
                missing.join("\n")
            ),
            None => {
                "is attempting to grant more RBAC permissions than can be checked: split the role"
                    .to_owned()
            }
        };
        let (user, groups) = (
            &identity.user.username,
            identity
                .user
                .groups
                .iter()
                .map(|group| format!("{group:?}"))
                .collect::<Vec<_>>()
                .join(" "),
        );
        let message =
            format!("{kind} {name:?} is forbidden: user {user:?} (groups=[{groups}]) {why}");
        Err(ApiError::new(ApiReason::Forbidden, message).about(kind, name))
    }
}

/// The first rights of `rules` that no held rule allows, or `None` if there are too many to check.
fn not_held(rules: &Value, held: &[&Value]) -> Option<Vec<String>> {
    let lists = [
        "verbs",
        "apiGroups",
        "resources",
        "resourceNames",
        "nonResourceURLs",
    ];
    let each_costs = 1 + held
        .iter()
        .flat_map(|rule| lists.map(|list| rule[list].list().len()))
        .sum::<usize>()
        / 8;
    let (mut missing, mut left) = (Vec::new(), MOST_COMPARISONS);
    for rule in rules.list() {
        for target in targets(rule) {
            left = left.checked_sub(each_costs.saturating_mul(1 + rule["verbs"].list().len()))?;
            // A rule with names does not cover one without, even if a name is empty.
            let covers = |own: &Value, verb| {
                Access { verb, ..target }.is_allowed_by(own)
                    && (!target.name.is_empty() || own["resourceNames"].list().is_empty())
            };
            let verbs: Vec<_> = rule["verbs"]
                .texts()
                .filter(|verb| !held.iter().any(|own| covers(own, verb)))
                .take(MOST_NAMED)
                .collect();
            missing.extend((!verbs.is_empty()).then(|| describe(&target, &verbs)));
            if missing.len() == MOST_NAMED {
                return Some(missing);
            }
        }
    }
    Some(missing)
}

/// Each thing that a rule is about, without a verb.
fn targets(rule: &Value) -> impl Iterator<Item = Access<'_>> {
    let names = rule["resourceNames"]
        .texts()
        .chain(rule["resourceNames"].list().is_empty().then_some(""));
    let pairs = rule["apiGroups"].texts().flat_map(|group| {
        rule["resources"]
            .texts()
            .map(move |resource| (group, resource))
    });
    let objects = pairs.flat_map(move |(group, resource)| {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        names.clone().map(move |name| Access {
            group,
            resource,
            subresource,
            name,
            ..Access::default()
        })
    });
    objects.chain(rule["nonResourceURLs"].texts().map(|path| Access {
        path,
        ..Access::default()
    }))
}

fn describe(target: &Access, verbs: &[&str]) -> String {
    let verbs = verbs
        .iter()
        .map(|verb| format!("{verb:?}"))
        .collect::<Vec<_>>()
        .join(" ");
    let what = match (target.path, target.name) {
        ("", "") => format!(
            "APIGroups:[{:?}], Resources:[{:?}]",
            target.group,
            target.full_resource()
        ),
        ("", name) => format!(
            "APIGroups:[{:?}], Resources:[{:?}], ResourceNames:[{name:?}]",
            target.group,
            target.full_resource()
        ),
        (path, _) => format!("NonResourceURLs:[{path:?}]"),
    };
    format!("{{{what}, Verbs:[{verbs}]}}")
}
