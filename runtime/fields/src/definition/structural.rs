//! Whether a schema is structural: it gives every field one type, and its alternatives only add
//! rules.

use serde_json::{Value, json};
use trimtab_core::resource::ViolationKind;

use super::faults::below;
use super::schema::{alternatives, has, inner, properties};
use super::{Faults, is_set, text};
use crate::pattern::check_pattern;
use crate::wording::shown;

const EMBEDDED: &str = "x-kubernetes-embedded-resource";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
/// What only the structure may say, and what it must be elsewhere.
const STRUCTURE: [(&str, &str); 13] = [
    ("additionalProperties", "undefined"),
    ("default", "undefined"),
    ("description", "empty"),
    ("nullable", "false"),
    ("title", "empty"),
    ("type", "empty"),
    (EMBEDDED, "false"),
    (INT_OR_STRING, "false"),
    ("x-kubernetes-list-map-keys", "empty"),
    ("x-kubernetes-list-type", "undefined"),
    ("x-kubernetes-map-type", "undefined"),
    (PRESERVE, "false"),
    ("x-kubernetes-validations", "empty"),
];

pub(super) fn check(root: &Value, faults: &mut Faults) {
    if has(root, "additionalProperties") {
        faults.forbidden(".additionalProperties", "must not be used at the root");
    }
    if is_set(&root["type"]) && root["type"] != "object" {
        faults.invalid(".type", &root["type"], "must be object at the root");
    }
    if says_more_than_names(&root["properties"]["metadata"]) {
        let why = "must not specify anything other than name and generateName, but metadata is implicitly specified";
        faults.forbidden(".properties[metadata]", why);
    }
    check_part(root, "", "at the root", faults);
    for (at, branch) in alternatives(root, "") {
        check_complete(branch, &at, root, "", faults);
    }
}

fn says_more_than_names(metadata: &Value) -> bool {
    metadata
        .as_object()
        .into_iter()
        .flatten()
        .any(|(keyword, _)| match keyword.as_str() {
            "type" | "default" | "example" | "externalDocs" => false,
            "properties" => {
                properties(metadata, "").any(|(name, ..)| !matches!(name, "name" | "generateName"))
            }
            _ => has(metadata, keyword),
        })
}

fn check_part(schema: &Value, at: &str, place: &str, faults: &mut Faults) {
    if schema["type"] == "array" && !schema["items"].is_object() {
        faults.required(&below(at, "items"), "must be specified");
    }
    if schema[EMBEDDED] == true {
        check_embedded(schema, at, faults);
    } else if ![&schema["type"], &schema[INT_OR_STRING], &schema[PRESERVE]]
        .into_iter()
        .any(is_set)
    {
        faults.required(
            &below(at, "type"),
            format_args!("must not be empty {place}"),
        );
    }
    if at.is_empty() || schema[EMBEDDED] == true {
        check_resource_fields(schema, at, faults);
    }
    for keyword in [PRESERVE, EMBEDDED] {
        if schema[INT_OR_STRING] == true && schema[keyword] == true {
            faults.invalid(
                &below(at, keyword),
                &schema[keyword],
                format_args!("must be false if {INT_OR_STRING} is true"),
            );
        }
    }
    check_own_pattern(schema, at, faults);
    for (at, branch) in alternatives(schema, at).filter(|(own, _)| !is_type_choice(schema, own, at))
    {
        check_branch(
            branch,
            &at,
            std::ptr::eq(branch, &schema["allOf"][0]),
            faults,
        );
    }
    if let Some((at, item)) = inner(schema, at, "items") {
        check_part(item, &at, "for specified array items", faults);
    }
    let fields = properties(schema, at).map(|(_, at, field)| (at, field));
    for (at, field) in fields.chain(inner(schema, at, "additionalProperties")) {
        check_part(field, &at, "for specified object fields", faults);
    }
}

/// Whether a branch is one of the `anyOf` that spells out an integer or a string.
fn is_type_choice(schema: &Value, branch_at: &str, at: &str) -> bool {
    branch_at
        .strip_prefix(at)
        .is_some_and(|step| step.starts_with(".anyOf["))
        && schema["anyOf"] == json!([{ "type": "integer" }, { "type": "string" }])
}

fn check_embedded(schema: &Value, at: &str, faults: &mut Faults) {
    if schema["type"] != "object" {
        faults.wrong(
            &below(at, "type"),
            &schema["type"],
            format_args!("must be object if {EMBEDDED} is true"),
        );
    }
    if has(schema, "additionalProperties") {
        faults.forbidden(
            &below(at, "additionalProperties"),
            format_args!("must not be used if {EMBEDDED} is set"),
        );
    }
    if schema[PRESERVE] != true && !has(schema, "properties") {
        let why = format_args!("must not be empty if {EMBEDDED} is true without {PRESERVE}");
        faults.required(&below(at, "properties"), why);
    }
}

fn check_resource_fields(schema: &Value, at: &str, faults: &mut Faults) {
    for (name, wanted) in [
        ("apiVersion", "string"),
        ("kind", "string"),
        ("metadata", "object"),
    ] {
        if let Some(field) = schema["properties"]
            .get(name)
            .filter(|field| field["type"] != wanted)
        {
            let at = below(at, format_args!("properties[{name}].type"));
            faults.invalid(
                &at,
                &text(&field["type"]).into(),
                format_args!("must be {wanted}"),
            );
        }
    }
}

fn check_own_pattern(schema: &Value, at: &str, faults: &mut Faults) {
    if let Some(pattern) = schema["pattern"].as_str()
        && let Err(why) = check_pattern(pattern)
    {
        let why = format_args!(
            "{}: must be a valid regular expression, but isn't: {why}",
            shown(&schema["pattern"])
        );
        faults.add_about(
            ("pattern", pattern),
            ViolationKind::Invalid,
            &below(at, "pattern"),
            why,
        );
    }
}

fn check_branch(schema: &Value, at: &str, may_choose_type: bool, faults: &mut Faults) {
    for (keyword, wanted) in STRUCTURE {
        // Kubernetes reads `additionalProperties: false` in a branch as nothing.
        if has(schema, keyword) && (keyword == "default" || schema[keyword] != false) {
            faults.forbidden(
                &below(at, keyword),
                format_args!("must be {wanted} to be structural"),
            );
        }
    }
    if schema["properties"].get("metadata").is_some() {
        faults.forbidden(
            &below(at, "properties[metadata]"),
            "must not be specified in a nested context",
        );
    }
    check_own_pattern(schema, at, faults);
    let branches = alternatives(schema, at)
        .filter(|(own, _)| !(may_choose_type && is_type_choice(schema, own, at)));
    let fields = properties(schema, at).map(|(_, at, field)| (at, field));
    for (at, part) in branches.chain(fields).chain(inner(schema, at, "items")) {
        check_branch(part, &at, false, faults);
    }
}

/// What a branch speaks of must be in the structure. Kubernetes asks it only of the root's branches.
fn check_complete(
    branch: &Value,
    branch_at: &str,
    structure: &Value,
    at: &str,
    faults: &mut Faults,
) {
    if !structure.is_object() {
        let base = faults.base.clone();
        return faults.required(
            at,
            format_args!("because it is defined in {base}{branch_at}"),
        );
    }
    for (branch_at, branch) in alternatives(branch, branch_at) {
        check_complete(branch, &branch_at, structure, at, faults);
    }
    if let Some((branch_at, item)) = inner(branch, branch_at, "items") {
        check_complete(
            item,
            &branch_at,
            &structure["items"],
            &below(at, "items"),
            faults,
        );
    }
    for (name, branch_at, field) in properties(branch, branch_at) {
        let at = below(at, format_args!("properties[{name}]"));
        check_complete(
            field,
            &branch_at,
            &structure["properties"][name],
            &at,
            faults,
        );
    }
}
