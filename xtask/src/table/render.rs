//! Turns schemas and Go's facts into the lines that `runtime/core/src/v1_table.rs` reads.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::Value;

use super::{Result, go, text};

type Schemas = BTreeMap<String, Value>;

const LEGEND: &str = "\
# package SHORT-NAME OPENAPI-PREFIX
# type NAME [atomic] [kind=API-VERSION]
#   FIELD TYPE PROTOBUF-NUMBERS [FACT]...
# A zero is left out of JSON unless the field is `optional` (a zero is kept) or `always` (a zero is written).
";

pub fn table(version: &str, schemas: &Schemas, executable: &go::Executable) -> Result<String> {
    let mut out = format!(
        "# The fields of Kubernetes {version}. Written by `cargo xtask table`; do not edit.\n{LEGEND}"
    );
    let structs = executable.structs();
    let mut last_package = "";
    for (name, schema) in schemas
        .iter()
        .filter(|(name, _)| scalar(name).is_none() && !is_list(name, schemas))
    {
        let (package, _) = name.rsplit_once('.').unwrap_or_default();
        if package != std::mem::replace(&mut last_package, package) {
            writeln!(out, "package {} {package}", short_package(package))?;
        }
        let facts = structs.get(name).and_then(|at| executable.fields(*at));
        let facts = facts
            .ok_or_else(|| format!("the executable has no type {name}: is it the server's own?"))?;
        writeln!(out, "{}", type_line(name, schema))?;
        for (field, property) in schema["properties"].as_object().into_iter().flatten() {
            let go = facts
                .get(field)
                .ok_or_else(|| format!("the executable has no field {name}.{field}"))?;
            let required = schema["required"]
                .as_array()
                .is_some_and(|names| names.iter().any(|name| name == field));
            writeln!(
                out,
                "  {field} {}",
                field_words(property, go, required, schemas).join(" ")
            )?;
        }
    }
    Ok(out)
}

/// Such as PodList: all have the same fields.
fn is_list(name: &str, schemas: &Schemas) -> bool {
    name.strip_suffix("List")
        .is_some_and(|item| schemas.contains_key(item))
}

/// The structs that JSON does not write as their fields.
fn scalar(name: &str) -> Option<&'static str> {
    Some(match name.rsplit('.').next()? {
        "Quantity" => "Quantity",
        "IntOrString" => "IntOrString",
        "Time" => "Time",
        "MicroTime" => "MicroTime",
        "FieldsV1" | "RawExtension" | "JSON" | "Patch" => "json",
        "JSONSchemaPropsOrArray" | "JSONSchemaPropsOrStringArray" => "SchemaOrList",
        "JSONSchemaPropsOrBool" => "SchemaOrBool",
        _ => return None,
    })
}

fn short_package(package: &str) -> String {
    let mut parts = package.rsplit('.');
    match (
        parts.next().unwrap_or_default(),
        parts.next().unwrap_or_default(),
    ) {
        ("v1", group) => group.to_owned(),
        (version, group) => format!("{group}-{version}"),
    }
}

fn short_name(name: &str) -> String {
    let (package, name) = name.rsplit_once('.').unwrap_or_default();
    format!("{}.{name}", short_package(package))
}

fn type_line(name: &str, schema: &Value) -> String {
    let mut line = format!("type {}", short_name(name));
    if schema["x-kubernetes-map-type"] == "atomic" {
        line += " atomic";
    }
    if let Some([kind]) = schema["x-kubernetes-group-version-kind"]
        .as_array()
        .map(Vec::as_slice)
    {
        let api_version = format!("{}/{}", text(&kind["group"]), text(&kind["version"]));
        line += &format!(" kind={}", api_version.trim_start_matches('/'));
    }
    line
}

fn reference(property: &Value) -> Option<&str> {
    property["$ref"]
        .as_str()
        .or(property["allOf"][0]["$ref"].as_str())?
        .rsplit('/')
        .next()
}

fn type_word(property: &Value) -> String {
    if let Some(name) = reference(property) {
        return scalar(name).map_or_else(|| short_name(name), str::to_owned);
    }
    match (text(&property["type"]), text(&property["format"])) {
        ("array", _) => format!("[]{}", type_word(&property["items"])),
        ("object", _) => format!("{{}}{}", type_word(&property["additionalProperties"])),
        ("string", "byte") => "bytes".to_owned(),
        ("integer", format) => format.to_owned(),
        (plain, _) => plain.to_owned(),
    }
}

fn field_words(property: &Value, go: &go::Field, required: bool, schemas: &Schemas) -> Vec<String> {
    let numbers = go
        .numbers
        .iter()
        .map(u32::to_string)
        .collect::<Vec<_>>()
        .join(".");
    let mut words = vec![
        type_word(property),
        if numbers.is_empty() {
            "-".to_owned()
        } else {
            numbers
        },
    ];
    let is_collection = property
        .get("items")
        .or(property.get("additionalProperties"))
        .is_some();
    let strategies: Vec<_> = text(&property["x-kubernetes-patch-strategy"])
        .split(',')
        .collect();
    let flags = [
        ("optional", go.pointer),
        (
            "always",
            !go.pointer && !is_collection && (go.is_struct || !go.omit_empty),
        ),
        ("required", required),
        ("atomic", property["x-kubernetes-map-type"] == "atomic"),
        ("granular", property["x-kubernetes-map-type"] == "granular"),
        ("set", property["x-kubernetes-list-type"] == "set"),
        ("replace", strategies.contains(&"replace")),
        ("retain-keys", strategies.contains(&"retainKeys")),
    ];
    words.extend(
        flags
            .iter()
            .filter(|(_, holds)| *holds)
            .map(|(flag, _)| (*flag).to_owned()),
    );
    if let Some(keys) = property["x-kubernetes-list-map-keys"].as_array() {
        let item = reference(&property["items"]).and_then(|name| schemas.get(name));
        let with_default =
            |key: &str| match item.and_then(|item| item["properties"][key].get("default")) {
                Some(default) => format!("{key}:{default}"),
                None => key.to_owned(),
            };
        words.push(format!(
            "keys={}",
            keys.iter()
                .map(text)
                .map(with_default)
                .collect::<Vec<_>>()
                .join(",")
        ));
    }
    match property["x-kubernetes-patch-merge-key"].as_str() {
        _ if !strategies.contains(&"merge") => {}
        Some(key) => words.push(format!("merge={key}")),
        None => words.push("merge".to_owned()),
    }
    words
}
