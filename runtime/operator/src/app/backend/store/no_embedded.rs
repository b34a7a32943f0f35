//! Takes the place of `embedded.rs` without the feature `sqlite`.

use std::path::Path;

pub(super) use self::{refuse as open, refuse as open_for_import, refuse as read};
use crate::app::failure::{CommandResult, Failure};

/// Not so, since opening it gives the better message.
pub(super) fn is_missing(_: &Path) -> bool {
    false
}

pub(super) fn refuse<T>(_: &Path) -> CommandResult<T> {
    Err(Failure::usage(
        "this program was built without the embedded store; use --in-memory, or trimtab's feature `sqlite`",
    ))
}
