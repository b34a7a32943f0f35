//! What a definition must be like to be served. `trimtab_fields` has the rules for its spec.

use std::collections::BTreeSet;

use serde_json::Value;
use trimtab_core::env;
use trimtab_core::resource::Violations;
use trimtab_fields::{Shape, check_definition};

use super::{items, kind, text};

pub(super) fn validate(definition: &Value, old: Option<&Value>, violations: &mut Violations) {
    if old.is_none_or(|old| old["spec"] != definition["spec"]) {
        env::block_in_place(|| {
            check_definition(definition, old, violations);
            if violations.is_empty() {
                check_shapes(definition, violations);
            }
        });
    }
    check_stored_versions(definition, violations);
}

fn check_stored_versions(definition: &Value, violations: &mut Violations) {
    let stored = items(&definition["status"]["storedVersions"]);
    let names: BTreeSet<_> = items(&definition["spec"]["versions"])
        .iter()
        .map(|it| text(&it["name"]))
        .collect();
    for (index, name) in stored.iter().enumerate() {
        if !names.contains(text(name)) {
            let message = format!(
                "{name}: missing from spec.versions; {0} was previously a storage version, and must \
                 remain in spec.versions until a storage migration ensures no data remains \
                 persisted in {0} and removes {0} from status.storedVersions",
                text(name)
            );
            violations.invalid(format!("status.storedVersions[{index}]"), message);
        }
    }
    let versions = items(&definition["spec"]["versions"]).iter();
    let mut missing = versions.filter(|it| it["storage"] == true && !stored.contains(&it["name"]));
    if stored.is_empty() {
        violations.invalid(
            "status.storedVersions",
            "null: must have at least one stored version",
        );
    } else if let Some(storage) = missing.next() {
        let (stored, name) = (
            &definition["status"]["storedVersions"],
            text(&storage["name"]),
        );
        violations.invalid(
            "status.storedVersions",
            format_args!("{stored}: must have the storage version {name}"),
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
