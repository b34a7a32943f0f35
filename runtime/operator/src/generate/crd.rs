//! The CustomResourceDefinition of a kind.

use serde_json::{Map, Value, json};
use trimtab_core::Result;
use trimtab_core::resource::Kind;

use super::schema::{self, Version};

const SELECTABLE: &str = "selectableFields";

/// The versions that Kubernetes can serve, given a webhook that converts.
pub(super) fn servable_versions(kind: &Kind) -> Result<Vec<Version>> {
    Ok(schema::versions(kind)?
        .into_iter()
        .filter(|version| !version.flat && version.group == kind.group())
        .collect())
}

/// Without the `clientConfig` of a conversion webhook, only the storage version is there.
/// Kubernetes then refuses the definition while objects of other versions are stored, where it
/// would otherwise serve them unconverted.
pub(super) fn definition(kind: &Kind, converter: Option<Value>) -> Result<Value> {
    let mut versions = servable_versions(kind)?;
    versions.retain(|version| converter.is_some() || version.name == schema::storage_version(kind));
    let conversion = converter.filter(|_| versions.len() > 1).map(|client| {
        json!({"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}})
    });
    let names = without_empty(json!({
        "kind": kind.name(),
        "plural": kind.plural(),
        "singular": kind.name().to_lowercase(),
        "shortNames": kind.spec().short_names,
        "categories": kind.spec().categories,
    }));
    Ok(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.id()},
        "spec": without_empty(json!({
            "group": kind.group(),
            "names": names,
            "scope": schema::scope(kind),
            "conversion": conversion,
            "versions": entries(kind, &versions),
        })),
    }))
}

fn entries(kind: &Kind, versions: &[Version]) -> Vec<Value> {
    let mut entries: Vec<Value> = versions
        .iter()
        .map(|version| entry(kind, version))
        .collect();
    // Kubernetes moves selectable fields that all versions share to the top of the definition, and
    // then refuses them for having no schema there. So one version, which is not stored, goes
    // without.
    let are_shared = entries
        .iter()
        .all(|entry| entry.get(SELECTABLE) == entries.first().and_then(|hub| hub.get(SELECTABLE)));
    if let Some(Value::Object(entry)) = entries
        .iter_mut()
        .rfind(|entry| are_shared && entry["storage"] == false)
    {
        entry.remove(SELECTABLE);
    }
    entries
}

/// Columns, scale and selectable fields are paths of the hub, so another version has those that it
/// shares.
fn entry(kind: &Kind, version: &Version) -> Value {
    let has = |path: &str| {
        version.name == kind.version()
            || path.trim_start_matches('.').starts_with("metadata.")
            || version.field(path).is_some()
    };
    let selectable = kind.spec().selectable.iter().filter(|path| has(path));
    without_empty(json!({
        "name": version.name,
        "served": true,
        "storage": version.name == schema::storage_version(kind),
        "schema": {"openAPIV3Schema": schema::for_kubernetes(version)},
        "subresources": subresources(kind, has),
        "additionalPrinterColumns": columns(kind, has),
        SELECTABLE: selectable.map(|path| json!({"jsonPath": format!(".{path}")})).collect::<Value>(),
    }))
}

fn subresources(kind: &Kind, has: impl Fn(&str) -> bool) -> Map<String, Value> {
    let status = kind
        .spec()
        .has_status
        .then(|| ("status".to_owned(), json!({})));
    let scale = kind
        .spec()
        .scale
        .as_ref()
        .filter(|scale| has(&scale.spec_replicas) && has(&scale.status_replicas));
    let scale = scale.map(|scale| {
        let paths = json!({
            "specReplicasPath": format!(".{}", scale.spec_replicas),
            "statusReplicasPath": format!(".{}", scale.status_replicas),
            "labelSelectorPath": scale.selector.as_ref().filter(|path| has(path)).map(|path| format!(".{path}")),
        });
        ("scale".to_owned(), without_empty(paths))
    });
    status.into_iter().chain(scale).collect()
}

fn columns(kind: &Kind, has: impl Fn(&str) -> bool) -> Vec<Value> {
    let columns = kind.spec().columns.iter().filter_map(|column| {
        let path = column.json_path.as_ref().filter(|path| has(path))?;
        let priority = column.wide.then_some(1);
        Some(without_empty(
            json!({"name": column.name, "type": column.data_type, "jsonPath": path, "priority": priority}),
        ))
    });
    let mut columns: Vec<Value> = columns.collect();
    // Kubernetes shows the age only for a kind with no columns of its own.
    if !columns.is_empty() {
        columns.push(
            json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
        );
    }
    columns
}

fn without_empty(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| ![Value::Null, json!([]), json!({})].contains(value));
    }
    object
}
