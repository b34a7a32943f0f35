//! JSON Schemas with which an editor completes and checks a manifest.

use serde_json::{Map, Value, json};
use trimtab_core::resource::Kind;
use trimtab_core::resource::schema::V1_TYPE;
use trimtab_fields::openapi::add_v1_type;

use super::NOTICE;
use super::schema::{KEEPS_UNKNOWN, Version, rewrite, scope, set_field};

/// Where an editor's schema records what, besides fields, must not change.
pub(super) const IDENTITY: &str = "x-trimtab-resource";
/// The file, beside the schemas, with the types of Kubernetes that they refer to.
pub(super) const SHARED: &str = "kubernetes.json";
const DIALECT: &str = "http://json-schema.org/draft-07/schema#";

/// Makes schemas, and gathers the types that they share.
#[derive(Default)]
pub(super) struct Schemas {
    shared: Map<String, Value>,
}

impl Schemas {
    pub(super) fn of(&mut self, kind: &Kind, version: &Version) -> String {
        let mut schema = version.schema.clone();
        set_field(
            &mut schema,
            "apiVersion",
            json!({"const": version.api_version()}),
        );
        set_field(&mut schema, "kind", json!({"const": version.kind_name}));
        if !version.flat {
            set_field(
                &mut schema,
                "metadata",
                json!({"type": "object", V1_TYPE: "meta.ObjectMeta"}),
            );
        }
        rewrite(&mut schema, &mut |schema| {
            to_json_schema(schema);
            self.link(schema);
        });
        if let Value::Object(root) = &mut schema {
            root.insert("$comment".into(), NOTICE.into());
            root.insert("$schema".into(), DIALECT.into());
            root.insert(
                "title".into(),
                format!("{} {}", version.kind_name, version.api_version()).into(),
            );
            root.insert(
                IDENTITY.into(),
                json!({"plural": kind.plural(), "scope": scope(kind)}),
            );
        }
        format!("{schema:#}\n")
    }

    fn link(&mut self, schema: &mut Map<String, Value>) {
        if let Some(name) = schema
            .remove(V1_TYPE)
            .and_then(|name| add_v1_type(name.as_str()?, &mut self.shared))
        {
            schema.insert(
                "allOf".into(),
                json!([{"$ref": format!("{SHARED}#/definitions/{name}")}]),
            );
        }
    }

    /// The content of [`SHARED`], with a line for each type.
    pub(super) fn shared(self) -> String {
        let lines = self.shared.into_iter().map(|(name, mut schema)| {
            rewrite(&mut schema, &mut to_json_schema);
            format!("    {}: {schema}", json!(name))
                .replace("#/components/schemas/", "#/definitions/")
        });
        let head = format!("  \"$comment\": \"{NOTICE}\",\n  \"$schema\": \"{DIALECT}\",");
        format!(
            "{{\n{head}\n  \"definitions\": {{\n{}\n  }}\n}}\n",
            lines.collect::<Vec<_>>().join(",\n")
        )
    }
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
    for (exclusive, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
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
