//! Keeps a scoped credential from having a controller do what it may not do itself.
//!
//! Controllers follow references with the admin's rights. So a write is judged by the references
//! that it adds, and those that the admin has set stay usable.

use std::collections::BTreeSet;

use serde_json::Value;
use trimtab_controlplane::rbac::{Access, Rbac};
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};
use trimtab_core::resource::{Key, Kind};
use trimtab_store::registry::Registry;

use super::Scope;
use super::catalog::{ApiResource, split};
use crate::authentication::Caller;

/// What the credential cannot do, as the end of a sentence.
type Verdict = Result<(), String>;

pub(super) fn check(
    registry: &Registry,
    rbac: &Rbac,
    caller: &Caller,
    served: &ApiResource,
    object: &Value,
    old: Option<&Value>,
) -> ApiResult<()> {
    let (new_owners, old_owners) = (owners(object), old.map_or(&[][..], owners));
    let verdict = match &caller.scope {
        Scope::Namespace(own) if new_owners != old_owners => {
            check_blocking(registry, own, new_owners, old_owners)
        }
        Scope::Node(own) if new_owners != old_owners => {
            check_owners_by_node(registry, own, &served.kind, new_owners, old_owners)
        }
        _ => Ok(()),
    };
    let everything = Access {
        verb: "*",
        group: "*",
        resource: "*",
        ..Access::default()
    };
    let as_admin = |what| {
        if caller.needs_roles() && rbac.allows(registry, &caller.identity, &everything) {
            Ok(())
        } else {
            Err(what)
        }
    };
    verdict
        .and_then(|()| check_actions(served, object, old).or_else(as_admin))
        .map_err(|what| {
            let (kind, name, user) = (
                &served.kind,
                text(&object["metadata"]["name"]),
                &caller.identity.user.username,
            );
            let message =
                format!("{kind} {name:?} is forbidden: the credential of {user} cannot {what}");
            ApiError::new(ApiReason::Forbidden, message).about(kind, name)
        })
}

fn owners(object: &Value) -> &[Value] {
    object["metadata"]["ownerReferences"]
        .as_array()
        .map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn check_actions(served: &ApiResource, object: &Value, old: Option<&Value>) -> Verdict {
    let actions = |object: &Value| -> BTreeSet<String> {
        served
            .serving
            .admin_only
            .iter()
            .flat_map(|actions| actions(object))
            .collect()
    };
    match actions(object)
        .difference(&old.map(actions).unwrap_or_default())
        .next()
    {
        Some(added) => Err(format!(
            "have a controller {added}; the admin's credential can set that up"
        )),
        None => Ok(()),
    }
}

/// An absent owner has the collector delete an object, and a workload as owner counts a pod as one
/// of its own.
fn check_owners_by_node(
    registry: &Registry,
    name: &str,
    kind: &Kind,
    new: &[Value],
    old: &[Value],
) -> Verdict {
    let nodes = registry.kind("nodes").filter(|nodes| nodes != kind);
    let node = nodes.and_then(|nodes| registry.peek(&nodes, &Key::cluster(name)));
    let is_named = |owner: &Value| {
        owner["apiVersion"] == "v1" && owner["kind"] == "Node" && owner["name"] == name
    };
    let is_other = |owner: &&Value| {
        !(is_named(owner) && node.as_ref().is_some_and(|node| owner["uid"] == node.uid()))
    };
    if new.iter().filter(is_other).eq(old.iter().filter(is_other)) {
        return Ok(());
    }
    Err("change metadata.ownerReferences, except to name its Node, with the present uid, on another object".to_owned())
}

/// With `blockOwnerDeletion` and a finalizer, an object holds up the foreground deletion of its
/// owner for ever.
fn check_blocking(registry: &Registry, namespace: &str, new: &[Value], old: &[Value]) -> Verdict {
    fn blocked(owners: &[Value]) -> BTreeSet<[&str; 4]> {
        let blocking = owners
            .iter()
            .filter(|owner| owner["blockOwnerDeletion"] == true);
        blocking
            .map(|it| {
                [
                    split(text(&it["apiVersion"])).0,
                    text(&it["kind"]),
                    text(&it["name"]),
                    text(&it["uid"]),
                ]
            })
            .collect()
    }
    let kinds = registry.served();
    let cluster_scoped = kinds.iter().filter(|kind| !kind.is_namespaced());
    let cluster_scoped: BTreeSet<_> = cluster_scoped
        .map(|kind| (kind.group(), kind.name()))
        .collect();
    for &[group, kind, name, _] in blocked(new).difference(&blocked(old)) {
        if cluster_scoped.contains(&(group, kind))
            && (group, kind, name) != ("", "Namespace", namespace)
        {
            return Err(format!(
                "hold up the deletion of the {kind} {name:?}: unset blockOwnerDeletion"
            ));
        }
    }
    Ok(())
}
