//! Whether a schema is structural: it gives every field one type, and its alternatives only add
//! rules.

use std::collections::BTreeSet;

use serde_json::Value;
use trimtab_core::resource::Violations;
use trimtab_fields as fields;
use trimtab_fields::Budget;

use super::{items, one_of, text};

const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];
const UNSUPPORTED: [&str; 7] = [
    "$ref",
    "$schema",
    "additionalItems",
    "definitions",
    "dependencies",
    "id",
    "patternProperties",
];
/// What only the structure may say.
const STRUCTURE: [&str; 7] = [
    "additionalProperties",
    "default",
    "nullable",
    "type",
    "x-kubernetes-list-type",
    "x-kubernetes-preserve-unknown-fields",
    "x-kubernetes-validations",
];

/// The budget is for checking defaults.
pub(super) fn check_root(
    schema: &Value,
    at: &str,
    budget: &mut Budget,
    violations: &mut Violations,
) {
    if schema.is_null() {
        return violations.required(at, "every version needs a schema");
    }
    if schema.get("type").is_some_and(|root| root != "object") {
        violations.invalid(format!("{at}.type"), "must be object at the root");
    }
    let metadata = schema["properties"]["metadata"]["properties"]
        .as_object()
        .into_iter()
        .flatten();
    for (name, _) in metadata.filter(|(name, _)| !["name", "generateName"].contains(&name.as_str()))
    {
        violations.forbidden(
            format!("{at}.properties[metadata].properties[{name}]"),
            "only name and generateName may have rules",
        );
    }
    check(schema, at, budget, violations);
}

fn check(schema: &Value, at: &str, budget: &mut Budget, violations: &mut Violations) {
    let is_int_or_string = schema["x-kubernetes-int-or-string"] == true;
    match schema.get("type") {
        Some(name) => one_of(name, &format!("{at}.type"), &TYPES, violations),
        None if is_int_or_string || schema["x-kubernetes-preserve-unknown-fields"] == true => {}
        None => violations.required(
            format!("{at}.type"),
            "must be set, unless x-kubernetes-preserve-unknown-fields is",
        ),
    }
    check_keywords(schema, at, violations);
    if schema["type"] == "array" {
        check_list(schema, at, violations);
    }
    if schema.get("properties").is_some()
        && schema
            .get("additionalProperties")
            .is_some_and(|rest| *rest != true)
    {
        violations.forbidden(
            format!("{at}.additionalProperties"),
            "may not stand beside properties",
        );
    }
    for (at, inner) in children(schema, at) {
        check(inner, &at, budget, violations);
    }
    if !is_int_or_string {
        alternatives(schema, at).for_each(|(at, inner)| check_alternative(inner, &at, violations));
    }
    if let Some(fault) = schema
        .get("default")
        .and_then(|default| fields::fault_of_value(schema, default, budget))
    {
        violations.invalid(format!("{at}.default"), fault);
    }
}

fn check_keywords(schema: &Value, at: &str, violations: &mut Violations) {
    for keyword in UNSUPPORTED
        .iter()
        .filter(|keyword| schema.get(keyword).is_some())
    {
        violations.forbidden(
            format!("{at}.{keyword}"),
            format!("{keyword} is not supported"),
        );
    }
    if schema["uniqueItems"] == true {
        violations.forbidden(
            format!("{at}.uniqueItems"),
            "may not be true; use x-kubernetes-list-type: set",
        );
    }
}

fn check_list(schema: &Value, at: &str, violations: &mut Violations) {
    let (item, keys) = (
        &schema["items"],
        items(&schema["x-kubernetes-list-map-keys"]),
    );
    if !item.is_object() {
        violations.required(format!("{at}.items"), "must be one schema");
    }
    if let Some(list_type) = schema.get("x-kubernetes-list-type") {
        one_of(
            list_type,
            &format!("{at}.x-kubernetes-list-type"),
            &["atomic", "map", "set"],
            violations,
        );
    }
    let at = format!("{at}.x-kubernetes-list-map-keys");
    if keys.is_empty() == (schema["x-kubernetes-list-type"] == "map") {
        violations.invalid(
            &at,
            "must be set if, and only if, x-kubernetes-list-type is map",
        );
    }
    let required: BTreeSet<_> = items(&item["required"]).iter().map(text).collect();
    for key in keys {
        let field = &item["properties"][text(key)];
        let is_sure = required.contains(text(key)) || field.get("default").is_some();
        if !is_sure || field.is_null() || field["type"] == "object" || field["type"] == "array" {
            violations.invalid(
                &at,
                format!(
                    "{key}: must be a scalar field of the items that is required or has a default"
                ),
            );
        }
    }
}

fn check_alternative(schema: &Value, at: &str, violations: &mut Violations) {
    check_keywords(schema, at, violations);
    for keyword in STRUCTURE
        .iter()
        .filter(|keyword| schema.get(keyword).is_some_and(|value| *value != false))
    {
        violations.forbidden(
            format!("{at}.{keyword}"),
            "may stand only outside allOf, anyOf, oneOf and not",
        );
    }
    for (at, inner) in children(schema, at).chain(alternatives(schema, at)) {
        check_alternative(inner, &at, violations);
    }
}

pub(super) fn children<'a>(
    schema: &'a Value,
    at: &str,
) -> impl Iterator<Item = (String, &'a Value)> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let others = ["items", "additionalProperties"]
        .into_iter()
        .filter(|keyword| schema[keyword].is_object());
    let others = others.map(move |keyword| (format!("{at}.{keyword}"), &schema[keyword]));
    // The path is copied for each part below, so a long name is cut.
    properties
        .map(move |(name, inner)| (format!("{at}.properties[{name:.256}]"), inner))
        .chain(others)
}

pub(super) fn alternatives<'a>(
    schema: &'a Value,
    at: &str,
) -> impl Iterator<Item = (String, &'a Value)> {
    let listed = ["allOf", "anyOf", "oneOf"]
        .into_iter()
        .flat_map(move |keyword| {
            items(&schema[keyword])
                .iter()
                .enumerate()
                .map(move |(index, inner)| (format!("{at}.{keyword}[{index}]"), inner))
        });
    listed.chain(schema.get("not").map(|inner| (format!("{at}.not"), inner)))
}
