//! Migration on Kubernetes, which also removes what would keep an old version from being dropped.

use std::time::Duration;

use serde_json::{Value, json};
use trimtab_core::backend::{
    Action, ApiError, ApiReason, ApiResult, Backend, Patch, Write, versions,
};
use trimtab_core::resource::{Key, Kind, Time, foreign};

use super::{Report, rewrite_all};

/// API servers learn of a new storage version by a watch, and write the old one until they have.
const SETTLING_TIME: Duration = Duration::from_secs(5);

/// `None` if the cluster does not have the kind.
pub(crate) async fn on_kubernetes(backend: &dyn Backend, kind: &Kind) -> ApiResult<Option<Report>> {
    let definition = match read_definition(backend, kind).await {
        Err(error) if error.is(ApiReason::NotFound) => return Ok(None),
        found => found?,
    };
    if definition["status"]["storedVersions"] != json!([storage_name(kind)]) {
        tokio::time::sleep(SETTLING_TIME.saturating_sub(since_last_write(&definition))).await;
    }
    let report = rewrite_all(backend, kind, &|document| {
        Ok(Some(patch_for(kind, &document.value()?)))
    })
    .await?;
    if report.failures.is_empty() {
        trim_stored_versions(backend, kind, &definition).await?;
    }
    Ok(Some(report))
}

fn storage_name(kind: &Kind) -> &str {
    versions::storage(kind)
        .rsplit('/')
        .next()
        .unwrap_or_default()
}

/// The kind's definition, if it stores the version that this program does.
async fn read_definition(backend: &dyn Backend, kind: &Kind) -> ApiResult<Value> {
    let definition = backend
        .get(&foreign::definitions(), &Key::cluster(kind.id()))
        .await?
        .value()?;
    let mut versions = definition["spec"]["versions"]
        .as_array()
        .into_iter()
        .flatten();
    let stored = versions
        .find(|version| version["storage"] == true)
        .and_then(|version| version["name"].as_str());
    let (stored, wanted) = (stored.unwrap_or_default(), storage_name(kind));
    if stored != wanted {
        let message = format!(
            "the cluster stores {kind} as {stored}, and this program as {wanted}; apply its manifests"
        );
        return Err(ApiError::new(ApiReason::Conflict, message));
    }
    Ok(definition)
}

fn since_last_write(object: &Value) -> Duration {
    let entries = object["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten();
    let last = entries
        .filter_map(|entry| entry["time"].as_str()?.parse::<Time>().ok())
        .max();
    last.map_or(Duration::ZERO, |last| Time::now().since(last))
}

/// Drops the records of field ownership in old versions: once such a version is gone, they fail
/// every apply.
fn patch_for(kind: &Kind, object: &Value) -> Value {
    let entries = object["metadata"]["managedFields"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    let stays = |entry: &&Value| {
        [kind.api_version(), versions::storage(kind)]
            .iter()
            .any(|v| entry["apiVersion"] == *v)
    };
    let mut kept: Vec<_> = entries.iter().filter(stays).cloned().collect();
    if kept.len() == entries.len() {
        return json!({});
    }
    if kept.is_empty() {
        // With no record at all, the next apply would give every field to a made-up manager and
        // conflict with it.
        kept.push(json!({
            "manager": "migrate", "operation": "Update", "apiVersion": versions::storage(kind),
            "fieldsType": "FieldsV1", "fieldsV1": { "f:metadata": { "f:name": {} } },
        }));
    }
    json!({ "metadata": { "resourceVersion": object["metadata"]["resourceVersion"], "managedFields": kept } })
}

async fn trim_stored_versions(backend: &dyn Backend, kind: &Kind, before: &Value) -> ApiResult<()> {
    let (now, key) = (
        read_definition(backend, kind).await?,
        Key::cluster(kind.id()),
    );
    if now["metadata"]["generation"] != before["metadata"]["generation"] {
        return Err(ApiError::conflict(
            &foreign::definitions(),
            &key,
            "it changed meanwhile; run migrate again",
        ));
    }
    let patch = json!({
        "metadata": { "resourceVersion": now["metadata"]["resourceVersion"] },
        "status": { "storedVersions": [storage_name(kind)] },
    });
    let write = Write::new(
        &foreign::definitions(),
        key,
        Action::Patch(Patch::Merge(patch)),
    );
    backend
        .write(Write {
            subresource: Some("status".to_owned()),
            ..write
        })
        .await
        .map(drop)
}
