//! The stages in which the schema of a version is checked. Each relies on those before it.

use serde_json::Value;

use super::faults::below;
use super::{Faults, defaults, is_set, items, keywords, rules, structural};

/// What the root may not have beside a status subresource, which is checked on its own.
const NOT_WITH_STATUS: &str = "$ref $schema additionalItems additionalProperties allOf anyOf default \
    definitions dependencies enum id maxProperties minProperties not nullable oneOf \
    patternProperties x-kubernetes-embedded-resource x-kubernetes-int-or-string \
    x-kubernetes-list-map-keys x-kubernetes-list-type x-kubernetes-map-type";

pub(super) fn check(schema: &Value, at: String, has_status: bool, faults: &mut Faults) {
    faults.base = at;
    let start = faults.count();
    if has_status {
        check_root_with_status(schema, faults);
    }
    if schema["nullable"] == true {
        faults.forbidden(".nullable", "nullable cannot be true at the root");
    }
    let (before, is_readable) = (faults.count(), !has_unsupported(schema));
    if is_readable {
        structural::check(schema, faults);
    }
    if is_readable && faults.count() == before {
        defaults::check(schema, faults);
    }
    let mut costs = (is_readable && faults.count() == before).then(rules::Costs::default);
    keywords::check(schema, &mut costs, faults);
    if let Some(costs) = costs {
        costs.check_total(faults);
    }
    if !is_readable && faults.count() == start {
        faults.invalid("", &"".into(), "OpenAPIV3Schema 'schema' is not supported");
    }
    faults.base.clear();
}

fn check_root_with_status(schema: &Value, faults: &mut Faults) {
    let when = "at the root of the schema if the status subresource is enabled";
    if is_set(&schema["type"]) && schema["type"] != "object" {
        faults.invalid(
            ".type",
            &schema["type"],
            format_args!(r#"only "object" is allowed as the type {when}"#),
        );
    } else if let Some(keyword) = NOT_WITH_STATUS
        .split(' ')
        .find(|keyword| has(schema, keyword))
    {
        faults.invalid(
            "",
            &keyword.into(),
            format_args!("is not among the fields that are allowed {when}"),
        );
    }
}

/// Whether a schema has a keyword, as Go sees it: only a pointer tells zero from nothing.
pub(super) fn has(schema: &Value, keyword: &str) -> bool {
    match keyword {
        "$ref"
        | "additionalItems"
        | "additionalProperties"
        | "default"
        | "items"
        | "not"
        | "maxItems"
        | "maxLength"
        | "maxProperties"
        | "maximum"
        | "minItems"
        | "minLength"
        | "minProperties"
        | "minimum"
        | "multipleOf"
        | "x-kubernetes-list-type"
        | "x-kubernetes-map-type" => !schema[keyword].is_null(),
        _ => is_set(&schema[keyword]),
    }
}

/// Whether Kubernetes cannot read it as a structural schema at all.
pub(super) fn has_unsupported(schema: &Value) -> bool {
    keywords::UNSUPPORTED
        .iter()
        .chain(&["$schema"])
        .any(|keyword| has(schema, keyword))
        || (schema["items"].is_array() && is_set(&schema["items"]))
        || schema["x-kubernetes-preserve-unknown-fields"] == false
        || children(schema, "")
            .chain(alternatives(schema, ""))
            .any(|(_, inner)| has_unsupported(inner))
}

pub(super) fn properties<'a>(
    schema: &'a Value,
    at: &str,
) -> impl Iterator<Item = (&'a str, String, &'a Value)> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(move |(name, inner)| {
        (
            name.as_str(),
            below(at, format_args!("properties[{name}]")),
            inner,
        )
    })
}

/// The one schema under a keyword such as `items`.
pub(super) fn inner<'a>(schema: &'a Value, at: &str, keyword: &str) -> Option<(String, &'a Value)> {
    schema[keyword]
        .is_object()
        .then(|| (below(at, keyword), &schema[keyword]))
}

pub(super) fn children<'a>(
    schema: &'a Value,
    at: &str,
) -> impl Iterator<Item = (String, &'a Value)> {
    let others = ["items", "additionalProperties"]
        .into_iter()
        .filter_map(move |it| inner(schema, at, it));
    properties(schema, at)
        .map(|(_, at, inner)| (at, inner))
        .chain(others)
}

pub(super) fn alternatives<'a>(
    schema: &'a Value,
    at: &str,
) -> impl Iterator<Item = (String, &'a Value)> {
    let listed = ["allOf", "anyOf", "oneOf"]
        .into_iter()
        .flat_map(move |keyword| {
            let all = items(&schema[keyword]).iter().enumerate();
            all.map(move |(index, inner)| (below(at, format_args!("{keyword}[{index}]")), inner))
        });
    listed.chain(inner(schema, at, "not"))
}
