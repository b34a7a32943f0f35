//! The kind that a definition describes. Its hub is the storage version.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use trimtab_core::backend::{ApiError, ApiReason};
use trimtab_core::resource::kind::{KindSpec, defined};
use trimtab_core::resource::{Hooks, Kind, Transaction};

use super::{items, storage_version};

pub(super) fn defined_by(definition: &Value) -> Option<Kind> {
    let mut spec = with_hub(definition, storage_version(definition)?);
    let versions = items(&definition["spec"]["versions"]);
    if let Some(own) = spec.definition.as_mut().filter(|_| versions.len() > 1) {
        let variant = |version| {
            let mut variant = with_hub(definition, version);
            variant
                .definition
                .iter_mut()
                .for_each(|it| it.is_variant = true);
            Kind::from_spec(variant)
        };
        own.variants = versions.iter().map(variant).collect();
        // Stored objects are selected by the fields of any version.
        let selectable = own
            .variants
            .iter()
            .flat_map(|variant| variant.spec().selectable.clone());
        spec.selectable = selectable.collect::<BTreeSet<_>>().into_iter().collect();
    }
    Some(Kind::from_spec(spec))
}

fn with_hub(definition: &Value, hub: &Value) -> KindSpec {
    let is_terminating = !definition["metadata"]["deletionTimestamp"].is_null();
    KindSpec {
        hooks: vec![Arc::new(Defined { is_terminating })],
        ..defined::with_hub(definition, hub)
    }
}

struct Defined {
    is_terminating: bool,
}

impl Hooks for Defined {
    fn name(&self) -> &str {
        "defined"
    }

    fn commit(
        &self,
        _: Option<&mut Value>,
        old: Option<&Value>,
        _: &mut dyn Transaction,
    ) -> Result<(), ApiError> {
        match self.is_terminating && old.is_none() {
            true => Err(ApiError::new(
                ApiReason::Forbidden,
                "nothing can be created while the kind's definition is being deleted",
            )),
            false => Ok(()),
        }
    }
}
