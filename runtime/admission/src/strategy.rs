//! A kind's rules for writes, as kube-apiserver's REST strategies are.

use std::sync::OnceLock;

use bytes::Bytes;
use serde_json::{Value, json};
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, stored, versions};
use trimtab_core::resource::{Hooks, Kind};
use trimtab_fields::Shape;

/// A kind with its hooks and the compiled schema of each version.
pub struct Strategy {
    pub kind: Kind,
    /// By `apiVersion`. Building one takes long enough to matter at start, so each waits for its
    /// first use.
    shapes: Box<[(String, OnceLock<ApiResult<Shape>>)]>,
    empty_status: OnceLock<Option<Value>>,
}

impl Strategy {
    pub fn new(kind: Kind) -> Self {
        let others = kind
            .spec()
            .versions
            .iter()
            .map(|version| version.api_version.as_str());
        let shapes = [kind.api_version()]
            .into_iter()
            .chain(others)
            .map(|name| (name.to_owned(), OnceLock::new()));
        Self {
            shapes: shapes.collect(),
            empty_status: OnceLock::new(),
            kind,
        }
    }

    pub fn hooks(&self) -> impl Iterator<Item = &dyn Hooks> {
        self.kind.spec().hooks.iter().map(|hooks| &**hooks)
    }

    /// The bytes to store for an object of the hub version. They are in the storage version.
    pub fn encode(&self, object: &Value) -> ApiResult<Bytes> {
        Ok(match versions::storage(&self.kind) {
            hub if hub == self.kind.api_version() => stored::encode(object),
            other => stored::encode(&versions::from_hub(&self.kind, other, object.clone())?),
        })
    }

    /// Leaves an object as the hub's schema would have it: without unknown fields, and with the
    /// schema's defaults.
    pub fn normalize(&self, object: &mut Value) -> ApiResult<()> {
        self.hub_shape().map(|shape| drop(shape.normalize(object)))
    }

    /// Removes the fields that the hub's schema does not have.
    pub fn prune(&self, object: &mut Value) -> ApiResult<()> {
        self.hub_shape().map(|shape| shape.prune(object))
    }

    pub(crate) fn hub_shape(&self) -> ApiResult<&Shape> {
        self.shape(self.kind.api_version())
    }

    pub(crate) fn shape(&self, api_version: &str) -> ApiResult<&Shape> {
        match self.shapes.iter().find(|(name, _)| name == api_version) {
            Some((_, shape)) => shape
                .get_or_init(|| Shape::of_version(&self.kind, api_version))
                .as_ref()
                .map_err(Clone::clone),
            None => Err(ApiError::new(
                ApiReason::BadRequest,
                format!("{} has no version {api_version:?}", self.kind),
            )),
        }
    }

    /// The status of an object that was sent without one.
    pub(crate) fn empty_status(&self) -> ApiResult<Option<&Value>> {
        let shape = self.hub_shape()?;
        let status = self.empty_status.get_or_init(|| {
            let mut object = json!({});
            shape.normalize(&mut object);
            object.get_mut("status").map(Value::take)
        });
        Ok(status.as_ref())
    }
}
