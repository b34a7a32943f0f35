//! The schemas of an OpenAPI v3 document. kubectl explains fields and computes strategic merge
//! patches from them.

use serde_json::{Map, Value, json};
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::Kind;
use trimtab_core::resource::schema::V1_TYPE;

use super::Source;
use super::node::{Field, Form, Identity, List, Scalar, Strategy};
use super::table::{self, V1Type};

type Schemas = Map<String, Value>;

/// Adds a kind's schema and all that it refers to, and returns its name.
pub fn add_schemas(kind: &Kind, api_version: &str, schemas: &mut Schemas) -> ApiResult<String> {
    let mut schema = match Source::of(kind, api_version)? {
        Source::Table(v1) => return Ok(add_type(v1, schemas)),
        Source::Schema(schema) => schema,
    };
    link_v1_types(&mut schema, schemas);
    let properties = json!({
        "apiVersion": { "type": "string" },
        "kind": { "type": "string" },
        "metadata": describe(&table::form("meta.ObjectMeta").unwrap_or_default(), schemas),
    });
    let identity = group_version_kind(api_version, kind.name());
    super::merge_patch(&mut schema, &json!({ "properties": { "metadata": null } }));
    super::merge_patch(
        &mut schema,
        &json!({ "properties": properties, "x-kubernetes-group-version-kind": identity }),
    );
    let (group, version) = api_version
        .rsplit_once('/')
        .unwrap_or(("core", api_version));
    let name = group
        .rsplit('.')
        .chain([version, kind.name()])
        .collect::<Vec<_>>()
        .join(".");
    schemas.insert(name.clone(), schema);
    Ok(name)
}

/// Adds a type of the table, such as `meta.Status`, and returns its name.
pub fn add_v1_type(name: &str, schemas: &mut Schemas) -> Option<String> {
    Some(add_type(table::named(name)?, schemas))
}

fn link_v1_types(schema: &mut Value, schemas: &mut Schemas) {
    if let Some(form) = schema[V1_TYPE].as_str().and_then(table::form) {
        let mut linked = describe(&form, schemas);
        super::merge_patch(
            &mut linked,
            &json!({ "description": schema["description"] }),
        );
        *schema = linked;
    } else if let Value::Object(map) = schema {
        map.values_mut()
            .for_each(|inner| link_v1_types(inner, schemas));
    }
}

fn group_version_kind(api_version: &str, kind: &str) -> Value {
    let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
    json!([{ "group": group, "version": version, "kind": kind }])
}

fn add_type(v1: &V1Type, schemas: &mut Schemas) -> String {
    let name = format!("{}.{}", v1.package, v1.short_name());
    if !schemas.contains_key(&name) {
        // A type may refer to itself.
        schemas.insert(name.clone(), Value::Null);
        let (object, fields) = (v1.object(), v1.object().fields().iter());
        let required: Vec<_> = fields
            .clone()
            .filter(|field| field.required)
            .map(|field| &field.name)
            .collect();
        let properties: Schemas = fields
            .map(|field| (field.name.clone(), property(field, schemas)))
            .collect();
        let mut schema = json!({ "type": "object" });
        schema["properties"] = properties.into();
        let facts = json!({
            "required": (!required.is_empty()).then_some(required),
            "x-kubernetes-map-type": object.atomic.then_some("atomic"),
            "x-kubernetes-group-version-kind": v1.api_version.map(|version| group_version_kind(version, v1.short_name())),
        });
        super::merge_patch(&mut schema, &facts);
        schemas.insert(name.clone(), schema);
    }
    name
}

fn property(field: &Field, schemas: &mut Schemas) -> Value {
    let strategy = field.node.list().map(|list| &list.strategy);
    let merges = matches!(strategy, Some(Strategy::Union | Strategy::MergeBy(_)));
    let strategies = [
        ("merge", merges),
        ("replace", field.replaced),
        ("retainKeys", field.retains_keys),
    ];
    let strategies: Vec<_> = strategies
        .into_iter()
        .filter_map(|(name, holds)| holds.then_some(name))
        .collect();
    let mut schema = describe(&field.node.form, schemas);
    let facts = json!({
        "x-kubernetes-patch-strategy": (!strategies.is_empty()).then(|| strategies.join(",")),
        "x-kubernetes-patch-merge-key": if let Some(Strategy::MergeBy(key)) = strategy { Some(key) } else { None },
        "x-kubernetes-map-type": field.node.atomic.map(|atomic| if atomic { "atomic" } else { "granular" }),
    });
    super::merge_patch(&mut schema, &facts);
    schema
}

fn describe(form: &Form, schemas: &mut Schemas) -> Value {
    match form {
        Form::Any | Form::Opaque(_) => json!({ "x-kubernetes-preserve-unknown-fields": true }),
        Form::Scalar(scalar) => describe_scalar(*scalar),
        Form::List(list) => describe_list(list, schemas),
        Form::Object(map) => {
            json!({ "type": "object", "additionalProperties": map.rest.as_ref().map(|rest| describe(&rest.form, schemas)) })
        }
        Form::V1(v1) => {
            json!({ "allOf": [{ "$ref": format!("#/components/schemas/{}", add_type(v1, schemas)) }] })
        }
    }
}

fn describe_list(list: &List, schemas: &mut Schemas) -> Value {
    let mut schema = json!({ "type": "array", "items": describe(&list.item.form, schemas) });
    schema["x-kubernetes-list-type"] = match &list.identity {
        Identity::Atomic => "atomic".into(),
        Identity::Value => "set".into(),
        Identity::Keys(keys) => {
            schema["x-kubernetes-list-map-keys"] =
                keys.iter().map(|key| key.name.as_str()).collect();
            "map".into()
        }
    };
    schema
}

fn describe_scalar(scalar: Scalar) -> Value {
    match scalar {
        Scalar::String => json!({ "type": "string" }),
        Scalar::Boolean => json!({ "type": "boolean" }),
        Scalar::Int32 => json!({ "type": "integer", "format": "int32" }),
        Scalar::Int64 | Scalar::Integer => json!({ "type": "integer", "format": "int64" }),
        Scalar::Number => json!({ "type": "number", "format": "double" }),
        Scalar::Bytes => json!({ "type": "string", "format": "byte" }),
        Scalar::Quantity => json!({ "oneOf": [{ "type": "string" }, { "type": "number" }] }),
        Scalar::IntOrString => {
            json!({ "format": "int-or-string", "oneOf": [{ "type": "integer" }, { "type": "string" }] })
        }
        Scalar::Time | Scalar::MicroTime => json!({ "type": "string", "format": "date-time" }),
    }
}
