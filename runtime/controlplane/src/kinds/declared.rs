//! What an app's own types add to one of Kubernetes' kinds.

use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_core::Kind;
use trimtab_core::backend::versions;
use trimtab_core::resource::{Hooks, Violations};
use trimtab_fields::Shape;

use crate::json::Json;

/// The kind with the hooks, versions and selectable fields of `types`, whose first ranks highest.
/// It is `None` if that one means another kind, which then stays as the app declares it.
pub(super) fn merged(builtin: &Kind, types: &[&Kind]) -> Option<Kind> {
    let first = types.first().filter(|first| is_type_of(first, builtin))?;
    if types
        .iter()
        .all(|kind| std::ptr::eq(kind.spec(), builtin.spec()))
    {
        return Some(builtin.clone());
    }
    let mut spec = builtin.spec().clone();
    // Its objects are where the app has always kept them.
    spec.storage_folder.clone_from(&first.spec().storage_folder);
    if first.api_version() == builtin.api_version() {
        spec.storage_version
            .clone_from(&first.spec().storage_version);
    }
    for own in types.iter().filter(|kind| is_type_of(kind, builtin)) {
        let is_hub = own.api_version() == builtin.api_version();
        let known: Vec<_> = spec
            .hooks
            .iter()
            .map(|hooks| hooks.name().to_owned())
            .collect();
        for hooks in own
            .spec()
            .hooks
            .iter()
            .filter(|hooks| !known.iter().any(|name| name == hooks.name()))
            .cloned()
        {
            spec.hooks.push(match is_hub {
                true => hooks,
                false => Arc::new(InVersion {
                    hooks,
                    kind: builtin.clone(),
                    api_version: own.api_version().to_owned(),
                }),
            });
        }
        if !is_hub {
            continue;
        }
        for version in &own.spec().versions {
            if spec
                .versions
                .iter()
                .all(|known| known.api_version != version.api_version)
            {
                spec.versions.push(version.clone());
            }
        }
        for (all, added) in [
            (&mut spec.selectable, &own.spec().selectable),
            (&mut spec.short_names, &own.spec().short_names),
        ] {
            all.extend(
                added
                    .iter()
                    .filter(|word| !all.contains(word))
                    .cloned()
                    .collect::<Vec<_>>(),
            );
        }
        if spec.columns.is_empty() {
            spec.columns.clone_from(&own.spec().columns);
        }
    }
    Some(Kind::from_spec(spec))
}

fn is_type_of(own: &Kind, builtin: &Kind) -> bool {
    own.name() == builtin.name()
        && own.is_namespaced() == builtin.is_namespaced()
        && versions::find(builtin, own.api_version()).is_ok()
        && (own.spec().builtin
            || std::ptr::eq(own.spec(), builtin.spec())
            || has_only_its_fields(own, builtin))
}

/// A kind that merely has the name of one of Kubernetes' must not lose its fields to pruning.
fn has_only_its_fields(own: &Kind, builtin: &Kind) -> bool {
    fn outline(schema: &Value) -> Value {
        match &schema["items"] {
            Value::Null if schema["properties"].is_null() => Value::Null,
            Value::Null => schema["properties"]
                .entries()
                .map(|(name, field)| (name, outline(field)))
                .collect(),
            items => json!([outline(items)]),
        }
    }
    let Some(Ok(schema)) = own.spec().schema.as_ref().map(|schema| schema()) else {
        return false;
    };
    Shape::of_version(builtin, own.api_version())
        .is_ok_and(|shape| shape.normalize(&mut outline(&schema)).unknown.is_empty())
}

/// The defaults and validation of a type whose version is not the hub.
struct InVersion {
    hooks: Arc<dyn Hooks>,
    kind: Kind,
    api_version: String,
}

impl InVersion {
    fn shown(&self, object: &Value) -> Option<Value> {
        versions::from_hub(&self.kind, &self.api_version, object.clone()).ok()
    }
}

impl Hooks for InVersion {
    fn name(&self) -> &str {
        self.hooks.name()
    }

    fn prepare(&self, object: &mut Value, old: Option<&Value>) {
        let Some(mut shown) = self.shown(object) else {
            return;
        };
        self.hooks
            .prepare(&mut shown, old.and_then(|old| self.shown(old)).as_ref());
        if let Ok(prepared) = versions::to_hub(&self.kind, &self.api_version, shown) {
            *object = prepared;
        }
    }

    fn validate(&self, object: &Value, old: Option<&Value>, violations: &mut Violations) {
        if let Some(shown) = self.shown(object) {
            self.hooks.validate(
                &shown,
                old.and_then(|old| self.shown(old)).as_ref(),
                violations,
            );
        }
    }
}
