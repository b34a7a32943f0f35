//! What exists, at the end of a run.

use std::time::Duration;

use serde_json::Value;
use trimtab_controller::Cluster;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Document, Filter, ListOptions};
use trimtab_core::resource::kind::Column;
use trimtab_core::resource::{Kind, table};

use super::Process;
use crate::app::failure::CommandResult;
use crate::app::terminal;
use crate::app::terminal::Format;

const PAGE: usize = 500;
const PAGE_TIMEOUT: Duration = Duration::from_secs(10);

/// By kind, and then by key.
pub(super) async fn list(process: &Process<'_>) -> ApiResult<Vec<Document>> {
    let served = process
        .cluster
        .backend()
        .kinds()
        .map(|kinds| kinds.borrow().clone());
    let mut objects = Vec::new();
    for kind in served.unwrap_or_else(|| process.app.bundle.all_kinds()) {
        for namespace in process.cluster.namespaces_of(&kind) {
            match list_kind(&process.cluster, &kind, namespace, &mut objects).await {
                // A cluster may lack a kind, or keep it from this operator.
                Err(error)
                    if matches!(error.reason(), ApiReason::NotFound | ApiReason::Forbidden) => {}
                listed => listed?,
            }
        }
    }
    Ok(objects)
}

async fn list_kind(
    cluster: &Cluster,
    kind: &Kind,
    namespace: Option<String>,
    objects: &mut Vec<Document>,
) -> ApiResult<()> {
    let mut options = ListOptions {
        filter: Filter {
            namespace,
            ..Filter::default()
        },
        limit: Some(PAGE),
        resume: None,
    };
    loop {
        let page =
            tokio::time::timeout(PAGE_TIMEOUT, cluster.backend().list(kind, options.clone())).await;
        let page = page.map_err(|_| {
            ApiError::new(ApiReason::Unavailable, format!("no answer for {kind}"))
        })??;
        objects.extend(page.items);
        options.resume = page.resume;
        if options.resume.is_none() {
            return Ok(());
        }
    }
}

pub(super) fn print(objects: &[Document], format: Option<Format>) -> CommandResult {
    if let Some(format) = format {
        let portable = objects.iter().filter(|object| !describes_server(object));
        return format.print_list(portable.filter_map(|object| object.value().ok()));
    }
    let shown: Vec<&Document> = objects
        .iter()
        .filter(|object| !is_bookkeeping(object))
        .collect();
    let tables: Vec<String> = shown
        .chunk_by(|a, b| a.kind() == b.kind())
        .filter_map(table_of)
        .collect();
    terminal::print([tables.join("\n")])
}

/// The API server's own address and authority, which would be wrong in any other cluster.
fn describes_server(object: &Document) -> bool {
    match object.kind().id() {
        "services" => object.key().as_str() == "default/kubernetes",
        "configmaps" => object.key().name() == "kube-root-ca.crt",
        _ => false,
    }
}

/// What every cluster has or makes for itself, or what only repeats another object.
fn is_bookkeeping(object: &Document) -> bool {
    let name = object.key().name();
    match object.kind().id() {
        "events" | "leases.coordination.k8s.io" => true,
        "namespaces" => name == "default" || name.starts_with("kube-"),
        "controllerrevisions.apps" => true,
        "serviceaccounts" => name == "default",
        "priorityclasses.scheduling.k8s.io" => name.starts_with("system-"),
        "storageclasses.storage.k8s.io" => {
            name == "standard" && object.shared_value()["provisioner"] == "volumes.trimtab.dev"
        }
        "endpoints" => object.label("endpoints.kubernetes.io/managed-by").is_some(),
        "endpointslices.discovery.k8s.io" => object
            .label("endpointslice.kubernetes.io/managed-by")
            .is_some_and(|manager| manager.ends_with("-controller.k8s.io")),
        "persistentvolumes" => {
            !object.shared_value()["metadata"]["annotations"]["pv.kubernetes.io/provisioned-by"]
                .is_null()
        }
        _ => {
            describes_server(object)
                || object.kind().spec().read_only
                || object.label("kubernetes.io/bootstrapping").is_some()
        }
    }
}

/// The columns of `kubectl get -o wide` that say something.
fn table_of(objects: &[&Document]) -> Option<String> {
    let kind = objects.first()?.kind();
    let mut columns = table::columns(kind);
    columns.retain(|column| !matches!(column.name.as_str(), "Name" | "Age"));
    let head = [kind.name()]
        .into_iter()
        .chain(columns.iter().map(|column| column.name.as_str()));
    let mut rows = vec![head.map(str::to_uppercase).collect::<Vec<_>>()];
    rows.extend(objects.iter().map(|object| row(object, &columns)));
    let is_blank = |cell: &String| matches!(cell.as_str(), "" | "<none>" | "<unknown>");
    let says_something = |column: usize| {
        !rows
            .iter()
            .skip(1)
            .filter_map(|row| row.get(column))
            .all(is_blank)
    };
    let kept: Vec<bool> = (0..=columns.len()).map(says_something).collect();
    let thinned = |row: Vec<String>| {
        row.into_iter()
            .zip(&kept)
            .filter_map(|(cell, kept)| kept.then_some(cell))
            .collect()
    };
    Some(terminal::table(
        &rows.into_iter().map(thinned).collect::<Vec<_>>(),
    ))
}

fn row(object: &Document, columns: &[Column]) -> Vec<String> {
    let (key, value) = (object.key(), object.value().unwrap_or_default());
    let name = if key.namespace() == "default" {
        key.name()
    } else {
        key.as_str()
    };
    let cells = columns
        .iter()
        .map(|column| match table::cell(column, &value) {
            Value::Null => String::new(),
            Value::String(text) => text,
            other => other.to_string(),
        });
    [name.to_owned()].into_iter().chain(cells).collect()
}
