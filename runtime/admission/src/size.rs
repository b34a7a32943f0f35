//! How large a write may be. The limit is etcd's, and all stores have it, so that data can move
//! between them.

use serde_json::Value;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};
use trimtab_core::resource::Room;

use crate::metadata;
use crate::strategy::Strategy;

/// etcd's limit for a request, less the margins and room for what the store adds to a transaction.
const LIMIT: usize = (3 << 19) - (16 << 10);
/// An object at the limit must still get a status and be deleted, so each of the two may go this
/// much further.
const MARGIN: usize = 4 << 10;
/// The most that one object takes.
pub const LARGEST: usize = LIMIT + 2 * MARGIN;
/// A key is sent up to three times: to compare it, to write it, and to read it if the comparison
/// fails.
pub const KEY_COPIES: usize = 3;
/// The most that a key takes which a later write adds, with a value such as a claim's.
const KEY_BYTES: usize = 2 << 10;

/// The bytes of one state of an object.
#[derive(Clone, Copy)]
pub struct Size {
    pub object: usize,
    /// Claims and companions in its transaction, and the room that its later writes need.
    pub others: usize,
}

impl Size {
    pub fn new(object: usize, staged: usize, room: Room) -> Self {
        Self {
            object,
            others: staged
                .saturating_add(room.bytes)
                .saturating_add(room.keys.saturating_mul(KEY_BYTES)),
        }
    }

    fn total(self) -> usize {
        self.object.saturating_add(self.others)
    }
}

pub fn room(strategy: &Strategy, object: &Value) -> Room {
    let mut all = Room::default();
    for room in strategy.hooks().map(|hooks| hooks.room(object)) {
        all.bytes = all.bytes.saturating_add(room.bytes);
        all.keys = all.keys.saturating_add(room.keys);
    }
    all
}

/// Judges an object's next state. `old` measures the stored one, if there is one.
pub fn check(
    strategy: &Strategy,
    object: &Value,
    is_subresource: bool,
    new: Size,
    old: impl FnOnce() -> Option<Size>,
) -> ApiResult<()> {
    let limit = match (metadata::is_deleting(object), is_subresource) {
        // Nothing more is due to it, and nothing may keep it from going.
        (true, _) if new.object <= LARGEST => return Ok(()),
        (true, _) => LARGEST,
        (false, true) => LIMIT + MARGIN,
        (false, false) => LIMIT,
    };
    // What is stored may always shrink. And one that was stored when only the object counted is
    // still judged so.
    let is_excused =
        |old: Size| new.total() <= old.total() || (old.total() > LARGEST && new.object <= limit);
    if new.total() <= limit || (new.object <= LARGEST && old().is_some_and(is_excused)) {
        return Ok(());
    }
    let (kind, name) = (&strategy.kind, metadata::text(object, "name"));
    let others = match new.others {
        0 => String::new(),
        others => format!(" and {others} more for what is stored with it now or later"),
    };
    let message = format!(
        "{kind} {name:?} would take {} bytes{others}, and the limit is {limit}",
        new.object
    );
    Err(ApiError::new(ApiReason::TooLarge, message).about(kind, name))
}
