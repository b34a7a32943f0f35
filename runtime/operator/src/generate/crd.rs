//! The CustomResourceDefinition of a kind.

use serde_json::{Map, Value, json};
use trimtab_core::resource::Kind;
use trimtab_core::{Error, Result};

use super::schema::{self, Version};

const SELECTABLE: &str = "selectableFields";

/// The versions that Kubernetes can serve, given a webhook that converts.
pub(super) fn servable_versions(kind: &Kind) -> Result<Vec<Version>> {
    Ok(schema::versions(kind)?
        .into_iter()
        .filter(|version| !version.flat && version.group == kind.group())
        .collect())
}

/// Whether the version is the hub's, or becomes that by its name alone.
fn is_unconverted(kind: &Kind, version: &str) -> bool {
    declared(kind, version).is_some()
}

/// The type that says what columns and subresources a version has, unless it is converted.
fn declared<'a>(kind: &'a Kind, version: &str) -> Option<&'a Kind> {
    [kind]
        .into_iter()
        .chain(&kind.spec().crd.unconverted)
        .find(|own| own.version() == version)
}

fn needs_converter(kind: &Kind, version: &str) -> bool {
    let storage = schema::storage_version(kind);
    version != storage && !(is_unconverted(kind, version) && is_unconverted(kind, storage))
}

/// The versions that Kubernetes can serve only with a webhook.
pub(super) fn converted_versions(kind: &Kind) -> Result<Vec<String>> {
    let names = servable_versions(kind)?
        .into_iter()
        .map(|version| version.name);
    Ok(names.filter(|name| needs_converter(kind, name)).collect())
}

/// Without the `clientConfig` of a conversion webhook, the versions that need one are left out.
/// Kubernetes then refuses the definition while objects of those are stored, where it would
/// otherwise serve them unconverted.
pub(super) fn definition(kind: &Kind, converter: Option<Value>) -> Result<Value> {
    let mut versions = servable_versions(kind)?;
    versions.retain(|version| converter.is_some() || !needs_converter(kind, &version.name));
    let converts = versions
        .iter()
        .any(|version| needs_converter(kind, &version.name));
    let conversion = converter.filter(|_| converts).map(|client| {
        json!({"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}})
    });
    let names = without_empty(json!({
        "kind": kind.name(),
        "plural": kind.plural(),
        "singular": kind.singular(),
        "shortNames": kind.spec().short_names,
        "categories": kind.spec().categories,
    }));
    let mut definition = json!({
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
    });
    if let Some(patch) = kind.spec().crd.patch {
        let patch: Map<_, _> = serde_json::from_str(patch).map_err(|error| {
            Error::new(format!(
                "{}: `definition` must be the text of a JSON object: {error}",
                kind.name()
            ))
        })?;
        trimtab_fields::merge_patch(&mut definition, &patch.into());
    }
    Ok(definition)
}

fn entries(kind: &Kind, versions: &[Version]) -> Vec<Value> {
    let mut entries: Vec<Value> = versions
        .iter()
        .map(|version| entry(kind, version))
        .collect();
    // Kubernetes moves what all versions share to the top of the definition, and refuses selectable
    // fields there unless the schema is there too. So one version, which is not stored, goes without.
    let is_shared = |part: &str| {
        entries
            .iter()
            .all(|entry| entry.get(part) == entries.first().and_then(|hub| hub.get(part)))
    };
    let are_shared = is_shared(SELECTABLE) && !is_shared("schema");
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
fn entry(hub: &Kind, version: &Version) -> Value {
    let kind = declared(hub, &version.name).unwrap_or(hub);
    let own = Some(&kind.spec().crd).filter(|_| version.name == kind.version());
    let deprecation = own.and_then(|own| own.deprecation);
    let has = |path: &str| {
        version.name == kind.version()
            || path.trim_start_matches('.').starts_with("metadata.")
            || version.field(path).is_some()
    };
    let selectable = kind.spec().selectable.iter().filter(|path| has(path));
    without_empty(json!({
        "name": version.name,
        "served": own.is_none_or(|own| !own.is_unserved),
        "deprecated": deprecation.map(|_| true),
        "deprecationWarning": deprecation.filter(|warning| !warning.is_empty()),
        "storage": version.name == schema::storage_version(hub),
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
        let [description, format] = [column.description, column.format]
            .map(|text| Some(text).filter(|text| !text.is_empty()));
        Some(without_empty(json!({
            "name": column.name,
            "type": column.data_type,
            "jsonPath": path,
            "priority": priority,
            "description": description,
            "format": format,
        })))
    });
    let mut columns: Vec<Value> = columns.collect();
    // Kubernetes shows the age only for a kind with no columns of its own.
    let has_age = columns
        .iter()
        .filter_map(|column| column["name"].as_str())
        .any(|name| name.eq_ignore_ascii_case("age"));
    if !columns.is_empty() && !has_age && !kind.spec().crd.like_controller_gen {
        columns.push(
            json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
        );
    }
    columns
}

pub(super) fn without_empty(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| ![Value::Null, json!([]), json!({})].contains(value));
    }
    object
}
