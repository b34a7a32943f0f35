//! `x-kubernetes-list-type`, and the keys of a list of type `map`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::faults::below;
use super::schema::has;
use super::{Faults, items, text};

const TYPE: &str = "x-kubernetes-list-type";
const KEYS: &str = "x-kubernetes-list-map-keys";

pub(super) fn check(schema: &Value, at: &str, faults: &mut Faults) {
    let (list_type, item) = (&schema[TYPE], &schema["items"]);
    if has(schema, KEYS) && list_type != "map" {
        faults.wrong(
            &below(at, TYPE),
            list_type,
            format_args!("must be map if {KEYS} is non-empty"),
        );
    }
    if list_type.is_null() {
        return;
    }
    if schema["type"] != "array" {
        faults.wrong(
            &below(at, "type"),
            &schema["type"],
            format_args!("must be array if {TYPE} is specified"),
        );
    } else if list_type == "set" {
        check_item_of_set(item, at, faults);
    }
    faults.supported(&below(at, TYPE), list_type, &["atomic", "set", "map"]);
    if list_type == "map" {
        check_map(schema, at, faults);
    }
    if matches!(text(list_type), "map" | "set") && item["nullable"] == true {
        let why = format_args!("cannot be nullable when {TYPE} is {}", text(list_type));
        faults.forbidden(&below(at, "items.nullable"), why);
    }
}

fn check_item_of_set(item: &Value, at: &str, faults: &mut Faults) {
    let keyword = match text(&item["type"]) {
        "array" if has(item, TYPE) => TYPE,
        "object" => "x-kubernetes-map-type",
        _ => return,
    };
    if item[keyword] != "atomic" {
        let why = format_args!("must be atomic as item of a list with {TYPE}=set");
        faults.invalid(
            &below(at, format_args!("items.{keyword}")),
            &item[keyword],
            why,
        );
    }
}

fn check_map(schema: &Value, at: &str, faults: &mut Faults) {
    let (keys, item) = (&schema[KEYS], &schema["items"]);
    if !has(schema, KEYS) {
        faults.required(
            &below(at, KEYS),
            format_args!("must not be empty if {TYPE} is map"),
        );
    }
    match item {
        Value::Null => faults.required(
            &below(at, "items"),
            format_args!("must have a schema if {TYPE} is map"),
        ),
        Value::Object(_) if item["type"] == "object" => check_keys(keys, item, at, faults),
        Value::Object(_) => {
            let why = format_args!("must be object if parent array's {TYPE} is map");
            faults.invalid(&below(at, "items.type"), &text(&item["type"]).into(), why);
        }
        _ => faults.invalid(
            &below(at, "items"),
            item,
            format_args!("must only have a single schema if {TYPE} is map"),
        ),
    }
}

fn check_keys(keys: &Value, item: &Value, at: &str, faults: &mut Faults) {
    let required: BTreeSet<_> = items(&item["required"]).iter().map(text).collect();
    let names: BTreeSet<_> = items(keys).iter().map(text).collect();
    if names
        .iter()
        .any(|name| item["properties"].get(name).is_none())
    {
        faults.invalid(
            &below(at, KEYS),
            keys,
            "entries must all be names of item properties",
        );
    }
    if names.len() < items(keys).len() {
        faults.invalid(&below(at, KEYS), keys, "must not contain duplicate entries");
    }
    for (name, field) in names
        .into_iter()
        .filter_map(|name| Some((name, item["properties"].get(name)?)))
    {
        let at = |keyword| below(at, format_args!("items.properties[{name}].{keyword}"));
        if matches!(text(&field["type"]), "array" | "object") {
            let why = format_args!("must be a scalar type if parent array's {TYPE} is map");
            faults.invalid(&at("type"), &item["type"], why);
        }
        if !required.contains(name) && !has(field, "default") {
            let why = format_args!(
                "this property is in {KEYS}, so it must have a default or be a required property"
            );
            faults.required(&at("default"), why);
        }
        if field["nullable"] == true {
            faults.forbidden(
                &at("nullable"),
                format_args!("this property is in {KEYS}, so it cannot be nullable"),
            );
        }
    }
}
