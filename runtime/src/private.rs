//! What the expansions of the derives call. Nothing here is promised to stay.

pub use {schemars, serde, serde_json};

pub use crate::resource::kind::{Column, KindSpec, ScaleSpec, VersionSpec};
