//! What the expansions of the derives call. Nothing here is promised to stay.

pub use {schemars, serde, serde_json};

pub use crate::resource::kind::{Column, KindSpec, ScaleSpec, VersionSpec};

pub use crate::convert::expansion::{
    ByConversion, ByFieldDefault, NoOwnFields, OwnFields, Probe, amended, any_value, at, defaults, no_counterpart,
    pair, same_type,
};
pub use crate::convert::version::VersionFacts;
pub use crate::resource::declaration::{Cell, Declaration, Path, call, cell, compute, getter};
pub use crate::resource::selector::typed::{Selectable, field_selector, selectable_place, term};
pub use crate::resource::typed::{expect_text, is_default};

pub use crate::controller::{Access, Capability, ControllerSpec, FieldOptions, Pacing, RetryPolicy, Role, Wiring};
