//! Objects read without their bodies.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};
use trimtab_core::resource::{Kind, Object, ObjectMeta, Resource};

/// Only the metadata of a `K`. A `Cache<Metadata<Secret>>` sees every change and holds no secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Metadata<K> {
    /// The metadata.
    pub metadata: ObjectMeta,
    #[serde(skip)]
    of: PhantomData<fn() -> K>,
}

impl<K: Resource> Object for Metadata<K> {
    type Meta = ObjectMeta;

    const METADATA_ONLY: bool = true;

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }
}

impl<K: Resource> Resource for Metadata<K> {
    fn kind() -> Kind {
        K::kind()
    }
}
