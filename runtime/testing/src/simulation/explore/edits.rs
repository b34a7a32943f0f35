//! The valid edits of one object.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trimtab_core::backend::{Action, Document, Effect, Patch, Write};
use trimtab_fields::merge_diff;

use super::values::alternatives;
use crate::manifests::Request;
use crate::simulation::Simulation;
use crate::simulation::history::Specs;

/// How many absent parts are set in a row, to reach the fields within them.
const MOST_PREPARATIONS: usize = 2;
const MOST_FOR_A_FIELD: usize = 8;

/// Merge patches. The last changes the field, and those before it make the field's place.
pub(super) type Edit = Vec<Value>;

pub(super) struct Editor<'a> {
    pub(super) simulation: &'a Simulation,
    pub(super) user_writes: &'a [Request],
    pub(super) object: Document,
}

struct Change {
    /// Without list indexes and the keys of maps.
    field: String,
    pointer: String,
    value: Option<Value>,
}

impl Editor<'_> {
    /// The object after these patches, if each is valid and changes it.
    pub(super) fn patched(&self, patches: &[Value]) -> Option<Value> {
        let (specs, mut object) = (
            Specs::after(self.simulation, self.user_writes)?,
            self.object.clone(),
        );
        for patch in patches {
            let written = specs.write(self.write(patch).into())?.ok();
            object = written
                .filter(|written| written.effect == Effect::Changed)?
                .document?;
        }
        Some(editable(&object))
    }

    fn write(&self, patch: &Value) -> Write {
        Write::new(
            self.object.kind(),
            self.object.key().clone(),
            Action::Patch(Patch::Merge(patch.clone())),
        )
    }

    /// The patches, and then one that gives the object its first spec again.
    pub(super) fn restoring(&self, patches: &[Value]) -> Option<Edit> {
        let back = merge_diff(&self.patched(patches)?, &editable(&self.object));
        Some([patches, &[back]].concat()).filter(|all| self.patched(all).is_some())
    }

    /// By field. One that has no valid edit is there too.
    pub(super) fn edits(&self) -> BTreeMap<String, Vec<Edit>> {
        let spec = self.object.kind().spec();
        let mut schema = spec
            .schema
            .as_ref()
            .and_then(|schema| schema().ok())
            .unwrap_or_else(|| json!({}));
        let texts = json!({ "type": "object", "additionalProperties": { "type": "string" } });
        let metadata =
            json!({ "type": "object", "properties": { "labels": texts, "annotations": texts } });
        // Kubernetes' own controllers copy those, and never take them back.
        let metadata = (!spec.builtin).then_some(metadata);
        trimtab_fields::merge_patch(
            &mut schema,
            &json!({ "properties": { "apiVersion": null, "kind": null, "status": null, "metadata": null } }),
        );
        trimtab_fields::merge_patch(
            &mut schema,
            &json!({ "properties": { "metadata": metadata } }),
        );
        let mut edits = BTreeMap::new();
        self.add_edits(&schema, &[], "", &mut edits);
        edits
    }

    fn add_edits(
        &self,
        schema: &Value,
        before: &[Value],
        within: &str,
        edits: &mut BTreeMap<String, Vec<Edit>>,
    ) -> Option<()> {
        let specs = Specs::after(self.simulation, self.user_writes)?;
        before
            .iter()
            .try_for_each(|patch| specs.write(self.write(patch).into()).map(drop))?;
        let object = editable(&specs.registry.peek(self.object.kind(), self.object.key())?);
        let (mut changes, mut prepared) = (Vec::new(), Vec::new());
        below(schema, &object, "", "", &mut changes);
        let is_new = |change: &Change| {
            change.pointer.starts_with(within)
                && !["/spec", "/metadata"].contains(&change.pointer.as_str())
        };
        for change in changes.into_iter().filter(is_new) {
            let found = edits.entry(change.field.clone()).or_default();
            let patch = merge_diff(&object, &changed(&object, &change));
            let dry_run = Write {
                dry_run: true,
                ..self.write(&patch)
            };
            if found.len() >= MOST_FOR_A_FIELD
                || !specs
                    .write(dry_run.into())?
                    .is_ok_and(|it| it.effect == Effect::Changed)
            {
                continue;
            }
            let edit = [before, &[patch]].concat();
            let is_empty = |value: &Value| *value == json!([]) || *value == json!({});
            let makes_a_place = object.pointer(&change.pointer).is_none_or(is_empty)
                && change
                    .value
                    .is_some_and(|value| value.is_object() || value.is_array());
            if makes_a_place
                && before.len() < MOST_PREPARATIONS
                && !prepared
                    .iter()
                    .any(|(pointer, _)| *pointer == change.pointer)
            {
                prepared.push((change.pointer, edit.clone()));
            }
            found.push(edit);
        }
        for (pointer, edit) in prepared
            .into_iter()
            .filter(|(pointer, _)| !pointer.starts_with("/metadata"))
        {
            self.add_edits(schema, &edit, &format!("{pointer}/"), edits);
        }
        Some(())
    }
}

/// What a user edits of an object.
fn editable(object: &Document) -> Value {
    let mut value = (*object.shared_value()).clone();
    let mut metadata = value["metadata"].as_object().cloned().unwrap_or_default();
    metadata.retain(|name, _| {
        !object.kind().spec().builtin && matches!(name.as_str(), "labels" | "annotations")
    });
    if let Value::Object(fields) = &mut value {
        fields.retain(|name, _| !matches!(name.as_str(), "apiVersion" | "kind" | "status"));
        fields.insert("metadata".to_owned(), metadata.into());
    }
    value
}

fn changed(object: &Value, Change { pointer, value, .. }: &Change) -> Value {
    let operation = match (value, object.pointer(pointer)) {
        (Some(_), Some(_)) => "replace",
        (Some(_), None) => "add",
        (None, _) => "remove",
    };
    let patch = json!([{ "op": operation, "path": pointer, "value": value }]);
    trimtab_fields::json_patch(object.clone(), &patch).unwrap_or_else(|_| object.clone())
}

/// The changes of all that is within a value. Of a list's items and a map's entries, the first stands for all.
fn below(schema: &Value, value: &Value, field: &str, pointer: &str, changes: &mut Vec<Change>) {
    let named = |name: &str| [field, name].join(if field.is_empty() { "" } else { "." });
    let mut visit = |schema: &Value, part: Option<&Value>, field: String, step: &str| {
        let pointer = format!("{pointer}/{}", step.replace('~', "~0").replace('/', "~1"));
        let change = |value| Change {
            field: field.clone(),
            pointer: pointer.clone(),
            value,
        };
        changes.extend(alternatives(schema, part).into_iter().map(change));
        part.inspect(|part| below(schema, part, &field, &pointer, changes));
    };
    match value {
        Value::Array(items) => items
            .iter()
            .take(1)
            .for_each(|item| visit(&schema["items"], Some(item), format!("{field}[]"), "0")),
        Value::Object(entries) if schema["additionalProperties"].is_object() => {
            entries.iter().take(1).for_each(|(key, entry)| {
                visit(
                    &schema["additionalProperties"],
                    Some(entry),
                    named("*"),
                    key,
                )
            });
        }
        Value::Object(fields) => {
            let declared = schema["properties"]
                .as_object()
                .into_iter()
                .flat_map(|all| all.keys());
            for name in std::collections::BTreeSet::from_iter(declared.chain(fields.keys())) {
                visit(
                    &schema["properties"][name],
                    fields.get(name),
                    named(name),
                    name,
                );
            }
        }
        _ => {}
    }
}
