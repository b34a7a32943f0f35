//! Counts how often a node or a pod is looked at, so that tests can tell how the work grows.

use std::cell::Cell;

thread_local! {
    static LOOKS: Cell<u64> = const { Cell::new(0) };
}

pub(super) fn count() {
    LOOKS.set(LOOKS.get() + 1);
}

/// The looks since the last call.
pub(super) fn take() -> u64 {
    LOOKS.take()
}
