//! A caller's own check of a write, for rights that depend on what the write changes.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::backend::ApiResult;

type Check = dyn Fn(&Value, Option<&Value>) -> ApiResult<()> + Send + Sync;

/// Sees the hub object that a write would store, and the one that it would replace. It runs at each attempt, after
/// patches and conversion, so no way of writing gets round it. The default allows everything.
#[derive(Clone, Default)]
pub(crate) struct Guard(pub(crate) Option<Arc<Check>>);

impl Guard {
    pub(super) fn check(&self, object: &Value, old: Option<&Value>) -> ApiResult<()> {
        self.0.as_ref().map_or(Ok(()), |check| check(object, old))
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").finish_non_exhaustive()
    }
}
