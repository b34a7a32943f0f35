//! The versions of a kind with their schemas, and the forms that Kubernetes and editors want them in.

use serde_json::{Map, Value, json};

use crate::resource::Kind;
use crate::{Error, Result};

pub(super) const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
/// Where an editor's schema records what, besides fields, must not change.
pub(super) const IDENTITY: &str = "x-trimtab-resource";

/// One version of a kind, the hub's or another.
pub(super) struct Version {
    pub(super) group: String,
    pub(super) name: String,
    pub(super) kind_name: String,
    pub(super) flat: bool,
    /// Structural, in the dialect of OpenAPI v3.
    pub(super) schema: Value,
}

impl Version {
    pub(super) fn api_version(&self) -> String {
        if self.group.is_empty() { self.name.clone() } else { format!("{}/{}", self.group, self.name) }
    }

    /// The schema of a field, by a dotted path that may hold indexes and filters.
    pub(super) fn field(&self, path: &str) -> Option<&Value> {
        let path = path.split('[').next().unwrap_or_default();
        let mut steps = path.split('.').filter(|step| !step.is_empty());
        steps.try_fold(&self.schema, |schema, step| schema.get("properties")?.get(step))
    }
}

/// The hub's version first.
pub(super) fn versions(kind: &Kind) -> Result<Vec<Version>> {
    let version = |api_version: &str, kind_name: &str, flat, schema: std::result::Result<Value, String>| {
        let (group, name) = api_version.split_once('/').unwrap_or(("", api_version));
        let schema = schema.map_err(|why| Error::new(format!("{} {api_version} has no schema: {why}", kind.name())))?;
        Ok(Version { group: group.into(), name: name.into(), kind_name: kind_name.into(), flat, schema })
    };
    let spec = kind.spec();
    let hub = spec.schema.as_ref().map_or_else(|| Ok(json!({"type": "object", KEEPS_UNKNOWN: true})), |make| make());
    let others = spec.versions.iter().map(|other| {
        let kind_name = other.kind_names.first().unwrap_or(&spec.name);
        version(&other.api_version, kind_name, other.flat, (other.schema)())
    });
    [version(kind.api_version(), kind.name(), false, hub)].into_iter().chain(others).collect()
}

pub(super) fn storage_version(kind: &Kind) -> &str {
    let version = crate::backend::versions::storage(kind);
    version.rsplit('/').next().unwrap_or(version)
}

pub(super) fn scope(kind: &Kind) -> &'static str {
    if kind.is_namespaced() { "Namespaced" } else { "Cluster" }
}

/// Changes a schema and those of its fields and items, the innermost first.
fn rewrite(schema: &mut Value, change: fn(&mut Map<String, Value>)) {
    let Value::Object(schema) = schema else { return };
    for (keyword, inner) in schema.iter_mut() {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(|field| rewrite(field, change)),
            ("items" | "additionalProperties", inner) => rewrite(inner, change),
            _ => {}
        }
    }
    change(schema);
}

fn set_field(schema: &mut Value, name: &str, field: Value) {
    let fields = schema.as_object_mut().map(|schema| schema.entry("properties").or_insert_with(|| json!({})));
    if let Some(Value::Object(fields)) = fields {
        fields.insert(name.to_owned(), field);
    }
}

/// As a CustomResourceDefinition holds it.
pub(super) fn for_kubernetes(version: &Version) -> Value {
    let mut schema = version.schema.clone();
    rewrite(&mut schema, |schema| schema.retain(|keyword, _| !keyword.starts_with("x-trimtab-")));
    for (name, json_type) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
        set_field(&mut schema, name, json!({"type": json_type}));
    }
    schema
}

/// As a JSON Schema with which an editor completes and checks a manifest.
pub(super) fn for_editors(kind: &Kind, version: &Version) -> Value {
    let mut schema = version.schema.clone();
    rewrite(&mut schema, to_json_schema);
    set_field(&mut schema, "apiVersion", json!({"const": version.api_version()}));
    set_field(&mut schema, "kind", json!({"const": version.kind_name}));
    if !version.flat {
        let (text, texts) = (json!({"type": "string"}), json!({"additionalProperties": {"type": "string"}}));
        let fields = json!({"name": text, "namespace": text, "labels": texts, "annotations": texts});
        set_field(&mut schema, "metadata", json!({"type": "object", "properties": fields}));
    }
    if let Value::Object(root) = &mut schema {
        root.insert("$schema".into(), "http://json-schema.org/draft-07/schema#".into());
        root.insert("title".into(), format!("{} {}", version.kind_name, version.api_version()).into());
        root.insert(IDENTITY.into(), json!({"plural": kind.plural(), "scope": scope(kind)}));
    }
    schema
}

fn to_json_schema(schema: &mut Map<String, Value>) {
    if schema.remove("x-kubernetes-int-or-string").is_some() {
        schema.insert("type".into(), json!(["integer", "string"]));
    }
    if schema.remove("nullable") == Some(true.into()) {
        match schema.get_mut("type") {
            Some(Value::Array(types)) => types.push("null".into()),
            Some(one) => *one = json!([one, "null"]),
            None => {}
        }
    }
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if schema.remove(exclusive) == Some(true.into())
            && let Some(limit) = schema.remove(bound)
        {
            schema.insert(exclusive.into(), limit);
        }
    }
    if schema.remove(KEEPS_UNKNOWN).is_none() && schema.contains_key("properties") {
        schema.entry("additionalProperties").or_insert(false.into());
    }
}
