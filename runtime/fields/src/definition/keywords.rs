//! What each part of a schema may say, wherever it stands.

use serde_json::Value;

use super::faults::below;
use super::rules::{self, Costs, Place};
use super::schema::{alternatives, has, inner, properties};
use super::{Faults, is_set, lists, text};

pub(super) const UNSUPPORTED: [&str; 6] = [
    "$ref",
    "additionalItems",
    "definitions",
    "dependencies",
    "id",
    "patternProperties",
];
const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];

/// What a part inherits from those around it.
#[derive(Clone, Copy)]
struct Context<'a> {
    place: Place<'a>,
    /// It is in the `apiVersion`, `kind` or `metadata` of a resource.
    is_in_meta: bool,
    /// Where it is, if defaults may not be set there.
    no_defaults: Option<&'a str>,
}

/// Rules are compiled only if there are `costs` to add to.
pub(super) fn check(root: &Value, costs: &mut Option<Costs>, faults: &mut Faults) {
    let place = Place {
        repeats: Some(1),
        uncorrelatable: None,
    };
    check_part(
        root,
        "",
        Context {
            place,
            is_in_meta: false,
            no_defaults: None,
        },
        costs,
        faults,
    );
}

fn check_part(
    schema: &Value,
    at: &str,
    context: Context<'_>,
    costs: &mut Option<Costs>,
    faults: &mut Faults,
) {
    let rule_faults = |costs: &Option<Costs>| costs.as_ref().map_or(0, |costs| costs.faults);
    let before = faults.count() - rule_faults(costs);
    check_own(schema, at, context, faults);
    check_children(schema, at, context, costs, faults);
    for (at, branch) in alternatives(schema, at) {
        check_part(branch, &at, context, &mut None, faults);
    }
    lists::check(schema, at, faults);
    rules::check_entries(schema, at, faults);
    // A fault in the schema at hand would give misleading errors in its rules.
    if faults.count() - rule_faults(costs) == before
        && let Some(costs) = costs
    {
        rules::compile_all(schema, at, context.place, costs, faults);
    }
}

fn check_children(
    schema: &Value,
    at: &str,
    mut context: Context<'_>,
    costs: &mut Option<Costs>,
    faults: &mut Faults,
) {
    let most = match text(&schema["type"]) {
        "array" => schema["maxItems"].as_i64(),
        "object" if has(schema, "additionalProperties") => schema["maxProperties"].as_i64(),
        _ => Some(1),
    };
    let repeats = context.place.repeats.zip(most);
    context.place.repeats =
        repeats.map(|(repeats, most)| repeats.saturating_mul(most.max(0).cast_unsigned()));
    if let Some((at, values)) = inner(schema, at, "additionalProperties") {
        let in_meta = context
            .is_in_meta
            .then_some("inside additionalProperties applying to object metadata");
        check_part(
            values,
            &at,
            Context {
                no_defaults: in_meta.or(context.no_defaults),
                ..context
            },
            costs,
            faults,
        );
    }
    let is_resource = at.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
    for (name, field_at, field) in properties(schema, at) {
        let is_meta = is_resource && matches!(name, "apiVersion" | "kind" | "metadata");
        let top = (is_meta && at.is_empty()).then(|| format!("in top-level {name}"));
        let (is_in_meta, no_defaults) = (
            context.is_in_meta || is_meta,
            top.as_deref().or(context.no_defaults),
        );
        check_part(
            field,
            &field_at,
            Context {
                is_in_meta,
                no_defaults,
                place: context.place,
            },
            costs,
            faults,
        );
    }
    if let Some((item_at, item)) = inner(schema, at, "items") {
        let own = (schema["x-kubernetes-list-type"] != "map").then_some(at);
        let place = Place {
            uncorrelatable: context.place.uncorrelatable.or(own),
            ..context.place
        };
        check_part(item, &item_at, Context { place, ..context }, costs, faults);
    }
}

fn check_own(schema: &Value, at: &str, context: Context<'_>, faults: &mut Faults) {
    if is_set(&schema["type"]) && !TYPES.contains(&text(&schema["type"])) {
        faults.supported(&below(at, "type"), &schema["type"], &TYPES);
    }
    if let Some(place) = context.no_defaults.filter(|_| has(schema, "default")) {
        faults.forbidden(
            &below(at, "default"),
            format_args!("must not be set {place}"),
        );
    }
    for keyword in UNSUPPORTED
        .into_iter()
        .filter(|keyword| has(schema, keyword))
    {
        faults.forbidden(
            &below(at, keyword),
            format_args!("{keyword} is not supported"),
        );
    }
    let (rest, embedded) = ("additionalProperties", "x-kubernetes-embedded-resource");
    let forbidden = [
        (
            "type",
            schema["type"] == "null",
            "type cannot be set to null, use nullable as an alternative",
        ),
        (
            "items",
            schema["items"].is_array() && is_set(&schema["items"]),
            "items must be a schema object and not an array",
        ),
        (
            embedded,
            context.is_in_meta && schema[embedded] == true,
            "must not be used inside of resource meta",
        ),
        (
            "uniqueItems",
            schema["uniqueItems"] == true,
            "uniqueItems cannot be set to true since the runtime complexity becomes quadratic",
        ),
        (
            rest,
            has(schema, "properties") && has(schema, rest) && schema[rest] != true,
            "additionalProperties and properties are mutual exclusive",
        ),
    ];
    for (keyword, _, why) in forbidden.into_iter().filter(|(_, applies, _)| *applies) {
        faults.forbidden(&below(at, keyword), why);
    }
    let (preserve, map_type) = (
        "x-kubernetes-preserve-unknown-fields",
        "x-kubernetes-map-type",
    );
    if schema[preserve] == false {
        faults.invalid(
            &below(at, preserve),
            &schema[preserve],
            "must be true or undefined",
        );
    }
    if has(schema, map_type) {
        if schema["type"] != "object" {
            faults.wrong(
                &below(at, "type"),
                &schema["type"],
                format_args!("must be object if {map_type} is specified"),
            );
        }
        faults.supported(
            &below(at, map_type),
            &schema[map_type],
            &["atomic", "granular"],
        );
    }
}
