//! A write as admission plug-ins and webhooks see it.

use serde_json::Value;
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::{Key, Kind};
use trimtab_core::{ApiError, ApiReason};

use crate::{Operation, Request, decode, default, metadata};

/// A write between its stages.
pub struct Attributes<'a> {
    pub request: Request<'a>,
    pub operation: Operation<'a>,
    /// The object's next state, or `None` if it is removed at once.
    pub object: Option<Value>,
    pub old: Option<Value>,
}

impl<'a> Attributes<'a> {
    pub fn kind(&self) -> &'a Kind {
        &self.request.strategy.kind
    }

    pub fn key(&self) -> Key {
        self.object
            .as_ref()
            .or(self.old.as_ref())
            .map_or_else(|| self.request.key(), metadata::key)
    }

    /// Whether it creates or updates the object as a whole.
    pub fn is_whole(&self) -> bool {
        matches!(self.operation, Operation::Create | Operation::Update)
            && self.request.subresource().is_none()
    }

    /// A refusal in the words of kube-apiserver's plug-ins.
    pub fn forbidden(&self, why: impl std::fmt::Display) -> ApiError {
        let (kind, key) = (self.kind(), self.key());
        ApiError::new(
            ApiReason::Forbidden,
            format!("{kind} {:?} is forbidden: {why}", key.name()),
        )
        .about(kind, key.name())
    }

    /// Takes what admission has made of the object: prunes it, fills in its defaults, and puts back
    /// what the server owns.
    pub fn replace_object(&mut self, changed: Value) -> ApiResult<()> {
        let Some(before) = &self.object else {
            return Ok(());
        };
        let mut changed = decode::decode_admitted(&mut self.request, changed, before)?;
        default::default_again(&self.request, &mut changed, before, self.old.as_ref())?;
        self.object = Some(changed);
        Ok(())
    }
}
