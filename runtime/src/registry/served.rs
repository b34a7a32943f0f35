//! A kind as one registry serves it.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::layout;
use super::watchers::Watchers;
use crate::backend::{ApiError, ApiReason, ApiResult, versions};
use crate::fields::Shape;
use crate::resource::{Hooks, Kind};
use crate::store::Path;

pub(super) struct Served {
    pub(super) kind: Kind,
    pub(super) watchers: Mutex<Watchers>,
    pub(super) record_path: Path,
    /// This process's [`Record`], as it is stored.
    pub(super) record: Bytes,
    /// By `apiVersion`. Building one takes long enough to matter at start.
    shapes: Arc<[(String, OnceLock<ApiResult<Shape>>)]>,
    empty_status: OnceLock<Option<Value>>,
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
            hooks: kind.spec().hooks.iter().map(|hooks| hooks.name().to_owned()).collect(),
        }
    }
}

impl Served {
    pub(super) fn new(kind: Kind) -> Self {
        let others = kind.spec().versions.iter().map(|version| version.api_version.as_str());
        let shapes = [kind.api_version()].into_iter().chain(others).map(|name| (name.to_owned(), OnceLock::new()));
        Self {
            watchers: Mutex::default(),
            record_path: layout::record(&kind),
            record: serde_json::to_vec(&Record::of(&kind)).unwrap_or_default().into(),
            shapes: shapes.collect(),
            empty_status: OnceLock::new(),
            kind,
        }
    }

    /// For another registry, which shares the shapes.
    pub(super) fn again(&self) -> Self {
        Self { shapes: self.shapes.clone(), ..Self::new(self.kind.clone()) }
    }

    pub(super) fn hooks(&self) -> impl Iterator<Item = &dyn Hooks> {
        self.kind.spec().hooks.iter().map(|hooks| &**hooks)
    }

    pub(super) fn hub_shape(&self) -> ApiResult<&Shape> {
        self.shape(self.kind.api_version())
    }

    pub(super) fn shape(&self, api_version: &str) -> ApiResult<&Shape> {
        match self.shapes.iter().find(|(name, _)| name == api_version) {
            Some((_, shape)) => {
                shape.get_or_init(|| Shape::of_version(&self.kind, api_version)).as_ref().map_err(Clone::clone)
            }
            None => Err(ApiError::new(ApiReason::BadRequest, format!("{} has no version {api_version:?}", self.kind))),
        }
    }

    /// The status of an object that was sent without one.
    pub(super) fn empty_status(&self) -> ApiResult<Option<&Value>> {
        let shape = self.hub_shape()?;
        let status = self.empty_status.get_or_init(|| {
            let mut object = json!({});
            shape.normalize(&mut object);
            object.get_mut("status").map(Value::take)
        });
        Ok(status.as_ref())
    }

    /// Why this process may not write a kind with this stored record. Hooks of its own on top are no reason.
    pub(super) fn disagreement(&self, stored: &[u8]) -> Option<ApiError> {
        if stored == self.record {
            return None;
        }
        let (ours, migrate) = (Record::of(&self.kind), "if that is meant, run `migrate`");
        let difference = match serde_json::from_slice::<Record>(stored) {
            Err(error) => format!("the store's record of them cannot be read ({error}); run `migrate`"),
            Ok(theirs) if theirs.namespaced != ours.namespaced => {
                let scope = if theirs.namespaced { "in namespaces" } else { "without namespaces" };
                format!("the store keeps them {scope}, unlike this program; give the kind another name")
            }
            Ok(theirs) if theirs.storage_version != ours.storage_version => format!(
                "the store keeps them as {} and this program as {}; {migrate}",
                theirs.storage_version, ours.storage_version
            ),
            Ok(theirs) => {
                let missing = theirs.hooks.difference(&ours.hooks).next()?;
                format!("they were written with the hooks {missing:?}, which this program lacks; {migrate}")
            }
        };
        Some(ApiError::new(ApiReason::Forbidden, format!("{} are read-only here: {difference}", self.kind)))
    }
}
