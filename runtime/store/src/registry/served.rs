//! A kind as one registry serves it.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use trimtab_admission::Strategy;
use trimtab_core::backend::{ApiError, ApiReason, versions};
use trimtab_core::resource::Kind;

use super::layout;
use super::watchers::Watchers;
use crate::Path;

pub(super) struct Served {
    pub(super) kind: Kind,
    pub(super) strategy: Arc<Strategy>,
    /// Those of the kind's variants.
    variants: Vec<Strategy>,
    pub(super) watchers: Mutex<Watchers>,
    pub(super) record_path: Path,
    /// This process's [`Record`], as it is stored.
    pub(super) record: Bytes,
}

/// What all who write a kind must agree on.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    namespaced: bool,
    storage_version: String,
    hooks: BTreeSet<String>,
}

impl Record {
    fn of(kind: &Kind) -> Self {
        Self {
            namespaced: kind.is_namespaced(),
            storage_version: versions::storage(kind).to_owned(),
            hooks: kind
                .spec()
                .hooks
                .iter()
                .map(|hooks| hooks.name().to_owned())
                .collect(),
        }
    }
}

impl Served {
    pub(super) fn new(kind: Kind) -> Self {
        Self::of(Arc::new(Strategy::new(kind)))
    }

    /// For another registry, which shares the compiled schemas.
    pub(super) fn again(&self) -> Self {
        Self::of(self.strategy.clone())
    }

    fn of(strategy: Arc<Strategy>) -> Self {
        let kind = strategy.kind.clone();
        let variants = kind
            .spec()
            .definition
            .iter()
            .flat_map(|definition| &definition.variants);
        Self {
            variants: variants.cloned().map(Strategy::new).collect(),
            strategy,
            watchers: Mutex::default(),
            record_path: layout::record(&kind),
            record: serde_json::to_vec(&Record::of(&kind))
                .unwrap_or_default()
                .into(),
            kind,
        }
    }

    /// The rules for a write in a version.
    pub(super) fn strategy_for(&self, api_version: &str) -> &Strategy {
        self.variants
            .iter()
            .find(|variant| variant.kind.api_version() == api_version)
            .unwrap_or(&self.strategy)
    }

    /// Why this process may not write a kind with this stored record. Hooks of its own on top are
    /// no reason.
    pub(super) fn disagreement(&self, stored: &[u8]) -> Option<ApiError> {
        if stored == self.record {
            return None;
        }
        let (ours, migrate) = (Record::of(&self.kind), "if that is meant, run `migrate`");
        // Kubernetes' own kinds may have been stored by a program that served them through a type of
        // another version, or through a definition.
        let is_builtin = self.kind.spec().builtin;
        let takes_over = |version: &str| {
            is_builtin
                && self.kind.spec().storage_version.is_none()
                && versions::find(&self.kind, version).is_ok()
        };
        let difference = match serde_json::from_slice::<Record>(stored) {
            Err(error) => {
                format!("the store's record of them cannot be read ({error}); run `migrate`")
            }
            Ok(theirs) if theirs.namespaced != ours.namespaced => {
                let scope = if theirs.namespaced {
                    "in namespaces"
                } else {
                    "without namespaces"
                };
                format!(
                    "the store keeps them {scope}, unlike this program; give the kind another name"
                )
            }
            Ok(theirs)
                if theirs.storage_version != ours.storage_version
                    && !takes_over(&theirs.storage_version) =>
            {
                format!(
                    "the store keeps them as {} and this program as {}; {migrate}",
                    theirs.storage_version, ours.storage_version
                )
            }
            Ok(theirs) => {
                let missing = theirs
                    .hooks
                    .difference(&ours.hooks)
                    .find(|name| !(is_builtin && *name == "defined"))?;
                format!(
                    "they were written with the hooks {missing:?}, which this program lacks; {migrate}"
                )
            }
        };
        Some(ApiError::new(
            ApiReason::Forbidden,
            format!("{} are read-only here: {difference}", self.kind),
        ))
    }
}
