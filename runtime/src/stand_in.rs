//! Bare kinds and shapes, until the modules `kinds` and `fields` exist.

pub(crate) mod kinds {
    use crate::prelude::*;

    #[derive(Resource, Clone)]
    #[resource(group = "", version = "v1", builtin, cluster)]
    pub(crate) struct Namespace {
        metadata: ObjectMeta,
    }

    #[derive(Resource, Clone)]
    #[resource(group = "", version = "v1", builtin)]
    pub(crate) struct Event {
        metadata: ObjectMeta,
    }

    #[derive(Resource, Clone)]
    #[resource(group = "coordination.k8s.io", version = "v1", builtin)]
    pub(crate) struct Lease {
        metadata: ObjectMeta,
    }
}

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
