//! Whether a store's format is the one that this program knows.

use bytes::Bytes;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};

use super::layout::FORMAT_VERSION;

/// The value of the format key, if a store that has `stored` there is one that this program may
/// use.
pub(super) fn check(stored: Option<&Bytes>, is_empty: bool) -> ApiResult<Bytes> {
    let refusal = |message: &str| ApiError::new(ApiReason::Unavailable, message);
    let ours = Bytes::from(FORMAT_VERSION.to_string());
    match stored {
        None if !is_empty => Err(refusal(
            "the store has keys but no format key, so they are another program's, such as Kubernetes'; \
             use an empty store, or on etcd another --etcd-prefix",
        )),
        Some(stored) if *stored != ours => Err(refusal(&format!(
            "the store has format {:?}, and this program knows only {FORMAT_VERSION}; use the newer release that wrote it",
            String::from_utf8_lossy(stored)
        ))),
        _ => Ok(ours),
    }
}
