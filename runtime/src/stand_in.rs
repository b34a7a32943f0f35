//! Bare shapes, until the module `fields` exists.

pub(crate) mod fields {
    pub(crate) use crate::registry::stand_in::{Shape, Validation};

    impl Shape {
        pub(crate) fn of(kind: &crate::Kind) -> crate::backend::ApiResult<Self> {
            Self::of_version(kind, kind.api_version())
        }

        pub(crate) fn contains(&self, object: &serde_json::Value, desired: &serde_json::Value) -> bool {
            object == desired
        }
    }
}
