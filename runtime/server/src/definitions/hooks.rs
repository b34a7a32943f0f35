//! How a definition is written.

use serde_json::{Value, json};
use trimtab_core::resource::{Hooks, Violations};
use trimtab_fields::{default_definition, merge_patch};

use super::{CLEANUP, items, storage_version, validation};

pub(super) struct DefinitionHooks;

impl Hooks for DefinitionHooks {
    fn name(&self) -> &str {
        "definitions"
    }

    fn prepare(&self, definition: &mut Value, old: Option<&Value>) {
        if let Some(stored) = newly_stored_versions(definition, old) {
            merge_patch(
                definition,
                &json!({ "status": { "storedVersions": stored } }),
            );
        }
        if is_deleting(definition) && !old.is_some_and(is_deleting) {
            let finalizers = [
                items(&definition["metadata"]["finalizers"]),
                &[CLEANUP.into()],
            ]
            .concat();
            merge_patch(
                definition,
                &json!({ "metadata": { "finalizers": finalizers } }),
            );
        }
        default_definition(definition);
    }

    fn validate(&self, definition: &Value, old: Option<&Value>, violations: &mut Violations) {
        validation::validate(definition, old, violations);
    }

    /// Until a delete has marked it. From then on the finalizer holds it.
    fn holds_deletion(&self, definition: &Value) -> bool {
        !is_deleting(definition)
    }
}

fn is_deleting(definition: &Value) -> bool {
    !definition["metadata"]["deletionTimestamp"].is_null()
}

/// `status.storedVersions` with the storage version, if a change of the spec brought a new one.
fn newly_stored_versions(definition: &Value, old: Option<&Value>) -> Option<Vec<Value>> {
    let (stored, name) = (
        items(&definition["status"]["storedVersions"]),
        &storage_version(definition)?["name"],
    );
    let is_new = !stored.contains(name) && old.is_none_or(|old| old["spec"] != definition["spec"]);
    is_new.then(|| stored.iter().chain([name]).cloned().collect())
}
