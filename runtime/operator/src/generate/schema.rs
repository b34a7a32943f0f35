//! The versions of a kind with their schemas, and the form that Kubernetes wants them in.

use serde_json::{Map, Value, json};
use trimtab_core::resource::Kind;
use trimtab_core::{Error, Result};

pub(super) const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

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
        if self.group.is_empty() {
            self.name.clone()
        } else {
            format!("{}/{}", self.group, self.name)
        }
    }

    /// The schema of a field, by a dotted path that may hold indexes and filters.
    pub(super) fn field(&self, path: &str) -> Option<&Value> {
        let path = path.split('[').next().unwrap_or_default();
        let mut steps = path.split('.').filter(|step| !step.is_empty());
        steps.try_fold(&self.schema, |schema, step| {
            schema.get("properties")?.get(step)
        })
    }
}

/// The hub's version first.
pub(super) fn versions(kind: &Kind) -> Result<Vec<Version>> {
    let version =
        |api_version: &str, kind_name: &str, flat, schema: std::result::Result<Value, String>| {
            let (group, name) = api_version.split_once('/').unwrap_or(("", api_version));
            let schema = schema.map_err(|why| {
                Error::new(format!(
                    "{} {api_version} has no schema: {why}",
                    kind.name()
                ))
            })?;
            Ok(Version {
                group: group.into(),
                name: name.into(),
                kind_name: kind_name.into(),
                flat,
                schema,
            })
        };
    let spec = kind.spec();
    let hub = spec.schema.as_ref().map_or_else(
        || Ok(json!({"type": "object", KEEPS_UNKNOWN: true})),
        |make| make(),
    );
    let others = spec.versions.iter().map(|other| {
        let kind_name = other.kind_names.first().unwrap_or(&spec.name);
        version(&other.api_version, kind_name, other.flat, (other.schema)())
    });
    [version(kind.api_version(), kind.name(), false, hub)]
        .into_iter()
        .chain(others)
        .collect()
}

pub(super) fn storage_version(kind: &Kind) -> &str {
    let version = trimtab_core::backend::versions::storage(kind);
    version.rsplit('/').next().unwrap_or(version)
}

pub(super) fn scope(kind: &Kind) -> &'static str {
    if kind.is_namespaced() {
        "Namespaced"
    } else {
        "Cluster"
    }
}

/// Changes a schema and those of its fields and items, the innermost first.
pub(super) fn rewrite(schema: &mut Value, change: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(schema) = schema else {
        return;
    };
    for (keyword, inner) in schema.iter_mut() {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => {
                fields.values_mut().for_each(|field| rewrite(field, change))
            }
            ("items" | "additionalProperties", inner) => rewrite(inner, change),
            _ => {}
        }
    }
    change(schema);
}

pub(super) fn set_field(schema: &mut Value, name: &str, field: Value) {
    let fields = schema
        .as_object_mut()
        .map(|schema| schema.entry("properties").or_insert_with(|| json!({})));
    if let Some(Value::Object(fields)) = fields {
        fields.insert(name.to_owned(), field);
    }
}

/// As a CustomResourceDefinition holds it.
pub(super) fn for_kubernetes(version: &Version) -> Value {
    let mut schema = version.schema.clone();
    rewrite(&mut schema, &mut |schema| {
        schema.retain(|keyword, _| !keyword.starts_with("x-trimtab-"))
    });
    for (name, json_type) in [
        ("apiVersion", "string"),
        ("kind", "string"),
        ("metadata", "object"),
    ] {
        if schema["properties"][name].is_null() {
            set_field(&mut schema, name, json!({"type": json_type}));
        }
    }
    schema
}
