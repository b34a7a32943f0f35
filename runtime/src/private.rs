//! What the expansions of the derives call. Nothing here is promised to stay.

pub use {schemars, serde, serde_json};

pub use crate::resource::kind::KindSpec;

pub use crate::convert::expansion::{
    ByConversion, ByFieldDefault, NoOwnFields, OwnFields, Probe, amended, any_value, at, defaults, no_counterpart,
    pair, same_type,
};
pub use crate::convert::version::VersionFacts;
pub use crate::declaration::{Cell, Declaration, Path, call, cell, compute, getter};
pub use crate::resource::selector::typed::{Selectable, field_selector, selectable_place, term};
pub use crate::resource::typed::{expect_text, is_default};

pub use crate::controller::{Access, Capability, ControllerSpec, FieldOptions, Pacing, RetryPolicy, Role, Wiring};

/// Opens a kind to this workspace's own tests.
pub trait Specified {
    fn spec(&self) -> &KindSpec;

    fn from_spec(spec: KindSpec) -> Self;
}

impl Specified for crate::Kind {
    fn spec(&self) -> &KindSpec {
        Self::spec(self)
    }

    fn from_spec(spec: KindSpec) -> Self {
        Self::from_spec(spec)
    }
}
