//! The rules that tie objects to their namespace.

use serde_json::Value;
use trimtab_admission::metadata;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Revision};
use trimtab_core::resource::{Key, Kind, Violation, ViolationKind};

use super::layout;
use super::mirror::Contents;
use crate::Path;

/// The id of the Namespace kind.
pub(super) const ID: &str = "namespaces";

/// Those that exist from the start, each with whether it may be deleted.
pub(super) const DEFAULTS: [(&str, bool); 4] = [
    ("default", false),
    ("kube-node-lease", true),
    ("kube-public", false),
    ("kube-system", false),
];

/// Checks that a new object's namespace is open, and gives what must still hold at commit.
///
/// So whoever sees a namespace terminating has also seen every object that will ever be in it.
pub(super) fn require_open(
    contents: &Contents,
    kind: &Kind,
    object: &Value,
) -> ApiResult<Option<(Path, Revision)>> {
    let wanted = metadata::text(object, "namespace");
    let Some(table) = contents.find_table(ID).filter(|_| !wanted.is_empty()) else {
        return Ok(None);
    };
    let (namespaces, name) = (&table.served.kind, Key::cluster(wanted));
    let namespace = table
        .objects
        .get(&name)
        .ok_or_else(|| ApiError::not_found(namespaces, &name))?;
    if namespace.is_deleting() {
        let why = format!(
            "unable to create new content in namespace {name} because it is being terminated"
        );
        let cause = format!("namespace {name} is being terminated");
        let cause = Violation::new(
            ViolationKind::NamespaceTerminating,
            "metadata.namespace",
            cause,
        );
        let names = ["name", "generateName"].map(|field| metadata::text(object, field));
        let name = names
            .into_iter()
            .find(|name| !name.is_empty())
            .unwrap_or_default();
        return Err(forbidden(kind, name, &why).with_violations(vec![cause]));
    }
    Ok(Some((
        layout::object(layout::folder(namespaces), &name),
        namespace.revision(),
    )))
}

pub(super) fn check_deletable(kind: &Kind, key: &Key) -> ApiResult<()> {
    match kind.id() == ID && DEFAULTS.contains(&(key.name(), false)) {
        true => Err(forbidden(
            kind,
            key.name(),
            "this namespace may not be deleted",
        )),
        false => Ok(()),
    }
}

fn forbidden(kind: &Kind, name: &str, why: &str) -> ApiError {
    ApiError::new(
        ApiReason::Forbidden,
        format!("{kind} {name:?} is forbidden: {why}"),
    )
    .about(kind, name)
}
