//! A create without a store, for checking manifests.

use serde_json::Value;
use trimtab_core::backend::{Action, ApiError, ApiReason, ApiResult, Write};
use trimtab_core::resource::{Key, Kind};

use crate::decode::decode_create;
use crate::default::default;
use crate::metadata;
use crate::mutate::record_managers;
use crate::request::{Request, WriteOptions};
use crate::size::{self, Size};
use crate::strategy::Strategy;
use crate::validate::validate;

/// Checks objects of one kind as a create would.
pub struct Checker(Strategy);

impl Checker {
    pub fn new(kind: &Kind) -> Self {
        Self(Strategy::new(kind.clone()))
    }

    /// Gives the object in the hub version, with its defaults. One without a namespace is taken to
    /// be in `default`.
    pub fn admit(&self, body: Value, options: &WriteOptions) -> ApiResult<Value> {
        let (strategy, kind) = (&self.0, &self.0.kind);
        if kind.spec().read_only {
            return Err(ApiError::new(
                ApiReason::MethodNotAllowed,
                format!("{kind} are read-only"),
            ));
        }
        let write = &Write::new(kind, Key::cluster(""), Action::Create(Value::Null));
        let mut request = Request {
            strategy,
            write,
            options,
            is_external: true,
            warnings: Vec::new(),
        };
        let mut object = decode_create(&mut request, || Ok(body))?;
        if kind.is_namespaced() && metadata::text(&object, "namespace").is_empty() {
            metadata::set(&mut object, "namespace", Some("default".into()));
        }
        default(&request, &mut object, None, |_| false)?;
        record_managers(&request, &mut object, None)?;
        validate(&request, &object, None)?;
        let new = Size::new(
            strategy.encode(&object)?.len(),
            0,
            size::room(strategy, &object),
        );
        size::check(strategy, &object, false, new, || None)?;
        Ok(object)
    }
}
