//! The base of `trimtab`: metadata, kinds, selectors, quantities, conversion, errors and the
//! `Backend` trait.
//!
//! Use it through `trimtab`. Only what that crate shows is kept between releases.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only the other parts of trimtab use these items"
)]

// The derives name `trimtab`, and this crate's own kinds use them.
extern crate self as trimtab;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
pub mod backend;
pub mod convert;
mod declaration;
pub mod env;
pub mod error;
#[warn(missing_docs, missing_debug_implementations)]
pub mod kinds;
pub mod resource;
pub mod v1_table;

pub use backend::{ApiError, ApiReason, DeleteOptions, Propagation};
pub use env::random;
pub use error::{Error, Result};
pub use resource::{HasStatus, Key, Kind, Meta, Object, ObjectMeta, Resource, Time};
pub use trimtab_macros::{Resource, data, field_selector};

/// What declaring a kind takes.
pub mod prelude {
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};
    pub use serde_json::json;
    pub use trimtab_macros::{data, field_selector};

    pub use crate::convert::Convert;
    pub use crate::resource::{Condition, Conditions, Violations};
    pub use crate::{Error, Key, Meta, Object, ObjectMeta, Resource, Result, Time};
}
