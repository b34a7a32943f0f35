//! Creating in a namespace that may be going.

use trimtab::{ApiError, ApiReason};

/// Passes over the refusal of a namespace that is being deleted, which needs nothing more.
pub(crate) fn unless_terminating<T>(created: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match created {
        Err(error)
            if error.is(ApiReason::Forbidden)
                && error.to_string().contains("because it is being terminated") =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}
