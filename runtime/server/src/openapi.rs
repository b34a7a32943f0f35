//! OpenAPI v3, which kubectl reads to explain fields, to build patches and to leave validation to
//! the server.

use bytes::Bytes;
use serde_json::{Map, Value, json};
use trimtab_core::backend::ApiResult;
use trimtab_fields::openapi::{add_schemas, add_v1_type};
use trimtab_http::{JSON, Response, answer};

use super::catalog::{ApiResource, Catalog, GroupVersion, path_of, split};
use super::decode::{APPLY_PATCH, JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH};
use super::discovery::git_version;
use super::status::json_answer;

const WRITE_OPTIONS: &[(&str, &str)] = &[
    ("dryRun", "string"),
    ("fieldManager", "string"),
    ("fieldValidation", "string"),
];
const DELETE_OPTIONS: &[(&str, &str)] = &[
    ("dryRun", "string"),
    ("gracePeriodSeconds", "integer"),
    ("propagationPolicy", "string"),
];
const SELECTORS: &[(&str, &str)] = &[("labelSelector", "string"), ("fieldSelector", "string")];
const LIST_OPTIONS: &[(&str, &str)] = &[
    ("limit", "integer"),
    ("continue", "string"),
    ("resourceVersion", "string"),
    ("resourceVersionMatch", "string"),
    ("watch", "boolean"),
    ("allowWatchBookmarks", "boolean"),
    ("sendInitialEvents", "boolean"),
    ("timeoutSeconds", "integer"),
];

pub(super) fn index(catalog: &Catalog) -> Response {
    let entry = |path: String| {
        (
            path.clone(),
            json!({ "serverRelativeURL": format!("/openapi/v3/{path}") }),
        )
    };
    let paths: Map<_, _> = catalog
        .listed()
        .map(|(api_version, _)| entry(path_of(api_version)))
        .collect();
    json_answer(200, &json!({ "paths": paths }))
}

pub(super) fn document(api_version: &str, entry: &GroupVersion) -> ApiResult<Response> {
    Ok(answer(
        200,
        JSON,
        entry
            .openapi
            .get_or_init(|| build(api_version, entry))
            .clone()?,
    ))
}

fn build(api_version: &str, entry: &GroupVersion) -> ApiResult<Bytes> {
    let (mut paths, mut schemas) = (Map::new(), Map::new());
    for served in entry.objects() {
        let name = add_schemas(&served.kind, api_version, &mut schemas)?;
        let list_metadata =
            add_v1_type("meta.ListMeta", &mut schemas).map_or(json!({}), |name| reference(&name));
        let list = json!({
            "type": "object",
            "properties": {
                "apiVersion": { "type": "string" },
                "kind": { "type": "string" },
                "metadata": list_metadata,
                "items": { "type": "array", "items": reference(&name) },
            },
        });
        schemas.entry(format!("{name}List")).or_insert(list);
        let scale = served
            .kind
            .spec()
            .scale
            .as_ref()
            .and_then(|_| add_v1_type("autoscaling.Scale", &mut schemas));
        add_paths(&mut paths, served, &name, scale.as_deref());
    }
    let info = json!({ "title": "trimtab", "version": git_version() });
    let mut document = json!({ "openapi": "3.0.0", "info": info, "components": {} });
    (document["paths"], document["components"]["schemas"]) = (paths.into(), schemas.into());
    Ok(document.to_string().into())
}

fn reference(schema: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{schema}") })
}

fn add_paths(
    paths: &mut Map<String, Value>,
    served: &ApiResource,
    schema: &str,
    scale: Option<&str>,
) {
    let (root, plural) = (path_of(&served.api_version), served.kind.plural());
    let (group, version) = split(&served.api_version);
    let own = json!({ "group": group, "version": version, "kind": served.name });
    let mut add = |path: &str, verb: &str, identity: &Value, schema: &str| {
        let Some((method, mut operation)) = operation(verb, schema, served.kind.spec().builtin)
        else {
            return;
        };
        operation["x-kubernetes-group-version-kind"] = identity.clone();
        paths
            .entry(path)
            .or_insert_with(|| json!({ "parameters": path_parameters(path) }))[method] = operation;
    };
    let mut collection = format!("/{root}/{plural}");
    if served.kind.is_namespaced() {
        add(&collection, "list", &own, schema);
        collection = format!("/{root}/namespaces/{{namespace}}/{plural}");
    }
    let object = format!("{collection}/{{name}}");
    for verb in served.verbs() {
        add(
            if ["list", "create", "deletecollection"].contains(verb) {
                &collection
            } else {
                &object
            },
            verb,
            &own,
            schema,
        );
    }
    let of_scale = json!({ "group": "autoscaling", "version": "v1", "kind": "Scale" });
    for (name, verbs) in served.subresources() {
        let (identity, schema) = match (name, scale) {
            ("status", _) => (&own, schema),
            ("scale", Some(scale)) => (&of_scale, scale),
            _ => continue,
        };
        verbs
            .iter()
            .for_each(|verb| add(&format!("{object}/{name}"), verb, identity, schema));
    }
}

fn path_parameters(path: &str) -> Vec<Value> {
    let names = path
        .split('/')
        .filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    names.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } })).collect()
}

/// The method and the operation of a verb. A watch is a list with a parameter.
fn operation(verb: &str, schema: &str, builtin: bool) -> Option<(&'static str, Value)> {
    let (object, list) = (reference(schema), reference(&format!("{schema}List")));
    let (method, action, options, result) = match verb {
        "get" => ("get", "get", Vec::new(), &object),
        "list" => ("get", "list", [SELECTORS, LIST_OPTIONS].concat(), &list),
        "create" => ("post", "post", WRITE_OPTIONS.to_vec(), &object),
        "update" => ("put", "put", WRITE_OPTIONS.to_vec(), &object),
        "patch" => (
            "patch",
            "patch",
            [WRITE_OPTIONS, &[("force", "boolean")]].concat(),
            &object,
        ),
        "delete" => (
            "delete",
            "delete",
            DELETE_OPTIONS.to_vec(),
            &json!({ "type": "object" }),
        ),
        "deletecollection" => (
            "delete",
            "deletecollection",
            [SELECTORS, DELETE_OPTIONS].concat(),
            &list,
        ),
        _ => return None,
    };
    let parameter =
        |(name, data_type)| json!({ "name": name, "in": "query", "schema": { "type": data_type } });
    let code = if verb == "create" { "201" } else { "200" };
    let mut operation = json!({
        "x-kubernetes-action": action,
        "parameters": options.into_iter().map(parameter).collect::<Value>(),
        "responses": { code: { "description": "OK", "content": { JSON: { "schema": result } } } },
    });
    let patches = [MERGE_PATCH, JSON_PATCH, APPLY_PATCH]
        .into_iter()
        .chain(builtin.then_some(STRATEGIC_PATCH));
    let content = match verb {
        "create" | "update" => json!({ JSON: { "schema": object } }),
        "patch" => patches
            .map(|media_type| (media_type, json!({ "schema": {} })))
            .collect(),
        _ => return Some((method, operation)),
    };
    operation["requestBody"] = json!({ "required": true, "content": content });
    Some((method, operation))
}
