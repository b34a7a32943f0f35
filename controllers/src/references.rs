//! References from one object to another.

use trimtab::Resource;
use trimtab_api::ObjectReference;

/// Names this very object, and no later one of its name.
pub(crate) fn reference_to<K: Resource>(object: &K) -> ObjectReference {
    let mut reference = ObjectReference::default();
    reference.kind = K::kind().name().to_owned();
    reference.namespace = object.namespace().to_owned();
    reference.name = object.name().to_owned();
    reference.uid = object.uid().to_owned();
    reference
}
