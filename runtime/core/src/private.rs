//! What the expansions of the derives call. Nothing here is promised to stay.

pub use schemars;
pub use serde;
pub use serde_json;

pub use crate::convert::expansion::{
    ByConversion, ByFieldDefault, NoOwnFields, OwnFields, Probe, amended, any_value, at, defaults,
    no_counterpart, pair, same_type,
};
pub use crate::convert::version::VersionFacts;
pub use crate::declaration::{Cell, Declaration, Path, call, cell, compute, getter};
pub use crate::resource::as_read::{read_as_read, write_as_read};
pub use crate::resource::condition::with_messages;
pub use crate::resource::json::is_default;
pub use crate::resource::kind::{CrdSpec, KindSpec};
pub use crate::resource::selector::typed::{Selectable, field_selector, selectable_place, term};
pub use crate::resource::typed::{decode, expect_text};
