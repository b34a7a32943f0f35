//! Bounds and defaults for the resources of a namespace's objects.

use trimtab::{ObjectMeta, Resource};

use super::ResourceList;
use super::declare::parts;
use crate::rules;

/// Bounds and defaults for what each pod, container or claim of a namespace asks for.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "", version = "v1", builtin)]
#[resource(short = "limits")]
#[resource(hooks = rules::LIMIT_RANGE)]
#[resource(column(name = "Created At", with = |it| it.metadata.creation_timestamp))]
#[resource(column(name = "Age", with = |it| it.metadata.creation_timestamp, type = "date", wide))]
pub struct LimitRange {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The bounds and defaults.
    #[serde(default)]
    pub spec: LimitRangeSpec,
}

parts! {
    /// The bounds and defaults of a LimitRange.
    pub struct LimitRangeSpec as "core.LimitRangeSpec" {
        /// At most one of each type.
        limits: Vec<LimitRangeItem>,
    }

    /// The bounds and defaults for one type of object.
    pub struct LimitRangeItem as "core.LimitRangeItem" {
        /// `Container`, `Pod` or `PersistentVolumeClaim`.
        #[serde(rename = "type")]
        type_: String,
        /// The least that it may request.
        min: ResourceList,
        /// The highest limit that it may have.
        max: ResourceList,
        /// The limits of a container that has none; by default, `max`.
        default: ResourceList,
        /// The requests of a container that has none; by default `default`, or else `min`.
        default_request: ResourceList,
        /// The most that a limit may be, divided by its request.
        max_limit_request_ratio: ResourceList,
    }
}
