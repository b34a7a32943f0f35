//! `spec.versions`, with their subresources, columns and selectable fields.

use std::collections::BTreeSet;

use serde_json::Value;
use trimtab_core::resource::ViolationKind;

use super::{Faults, is_set, items, names, schema, text};
use crate::field_path;
use crate::wording::{shown, too_many};

const MAX_SELECTABLE: usize = 8;
const NOT_SIMPLE: &str = "must be a simple json path starting with .";

pub(super) fn check(versions: &Value, faults: &mut Faults) {
    let all = items(versions);
    check_names(all, faults);
    // Kubernetes moves what all versions have in common up into the spec, and names it there.
    let is_common = |part: &str| all.iter().all(|version| version[part] == all[0][part]);
    let places = |part: &'static str, moved: &'static str| {
        let is_common = is_common(part);
        let versions = all
            .iter()
            .enumerate()
            .take(if is_common { 1 } else { usize::MAX });
        versions.map(move |(index, version)| match is_common {
            true => (format!("spec.{moved}"), version),
            false => (format!("spec.versions[{index}].{part}"), version),
        })
    };
    let has_status = |version: &Value| version["subresources"]["status"].is_object();
    let has_one_schema = is_common("schema");
    for (at, version) in places("schema", "validation") {
        let has_status = if has_one_schema {
            all.iter().any(has_status)
        } else {
            has_status(version)
        };
        if let Some(schema) = version["schema"].get("openAPIV3Schema") {
            schema::check(schema, format!("{at}.openAPIV3Schema"), has_status, faults);
        }
    }
    for (at, version) in places("subresources", "subresources") {
        if let Some(scale) = version["subresources"].get("scale") {
            check_scale(scale, &at, faults);
        }
    }
    for (at, version) in places("additionalPrinterColumns", "additionalPrinterColumns") {
        for (index, column) in items(&version["additionalPrinterColumns"])
            .iter()
            .enumerate()
        {
            check_column(column, &format!("{at}[{index}]"), faults);
        }
    }
    let has_one_selection = is_common("selectableFields");
    for (at, version) in places("selectableFields", "selectableFields") {
        // It can hold them against a schema only if both were moved, or neither.
        let why = match (has_one_selection, has_one_schema) {
            _ if !is_set(&version["selectableFields"]) => continue,
            (true, false) => "may only be set when validations.schema is included",
            (false, true) => {
                "may only be set when `version.schema.openAPIV3Schema` is not included"
            }
            _ => {
                check_selectable(version, &at, faults);
                continue;
            }
        };
        faults.invalid(&at, &"".into(), why);
    }
}

fn check_names(versions: &[Value], faults: &mut Faults) {
    for (index, version) in versions.iter().enumerate() {
        let at = format!("spec.versions[{index}]");
        if version["schema"]["openAPIV3Schema"].is_null() {
            faults.required(&format!("{at}.schema.openAPIV3Schema"), "");
        }
        names::check_word(&format!("{at}.name"), &version["name"], faults);
        if let Some(why) = fault_of_warning(version) {
            faults.invalid(
                &format!("{at}.deprecationWarning"),
                &version["deprecationWarning"],
                why,
            );
        }
    }
    let names: Value = versions
        .iter()
        .map(|version| version["name"].clone())
        .collect();
    if BTreeSet::from_iter(items(&names).iter().map(text)).len() < versions.len() {
        faults.invalid("spec.versions", &names, "must contain unique version names");
    }
    if versions
        .iter()
        .filter(|version| version["storage"] == true)
        .count()
        != 1
    {
        faults.invalid(
            "spec.versions",
            &names,
            "must have exactly one version marked as storage version",
        );
    }
    if let Some(first) = items(&names).first().filter(|first| is_set(first)) {
        names::check_word("spec.version", first, faults);
    }
}

fn fault_of_warning(version: &Value) -> Option<&'static str> {
    let warning = version["deprecationWarning"].as_str()?;
    Some(match warning.len() {
        _ if version["deprecated"] != true => "can only be set for deprecated versions",
        0 => "must not be an empty string",
        257.. => "must be <= 256 characters long",
        _ if warning.contains(|it: char| it.is_control() || (it.is_whitespace() && it != ' ')) => {
            "must only contain printable UTF-8 characters"
        }
        _ => return None,
    })
}

fn check_scale(scale: &Value, at: &str, faults: &mut Faults) {
    let rules: [(_, &[_], _); 3] = [
        ("specReplicasPath", &[".spec."], ".spec"),
        ("statusReplicasPath", &[".status."], ".status"),
        (
            "labelSelectorPath",
            &[".spec.", ".status."],
            "either .spec or .status",
        ),
    ];
    for (field, starts, under) in rules {
        let at = format!("{at}.scale.{field}");
        match text(&scale[field]) {
            "" if field == "labelSelectorPath" => {}
            "" => faults.required(&at, ""),
            path if !path.starts_with('.') => faults.invalid(&at, &scale[field], NOT_SIMPLE),
            path if starts.iter().any(|start| path.starts_with(start)) => {}
            _ => faults.invalid(
                &at,
                &scale[field],
                format_args!("should be a json path under {under}"),
            ),
        }
    }
}

fn check_column(column: &Value, at: &str, faults: &mut Faults) {
    if !is_set(&column["name"]) {
        faults.required(&format!("{at}.name"), "");
    }
    let choices = [
        ("type", "boolean,date,integer,number,string"),
        (
            "format",
            "byte,date,date-time,double,float,int32,int64,password",
        ),
    ];
    for (field, allowed) in choices {
        let is_needed = field == "type" || is_set(&column[field]);
        if is_needed && !allowed.split(',').any(|it| column[field] == it) {
            faults.wrong(
                &format!("{at}.{field}"),
                &column[field],
                format_args!("must be one of {allowed}"),
            );
        }
    }
    if !text(&column["jsonPath"]).starts_with('.') {
        faults.wrong(&format!("{at}.JSONPath"), &column["jsonPath"], NOT_SIMPLE);
    }
}

fn check_selectable(version: &Value, at: &str, faults: &mut Faults) {
    let mut seen = BTreeSet::new();
    for (index, field) in items(&version["selectableFields"]).iter().enumerate() {
        let (at, written) = (format!("{at}[{index}].jsonPath"), &field["jsonPath"]);
        let (path, schema) = match field_path::resolve(
            text(written),
            &version["schema"]["openAPIV3Schema"],
            false,
        ) {
            Ok(found) => found,
            Err(why) => {
                faults.wrong(&at, written, format_args!("is an invalid path: {why}"));
                continue;
            }
        };
        if path.split(['.', '[']).next() == Some("metadata") {
            faults.invalid(&at, written, "must not point to fields in metadata");
        }
        if !matches!(text(&schema["type"]), "boolean" | "integer" | "string") {
            let why = "must point to a field of type string, boolean or integer. Enum string fields \
                       and strings with formats are allowed.";
            faults.invalid(&at, written, why);
        }
        if !seen.insert(path) {
            faults.add(ViolationKind::Duplicate, &at, shown(written));
        }
    }
    if seen.len() > MAX_SELECTABLE {
        faults.add(
            ViolationKind::TooMany,
            at,
            too_many(seen.len(), MAX_SELECTABLE as u64),
        );
    }
}
