//! What a definition must be like, and what it may not ask of this server.

use std::collections::BTreeSet;

use serde_json::Value;
use trimtab_core::env;
use trimtab_core::resource::{Violation, ViolationKind, Violations, names};
use trimtab_fields::{Budget, Shape};

use super::{expressions, items, kind, one_of, storage_version, structural, text};

const COLUMN_TYPES: [&str; 5] = ["boolean", "date", "integer", "number", "string"];
const MAX_SELECTABLE: usize = 8;

pub(super) fn validate(definition: &Value, old: Option<&Value>, violations: &mut Violations) {
    check_stored_versions(definition, violations);
    if old.is_none_or(|old| old["spec"] != definition["spec"]) {
        env::block_in_place(|| check_spec(definition, old, violations));
    }
}

fn check_spec(definition: &Value, old: Option<&Value>, violations: &mut Violations) {
    let spec = &definition["spec"];
    // The other checks compile patterns, which is bounded only for those that pass this one.
    if !expressions::check(definition, old, violations) {
        return;
    }
    check_names(definition, violations);
    one_of(
        &spec["scope"],
        "spec.scope",
        &["Cluster", "Namespaced"],
        violations,
    );
    check_features(spec, violations);
    check_versions(definition, violations);
    for pointer in [
        "/spec/group",
        "/spec/names/kind",
        "/spec/names/plural",
        "/spec/scope",
    ] {
        if old.is_some_and(|old| old.pointer(pointer) != definition.pointer(pointer)) {
            violations.invalid(pointer[1..].replace('/', "."), "field is immutable");
        }
    }
    if violations.is_empty() {
        check_shapes(definition, violations);
    }
}

/// A DNS label that starts with a letter.
fn check_word(word: &str, field: &str, violations: &mut Violations) {
    match names::check_dns_label(word) {
        _ if word.is_empty() => violations.required(field, "must be set"),
        Err(rule) => violations.invalid(field, format!("{word:?}: {rule}")),
        Ok(()) if word.starts_with(|first: char| first.is_ascii_lowercase()) => {}
        Ok(()) => violations.invalid(field, format!("{word:?}: must start with a letter")),
    }
}

fn check_names(definition: &Value, violations: &mut Violations) {
    let (group, names) = (
        text(&definition["spec"]["group"]),
        &definition["spec"]["names"],
    );
    if names::check_dns_subdomain(group).is_err() || !group.contains('.') {
        violations.invalid(
            "spec.group",
            format!("{group:?}: must be a domain with at least one dot"),
        );
    }
    let is_reserved = ["k8s.io", "kubernetes.io"]
        .iter()
        .any(|domain| format!(".{group}").ends_with(&format!(".{domain}")));
    if is_reserved && definition["metadata"]["annotations"]["api-approved.kubernetes.io"].is_null()
    {
        violations.required(
            "metadata.annotations[api-approved.kubernetes.io]",
            "must be set in a group of Kubernetes",
        );
    }
    let name = format!("{}.{group}", text(&names["plural"]));
    if definition["metadata"]["name"] != name {
        violations.invalid(
            "metadata.name",
            format!("must be spec.names.plural and spec.group, which is {name:?}"),
        );
    }
    for field in ["plural", "singular"] {
        check_word(
            text(&names[field]),
            &format!("spec.names.{field}"),
            violations,
        );
    }
    for field in ["kind", "listKind"] {
        check_word(
            &text(&names[field]).to_ascii_lowercase(),
            &format!("spec.names.{field}"),
            violations,
        );
    }
    for field in ["shortNames", "categories"] {
        for (index, word) in items(&names[field]).iter().enumerate() {
            check_word(
                text(word),
                &format!("spec.names.{field}[{index}]"),
                violations,
            );
        }
    }
}

fn check_features(spec: &Value, violations: &mut Violations) {
    if spec["conversion"]["strategy"] == "Webhook" || spec["conversion"].get("webhook").is_some() {
        violations.forbidden(
            "spec.conversion",
            "this server does not call conversion webhooks; use the strategy None",
        );
    } else {
        one_of(
            &spec["conversion"]["strategy"],
            "spec.conversion.strategy",
            &["None"],
            violations,
        );
    }
    if spec["preserveUnknownFields"] == true {
        violations.invalid(
            "spec.preserveUnknownFields",
            "must be false; set x-kubernetes-preserve-unknown-fields in the schema",
        );
    }
    if text(&spec["names"]["listKind"]) != format!("{}List", text(&spec["names"]["kind"]))
        && spec["names"]["kind"] != ""
    {
        violations.forbidden(
            "spec.names.listKind",
            "this server names a list after its kind, with List at the end",
        );
    }
}

fn check_versions(definition: &Value, violations: &mut Violations) {
    let versions = items(&definition["spec"]["versions"]);
    if versions
        .iter()
        .filter(|version| version["storage"] == true)
        .count()
        != 1
    {
        violations.invalid(
            "spec.versions",
            "exactly one version must be the storage version",
        );
    }
    let (mut seen, mut budget, hub) = (
        BTreeSet::new(),
        Budget::default(),
        storage_version(definition),
    );
    for (index, version) in versions.iter().enumerate() {
        let at = format!("spec.versions[{index}]");
        check_word(text(&version["name"]), &format!("{at}.name"), violations);
        if !seen.insert(text(&version["name"])) {
            violations.push(Violation::new(
                ViolationKind::Duplicate,
                format!("{at}.name"),
                &version["name"],
            ));
        }
        let schema = &version["schema"]["openAPIV3Schema"];
        structural::check_root(
            schema,
            &format!("{at}.schema.openAPIV3Schema"),
            &mut budget,
            violations,
        );
        check_scale(
            &version["subresources"]["scale"],
            &format!("{at}.subresources.scale"),
            violations,
        );
        check_columns(
            items(&version["additionalPrinterColumns"]),
            &format!("{at}.additionalPrinterColumns"),
            violations,
        );
        check_selectable(
            items(&version["selectableFields"]),
            schema,
            &format!("{at}.selectableFields"),
            violations,
        );
        let differs = hub.is_some_and(|hub| hub["subresources"] != version["subresources"]);
        if differs && version["served"] == true {
            violations.forbidden(
                format!("{at}.subresources"),
                "this server needs those of the storage version in every served one",
            );
        }
    }
}

fn check_scale(scale: &Value, at: &str, violations: &mut Violations) {
    let rules: [(_, &[_]); 3] = [
        ("specReplicasPath", &[".spec."]),
        ("statusReplicasPath", &[".status."]),
        ("labelSelectorPath", &[".spec.", ".status."]),
    ];
    for (field, starts) in rules {
        if scale[field]
            .as_str()
            .is_some_and(|path| !starts.iter().any(|start| path.starts_with(start)))
        {
            violations.invalid(
                format!("{at}.{field}"),
                format!("must start with {}", starts.join(" or ")),
            );
        }
    }
}

fn check_columns(columns: &[Value], at: &str, violations: &mut Violations) {
    for (index, column) in columns.iter().enumerate() {
        if column["name"] == "" {
            violations.required(format!("{at}[{index}].name"), "must be set");
        }
        one_of(
            &column["type"],
            &format!("{at}[{index}].type"),
            &COLUMN_TYPES,
            violations,
        );
        if !text(&column["jsonPath"]).starts_with('.') {
            violations.invalid(format!("{at}[{index}].jsonPath"), "must start with a dot");
        }
    }
}

fn check_selectable(fields: &[Value], schema: &Value, at: &str, violations: &mut Violations) {
    if fields.len() > MAX_SELECTABLE {
        violations.push(Violation::new(
            ViolationKind::TooLong,
            at,
            format!("must have at most {MAX_SELECTABLE} items"),
        ));
    }
    for (index, field) in fields.iter().enumerate() {
        let steps = text(&field["jsonPath"])
            .strip_prefix('.')
            .unwrap_or_default()
            .split('.');
        let found = steps.fold(schema, |schema, step| {
            schema["properties"]
                .get(step)
                .unwrap_or(&schema["additionalProperties"])
        });
        if !["boolean", "integer", "string"].contains(&text(&found["type"])) {
            violations.invalid(
                format!("{at}[{index}].jsonPath"),
                "must lead to a string, an integer or a boolean of the schema",
            );
        }
    }
}

fn check_stored_versions(definition: &Value, violations: &mut Violations) {
    let stored = items(&definition["status"]["storedVersions"]);
    let names: BTreeSet<_> = items(&definition["spec"]["versions"])
        .iter()
        .map(|it| text(&it["name"]))
        .collect();
    for (index, name) in stored.iter().enumerate() {
        if !names.contains(text(name)) {
            let message =
                format!("{name}: must stay in spec.versions while objects may be stored in it");
            violations.invalid(format!("status.storedVersions[{index}]"), message);
        }
    }
    if let Some(storage) =
        storage_version(definition).filter(|storage| !stored.contains(&storage["name"]))
    {
        violations.invalid(
            "status.storedVersions",
            format!("must have the storage version {}", storage["name"]),
        );
    }
}

/// Each version must be one that can be served.
fn check_shapes(definition: &Value, violations: &mut Violations) {
    let Some(kind) = kind::defined_by(definition) else {
        return;
    };
    for (index, version) in items(&definition["spec"]["versions"]).iter().enumerate() {
        if let Err(error) = Shape::of_version(
            &kind,
            &format!("{}/{}", kind.group(), text(&version["name"])),
        ) {
            violations.invalid(
                format!("spec.versions[{index}].schema.openAPIV3Schema"),
                error,
            );
        }
    }
}
